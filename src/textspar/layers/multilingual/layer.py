"""The stored layer: a language's word list, and the user's own words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from math import exp, log1p
from random import Random
from typing import Self

from textspar.core.text import ROUGH_WORD
from textspar.layers.base import Layer
from textspar.layers.multilingual.letters import Letters
from textspar.layers.multilingual.lexicon import BANDS, Lexicon, Reading, key
from textspar.layers.multilingual.search import Search
from textspar.layers.multilingual.spaced import SpacedReader
from textspar.layers.multilingual.unspaced import UnspacedReader
from textspar.layers.restore import tables
from textspar.layers.restore.words import folded

UNFITTED_CAUTION = 7.0
_FEWEST_HELD, _MOST_HELD = 2_000, 20_000  # words
_CHANGED, _LEAST_CHANGED = 0.008, 0.001  # the shares of honest words that may change: in all, and as slips
_SURE_CAUTION = 4.5
_MOST_PAIRS = 50_000


def banded(costs: Mapping[str, float]) -> list[str]:
    bands = defaultdict[int, list[str]](list)
    for word, cost in costs.items():
        bands[round(cost * BANDS)] += word.split()[:1]
    return [" ".join(bands[at]) for at in range(max(bands, default=-1) + 1)]


@dataclass
class MultilingualRestorer(Layer):
    kind = "multilingual-restore"
    language: str
    bands: list[str]  # the language's words, separated by spaces; each band's cost a quarter more than the last
    credit: str = ""  # for that list
    version: int = 1  # of the tables of look-alikes and of English words
    caution: float = UNFITTED_CAUTION  # the evidence that a change needs, as the logarithm of a ratio of probabilities
    without: list[str] = field(default_factory=list)  # kinds of reading
    unspaced: bool = False
    compounds: bool = False  # whether two words run together make an honest one
    spellings: dict[str, list[str]] = field(default_factory=dict)  # the letters that some Latin ones may stand for
    keyboard: dict[str, str] = field(default_factory=dict)  # the keys beside each
    syllables: dict[str, str] = field(default_factory=dict)  # the characters that sound like each
    variants: dict[str, str] = field(default_factory=dict)  # the usual form of a character
    counts: dict[str, int] = field(default_factory=dict)  # of the words of the user's texts
    pairs: dict[str, int] = field(default_factory=dict)
    known: str = ""  # the model's other words, separated by spaces
    keep: list[str] = field(default_factory=list)
    folds: bool = False  # whether the model drops accents and marks by itself

    def __post_init__(self) -> None:
        tables.require_version(self.version)

    def fitted(self, texts: Iterable[str], words_of: Callable[[str], list[str]], least_caution: float) -> Self:
        """Knowing these texts' words, and with the least caution that leaves nearly all of a held-out fifth alone."""
        texts, held, size = list(dict.fromkeys(texts)), [], 0
        for text in Random(0).sample(texts, len(texts) // 5):
            if size < _MOST_HELD:
                held.append(text[:5000])
                size += len(ROUGH_WORD.findall(held[-1]) if self.unspaced else held[-1].split())
        caution = UNFITTED_CAUTION
        if size >= _FEWEST_HELD:
            apart = set(held)
            trial = self._knowing((text for text in texts if text[:5000] not in apart), words_of)
            readings = [each for text in held for each in trial._applied(text, 0)]
            sure = sum(each.sure and each.evidence > _SURE_CAUTION for each in readings)
            evidence = sorted((each.evidence for each in readings if not each.sure), reverse=True)
            allowed = int(max(_CHANGED * size - sure, _LEAST_CHANGED * size))
            caution = round([*evidence, 0][min(allowed, len(evidence))], 2)
        return replace(self._knowing(texts, words_of), caution=max(caution, least_caution))

    def _knowing(self, texts: Iterable[str], words_of: Callable[[str], list[str]]) -> Self:
        counts, pairs = Counter[str](), Counter[tuple[str, str]]()
        for text in texts:
            counts.update(words := [word for word in words_of(text) if len(word) < 60])
            pairs.update(pairwise(map(key, words)))
        frequent = [(pair, count) for pair, count in pairs.most_common(_MOST_PAIRS) if count > 1]
        if self.unspaced:  # there, a frequent pair is one more word
            counts.update({"".join(pair): count for pair, count in frequent if count > 2 and len("".join(pair)) < 5})
        return replace(self, counts=dict(counts), pairs={} if self.unspaced else {" ".join(p): n for p, n in frequent})

    @cached_property
    def _reader(self) -> SpacedReader | UnspacedReader:
        lexicon, general = Lexicon(self.bands, self.counts, set(self.known.split())), tables.load(self.version)
        if self.unspaced:
            return UnspacedReader(lexicon, general, self.syllables, self.variants, set(self.keep), set(self.without))
        search = Search(
            lexicon, Letters(lexicon.letters or frozenset("a"), general, self.without), self.spellings, self.keyboard
        )
        return SpacedReader(search, general, self.pairs, set(self.keep), self.compounds)

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle leaves the caches behind."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _chosen(self, text: str, caution: float) -> list[Reading]:
        """In order, the readings with enough evidence that overlap no better one."""
        chosen, taken = [], set[int]()
        for reading in sorted(self._reader.readings(text), key=lambda each: -each.evidence):
            needed = min(caution, _SURE_CAUTION) if reading.sure else caution
            if reading.evidence > needed and taken.isdisjoint(range(reading.start, reading.end)):
                chosen.append(reading)
                taken.update(range(reading.start, reading.end))
        return sorted(chosen)

    def _applied(self, text: str, caution: float) -> list[Reading]:
        """A word stays as it is written if the model would read it the same."""
        chosen = self._chosen(text, caution)
        return [
            each for each in chosen if not (self.folds and folded(each.text) == folded(text[each.start : each.end]))
        ]

    def readings(self, text: str) -> list[Reading]:
        """Those that `rewrite` applies, in the order of the text."""
        return self._applied(text, self.caution)

    def rewrite(self, text: str, rng: Random) -> str:
        parts, at = [], 0
        for reading in self.readings(text):
            parts += [text[at : reading.start], reading.text]
            at = reading.end
        return "".join(parts) + text[at:]

    def suspicion(self, text: str) -> float:
        """The evidence that a text is disguised, from 0 up. Set a threshold on texts that were not fitted on."""
        read = sum(log1p(exp((min(each.evidence, 20) - 6) / 2)) for each in self._chosen(text, -3))
        return read + 2 * self._reader.strange(text)
