"""What a report says first: the verdict's own figure, how sure it is, and what became of every row."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from textspar.records.result import Result
from textspar.records.run import Outcome, Summary
from textspar.reports import multilabel, stats, tricks, wording
from textspar.reports.verdict import outcome, unattacked
from textspar.reports.wording import counted, rounded

UNSETTLED: tuple[Outcome, ...] = ("undecided", "untested", "error")
OUTCOMES: dict[Outcome, str] = {
    "fooled": "fooled by an edit",
    "misclassified": "wrong before any edit",
    "undecided": "ran out of queries",
    "untested": "could not be tested",
    "error": "ended in an error",
    "held": "held: no edit worked",
}
RIGHT_AS_IT_IS = "right"  # where no attack ran, that stands for "untested"
ENDINGS: dict[str, str] = dict([*OUTCOMES.items(), (RIGHT_AS_IT_IS, "right as it is")])
_WITH_A_FIGURE = ("easily-fooled", "often-fooled", "holds")


class Lead(NamedTuple):
    headline: str  # the verdict's first sentence
    figure: str  # empty where the run shows too little: a low figure would reassure
    sentence: str  # goes on from the figure, if there is one
    doubts: list[str]
    sureness: str
    trick: str


def ending(result: Result, summary: Summary) -> str:
    """A key of ENDINGS."""
    found = outcome([result], summary)
    return RIGHT_AS_IT_IS if found == "untested" and unattacked(summary) else found


def _texts(summary: Summary) -> str:
    return f"{summary['filter']['label']} text" if "filter" in summary else "text"


def _interval(entry: Mapping[str, Any], key: str) -> str:
    low, high = entry[f"{key}_interval"]
    return f"95% interval {wording.percent(low)} to {wording.percent(high)}"


def _share(entry: Mapping[str, Any], key: str) -> str:
    return f"{wording.percent(entry[key])}; {_interval(entry, key)}"


def _sureness(summary: Summary, right: int) -> str:
    outcomes = summary["outcomes"]
    low, high = stats.wilson(outcomes["fooled"], right)
    text = f"On more texts like these, expect between {rounded(low)} and {rounded(high)} to be fooled (95% interval)."
    if unsettled := sum(outcomes[name] for name in UNSETTLED):
        most = (outcomes["fooled"] + unsettled) / (right + outcomes["error"])
        text = f"If the rows without a result were all fooled, the share would be {rounded(most)}."
        if outcomes["fooled"]:
            text += f" Counting them as not fooled, the 95% interval is {rounded(low)} to {rounded(high)}."
    return f"{text} An attacker with more tricks may fool it more often."


def _trick(summary: Summary, results: Sequence[Result]) -> str:
    best, *others = tricks.ranked(summary, results)
    if not best.fooled:
        return ""
    named = f"{best.title} ({best.attack})" if best.title != best.attack else best.title
    tied = [each.attack for each in others if each.fooled == best.fooled]
    also = f" As many fell to {wording.listed(tied)}." if tied else ""
    used = tricks.families([result for result in results if result.attack == best.attack])
    kind = f" The commonest kind: {used[0].title.lower()}, in {used[0].rows:,} of them." if len(used) > 1 else ""
    return f"{named} fooled it on {best.fooled:,} of {counted(best.tried, 'text')}.{kind}{also}"


def lead(summary: Summary, results: Sequence[Result]) -> Lead:
    verdict, outcomes = summary["verdict"], summary["outcomes"]
    headline, _, rest = verdict["text"].partition(". ")
    if verdict["kind"] == "none":
        return Lead(headline, "", rest, [], "", "")
    right = sum(outcomes.values()) - outcomes["misclassified"] - outcomes["error"]
    doubts = [verdict["doubt"]] if verdict["doubt"] else []
    if unsettled := [f"{outcomes[name]:,} {OUTCOMES[name]}" for name in UNSETTLED if outcomes[name]]:
        doubts.append(f"Some rows have no result, which is no evidence of safety: {wording.listed(unsettled)}.")
    texts = counted(right, _texts(summary))
    if verdict["kind"] in _WITH_A_FIGURE:
        figure = rounded(outcomes["fooled"] / right)
        sentence = (
            f"of the model's right answers turned wrong when the text was edited: {outcomes['fooled']:,} of {texts}."
        )
    else:
        figure = ""
        sentence = (
            f"The attacks fooled it on {outcomes['fooled']:,} of the {texts} that it gets right, "
            "but this run cannot show that the others are safe."
        )
    return Lead(
        headline,
        figure,
        sentence,
        doubts,
        "" if verdict["doubt"] else _sureness(summary, right),
        _trick(summary, results),
    )


def filter_lines(summary: Summary) -> list[str]:
    """With --only-label: how much of that class gets through, and how much else is mistaken for it."""
    if "filter" not in summary:
        return multilabel.lines(summary)
    entry, outcomes, lines = summary["filter"], summary["outcomes"], []
    if outcomes["misclassified"] and not unattacked(summary):
        through = outcomes["fooled"] + outcomes["misclassified"]
        answered = counted(sum(outcomes.values()) - outcomes["error"], _texts(summary))
        lines.append(
            f"In all, {through:,} of {answered} got through; {outcomes['misclassified']:,} of those {through:,} "
            "needed no edit."
        )
    if (rate := entry["false_positive_rate"]) is None:
        return [*lines, "There are no rows of another class, so how often it raises a false alarm is unknown."]
    others = entry["other_examples"]
    return [
        *lines,
        f"False alarms: {round(rate * others):,} of {counted(others, 'other text')} wrongly got the answer "
        f"{entry['label']} ({_share(entry, 'false_positive_rate')}).",
    ]


def flag_lines(summary: Summary, results: Sequence[Result]) -> list[str]:
    """With a `flag` layer: what it catches, never without what it costs."""
    if not (entry := summary.get("flag")):
        return []
    lines = ["A flag marks texts that look disguised, so that a person can check them."]
    if fooled := [result for result in results if result.status == "fooled"]:
        rows, unseen = {each.row for each in fooled}, {each.row for each in fooled if not each.flagged}
        lines.append(
            f"Of the {counted(len(rows), 'text')} on which it was fooled, {len(unseen):,} got past the flag too."
        )
    if entry.get("right_or_flagged") is not None and not unattacked(summary):
        caught = f"{wording.percent(entry['right_or_flagged'])} ({_interval(entry, 'right_or_flagged')})"
        lines.append(
            f"Under attack, the model is right on {wording.percent(summary['accuracy_under_attack'])} of all rows, and "
            f"right or flagged on {caught}."
        )
    if (rate := entry["honest_flag_rate"]) is not None:
        honest = entry["honest_examples"]
        lines.append(
            f"The cost: it marks {round(rate * honest):,} of {counted(honest, 'honest text')} "
            f"({_share(entry, 'honest_flag_rate')})."
        )
    return lines


def padding_line(summary: Summary) -> str:
    """Introduces the one padding that works on most rows."""
    if not (entry := summary.get("universal_padding")) or (rate := entry["success_rate"]) is None:
        return ""
    rows = entry["examples"]
    return (
        f"Pasting this padding {entry['side']} the message gets {round(rate * rows):,} of {counted(rows, 'text')} past "
        f"the model ({_share(entry, 'success_rate')}). It was chosen on {counted(len(entry['found_on']), 'other text')}"
        f"{', and anyone can reuse it without trial and error' if rate else ''}:"
    )
