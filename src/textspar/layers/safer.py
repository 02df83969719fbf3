"""SAFER's layer: every word becomes a random one of its set."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any

from textspar.core.text import WORD, match_case, word_pattern
from textspar.layers.base import VotingLayer


@dataclass
class RandomSynonyms(VotingLayer):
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
