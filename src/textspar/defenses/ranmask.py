"""RanMASK (Zeng et al. 2021): mask words at random, in training and in prediction, and vote."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

import numpy as np

from textspar.defenses.base import LayerDefense, Training, require_positive, require_shares
from textspar.defenses.layers import Layer, VotingLayer
from textspar.specs import require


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
class RanMASK(LayerDefense):
    """Mask a share of the words at random and vote over many copies (Zeng et al. 2021). Can be certified."""

    name = "ranmask"
    rate: float = 0.3
    draws: int = 100
    rule: Literal["vote", "logit"] = "vote"

    def __post_init__(self) -> None:
        require_shares(self, "rate")
        require_positive(self, "draws")

    def check(self, network: Any) -> None:
        require(
            bool(network and network.tokens.tokenizer.mask_token),
            "ranmask needs a model whose tokenizer has a mask token.",
        )

    def layer(self, run: Training) -> Layer:
        return RandomMasks(self.draws, self.rate, run.network.tokens.tokenizer.mask_token, self.rule)
