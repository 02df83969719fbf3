"""Training on typos."""

from dataclasses import dataclass
from random import Random
from typing import Any

from textspar.core.text import word_pattern
from textspar.lexicon import characters
from textspar.training.defenses.base import Defense, require_shares


def random_typo(word: str, rng: Random) -> str:
    kinds = list(characters.typos(word).values())
    return rng.choice(rng.choice(kinds)) if kinds else word


@dataclass
class TypoNoise(Defense):
    """In training, give each word of four letters or more one inner typo with this chance."""

    name = "typo-noise"
    rate: float = 0.15

    def __post_init__(self) -> None:
        require_shares(self, "rate")

    def alter(self, text: str, rng: Random) -> str:
        def change(match: Any) -> str:
            return random_typo(match[0], rng) if rng.random() < self.rate else match[0]

        return word_pattern(text).sub(change, text)
