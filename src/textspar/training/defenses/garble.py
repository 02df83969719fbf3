"""Training on words that are misread, or cannot be read at all."""

import string
from dataclasses import dataclass
from random import Random
from typing import Any

from textspar.core.text import graphemes, word_pattern
from textspar.training.defenses.base import Defense, require_shares

_SYMBOLS = 3 * string.ascii_lowercase + string.digits + "!#$%&*+-./?@_ "


def garbled(word: str, rng: Random) -> str:
    """With one, two or three characters changed blindly. It draws on no table of any attack."""
    letters = graphemes(word)
    for _ in range(rng.choice((1, 1, 2, 3))):
        at = rng.randrange(len(letters))
        new = rng.choice(_SYMBOLS)
        ways = ([new], [new, letters[at]], [letters[at], new], [] if len(letters) > 1 else [new])
        letters[at : at + 1] = rng.choice(ways)
    return "".join(letters)


@dataclass
class Garble(Defense):
    """In training, damage words at random. Behind `restore`, the model meets misread and unreadable words."""

    name = "garble"
    rate: float = 0.15

    def __post_init__(self) -> None:
        require_shares(self, "rate")

    def alter(self, text: str, rng: Random) -> str:
        def change(match: Any) -> str:
            return garbled(match[0], rng) if rng.random() < self.rate else match[0]

        return word_pattern(text).sub(change, text)
