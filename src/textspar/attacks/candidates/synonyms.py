"""Candidates that are other words of like meaning."""

from dataclasses import dataclass
from random import Random
from typing import Any

from textspar.attacks.base import Local
from textspar.core.text import WORD, Text, match_case
from textspar.lexicon import neighbours, tagging, wordnet


def as_words(names: Any, old: str) -> list[str]:
    """Single words other than the old one, in its case."""
    return [match_case(name, old) for name in names if WORD.fullmatch(name) and name.lower() != old.lower()]


@dataclass(frozen=True)
class WordNetSynonyms(Local):
    """Every name of every synset of the word, uninflected."""

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        return as_words(wordnet.synonyms(text[position]), text[position])


@dataclass(frozen=True)
class Neighbours(Local):
    """The nearest words, from the default table or from a file of vectors or neighbours."""

    count: int = 50
    min_closeness: float = 0.0
    vectors: str | None = None
    inflected: bool = False  # only forms that fit the word's tag in this text

    def __post_init__(self) -> None:
        if self.vectors:
            neighbours.source(self.vectors)

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        found = neighbours.nearest(
            text[position], 50 if self.inflected else self.count, self.min_closeness, self.vectors
        )
        if found and self.inflected:
            tag = tagging.tag(text, position).replace("VBP", "VB")
            found = [each for each in found if tag in each.tags or not each.tags][: self.count]
        return as_words((each.word for each in found), text[position])
