"""English, whose resources are in the plain install."""

import string
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from textspar.lexicon import characters, frequency, words
from textspar.lexicon.languages.language import Language, Resource


class English(Language):
    masked_lm = "distilbert/distilbert-base-uncased"
    sentence_encoder = word_vectors = "sentence-transformers/all-MiniLM-L6-v2"
    has_dictionary = True

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.alphabet, self.negations, self.stop_words = string.ascii_lowercase, words.NEGATIONS, words.STOP_WORDS
        self.look_alikes: Mapping[str, str] = characters.LOOK_ALIKES

    def lacks(self, *resources: Resource) -> None:
        return None

    @cached_property
    def _real_words(self) -> frozenset[str]:
        return frozenset(frequency.frequent_words())

    def is_word(self, spelling: str) -> bool:
        return spelling.lower() in self._real_words

    def known_words(self) -> list[str]:
        return frequency.known_words()

    def is_negation(self, word: str) -> bool:
        return words.is_negation(word)

    def is_number(self, word: str) -> bool:
        return words.is_number(word)

    @property
    def function_words(self) -> frozenset[str]:
        return words.FUNCTION_WORDS

    def typos(self, word: str) -> dict[str, list[str]]:
        return characters.typos(word)

    @cached_property
    def sounds(self) -> Sequence[Sequence[Any]]:
        return characters.disguise_table()["sounds"]
