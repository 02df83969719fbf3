"""The stored layer: the user's own words, and the version of the general tables that it reads with."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from random import Random
from typing import Self

from textspar.core.specs import require
from textspar.core.text import word_pattern
from textspar.layers.base import Layer
from textspar.layers.restore import tables
from textspar.layers.restore.channel import FAMILIES, KINDS, Channel
from textspar.layers.restore.chunks import LOOSE_CLITIC, WORD, Chunks
from textspar.layers.restore.lexicon import Lexicon
from textspar.layers.restore.reader import Passage
from textspar.layers.restore.suspicion import shape, suspicion
from textspar.layers.restore.words import Words, key

CAUTION = 4.5
SLIPS = 18.0
_FEWEST_HELD, _MOST_HELD = 2_000, 20_000  # words
_CHANGED_IN_PROSE, _CHANGED_IN_MESSAGES = 0.0015, 0.008  # prose is whatever can be held near the lower share
_MOST_PAIRS = 50_000


@dataclass
class Restorer(Layer):
    kind = "restore"
    version: int = 1  # of the general tables
    caution: float = CAUTION  # the evidence that a change needs, as the logarithm of a ratio of probabilities
    slips: float = SLIPS  # the further evidence needed where honest people may have typed in haste
    without: list[str] = field(default_factory=list)  # kinds of reading, and families of Ad-Word
    counts: dict[str, int] = field(default_factory=dict)  # of the words of the user's texts
    pairs: dict[str, int] = field(default_factory=dict)
    shapes: dict[str, int] = field(default_factory=dict)
    known: str = ""  # the model's other words, separated by spaces
    keep: list[str] = field(default_factory=list)
    folds: bool = False  # whether the model drops accents and marks by itself

    def __post_init__(self) -> None:
        tables.require_version(self.version)
        for name in self.without:
            require(
                name in KINDS or name in FAMILIES,
                f"restore:without takes one of {', '.join([*KINDS, *FAMILIES])}, not '{name}'.",
            )

    @classmethod
    def fit(
        cls,
        texts: Iterable[str] = (),
        vocabulary: Iterable[str] = (),
        keep: Iterable[str] = (),
        without: Iterable[str] = (),
        caution: float = CAUTION,
        slips: float | None = None,
        folds: bool = False,
    ) -> Self:
        """From the training texts, the whole words that the model knows, and words never to rewrite."""
        texts = list(dict.fromkeys(texts))
        cores = (list(WORD.finditer(word)) for phrase in keep for word in phrase.split())
        blank = cls(
            version=tables.NEWEST,
            caution=caution,
            folds=folds,
            without=sorted(set(without)),
            known=" ".join(sorted({key(word) for word in vocabulary if len(word) > 1 and len(word.split()) == 1})),
            keep=sorted({key(parts[0].string[parts[0].start() : parts[-1].end()]) for parts in cores if parts}),
        )
        if slips is None:
            slips = blank._slips_for(texts)
        return replace(blank._knowing(texts), slips=slips)

    def _slips_for(self, texts: list[str]) -> float:
        """The least allowance for haste that leaves nearly all words alone, in texts that are kept out of the fit."""
        held, words = [], 0
        for text in Random(0).sample(texts, len(texts) // 5):
            if words < _MOST_HELD:
                held.append(text)
                words += min(len(text.split()), _MOST_HELD)
        if words < _FEWEST_HELD:
            return SLIPS
        others = set(texts) - set(held)
        chunks = self._knowing([text for text in texts if text in others])._trusting
        passages = [Passage(" ".join(text.split()[:_MOST_HELD]), chunks) for text in held]

        def changed(slips: float) -> float:
            return sum(len(passage.chosen(self.caution, slips)) for passage in passages) / words

        limit = _CHANGED_IN_PROSE if changed(SLIPS) < 1.5 * _CHANGED_IN_PROSE else _CHANGED_IN_MESSAGES
        return next((float(slips) for slips in range(0, int(SLIPS), 2) if changed(slips) <= limit), SLIPS)

    def _knowing(self, texts: list[str]) -> Self:
        counts, pairs, shapes = Counter[str](), Counter[tuple[str, str]](), Counter[str]()
        known = set(self.known.split())
        for text in texts:
            written = WORD.findall(spoken := LOOSE_CLITIC.sub("", text))
            counts.update(words := [key(word) for word in written])
            pairs.update(pairwise(words))
            shapes.update(shape(chunk[:60]) for chunk in text.split())
            known.update(word for word in written if not (word[1:].islower() or word.isupper()))  # iPhone
            known.update(map(key, word_pattern(spoken).findall(spoken)))  # e-mail
        return replace(
            self,
            counts=dict(counts),
            pairs={" ".join(pair): count for pair, count in pairs.most_common(_MOST_PAIRS) if count > 1},
            shapes=dict(shapes),
            known=" ".join(sorted(known - counts.keys())),
        )

    @cached_property
    def _words(self) -> Words:
        general = tables.load(self.version)
        known = {*self.known.split(), *self.counts, *self.keep}
        lexicon = Lexicon(general, self.counts, self.pairs, known)
        return Words(lexicon, Channel(general, frozenset(self.without)), self.folds)

    @cached_property
    def _trusting(self) -> Chunks:
        return Chunks(self._words, set(self.keep), doubting=False)

    @cached_property
    def _doubting(self) -> Chunks:
        return Chunks(self._words, set(self.keep), doubting=True)

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle leaves the caches behind."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def rewrite(self, text: str, rng: Random) -> str:
        passage = Passage(text, self._trusting)
        parts, at = [], 0
        for reading in passage.chosen(self.caution, self.slips):
            parts += [passage.written(at, reading.start), reading.text]
            at = reading.end
        return "".join(parts) + passage.written(at, len(passage.pieces)) if parts else text

    def changes(self, text: str) -> list[tuple[str, str]]:
        """What `rewrite` replaces, and by what, in the order of the text."""
        passage = Passage(text, self._trusting)
        return [(passage.written(each.start, each.end), each.text) for each in passage.chosen(self.caution, self.slips)]

    def suspicion(self, text: str) -> float:
        """The evidence that a text is disguised, from 0 up. Set a threshold on texts that were not fitted on."""
        return suspicion(Passage(text, self._doubting), self.shapes)
