"""A study's tables as Markdown, CSV, LaTeX, a page with plots, and terminal output."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import regex
from rich.console import Group

from textspar.core.files import write_atomically
from textspar.core.text import visible
from textspar.jobs.studies import decision, tables
from textspar.jobs.studies.comparison import Results, grouped
from textspar.jobs.studies.plan import Plan
from textspar.jobs.studies.tables import Table
from textspar.records.run import Notice
from textspar.reports import exports, html, terminal, wording

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "–": "--"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}
_CODES = {
    "few-examples": "The defense found fewer adversarial examples to train on than it asked for.",
    "never-flooded": "Flooding never began, so this is ordinary training.",
    "never-reweighted": "The rows were never reweighted, so this is ordinary training.",
}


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


def _plots(results: Results) -> dict[str, dict[str, decision.Bar]]:
    """For each data set, model and attack: a bar for each defense."""
    plots: dict[str, dict[str, decision.Bar]] = defaultdict(dict)
    for (data, model, defense), cells in grouped(results).items():
        for attack in dict.fromkeys(name for cell in cells for name in cell["attacks"]):
            entries = [cell["attacks"][attack] for cell in cells if attack in cell["attacks"]]
            plots[f"{data} · {model} · {attack}"][defense] = decision.bar(entries)
    return plots


def _notices(results: Results) -> Iterator[tuple[str, Notice]]:
    """Of training and of the audits, each with its cell. Earlier releases kept only the codes of the former."""
    for r in results:
        coded = [
            Notice(code=code, message=_CODES.get(code, f"Its training warned of {code}.")) for code in r["warnings"]
        ]
        for each in r.get("notices", coded):
            yield f"{r['data']}, {r['model']}, {r['defense']}, seed {r['seed']}", each


def warnings(results: Results) -> list[str]:
    return [f"{cell}: {each['message']} (warning {each['code']})" for cell, each in _notices(results)]


def _page(plan: Plan, results: Results, made: list[Table], notes: list[str], missing: list[str]) -> str:
    decisions, warned = list(decision.decisions(plan, results)), defaultdict(list)
    for cell, each in _notices(results):
        warned[each["message"]].append(cell)
    alerts = [f"This study is unfinished. Cells without a result: {', '.join(missing)}."] * bool(missing)
    alerts += [f"{wording.counted(len(warned), 'warning')}, listed below, may bear on these figures."] * bool(warned)
    return html.render(
        "study.html",
        title=plan.title,
        alerts=alerts,
        decisions=decisions,
        legend=wording.legend(line.reading for each in decisions for line in each.lines),
        notes=notes,
        warnings=warned,
        plots=_plots(results),
        tables=made,
    )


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
    unsettled = "Unsettled rows ran out of queries, could not be tested, or ended in errors."
    write_atomically(out / "report.html", _page(plan, results, made, [*notes, unsettled], missing))
    notes += [f"Cells without a result: {', '.join(missing)}."] * bool(missing)
    notes += [unsettled, *warnings(results)]
    write_atomically(
        out / "results.md",
        "\n".join([f"# {plan.title}\n", *(f"{_escaped(note)}\n" for note in notes if note), *map(markdown, made)]),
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
