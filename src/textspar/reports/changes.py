"""The rows behind a comparison's differences, and the comparison in a sentence. Its readings come from `compare`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, get_args

from textspar.records.result import Result
from textspar.records.run import Outcome
from textspar.reports import wording
from textspar.reports.audit import Audit
from textspar.reports.compare import CLEAN, FALSE_POSITIVES, WORST, Comparison
from textspar.reports.verdict import by_row, is_clean, outcome, survived

Change = Literal["lost", "won", "unproven", "same"]
CHANGES: dict[Change, str] = {
    "lost": "got worse",
    "won": "got better",
    "unproven": "no longer fooled, but not fully tested",
    "same": "did not change",
}
FIGURES = {WORST: "under all attacks", CLEAN: "without attack", FALSE_POSITIVES: "false alarms"}
_OPENINGS = {
    "better": "Harder to fool",
    "worse": "Easier to fool",
    "inconclusive": "No clear change under attack",
    "trade-off": "A trade-off",
    "untested gain": "Not shown to be better",
    "not comparable": "Not comparable",
}


class Pair(NamedTuple):
    figure: str  # an attack, CLEAN or WORST
    change: Change
    before: Result
    after: Result


class Changes(NamedTuple):
    """One run against the first."""

    name: str
    reading: str
    headline: str
    sentences: list[str]
    pairs: list[Pair]
    counts: dict[str, Counter[Change]]  # for each figure


def _worst(row: list[Result], audit: Audit) -> Result:
    return min(row, key=lambda result: (get_args(Outcome).index(outcome([result], audit.summary)), len(result.edits)))


def _pairs(audits: Mapping[str, Audit], name: str, attacks: list[str]) -> Iterator[Pair]:
    first, other = next(iter(audits.values())), audits[name]
    shared = set.intersection(*({(r.row, r.original, r.attack) for r in audit.results} for audit in audits.values()))
    before, after = (
        by_row([r for r in audit.results if (r.row, r.original, r.attack) in shared]) for audit in (first, other)
    )
    figures = {WORST: attacks, **{attack: [attack] for attack in attacks}} if attacks else {}
    for row in (row for row in before if len(before[row]) >= len(attacks)):
        for figure, counted in figures.items():
            was, now = ([result for result in side[row] if result.attack in counted] for side in (before, after))
            won: Change = "won" if outcome(now, other.summary) == "held" else "unproven"
            change: Change = "same" if survived(was) == survived(now) else "lost" if survived(was) else won
            yield Pair(figure, change, _worst(was, first), _worst(now, other))
        if is_clean(before[row]) != is_clean(after[row]):
            change = "won" if is_clean(after[row]) else "lost"
            yield Pair(CLEAN, change, _worst(before[row], first), _worst(after[row], other))


def moved(counts: Counter[Change]) -> str:
    unproven = f", {counts['unproven']:,} not fully tested" if counts["unproven"] else ""
    return f"{counts['lost']:,} worse, {counts['won']:,} better{unproven}"


def changes(audits: Mapping[str, Audit], comparison: Comparison) -> Iterator[Changes]:
    for name, tests in comparison["against_first"].items():
        attacks = [figure for figure in tests if figure not in FIGURES]
        pairs = list(_pairs(audits, name, attacks))
        counts = {
            figure: Counter(pair.change for pair in pairs if pair.figure == figure)
            for figure in (CLEAN, WORST, *attacks)
        }
        deciding = WORST if WORST in tests else CLEAN  # there is no other where no attack ran
        worst, own = tests[deciding], counts[deciding]
        opening = f"Under attack, {name} stays" if deciding == WORST else f"Without attack, {name} is"
        sentences = [
            f"{opening} right on {wording.percent(worst['second'])} of the "
            f"{wording.counted(comparison['examples'], 'row')} that the runs share, and {comparison['first']} on "
            f"{wording.percent(worst['first'])}.",
            f"In all, {wording.counted(own['lost'], 'row')} got worse, and {own['won']:,} got better.",
            *[f"Another {own['unproven']:,} were not fully tested."] * bool(own["unproven"]),
        ]
        headline = _OPENINGS[worst["reading"]] if deciding == WORST else f"Without attack: {worst['reading']}"
        worse = [FIGURES.get(figure, f"under {figure}") for figure, test in tests.items() if test["reading"] == "worse"]
        if worse and worst["reading"] != "worse":
            worse = ["on false alarms" if each == FIGURES[FALSE_POSITIVES] else each for each in worse]
            headline += f"; worse {wording.listed(worse)}"
        yield Changes(name, "mixed" if ";" in headline else worst["reading"], headline, sentences, pairs, counts)
