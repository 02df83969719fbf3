"""The inference layers of published defenses: SEM, SAFER, RanMASK and MI4D."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

import numpy as np

from textspar.core.errors import require
from textspar.core.text import WORD, match_case, word_pattern
from textspar.layers.base import TokenLayer, VotingLayer
from textspar.layers.wordwise import WordwiseLayer

Position = Literal["head", "random", "tail"]
Token = Literal["mask", "pad"]


@dataclass
class SynonymCodes(WordwiseLayer):
    """SEM: each cluster of synonyms is written as one word."""

    kind = "sem"
    codes: dict[str, str]

    def read(self, token: str) -> str:
        code = self.codes.get(token.lower())
        return match_case(code, token) if code else token


@dataclass
class RandomSynonyms(VotingLayer):
    """SAFER: every word becomes a random one of its set."""

    kind = "safer"
    synonyms: dict[str, str]  # S(w), the threat; each a list separated by spaces
    sets: dict[str, str]  # P(w), from which a word is drawn

    def rewrite(self, text: str, rng: Random) -> str:
        def draw(match: Any) -> str:
            options = self.sets.get(match[0].lower())
            return match_case(rng.choice(options.split()), match[0]) if options else match[0]

        return word_pattern(text).sub(draw, text)

    def overlap(self, word: str) -> float:
        own = set(self.sets.get(word, word).split())
        others = (set(self.sets[other].split()) for other in self.synonyms.get(word, "").split())
        return min((len(own & other) / max(len(own), len(other)) for other in others), default=1.0)

    def threat(self) -> str:
        return (
            "The radius counts words replaced, in the same case, by their synonyms in this model's "
            "textspar.json. Typos and other synonyms are not covered."
        )

    def radius(self, text: str, lower_bound: float) -> float:
        """Infinite where every word may change."""
        shared = 1.0
        for radius, overlap in enumerate(sorted(self.overlap(word.lower()) for word in WORD.findall(text))):
            shared *= overlap
            if lower_bound - (1 - shared) <= 0.5:
                return radius
        return math.inf


@dataclass
class RandomMasks(VotingLayer):
    """RanMASK: words are masked at random."""

    kind = "ranmask"
    rate: float
    mask: str
    rule: str

    def kept(self, words: int) -> int:
        return max(words - round(self.rate * words), min(2, words))

    def rewrite(self, text: str, rng: Random) -> str:
        words = text.split()
        kept = set(rng.sample(range(len(words)), self.kept(len(words))))
        return " ".join(word if at in kept else self.mask for at, word in enumerate(words))

    def combine(self, scores: np.ndarray) -> np.ndarray:
        if self.rule == "vote":
            return super().combine(scores)
        return (scores / np.linalg.norm(scores, axis=2, keepdims=True).clip(1e-12)).mean(1)

    def combine_heads(self, logits: np.ndarray) -> np.ndarray:
        """Unscaled, since thresholds depend on the scale."""
        return super().combine_heads(logits) if self.rule == "vote" else logits.mean(1)

    def threat(self) -> str:
        return (
            "The radius counts words replaced by any other single words. "
            "Inserting, deleting, splitting or joining words is not covered."
        )

    def radius(self, text: str, lower_bound: float) -> float:
        """The most words that can change while the chance that a copy keeps one stays under the vote's lead."""
        words = len(text.split())
        kept, radius = self.kept(words), 0
        while radius < words and lower_bound - (1 - math.comb(words - radius - 1, kept) / math.comb(words, kept)) > 0.5:
            radius += 1
        return radius


@dataclass
class MaskInsertion(TokenLayer):
    """MI4D: mask tokens go into every text."""

    kind = "mi4d"
    budget: float
    position: Position
    token: Token

    @property
    def random(self) -> bool:
        return self.position == "random"

    def layout(self, ids: Sequence[int], tokenizer: Any, window: int, rng: Random) -> list[int | None]:
        """Indices into `ids`, with None for each insertion. Text is never pushed out: only as many go in as fit."""
        marks = {tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.bos_token_id, tokenizer.eos_token_id}
        start, end = int(bool(ids) and ids[0] in marks), len(ids) - int(len(ids) > 1 and ids[-1] in marks)
        count = max(0, min(math.ceil(self.budget * sum(i not in marks for i in ids) - 1e-9), window - len(ids)))
        order: list[int | None] = list(range(len(ids)))
        if self.position == "random":
            for slot in sorted(rng.sample(range(start, end + count), count)):
                order.insert(slot, None)
        else:
            at = start if self.position == "head" else end
            order[at:at] = [None] * count
        return order

    def filler(self, tokenizer: Any) -> int:
        found = tokenizer.mask_token_id if self.token == "mask" else tokenizer.pad_token_id
        require(found is not None, f"mi4d needs a {self.token} token, and this tokenizer has none.")
        return found

    def retoken(self, row: Any, tokens: Any, rng: Random) -> Any:
        order, filler = self.layout(row.ids, tokens.special, tokens.window, rng), self.filler(tokens.special)
        ids = tuple(filler if index is None else row.ids[index] for index in order)
        return row._replace(ids=ids, types=tuple(segments(row.types, order)) if row.types else ())


def segments(types: Sequence[int], order: list[int | None]) -> list[int]:
    """An inserted token belongs to the segment of the token before it."""
    result: list[int] = []
    for index in order:
        result.append(types[index] if index is not None else result[-1] if result else 0)
    return result
