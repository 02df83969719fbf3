"""What the terminal and the page have in common."""

from collections.abc import Iterator, Mapping
from typing import Any

from textspar.attacks.outcome import Result
from textspar.text import fields_of, visible

_CONTEXT = 120  # characters shown on each side of an edit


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


def pieces(result: Result) -> Iterator[tuple[str, str]]:
    """The text as ("same" | "old" | "new", characters), with long unchanged stretches cut and nothing hidden."""

    def same(text: str) -> tuple[str, str]:
        return "same", visible(text if len(text) < 3 * _CONTEXT else f"{text[:_CONTEXT]} […] {text[-_CONTEXT:]}")

    for index, source in enumerate(fields_of(result.original)):
        if index:
            yield "same", "  ‖  "
        done = 0
        for edit in result.edits if index == result.field else ():
            yield from (
                same(source[done : edit["start"]]),
                ("old", visible(edit["old"])),
                ("new", visible(edit["new"])),
            )
            done = edit["end"]
        yield same(source[done:])


def verdict(summary: Mapping[str, Any]) -> str:
    if not summary["attacks"] or not summary["examples"]:
        return "No attack has run against this model itself, so this says nothing about its robustness."
    clean, attacked = summary["clean_accuracy"], summary["accuracy_under_attack"]
    if not clean:
        return "The model is wrong on every row before any attack."
    lost = 1 - attacked / clean
    if summary["gate_accuracy"] < attacked / 2:
        opening = "Not shown to be robust: the attacks could not test most of the rows that stand."
    else:
        opening = (
            "Easily fooled."
            if lost >= 0.5
            else "Often fooled."
            if lost >= 0.2
            else "Mostly holds against these attacks."
        )
    weakest = min(summary["attacks"], key=lambda name: summary["attacks"][name]["accuracy_under_attack"] or 0)
    return (
        f"{opening} The model is right on {percent(clean)} of {summary['examples']} rows, and on "
        f"{percent(attacked)} under attack: "
        f"{lost:.0%} of its right answers can be overturned."
        + (f" It is weakest against {weakest}." if len(summary["attacks"]) > 1 and lost else "")
    )


def filter_line(summary: Mapping[str, Any]) -> str:
    entry = summary["filter"]
    evasion, alarms = (with_interval(entry, key) for key in ("evasion_rate", "false_positive_rate"))
    return (
        f"Evasion rate for {entry['label']}: {evasion[0]} ({evasion[1]}), of which "
        f"{percent(1 - (summary['clean_accuracy'] or 0))} needs no edit. "
        f"False-positive rate on {entry['other_examples']} other rows: {alarms[0]} ({alarms[1]})."
    )


def difference(test: Mapping[str, float]) -> str:
    return f"{100 * test['difference']:+.1f} ({100 * test['low']:+.1f} to {100 * test['high']:+.1f})"


def reading(test: Mapping[str, float]) -> str:
    return "better" if test["low"] > 0 else "worse" if test["high"] < 0 else "inconclusive"
