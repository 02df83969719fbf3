"""The one judgement of a run, which the terminal, the page, the gate and studies all use.

Whatever was not tested never counts toward "holds", a passed gate or "better".
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import get_args

from textspar.records.result import MISSING_RESOURCE, HeadsResult, Result
from textspar.records.run import About, Figures, Outcome, Verdict
from textspar.reports import multilabel, stats

NO_ATTACK = "none"
_OFTEN, _EASILY = 0.2, 0.5  # shares of the right answers that are overturned
_ABOVE_CHANCE = 0.05
_UNSETTLED = {"undecided": "ran out of queries", "untested": "could not be tested", "error": "ended in errors"}


def by_row(results: Sequence[Result]) -> dict[int, list[Result]]:
    rows = defaultdict(list)
    for result in results:
        rows[result.row].append(result)
    return dict(sorted(rows.items()))


def survived(row: Sequence[Result]) -> bool:
    """No attack overturned it. This is what the papers count, and it is an upper bound."""
    return all(result.status in ("held", "untested") for result in row)


def is_clean(row: Sequence[Result]) -> bool:
    return any(each.held if isinstance(each, HeadsResult) else each.clean_predicted == each.label for each in row)


def unattacked(figures: Figures) -> bool:
    """Whether the rows were only scored as they are."""
    return list(figures["attacks"]) == [NO_ATTACK]


def outcome(row: Sequence[Result], about: About) -> Outcome:
    """The worst of a row's results. It has held if some attack tested it, and none was cut short or unable to run."""
    declared = about["settings"].get("budget_is_threat_model")
    found = {"undecided" if result.stop == "budget" and not declared else result.status for result in row}
    if any(result.stop == MISSING_RESOURCE for result in row):
        found.discard("held")
    return next(name for name in get_args(Outcome) if name in found)


def _cannot_tell_apart(figures: Figures, results: Sequence[Result], label: str | None) -> str | None:
    """A model that gives every text one answer is never fooled out of it."""
    if "multi_label" in figures:
        return multilabel.doubt(figures, results, label)
    answers = [(row[0].label, row[0].clean_predicted) for row in by_row(results).values() if row[0].clean_predicted]
    classes = {truth for truth, _ in answers}
    if "filter" in figures and figures["filter"]["other_examples"]:
        label, rate = figures["filter"]["label"], figures["filter"]["false_positive_rate"]
    elif len(classes) < 2:
        varies = figures.get("answers_vary", True) or any(
            result.predicted not in (None, *classes) for result in results
        )
        return None if varies else "The model gave the same answer to every text. Add rows of another class."
    elif label is None:
        balanced = fmean(fmean(said == truth for truth, said in answers if truth == name) for name in classes)
        chance = balanced < 1 / len(classes) + _ABOVE_CHANCE
        return "Class by class, the model is no better than chance before any attack." if chance else None
    else:
        rate = fmean(said == label for truth, said in answers if truth != label)
    return f"The model also calls {rate:.0%} of the other rows {label}." if (rate or 0) > 0.5 else None


def _loss(figures: Figures, counts: Counter[Outcome], lost: float, whole: bool) -> str:
    rows, attacks = counts.total() - counts["error"], figures["attacks"]
    right = rows - counts["misclassified"]
    weakest = max(attacks, key=lambda name: attacks[name]["counts"]["fooled"])
    return (
        f"The model is right on {right / rows:.1%} of {rows} rows, and on {(right - counts['fooled']) / rows:.1%} "
        f"under attack: {lost:.0%} of its right answers were overturned."
        + (f" It is weakest against {weakest}." if whole and len(attacks) > 1 and lost else "")
    )


def verdict(figures: Figures, results: Sequence[Result], label: str | None = None) -> Verdict:
    """What a run shows, about all its rows or those of one class."""
    if label is not None and "multi_label" in figures:
        results = multilabel.of_label(results, label)
    counts = Counter(outcome(row, figures) for row in by_row(results).values() if label in (None, row[0].label))
    right = counts.total() - counts["misclassified"] - counts["error"]
    if figures["partial"]:
        reason = "This run is unfinished, and easy rows finish first. Run its command again."
    elif not counts:
        reason = "No attack has run against this model itself, so this says nothing about its robustness."
    elif not right:
        failed = f"The model failed on {counts['error']} of {counts.total()} rows, and is right on none."
        reason = failed if counts["error"] else "The model is wrong on every row before any attack."
    else:
        reason = None
    if reason:
        return Verdict(kind="none", text=f"No verdict. {reason}", gate_accuracy=0.0 if counts else None, doubt=reason)

    doubt, lost = _cannot_tell_apart(figures, results, label), counts["fooled"] / right
    if unattacked(figures):
        scored = f"No attack has run. As they are, the model gets {right} of the {counts.total()} rows right."
        text = " ".join(filter(None, ["No verdict on robustness.", scored, doubt]))
        return Verdict(kind="none", text=text, gate_accuracy=0.0 if doubt else right / counts.total(), doubt=doubt)
    at_stake = right + counts["error"]
    unsettled = ", ".join(f"{counts[name]} {words}" for name, words in _UNSETTLED.items() if counts[name])  # type: ignore[index]
    sentences = [doubt, _loss(figures, counts, lost, label is None), unsettled and f"Of the rows, {unsettled}."]
    judged = Verdict(
        kind="not-shown", text="", gate_accuracy=0.0 if doubt else counts["held"] / counts.total(), doubt=doubt
    )
    if lost >= _EASILY:
        judged["kind"], opening = "easily-fooled", "Easily fooled."
    elif lost >= _OFTEN:
        judged["kind"], opening = "often-fooled", "Often fooled."
    elif doubt or counts["held"] / at_stake <= 1 - _OFTEN:
        opening = "Not shown to be robust."
    elif stats.wilson(counts["held"], at_stake)[0] < 1 - _EASILY:
        opening = "Not shown to be robust: there are too few rows."
    else:
        limit = f", within {figures['queries']} queries" if figures["settings"].get("budget_is_threat_model") else ""
        judged["kind"], opening = "holds", f"Mostly holds against these attacks{limit}."
    judged["text"] = " ".join(filter(None, [opening, *sentences]))
    return judged


def reading(test: stats.Paired, proven: stats.Paired | None = None, *, comparable: bool = True) -> str:
    """The word for a difference. `proven` is the same test with the second run's untested rows counted as lost."""
    if not comparable:
        return "not comparable"
    if test["adjusted_p_value"] >= stats.LEVEL or test["low"] <= 0 <= test["high"]:
        return "inconclusive"
    if test["difference"] < 0:
        return "worse"
    return "better" if proven is None or reading(proven) == "better" else "untested gain"
