"""Views for the terminal. Whatever came from a user goes through `plain`, so it is never markup or an escape code."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from textspar.core.text import visible
from textspar.records.result import Result
from textspar.records.run import Notice, Summary
from textspar.reports import changes, commands, lead, multilabel, tricks, wording
from textspar.reports.advice import Step, advice
from textspar.reports.audit import Audit
from textspar.reports.compare import Comparison, compare
from textspar.reports.verdict import unattacked

_WRONG_ROWS = 3
_STYLES = {"same": "", "old": "red strike", "new": "bold green"}
_FIGURES = ("clean_accuracy", "accuracy_under_attack", "success_rate", "mean_queries", "words_changed")


def plain(text: object, style: str = "") -> Text:
    return Text(visible(str(text)), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    view = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for header in headers:
        view.add_column(plain(header), overflow="fold")
    for row in rows:
        view.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return view


def as_text(view: RenderableType) -> str:
    console = Console(file=io.StringIO(), width=100, force_jupyter=False)
    with console.capture() as capture:
        console.print(view)
    return capture.get()


def _cell(entry: Mapping[str, Any], key: str) -> Text:
    value, interval = wording.with_interval(entry, key)
    return Text.assemble(value, (f"\n{interval}", "dim"))


def example_view(result: Result) -> Text:
    marks = {"same": "{}", "old": "[{} → ", "new": "{}]"}
    outcome = (
        f"{result.label} → {result.predicted}" if result.status == "fooled" else f"{result.status} ({result.stop})"
    )
    body = (Text(marks[kind].format(text), _STYLES[kind]) for kind, text in result.pieces())
    return Text.assemble(plain(f"{result.attack}: {outcome}, {result.queries} queries\n", "dim"), *body)


def warnings_view(warnings: Iterable[Notice]) -> list[Text]:
    return [Text.assemble((f"warning {each['code']}: ", "yellow"), plain(each["message"])) for each in warnings]


@dataclass
class _CommandView:
    """Broken only where a shell joins the lines again."""

    command: commands.Command

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widest = max(cell_len(letter) for word in self.command for letter in word)
        for line in commands.wrapped(self.command, max(options.max_width // widest, 20)):
            yield plain(line, "cyan")


def _advice_view(steps: Sequence[Step]) -> list[RenderableType]:
    parts: list[RenderableType] = [plain("\nWhat to do next", "bold")] if steps else []
    for number, step in enumerate(steps, 1):
        parts += [
            Text.assemble("\n" * (number > 1), plain(f"{number}. {step.title}. ", "bold"), plain(step.text)),
            *map(_CommandView, step.commands),
        ]
    return parts


def _lead_view(summary: Summary, results: Sequence[Result]) -> list[RenderableType]:
    first = lead.lead(summary, results)
    lines = [first.sureness, *lead.filter_lines(summary), " ".join(lead.flag_lines(summary, results))]
    lines.append(first.trick and f"Best trick: {first.trick}")
    if padding := lead.padding_line(summary):
        lines.append(f"{padding} “{summary['universal_padding']['text']}”")
    return [
        Text.assemble(plain(f"\n{first.headline}. {first.figure}".rstrip() + " ", "bold"), plain(first.sentence)),
        *(plain(doubt, "yellow") for doubt in first.doubts),
        *(plain(line) for line in lines if line),
    ]


def _attacks_view(audit: Audit) -> list[RenderableType]:
    summary, attacks = audit.summary, audit.summary["attacks"]
    if unattacked(summary):
        wrong = [result for result in audit.results if result.status == "misclassified"][:_WRONG_ROWS]
        accuracy = table(["clean accuracy"], [[_cell(summary, "clean_accuracy")]])
        return [accuracy, *(Text.assemble(example_view(result), "\n") for result in wrong)]
    rows = [
        [name, *(_cell(entry, key) for key in _FIGURES), entry["counts"]["untested"]] for name, entry in attacks.items()
    ]
    worst = [plain("worst case", "bold"), *(_cell(summary, key) for key in _FIGURES[:2])]
    headers = ["attack", "clean accuracy", "under attack", "success rate", "mean queries", "words changed", "untested"]
    parts: list[RenderableType] = [table(headers, [*rows, worst])]
    for name, entry in attacks.items():
        if "valid_share" in entry:
            share = wording.percent(entry["valid_share"])
            parts.append(plain(f"{name}: {share} of the successes pass the validity check."))
    for place, trick in enumerate(tricks.ranked(summary, audit.results)):
        best = tricks.best_examples(audit.results, trick.attack, 1 if place else 3)
        parts += [Text.assemble(example_view(result), "\n") for result in best]
    return parts


def audit_view(audit: Audit) -> Group:
    """The details come first, since it is the end that stays on the screen."""
    summary = audit.summary
    counts = ", ".join(f"{label} {entry['examples']}" for label, entry in summary["classes"].items())
    title = f"{summary['model']} on {summary['examples']} rows{counts and f' ({counts})'}, with 95% intervals"
    parts: list[RenderableType] = [plain(title, "bold"), *(_attacks_view(audit) if summary["attacks"] else [])]
    if heads := multilabel.table(summary):
        parts += [table(multilabel.COLUMNS, heads), plain(multilabel.LEGEND, "dim")]
    if transfer := summary.get("transfer"):
        rows = [[name, _cell(replayed, "accuracy")] for name, replayed in transfer["attacks"].items()]
        parts += [
            plain(f"Transfer from {transfer['run']}. This is not robustness:"),
            table(["examples of", "accuracy"], [["(unedited)", _cell(transfer, "clean_accuracy")], *rows]),
        ]
    notes = [plain(f"note: {note}", "dim") for note in summary["notes"]]
    notes += [plain(wording.language(summary["language"]), "dim")] if "language" in summary else []
    steps = _advice_view(advice(summary, audit.results))
    return Group(*parts, *notes, *warnings_view(summary["warnings"]), *_lead_view(summary, audit.results), *steps)


def comparison_view(comparison: Comparison) -> Group:
    rows = [
        [
            name,
            figure,
            wording.percent(test["first"]),
            wording.percent(test["second"]),
            wording.difference(test),
            wording.p_value(test),
            test["reading"],
        ]
        for name, tests in comparison["against_first"].items()
        for figure, test in tests.items()
    ]
    title = plain(f"Against {comparison['first']}, on the {comparison['examples']} rows that all runs share", "bold")
    caveats = [plain(line, "yellow") for line in wording.caveats(comparison["differences"])]
    view = table(["run", "figure", "first", "this", "difference, 95%", "adjusted p", ""], rows)
    return Group(title, *caveats, view, *map(plain, wording.legend(row[-1] for row in rows)))


def changes_view(audits: Mapping[str, Audit]) -> Group:
    """A comparison's table, and then each run against the first in words."""
    comparison = compare(audits)
    sentences = [
        Text.assemble(plain(f"\n{each.headline}. ", "bold"), plain(" ".join(each.sentences)))
        for each in changes.changes(audits, comparison)
    ]
    return Group(comparison_view(comparison), *sentences)
