"""Several runs compared on the same rows."""

import json
from collections.abc import Mapping, Sequence
from typing import TypedDict

from textspar.core.specs import require
from textspar.records.result import Result
from textspar.records.run import Filter, Summary, language_of
from textspar.reports import stats
from textspar.reports.audit import Audit
from textspar.reports.verdict import by_row, is_clean, outcome, reading, survived, unattacked
from textspar.settings.audit import AuditSettings
from textspar.settings.declaration import compared

CLEAN, WORST, FALSE_POSITIVES = "clean", "worst case", "false positives"
Rows = Sequence[Sequence[Result]]


class Difference(stats.Paired):
    reading: str


class Comparison(TypedDict):
    first: str
    examples: int
    differences: dict[str, list[str]]  # for each later run, why it cannot be called better or worse
    against_first: dict[str, dict[str, Difference]]


def _changed_settings(first: Summary, other: Summary) -> list[str]:
    def shown(value: object) -> str:
        return json.dumps(value, ensure_ascii=False) if value else "not set"

    was, now = (each["settings"] | {"language": language_of(each)} for each in (first, other))
    found = [
        f"{each.flags[0]} is {shown(now[each.name])}, and in the first run {shown(was[each.name])}"
        for each in compared(AuditSettings)
        if each.name in was.keys() & now.keys() and was[each.name] != now[each.name]
    ]
    if ("multi_label" in first) != ("multi_label" in other):
        found.append("only one of the two attacked every label of a multi-label model")
    indices = [summary.get("data_classes", {}) for summary in (first, other)]
    names = [
        {name: summary["labels"][at] for name, at in summary.get("data_classes", {}).items()}
        for summary in (first, other)
    ]
    if indices[0] != indices[1] and (names[0] != names[1] or was.get("labels") != now.get("labels")):
        found.append(
            f"the data's classes are read as {names[1]}, and in the first run as {names[0]} (--label-map, --labels)"
        )
    return found


def _changed_attacks(first: Summary, other: Summary, attacks: Sequence[str]) -> list[str]:
    def identity(summary: Summary, name: str) -> object:
        return summary["attack_identities"][name] if "attack_identities" in summary else None

    def version(summary: Summary, name: str) -> int:
        return summary["suite_version"] if name in ("synonyms", "typos", "unicode") else 0

    return [
        f"the attack {name} is not the same as in the first run: it has another version, code or files"
        for name in attacks
        if version(first, name) != version(other, name)
        or len({json.dumps(each) for summary in (first, other) if (each := identity(summary, name))}) > 1
    ]


def _honest_rows(summary: Summary) -> Filter | None:
    return summary["multi_label"]["any_label"] if "multi_label" in summary else summary.get("filter")


def _gaps(name: str, audit: Audit) -> list[str]:
    failed = len({result.row for result in audit.results if result.status == "error"})
    failed += others.get("errors", 0) if (others := _honest_rows(audit.summary)) else 0
    return [f"{name} is unfinished"] * audit.summary["partial"] + [f"{name} has errors on {failed} row(s)"] * bool(
        failed
    )


def _false_positives(first: Filter, other: Filter) -> stats.Paired | None:
    """Paired where both runs name the rows. Otherwise as if no row were shared, which can only weaken the test."""
    count = min(first["other_examples"], other["other_examples"])
    if not count:
        return None
    if "other_rows" in first and first["other_rows"] == other.get("other_rows"):
        sides = [set(each["false_positive_rows"]) for each in (first, other)]
        rows = [*(sides[0] | sides[1]), *[-1] * count][:count]
        return stats.paired(*([row in side for row in rows] for side in sides))
    before, after = (round((each["false_positive_rate"] or 0) * count) for each in (first, other))
    return stats.paired([at < before for at in range(count)], [at >= count - after for at in range(count)])


def _tests(base: Rows, rows: Rows, summary: Summary, attacks: Sequence[str]) -> dict[str, list[stats.Paired]]:
    """For each figure, the test of it, and the same with this run's untested and undecided rows counted as lost."""
    tests = {CLEAN: [stats.paired(list(map(is_clean, base)), list(map(is_clean, rows)))]}
    if unattacked(summary):
        return tests
    for name, counted in {**{attack: [attack] for attack in attacks}, WORST: attacks}.items():
        before, after = ([[r for r in row if r.attack in counted] for row in side] for side in (base, rows))
        stood = list(map(survived, before))
        proven = [
            outcome(row, summary) == "held" or (was and survived(row)) for was, row in zip(stood, after, strict=True)
        ]
        tests[name] = [stats.paired(stood, list(map(survived, after))), stats.paired(stood, proven)]
    return tests


def _read(tests: Mapping[str, list[stats.Paired]], comparable: bool) -> dict[str, Difference]:
    words = {name: reading(*pair, comparable=comparable) for name, pair in tests.items()}
    if FALSE_POSITIVES in tests:  # here more is worse, and that is said even where the runs differ
        word = reading(tests[FALSE_POSITIVES][0])
        words[FALSE_POSITIVES] = (
            "worse" if word == "better" else "better" if comparable and word == "worse" else words[FALSE_POSITIVES]
        )
        for rose, fell in ((FALSE_POSITIVES, words), (CLEAN, [FALSE_POSITIVES])):
            words |= {name: "trade-off" for name in fell if words[name] == "better" and words[rose] == "worse"}
    return {name: {**pair[0], "reading": words[name]} for name, pair in tests.items()}


def compare(audits: Mapping[str, Audit]) -> Comparison:
    """Each later run against the first, with a paired test, on the rows and attacks that all have finished."""
    (first, base), *others = audits.items()
    attacks = [name for name in base.summary["attacks"] if all(name in a.summary["attacks"] for _, a in others)]
    require(bool(attacks), "These runs have no attack in common, so they cannot be compared.")
    tables = {
        name: {
            (number, row[0].original): row
            for number, row in by_row([r for r in audit.results if r.attack in attacks]).items()
            if len(row) == len(attacks)
        }
        for name, audit in audits.items()
    }
    shared = [key for key in tables[first] if all(key in table for table in tables.values())]
    require(
        bool(shared),
        "These runs have no row in common. Audit each model on the same file, with the same -n and --seed.",
    )
    rows = {name: [table[key] for key in shared] for name, table in tables.items()}
    tests, differences = {}, {}
    for name, audit in others:
        pair = base.summary, audit.summary
        tests[name] = _tests(rows[first], rows[name], audit.summary, attacks)
        before, after = map(_honest_rows, pair)
        if before and after and (test := _false_positives(before, after)):
            tests[name][FALSE_POSITIVES] = [test]
        differences[name] = [
            *_changed_settings(*pair),
            *_changed_attacks(*pair, attacks),
            *_gaps(first, base),
            *_gaps(name, audit),
        ]
    for side in (0, -1):
        stats.adjust([pair[side] for each in tests.values() for pair in each.values()])
    against = {name: _read(each, not differences[name]) for name, each in tests.items()}
    return Comparison(first=first, examples=len(shared), differences=differences, against_first=against)
