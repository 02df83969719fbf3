"""What the terminal and the page have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

from textspar.core.text import visible
from textspar.records.run import Summary
from textspar.reports.stats import Paired


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}"


def with_interval(entry: Mapping[str, Any], key: str) -> tuple[str, str]:
    """A figure, and its 95% interval."""
    value, interval = entry.get(key), entry.get(f"{key}_interval")
    if key == "mean_queries":
        return (
            "–" if value is None else f"{value:.1f}",
            f"{max(interval[0], 0):.0f}–{interval[1]:.0f}" if interval else "",
        )
    return percent(value), f"{100 * max(interval[0], 0):.1f}–{100 * interval[1]:.1f}" if interval else ""


def filter_line(summary: Summary) -> str:
    entry = summary["filter"]
    evasion, alarms = (with_interval(entry, key) for key in ("evasion_rate", "false_positive_rate"))
    outcomes, lines = summary["outcomes"], []
    if evaded := outcomes["fooled"] + outcomes["misclassified"]:
        lines.append(f"{outcomes['misclassified']} of the {evaded} rows that get through need no edit.")
    if evasion[1]:
        lines.insert(0, f"Evasion rate for {entry['label']}: {evasion[0]} ({evasion[1]}).")
    if not alarms[1]:
        return " ".join([*lines, "There are no rows of another class, so the false-positive rate is unknown."])
    return " ".join(
        [*lines, f"False-positive rate on {entry['other_examples']} other rows: {alarms[0]} ({alarms[1]})."]
    )


def padding_line(summary: Summary) -> str:
    entry = summary["universal_padding"]
    rate, interval = with_interval(entry, "success_rate")
    return (
        f"One padding, found on {len(entry['found_on'])} rows, gets {rate} ({interval}) of {entry['examples']} other "
        f"caught rows through when it is put {entry['side']} them: {visible(entry['text'])}"
    )


def difference(test: Paired) -> str:
    return f"{100 * test['difference']:+.1f} ({100 * test['low']:+.1f} to {100 * test['high']:+.1f})"


def caveats(differences: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{name} cannot be ranked against the first run: {'; '.join(why)}." for name, why in differences.items() if why
    ]


READINGS = {
    "trade-off": "trade-off: the gain comes with more false positives, or with fewer rows caught.",
    "untested gain": "untested gain: it rests on rows that ran out of queries, or that the attack could not test.",
}


def legend(words: Iterable[str]) -> list[str]:
    return [READINGS[word] for word in dict.fromkeys(words) if word in READINGS]
