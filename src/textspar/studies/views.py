"""A study's tables as Markdown, CSV, LaTeX, a page with plots, and terminal output."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import regex
from rich.console import Group

from textspar.auditing import stats
from textspar.files import write_atomically
from textspar.reports import exports, html, terminal
from textspar.studies import tables
from textspar.studies.plan import Plan
from textspar.studies.tables import Results, Table
from textspar.text import visible

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "–": "--"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


def markdown(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    lines = (
        "| " + " | ".join(regex.sub(r"[\\|<*_`\[]", r"\\\g<0>", visible(cell)) for cell in row) + " |\n" for row in rows
    )
    return f"## {table.title}\n\n{''.join(lines)}"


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
    for (data, model, defense), cells in tables.grouped(results).items():
        for attack, entry in cells[0]["attacks"].items():
            value = fmean(
                cell["attacks"][attack]["accuracy_under_attack"] for cell in cells if attack in cell["attacks"]
            )
            plots[f"{data} · {model} · {attack}"].append(
                (defense, value, stats.share([s in "hu" for s in entry["statuses"]])[1])
            )
    return plots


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
    notes += [f"{r['data']}, {r['model']}, {r['defense']}: warning {code}." for r in results for code in r["warnings"]]
    write_atomically(
        out / "results.md",
        "\n".join([f"# {plan.title}\n", *(f"{note}\n" for note in notes if note), *map(markdown, made)]),
    )
    write_atomically(
        out / "report.html",
        html.render("study.html", title=plan.title, notes=notes, tables=made, plots=_plots(results)),
    )
    return made


def terminal_view(result: dict[str, Any]) -> Group:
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
    return Group(*shown, *failed, terminal.plain(f"All tables and plots: {Path(result['out']) / 'report.html'}"))
