"""How likely a word is: in the language, in the owner's texts, and after another word."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from itertools import islice
from math import exp, inf, log

from textspar.layers.restore import tables

LONGEST = 22  # letters of a word that may be suggested
REMEMBERED = 4096  # of the latest words and pairs, the costs are kept
_SUGGESTED = 50_000  # words; a rarer one is recognised, but never suggested
_KNOWN = 15.0  # the most that a word of the model's own costs
_BORROWED = 3.0  # what an English word costs more in another language
_RARE_LETTER = 2e-4
_TEMPER = 0.7  # people disguise the words that matter, so frequency counts for less among disguised words
_STEM = 10.5  # the cost of a part of a new word: common words make no more of them than rare ones


def key(word: str) -> str:
    """The form in which a word is looked up."""
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFC", word).replace("İ", "i").replace("’", "'").lower()


class Lexicon:
    """The words of a language and of the owner's texts.

    Args:
        general: The cost of each of the language's words, or None for English.
        counts: Of the words of the owner's texts.
        pairs: Of their pairs, each written with a space between.
        known: Further words that the model knows, or that are to be kept.
        unspaced: Whether the language has a character for each syllable or meaning, and no spaces.
    """

    def __init__(
        self,
        general: Mapping[str, float] | None,
        counts: Mapping[str, int],
        pairs: Mapping[str, int],
        known: Collection[str],
        unspaced: bool = False,
    ) -> None:
        self._english, self._borrowed = tables.english(), 0 if general is None else _BORROWED
        self._counts, self._pairs, self._total = dict(counts), dict(pairs), sum(counts.values())
        self._terms = tables.terms()
        self.unspaced = unspaced
        self.known = {*known, *counts}
        self._costs = dict(self._english.costs if general is None else general)
        own = 0.6 * self._total / (self._total + 20_000)  # a little data says little
        for word, count in counts.items():  # a word seen once may be a slip itself
            self._costs[word] = -log(own * (count - 0.9) / self._total + exp(-self._costs.get(word, inf)))
        frequent = sorted(self._costs, key=self._costs.__getitem__)[:_SUGGESTED]
        self.letters = _letters(frequent, unspaced)
        spelt = [word for word in frequent if len(word) <= LONGEST and self.letters.keys() >= set(word)]
        scale = log(sum(exp(-_TEMPER * self._costs[word]) for word in spelt) or 1)
        # The words that may be suggested, likeliest first, and the cost of each as the word behind a disguise.
        self.suggested = {word: _TEMPER * self._costs[word] + scale for word in spelt}
        self.listed, self.gain = lru_cache(REMEMBERED)(self._listed), lru_cache(REMEMBERED)(self._gain)
        self.divided = lru_cache(8)(self._divided)  # a new word is divided twice

    def _listed(self, word: str) -> float:
        """The cost of a word that some list has, which may be a name, slang or foreign. Otherwise infinity."""
        cost = self._costs.get(word) or self._costs.get(word.casefold()) or self._english.cost(word) + self._borrowed
        if cost == inf and word in self._terms:
            return _KNOWN
        return _KNOWN if cost > _KNOWN and word in self.known else cost

    def stands_alone(self, word: str, cost: float) -> bool:
        """Whether a word of this cost is too usual to be taken for a piece of another."""
        return cost < (7 if len(word) == 1 else 12 if len(word) < 4 else inf) and not self.unspaced

    def _gain(self, one: str, other: str) -> float:
        """How much less the second word costs after the first."""
        gain = 0 if self._borrowed else self._english.gain(one, other)
        count = self._pairs.get(f"{one} {other}", 0)
        if count > 1:
            expected = self._counts.get(one, count) * self._counts.get(other, count) / (self._total or count)
            gain = max(gain, log((count - 1) / expected))
        return min(gain, 5.0)

    @cached_property
    def starts(self) -> dict[str, float]:
        """For each start of a suggested word, the cost of the likeliest word that has it."""
        words = reversed(self.suggested.items())
        return {word[:end]: cost for word, cost in words for end in range(1, len(word) + 1)}

    @cached_property
    def next_letters(self) -> dict[str, str]:
        """For each start of a suggested word, the letters that can follow it."""
        found: dict[str, str] = {}
        for start in self.starts:
            found[start[:-1]] = found.get(start[:-1], "") + start[-1]
        return found

    def _divided(self, letters: str, stray: float = inf) -> tuple[float, list[str]]:
        """The likeliest words that these letters make in a row, and their cost. A letter in no word costs `stray`."""
        starts, suggested = self.starts, self.suggested
        costs, cuts = [0.0] + [inf] * len(letters), [0] * (len(letters) + 1)
        for start in range(len(letters)):
            before = costs[start]
            if before + stray < costs[start + 1]:
                costs[start + 1], cuts[start + 1] = before + stray, start
            if before == inf:
                continue
            for end in range(start + 1, len(letters) + 1):
                part = letters[start:end]
                if part in suggested:
                    if before + suggested[part] < costs[end]:
                        costs[end], cuts[end] = before + suggested[part], start
                elif part not in starts:
                    break
        words, end = [], len(letters)
        while end:
            words.append(letters[cuts[end] : end])
            end = cuts[end]
        return costs[-1], words[::-1]

    def compound(self, word: str) -> float:
        """The cost of a new word that is made of listed ones."""
        cost, parts = self.divided(word)
        return (
            sum(_STEM if len(part) > 3 else max(self.suggested[part], _STEM) for part in parts) if cost < inf else inf
        )

    @cached_property
    def _affixes(self) -> dict[str, float]:
        """The costs of the beginnings, as `un-`, and endings, as `-ed`, by which listed words come from others."""
        counts = Counter[str]()
        for word in islice(self.suggested, 20_000):
            for size in range(1, min(len(word) - 3, 6)):
                if word[:-size] in self.suggested:
                    counts[f"-{word[-size:]}"] += 1
                if size > 1 and word[size:] in self.suggested:
                    counts[f"{word[:size]}-"] += 1
        total = counts.total()
        return {affix: log(total / count) for affix, count in counts.items() if count >= 8}

    def derived(self, word: str, affixes: int = 2) -> float:
        """The cost of a new word that is a listed one with so many beginnings and endings at most."""
        best, costs = inf, self._affixes
        for size in range(1, min(len(word) - 2, 6)):
            ending, beginning = costs.get("-" + word[-size:]), costs.get(word[:size] + "-")
            if ending is not None:
                best = min(best, ending + self._as_stem(word[:-size], 0))
            if beginning is not None:
                best = min(best, beginning + self._as_stem(word[size:], affixes - 1))
        return best

    def _as_stem(self, stem: str, affixes: int) -> float:
        cost = _STEM if stem in self.suggested else self.listed(stem)
        return self.derived(stem, affixes) if cost == inf and affixes else cost


def _letters(words: list[str], unspaced: bool) -> dict[str, float]:
    """The share of each letter that the language writes its own words in. Its list has English words too."""
    counts = Counter("".join(words))
    total = counts.total()
    shares = {
        letter: count / total
        for letter, count in counts.most_common()
        if (unicodedata.category(letter)[0] in "LM" or letter in "'\u200c")
        and (unspaced or count > _RARE_LETTER * total)
    }
    if 2 * sum(share for letter, share in shares.items() if letter.isascii()) > sum(shares.values()):
        return shares
    return {letter: share for letter, share in shares.items() if not letter.isascii()}
