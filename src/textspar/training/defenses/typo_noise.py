"""Training on typos."""

from dataclasses import dataclass
from random import Random

from textspar.lexicon.languages import ENGLISH, Language
from textspar.training.defenses.base import Defense, Training, require_shares


def random_typo(word: str, rng: Random, language: Language = ENGLISH) -> str:
    kinds = list(language.typos(word).values())
    return rng.choice(rng.choice(kinds)) if kinds else word


@dataclass
class TypoNoise(Defense):
    """In training, give each word of four letters or more one inner typo with this chance."""

    name = "typo-noise"
    rate: float = 0.15
    _language = ENGLISH

    def __post_init__(self) -> None:
        require_shares(self, "rate")

    def prepare(self, run: Training) -> None:
        self._language = run.language

    def alter(self, text: str, rng: Random) -> str:
        def change(word: str) -> str:
            return random_typo(word, rng, self._language) if rng.random() < self.rate else word

        return self._language.with_words(text, change)
