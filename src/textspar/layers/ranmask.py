"""RanMASK's layer: words are masked at random."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np

from textspar.layers.base import VotingLayer


@dataclass
class RandomMasks(VotingLayer):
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
