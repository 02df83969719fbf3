"""How likely a word is: in general English, in the user's own texts, and after another word."""

from bisect import bisect_left
from collections.abc import Mapping
from math import exp, inf, log

from textspar.layers.restore.tables import ALPHABET, CODES, Tables, mark

_NEW_WORD = 3.0  # the cost of a word's being in no list, before that of its spelling
_ANY_LETTER = 3.5
_AFFIX = 5.0
_PREFIXES = ("un", "re", "non", "anti", "pre", "over", "under", "super", "mis")
_ENDINGS = ("s", "ed", "er", "ing", "ly", "ish", "ness", "less", "able", "ism", "ist", "esque", "like")


class Lexicon:
    def __init__(self, tables: Tables, counts: Mapping[str, int], pairs: Mapping[str, int], known: set[str]) -> None:
        self.tables, self.counts, self.pairs, self.known = tables, counts, pairs, known
        self.total = sum(counts.values())
        own = 0.6 * self.total / (self.total + 20_000)  # a little data says little
        self.costs = dict(tables.costs)  # of the words that may be suggested
        for word, count in counts.items():
            if count > 1 or word in self.costs or word.isalpha():
                # A word seen once may be a slip itself.
                chance = own * (count - 0.9) / self.total + exp(-self.costs.get(word, inf))
                self.costs[word] = round(-8 * log(chance)) / 8
        self.ordered = sorted(self.costs)

    def begins(self, start: str) -> bool:
        at = bisect_left(self.ordered, start)
        return at < len(self.ordered) and self.ordered[at].startswith(start)

    def listed(self, word: str) -> float:
        """The cost of a word that some list has, which may be a name, slang or foreign. Otherwise infinity."""
        cost = self.costs.get(word) or self.tables.spared.get(mark(word), inf)
        return min(cost, 15.0) if word in self.known else cost

    def spelt(self, letters: str) -> float:
        """The cost of a new word: a name that can be pronounced, or else an abbreviation."""
        size, state, cost = len(ALPHABET), 0, 0
        for code in f"{letters} ".encode("ascii", "replace").translate(CODES):
            state = state % size**3 * size + code
            cost += self.tables.spelling[state]
        return _NEW_WORD + min(cost / 8, _ANY_LETTER * len(letters) + 1.5)

    def derived(self, word: str) -> float:
        """The cost of a word as a listed one with a prefix or an ending."""
        stems = [word.removeprefix(prefix) for prefix in _PREFIXES if word.startswith(prefix)]
        stems += [word.removesuffix(ending) for ending in _ENDINGS if word.endswith(ending)]
        return _AFFIX + min((max(self.listed(stem), 11) for stem in stems if len(stem) > 3), default=inf)

    def gain(self, one: str, other: str) -> float:
        """How much less the second word costs after the first."""
        numbers, gain = self.tables.numbers, 0.0
        if one in numbers and other in numbers:
            gain = self.tables.pairs.get(numbers[one] << 16 | numbers[other], 0)
        if count := self.pairs.get(f"{one} {other}"):
            gain = max(gain, round(8 * log((count - 1) * self.total / self.counts[one] / self.counts[other])) / 8)
        return min(gain, 5.0)
