"""A study's tables as Markdown, CSV, LaTeX, a page with plots, and terminal output."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import regex
from rich.console import Group

from textspar.core.files import write_atomically
from textspar.core.text import visible
from textspar.jobs.studies import tables
from textspar.jobs.studies.comparison import Results, grouped
from textspar.jobs.studies.plan import Plan
from textspar.jobs.studies.tables import Table
from textspar.records.study import SURVIVED
from textspar.reports import exports, html, stats, terminal

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "–": "--"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


def _escaped(text: str) -> str:
    return regex.sub(r"[\\|<*_`\[]", r"\\\g<0>", visible(text))


def markdown(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    return f"## {table.title}\n\n" + "".join(f"| {' | '.join(map(_escaped, row))} |\n" for row in rows)


def latex(table: Table) -> str:
    head, *body = (
        " & ".join(visible(cell).translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            r"\hline",
            head,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            "",
        ]
    )


def _plots(results: Results) -> dict[str, list[tuple[str, float, list[float] | None]]]:
    """For each data set, model and attack: a bar for each defense, with the interval of its first seed's rows."""
    plots = defaultdict(list)
    for (data, model, defense), cells in grouped(results).items():
        for attack, entry in cells[0]["attacks"].items():
            value = fmean(
                cell["attacks"][attack]["accuracy_under_attack"] or 0 for cell in cells if attack in cell["attacks"]
            )
            plots[f"{data} · {model} · {attack}"].append(
                (defense, value, stats.share([s in SURVIVED for s in entry["statuses"]])[1])
            )
    return plots


def warnings(results: Results) -> list[str]:
    """Of training and of the audits. Earlier releases kept only the codes of the former."""
    return [
        f"{r['data']}, {r['model']}, {r['defense']}, seed {r['seed']}: {each['message']} (warning {each['code']})"
        for r in results
        for each in r.get("notices", [{"code": code, "message": "see its training"} for code in r["warnings"]])
    ]


def write(plan: Plan, out: Path, results: Results, missing: list[str]) -> list[Table]:
    made = tables.build(plan, results)
    for table in made:
        write_atomically(out / "tables" / f"{table.name}.csv", exports.to_csv(table.header, table.rows))
        write_atomically(out / "tables" / f"{table.name}.tex", latex(table))
    notes = [
        plan.notes,
        f"Hardware: {'; '.join(sorted({result['hardware'] for result in results}))}. "
        "With several seeds, ± is their standard deviation.",
    ]
    notes += [f"Cells without a result: {', '.join(missing)}."] * bool(missing)
    notes += ["Unsettled rows ran out of queries, could not be tested, or ended in errors.", *warnings(results)]
    write_atomically(
        out / "results.md",
        "\n".join([f"# {plan.title}\n", *(f"{_escaped(note)}\n" for note in notes if note), *map(markdown, made)]),
    )
    write_atomically(
        out / "report.html",
        html.render("study.html", title=plan.title, notes=notes, tables=made, plots=_plots(results)),
    )
    return made


def terminal_view(result: Mapping[str, Any]) -> Group:
    if "estimates" in result:
        rows = [
            [each["cell"], *(f"{each[key] / 60:.1f}" for key in ("training_seconds", "attack_seconds"))]
            for each in result["estimates"]
        ]
        total = (
            f"{len(rows)} cells to run, {len(result['finished'])} finished. "
            f"About {result['seconds'] / 3600:.1f} hours on this device, within a factor of 2 or 3."
        )
        return Group(terminal.table(["cell", "training, min", "attacks, min"], rows), terminal.plain(total, "bold"))
    shown = [
        part
        for table in result["tables"][:2]
        for part in (terminal.plain(table["title"], "bold"), terminal.table(table["header"], table["rows"]))
    ]
    failed = [terminal.plain(f"{name} failed: {message}", "red") for name, message in result["failed"].items()]
    warned = [terminal.plain(line, "yellow") for line in result["warnings"]]
    return Group(
        *shown, *warned, *failed, terminal.plain(f"All tables and plots: {Path(result['out']) / 'report.html'}")
    )
