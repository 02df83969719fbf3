"""Training on words that are misread, or cannot be read at all."""

import string
from dataclasses import dataclass
from random import Random

from textspar.core.text import graphemes
from textspar.lexicon.languages import ENGLISH, Language
from textspar.training.defenses.base import Defense, Training, require_shares

_SIGNS = string.digits + "!#$%&*+-./?@_ "


def garbled(word: str, rng: Random, language: Language = ENGLISH) -> str:
    """With one, two or three characters changed blindly. It draws on no table of any attack."""
    letters, symbols = graphemes(word), (3 * language.alphabet)[:100] + _SIGNS
    for _ in range(rng.choice((1, 1, 2, 3))):
        at = rng.randrange(len(letters))
        new = rng.choice(symbols)
        ways = ([new], [new, letters[at]], [letters[at], new], [] if len(letters) > 1 else [new])
        letters[at : at + 1] = rng.choice(ways)
    return "".join(letters)


@dataclass
class Garble(Defense):
    """In training, damage words at random. Behind `restore`, the model meets misread and unreadable words."""

    name = "garble"
    rate: float = 0.15
    _language = ENGLISH

    def __post_init__(self) -> None:
        require_shares(self, "rate")

    def prepare(self, run: Training) -> None:
        self._language = run.language

    def alter(self, text: str, rng: Random) -> str:
        def change(word: str) -> str:
            return garbled(word, rng, self._language) if rng.random() < self.rate else word

        return self._language.with_words(text, change)
