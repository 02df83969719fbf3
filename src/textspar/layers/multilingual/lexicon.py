"""How likely a word is in the language and in the user's own texts, and which words begin with some letters.

A cost is minus the natural logarithm of a probability.
"""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from math import exp, inf, log
from typing import NamedTuple

BANDS = 4  # for each unit of cost
_SUGGESTED = 15.0  # a rarer word is recognised, but never suggested
_NEW_WORD = 6.0  # the cost of a word's being in no list, before that of its spelling
_SPELT_FROM = 20_000  # words


class Reading(NamedTuple):
    start: int  # in characters
    end: int
    text: str
    evidence: float  # the logarithm of how much likelier it is than what is written
    sure: bool = False  # no honest slip explains what is written, so the caution for slips does not apply


def key(word: str) -> str:
    """The form in which a word is looked up. Word lists leave out the one vowel mark that Arabic often writes."""
    return unicodedata.normalize("NFC", word[:200]).replace("İ", "i").replace("\u064b", "").casefold()


class Lexicon:
    def __init__(self, bands: Sequence[str], counts: Mapping[str, int], known: set[str]) -> None:
        self.costs = {word: at / BANDS for at, band in enumerate(bands) for word in band.split()}
        self.counts, self.usual = Counter[str](), dict[str, str]()  # each word as the user's texts write it most often
        for word, count in sorted(counts.items(), key=lambda pair: pair[1]):
            self.counts[key(word)] += count
            self.usual[key(word)] = word
        self.known, self.total = known | self.counts.keys(), self.counts.total()
        own = 0.6 * self.total / (self.total + 20_000)  # a little data says little
        for word, count in self.counts.items():  # a word seen once may be a slip itself
            self.costs[word] = round(-8 * log(own * (count - 0.9) / self.total + exp(-self.costs.get(word, inf)))) / 8

    def listed(self, word: str) -> float:
        return min(self.costs.get(word, inf), _SUGGESTED if word in self.known else inf)

    @cached_property
    def _ordered(self) -> list[str]:
        return sorted((word for word, cost in self.costs.items() if cost <= _SUGGESTED), key=self.costs.__getitem__)

    @cached_property
    def following(self) -> dict[str, dict[str, float]]:
        """For each start of a word, the letters that can follow, and the cost of the likeliest word that has each."""
        found: dict[str, dict[str, float]] = {}
        for word in self._ordered:
            for at, letter in enumerate(word):
                found.setdefault(word[:at], {}).setdefault(letter, self.costs[word])
        return found

    @cached_property
    def _runs(self) -> Counter[str]:
        words = [f"  {word} " for word in islice(self._ordered, _SPELT_FROM)]
        return Counter(word[at - size : at] for word in words for at in range(3, len(word) + 1) for size in range(4))

    @cached_property
    def letters(self) -> frozenset[str]:
        """Those that the language writes its own words in. The list of another script has English words too."""
        singles = [(run, count) for run, count in self._runs.most_common() if len(run) == 1]
        usual = [
            run for run, count in singles if unicodedata.category(run)[0] in "LMC" and count > 2e-4 * self._runs[""]
        ]
        return frozenset(letter for letter in usual if usual[0].isascii() or not letter.isascii())

    def spelt(self, word: str) -> float:
        """The cost of a word that no list has, by the chance of each letter after the two before it."""
        runs, padded, cost = self._runs, f"  {word} ", _NEW_WORD
        for at in range(2, len(padded)):
            chance = (runs[padded[at]] + 1) / (runs[""] + 100)
            for size in (1, 2):
                before = padded[at - size : at]
                seen = runs[before] or (runs[" "] if before == "  " else 0)
                chance = (runs[before + padded[at]] + 8 * chance) / (seen + 8)
            cost += min(-log(chance), 9.0)
        return cost
