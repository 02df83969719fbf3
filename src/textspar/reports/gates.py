"""Whether a run passes its gates. They go by the verdict and the comparison, so what was not tested never passes."""

from collections.abc import Iterator

from textspar.records.result import Result
from textspar.records.run import Gate
from textspar.reports import stats, wording
from textspar.reports.audit import Audit
from textspar.reports.compare import CLEAN, FALSE_POSITIVES, WORST, compare
from textspar.reports.verdict import by_row, is_clean, outcome, reading, survived, unattacked
from textspar.settings.gates import GateSettings

_FIGURES = {CLEAN: "clean accuracy", WORST: "accuracy under attack", FALSE_POSITIVES: "false positives"}
_UNTESTED = "Errors, untested rows and rows that ran out of queries count against it."


def judge(audit: Audit, settings: GateSettings, baseline: Audit | None) -> list[Gate]:
    """One entry for each condition that was set. A baseline sets one for each figure."""
    gates = [_floor(audit, label, level) for label, level in settings.floors()]
    if settings.max_false_positives is not None:
        gates.append(_ceiling(audit, settings.max_false_positives))
    return gates + list(_against(baseline, audit) if baseline else ())


def _floor(audit: Audit, label: str | None, level: float) -> Gate:
    share, scored = audit.gate_accuracy(label), unattacked(audit.summary)
    found = (
        f"The share{f' of {label}' if label else ''} {'that is right' if scored else 'shown to hold'} is {share:.3f}"
    )
    why = audit.verdict(label)["doubt"] or ("" if scored else _UNTESTED)
    message = f"{found}, at least {level}." if share >= level else f"{found}, under {level}. {why}".strip()
    return Gate(name=f"fail-under{f' {label}' if label else ''}", passed=share >= level, message=message)


def _ceiling(audit: Audit, level: float) -> Gate:
    """A row on which the model failed counts as a false positive."""
    others, doubt = audit.summary["filter"], audit.verdict()["doubt"]
    errors = others.get("errors", 0)
    count, total = len(others["false_positive_rows"]) + errors, others["other_examples"] + errors
    if not total:
        message = "There are no labelled rows of another class, so the false-positive rate is unknown."
        return Gate(name="max-false-positives", passed=False, message=message)
    within = count / total <= level
    sentences = [
        f"The false-positive rate is {count / total:.4f} ({count} of {total} other rows), "
        f"{'at most' if within else 'over'} {level}.",
        f"That includes {errors} on which the model failed." if errors else None,
        doubt,
    ]
    return Gate(name="max-false-positives", passed=within and not doubt, message=" ".join(filter(None, sentences)))


def _against(baseline: Audit, audit: Audit) -> Iterator[Gate]:
    if audit.summary["partial"]:
        yield Gate(name="baseline: tested alike", passed=False, message=str(audit.verdict()["doubt"]))
        return
    comparison = compare({"the baseline": baseline, "this run": audit})
    differences, tests = comparison["differences"]["this run"], comparison["against_first"]["this run"]
    if "filter" in baseline.summary and baseline.summary["filter"]["other_examples"] and FALSE_POSITIVES not in tests:
        differences = [*differences, "the baseline has false positives to compare, and this run has no other rows"]
    unlike = f"The runs cannot be ranked: {'; '.join(differences)}." if differences else None
    problem = unlike or audit.verdict()["doubt"] or _unsettled(baseline, audit)
    alike = f"Both runs tested the same {comparison['examples']} rows in the same way."
    yield Gate(name="baseline: tested alike", passed=not problem, message=problem or alike)
    for figure, test in tests.items():
        if unlike and test["reading"] == "not comparable":  # the check above has failed, and says why
            continue
        narrowly = test["reading"] == "inconclusive" and not test["low"] <= 0 <= test["high"]
        word = test["reading"] + f" (adjusted p {wording.p_value(test)})" * narrowly
        yield Gate(
            name=f"baseline: {_FIGURES.get(figure, f'accuracy under {figure}')}",
            passed=test["reading"] not in ("worse", "not comparable"),
            message=f"From {test['first']:.1%} to {test['second']:.1%}, {wording.difference(test)}: {word}.",
        )


def _unsettled(baseline: Audit, audit: Audit) -> str | None:
    """Accuracy under attack counts a row that no search finished as right, so such rows could hide a fall."""
    if unattacked(audit.summary):
        return None
    before, after = (
        {number: outcome(row, audit.summary) for number, row in by_row(run.results).items()}
        for run in (baseline, audit)
    )
    stood = [before[number] in ("held", "undecided") for number in before]
    shown = [after[number] == "held" for number in before]
    open_rows = sum(
        was and after[number] in ("undecided", "untested") for was, number in zip(stood, before, strict=True)
    )
    hidden = open_rows and reading(stats.paired(stood, shown)) == "worse"
    if not hidden and {"held", "fooled"} & set(after.values()):
        return None
    count = sum(each in ("undecided", "untested") for each in after.values())
    return (
        f"{count} row(s) ran out of queries or could not be tested, which could hide a fall. "
        "Allow more queries, or pass --budget-is-threat-model if no attacker gets more than --queries."
    )


def lost_rows(baseline: Audit, audit: Audit) -> list[Result]:
    """For each row that the baseline got right under every attack and this run does not, the result that shows it."""
    stood = {number for number, row in by_row(baseline.results).items() if is_clean(row) and survived(row)}
    lost = {each.row: each for each in reversed(audit.results) if each.status in ("fooled", "misclassified")}
    return [lost[number] for number in sorted(stood & lost.keys())]
