"""The stored layer: a language's data, the owner's words, and the evidence that a change needs."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from math import exp, log1p
from random import Random
from typing import Any, Self

from textspar.core import privacy
from textspar.core.cache import Cache
from textspar.core.errors import require
from textspar.core.seeding import digest
from textspar.layers import hidden
from textspar.layers.base import Layer
from textspar.layers.restore.channel import FAMILIES, KINDS, Channel, Habits
from textspar.layers.restore.lexicon import Lexicon, key
from textspar.layers.restore.reader import CHUNK, Reader
from textspar.layers.restore.stretch import Reading
from textspar.layers.restore.writing import Writing, sign_symbol

VERSION = 2
CAUTION, SLIPS = 4.5, 8.0
NEVER = 1000.0  # more evidence than any reading has
BANDS = 4  # for each unit of cost
_SURE = 3.0  # the evidence beyond what they need that a text's readings have in all, if they are sure
_USUAL_COST = 16.0  # an honest chunk seldom costs more than this, and 2 for each byte of its UTF-8
_HASTE = 4.0  # a hasty spelling is so much less suspicious
_PASSAGE = 40  # chunks whose evidence of disguise is added up
# Layers with equal data share these, which take a second to build. Each is kept under a digest of that data.
_LEXICONS, _READERS = Cache[str, Lexicon](2), Cache[str, Reader](2)


@dataclass
class Restorer(Layer):
    kind = "restore"
    keeps_words = True
    version: int = VERSION  # of the reader that it was fitted with
    caution: float = CAUTION  # the evidence that a change needs, as the logarithm of a ratio of probabilities
    slips: float = SLIPS  # the further evidence needed where honest people may have typed in haste
    guesses: float = 0  # and for anything but giving look-alike and styled letters their plain forms
    without: list[str] = field(default_factory=list)  # kinds of knowledge, and families of Ad-Word
    keep: list[str] = field(default_factory=list)
    known: str = ""  # the model's other words, separated by spaces
    folds: bool = False  # whether the model drops accents and marks by itself
    guarded_class: int | None = None  # the class that a filter blocks
    # Counted in the owner's texts.
    counts: dict[str, int] = field(default_factory=dict)
    pairs: dict[str, int] = field(default_factory=dict)
    shape_counts: dict[str, int] = field(default_factory=dict)
    sources: dict[str, list[float]] = field(default_factory=dict)
    # A language other than English brings its data.
    language: str = "en"
    bands: list[str] = field(default_factory=list)  # its words, separated by spaces, in steps of cost
    credit: str = ""  # for that list
    unspaced: bool = False
    spellings: dict[str, list[str]] = field(default_factory=dict)  # the letters that some Latin ones may stand for
    keyboard: dict[str, str] = field(default_factory=dict)  # the keys beside each
    syllables: dict[str, str] = field(default_factory=dict)  # the characters that sound like each
    variants: dict[str, str] = field(default_factory=dict)  # the usual form of a character

    def __post_init__(self) -> None:
        require(self.version <= VERSION, f"This restore layer has version {self.version}, from a newer textspar.")
        for name in self.without:
            require(
                name in KINDS or name in FAMILIES,
                f"restore:without takes one of {', '.join([*KINDS, *FAMILIES])}, not '{name}'.",
            )

    @cached_property
    def reader(self) -> Reader:
        words = digest(self.language, self.bands, self.counts, self.pairs, self.known, self.keep, self.unspaced)
        habits = Habits(self.spellings, self.keyboard, self.syllables, self.variants)

        def new_reader() -> Reader:
            lexicon = _LEXICONS.made(words, self._new_lexicon)
            channel = Channel(lexicon.letters, habits, self.without)
            return Reader(Writing(lexicon, self.shape_counts, self.sources), channel, self.keep)

        return _READERS.made(digest(words, habits, self.without, self.shape_counts, self.sources), new_reader)

    def _new_lexicon(self) -> Lexicon:
        general = {word: at / BANDS for at, band in enumerate(self.bands) for word in band.split()}
        known = {*self.known.split(), *self.keep}
        return Lexicon(None if self.language == "en" else general, self.counts, self.pairs, known, self.unspaced)

    @property
    def guarded(self) -> int | None:
        return self.guarded_class

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle leaves the reader behind."""
        return {name: value for name, value in vars(self).items() if name != "reader"}

    def shareable(self) -> Self:
        """Without the words that few rows had. Version 1 stored those too, and among its `known` words."""
        if self.version > 1:
            return self
        counts = privacy.storable_part(self.counts)
        pairs = {pair: n for pair, n in privacy.storable_part(self.pairs).items() if counts.keys() >= set(pair.split())}
        return replace(self, counts=counts, pairs=pairs, known="")

    def rewrite(self, text: str, rng: Random) -> str:
        seen = self._seen(text)
        shown = seen.with_message()
        return _applied(shown, self.readings(shown)) + seen.carriers

    def rewrite_surely(self, text: str, rng: Random) -> str:
        """As `rewrite`, unless the evidence barely suffices. Several disguised words are always sure."""
        seen = self._seen(text)
        readings = self.readings(seen.with_message())
        if sum(max(self.surplus(reading), _SURE / 2) for reading in readings) < _SURE:
            readings = []
        return _applied(seen.with_message(), readings) + seen.carriers

    def changes(self, text: str) -> list[tuple[str, str]]:
        """The words that `rewrite` replaces in the text as it is shown, each with its replacement."""
        shown = self._seen(text).with_message()
        return [(shown[reading.start : reading.end], reading.text) for reading in self.readings(shown)]

    def _seen(self, text: str) -> hidden.Seen:
        return hidden.Seen(text) if "invisible" in self.without else hidden.seen(text)

    def candidates(self, text: str) -> list[Reading]:
        """Every plausible reading of a word or a text, with its evidence, whether or not that suffices."""
        found = self.reader.readings(text, self.reader.chunks(text))
        return [each for each in found if not self._known_unaccented(text, each)] if self.folds else found

    def _known_unaccented(self, text: str, reading: Reading) -> bool:
        """Whether a model that drops accents already reads another word there."""
        written = _unaccented(text[reading.start : reading.end])
        return written in self.reader.lexicon.known and written != _unaccented(reading.text)

    def readings(self, text: str) -> list[Reading]:
        """Those that are applied, in the order of the text."""
        candidates = self.candidates(text)
        return self.chosen(candidates) if candidates else []

    def surplus(self, reading: Reading) -> float:
        """Its evidence beyond what it needs."""
        return reading.evidence - self.caution - self.slips * reading.haste - (0 if reading.plain else self.guesses)

    def chosen(self, candidates: Sequence[Reading]) -> list[Reading]:
        """The likeliest readings that do not overlap, less those that lack the evidence which they need."""
        # A slip that is spared still wins against its rivals, or else the next best word would be put in its place.
        enough = [each for each in candidates if self.surplus(each) + self.slips * each.haste > 0]
        enough.sort(key=lambda each: each.end)
        ends = [reading.end for reading in enough]
        totals = [0.0]
        for reading in enough:
            total = totals[bisect_right(ends, reading.start)] + reading.merit - self.caution
            totals.append(max(totals[-1], total))
        found, count = [], len(enough)
        while count:
            if totals[count] > totals[count - 1]:
                found.append(enough[count - 1])
                count = bisect_right(ends, found[-1].start)
            else:
                count -= 1
        return [reading for reading in reversed(found) if self.surplus(reading) > 0]

    def oddness(self, text: str) -> list[float]:
        """For each stretch between spaces in the text as shown, the log-odds of a disguise, legible or not."""
        chunks = self.reader.chunks(text)
        starts = [match.start() for match in CHUNK.finditer(text)]
        sizes = [len(each.encode(errors="replace")) for each in text.split()]
        odds = [chunk.cost - _USUAL_COST - 2 * size for chunk, size in zip(chunks, sizes, strict=True)]
        for reading in self.reader.readings(text, chunks):
            at = bisect_right(starts, reading.start) - 1
            odds[at] = max(odds[at], (reading.evidence + reading.merit) / 2 - _HASTE * reading.haste)
        return odds

    def suspicion(self, text: str) -> float:
        """The evidence that a text's worst passage is disguised, from 0 up. Plain words add nothing."""
        shown = hidden.seen(text).with_message()
        odds = self.oddness(shown)
        if shown != text:  # a word with an unseen character in it
            written = set(text.split())
            odds = [each if word in written else max(each, 12) for each, word in zip(odds, shown.split(), strict=False)]
        totals = list(
            accumulate((log1p(exp((min(each, 20) - 6) / 2)) if each > 0 else 0 for each in odds), initial=0.0)
        )
        return max(total - totals[max(at - _PASSAGE, 0)] for at, total in enumerate(totals))


def _unaccented(word: str) -> str:
    """As an uncased BERT reads it."""
    return "".join(each for each in unicodedata.normalize("NFD", word) if unicodedata.category(each) != "Mn").lower()


def _applied(text: str, readings: Sequence[Reading]) -> str:
    parts, at = [], 0
    for reading in readings:
        parts += [text[at : reading.start], reading.text]
        at = reading.end
    return "".join(parts) + text[at:]


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Today's fields for a layer that version 1 stored, as `restore` or as `multilingual-restore`."""
    fields = dict(stored)
    if "shapes" in fields:
        counts = fields["shape_counts"] = {}
        for shape, count in fields.pop("shapes").items():
            for old, new in (("'a", ""), ("AAa?", "U"), ("Aa", "A"), ("o", "a"), ("0", "2"), ("☺", "e")):
                shape = re.sub(f"(?<=[aA]){old}" if not new else old, new, shape)
            shape = "".join(each if each.isascii() else sign_symbol(each) for each in shape)
            counts[shape] = counts.get(shape, 0) + count
    if "compounds" in fields:  # there, `caution` applied to slips alone, and words were counted in each case
        del fields["compounds"]
        caution = fields.get("caution", CAUTION)
        fields |= {"caution": min(caution, CAUTION), "guesses": max(caution - CAUTION, 0)}
        counts = fields["counts"] = {}
        for word, count in stored.get("counts", {}).items():
            counts[key(word)] = counts.get(key(word), 0) + count
    return fields
