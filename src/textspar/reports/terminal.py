"""Views for the terminal. Whatever came from a user goes through `plain`, so it is never markup or an escape code."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from textspar.core.text import visible
from textspar.records.result import Result
from textspar.records.run import Notice
from textspar.reports import wording
from textspar.reports.audit import Audit
from textspar.reports.compare import Comparison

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


def audit_view(audit: Audit) -> Group:
    summary, attacks = audit.summary, audit.summary["attacks"]
    counts = ", ".join(f"{label} {entry['examples']}" for label, entry in summary["classes"].items())
    parts: list[RenderableType] = [
        plain(
            f"{summary['model']} on {summary['examples']} rows{counts and f' ({counts})'}, with 95% intervals", "bold"
        )
    ]
    if attacks:
        rows = [
            [name, *(_cell(entry, key) for key in _FIGURES), entry["counts"]["untested"]]
            for name, entry in attacks.items()
        ]
        worst = [plain("worst case", "bold"), *(_cell(summary, key) for key in _FIGURES[:2])]
        headers = [
            "attack",
            "clean accuracy",
            "under attack",
            "success rate",
            "mean queries",
            "words changed",
            "untested",
        ]
        parts.append(table(headers, [*rows, worst]))
    for name, entry in attacks.items():
        if "valid_share" in entry:
            parts.append(
                plain(f"{name}: {wording.percent(entry['valid_share'])} of the successes pass the validity check.")
            )
        fooled = [result for result in audit.results if result.attack == name and result.status == "fooled"]
        parts += [Text.assemble(example_view(result), "\n") for result in fooled[: 2 if len(attacks) > 1 else 4]]
    if "transfer" in summary:
        rows = [[name, _cell(replayed, "accuracy")] for name, replayed in summary["transfer"]["attacks"].items()]
        parts += [
            plain(f"Transfer from {summary['transfer']['run']}. This is not robustness:"),
            table(["examples of", "accuracy"], rows),
        ]
    if "filter" in summary:
        parts.append(plain(wording.filter_line(summary)))
    if "universal_padding" in summary:
        parts.append(plain(wording.padding_line(summary)))
    notes = [plain(f"note: {note}", "dim") for note in summary["notes"]]
    return Group(*parts, *notes, *warnings_view(summary["warnings"]), plain(summary["verdict"]["text"], "bold"))


def comparison_view(comparison: Comparison) -> Group:
    rows = [
        [
            name,
            figure,
            wording.percent(test["first"]),
            wording.percent(test["second"]),
            wording.difference(test),
            f"{test['adjusted_p_value']:.2g}",
            test["reading"],
        ]
        for name, tests in comparison["against_first"].items()
        for figure, test in tests.items()
    ]
    title = plain(f"Against {comparison['first']}, on the {comparison['examples']} rows that all runs share", "bold")
    caveats = [plain(line, "yellow") for line in wording.caveats(comparison["differences"])]
    view = table(["run", "figure", "first", "this", "difference, 95%", "adjusted p", ""], rows)
    return Group(title, *caveats, view, *map(plain, wording.legend(row[-1] for row in rows)))
