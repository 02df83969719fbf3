"""What the terminal and the page have in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from textspar.records.run import LanguageFound
from textspar.reports.stats import Paired


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}"


def rounded(value: float) -> str:
    """A share in whole percent, which never rounds to none or to all."""
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "under 0.1%" if value < 0.5 else "over 99.9%"
    return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def with_interval(entry: Mapping[str, Any], key: str) -> tuple[str, str]:
    """A figure, and its 95% interval."""
    value, interval = entry.get(key), entry.get(f"{key}_interval")
    if key == "mean_queries":
        return (
            "–" if value is None else f"{value:.1f}",
            f"{max(interval[0], 0):.0f}–{interval[1]:.0f}" if interval else "",
        )
    return percent(value), span(interval) if interval else ""


def span(interval: Sequence[float]) -> str:
    return f"{100 * max(interval[0], 0):.1f}–{100 * interval[1]:.1f}".replace("100.0", "100")


def p_value(test: Paired) -> str:
    return "<0.001" if test["adjusted_p_value"] < 0.001 else f"{test['adjusted_p_value']:.2g}"


def difference(test: Paired) -> str:
    return f"{100 * test['difference']:+.1f} ({100 * test['low']:+.1f} to {100 * test['high']:+.1f})"


def caveats(differences: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{name} cannot be ranked against the first run: {'; '.join(why)}." for name, why in differences.items() if why
    ]


READINGS = {
    "better": "Better: the gain is too large to put down to chance.",
    "worse": "Worse: the loss is too large to put down to chance.",
    "inconclusive": "Inconclusive: a difference of this size could be chance. That does not show them to be equal.",
    "trade-off": "Trade-off: the gain comes with more false alarms, or with fewer rows caught.",
    "untested gain": "Untested gain: it rests on rows that ran out of queries, or that the attack could not test.",
    "not comparable": "Not comparable: they were not tested alike, or not fully, so neither can be called better.",
}


def legend(words: Iterable[str]) -> list[str]:
    used = dict.fromkeys(word.partition(" within ")[0] for word in words)
    return [READINGS[word] for word in used if word in READINGS]


_LANGUAGE_SOURCES = {
    "given": "as --language says",
    "detected": "detected in the texts",
    "model": "as the model remembers",
    "assumed": "assumed, since the texts do not tell; --language names another",
    "earlier-run": "as in the earlier run",
}


def language(found: LanguageFound) -> str:
    return f"Language: {found['name']} ({_LANGUAGE_SOURCES[found['source']]})."
