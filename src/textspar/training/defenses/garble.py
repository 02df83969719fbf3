"""Training on words that are misread, or cannot be read at all."""

import string
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

from rapidfuzz import process
from rapidfuzz.distance import OSA

from textspar.core.text import graphemes, match_case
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


class Confusions:
    """The real words that a damaged word is taken for. No layer can undo these, so the model must allow for them."""

    def __init__(self, words: Iterable[str]) -> None:
        """The words are given with the likeliest first."""
        self._by_initial = defaultdict[str, list[str]](list)
        for word in dict.fromkeys(map(str.lower, words)):
            self._by_initial[word[:1]].append(word)

    def of(self, word: str, count: int) -> list[str]:
        """Those with its first letter that are one edit away, and then two."""
        lower = word.lower()
        alike = self._by_initial[lower[0]] if len(word) > 3 else []
        near = process.extract(lower, alike, scorer=OSA.distance, score_cutoff=2, limit=count + 1)
        return [match_case(each, word) for each, distance, _ in near if distance][:count]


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
