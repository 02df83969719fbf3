"""Repairs unknown words against a vocabulary."""

import re
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

from textspar.cache import Cache
from textspar.defenses.base import LayerDefense, Training
from textspar.defenses.layers import Layer
from textspar.lexicon import frequency
from textspar.lexicon.characters import LONGEST_WORD
from textspar.specs import require
from textspar.text import match_case, word_pattern

_PLAIN = re.compile(r"[a-z'-]+")


@dataclass
class Speller(Layer):
    kind = "spelling"
    vocabulary: str  # separated by spaces, the preferred first
    min_length: int

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {word: rank for rank, word in enumerate(self.vocabulary.split())}

    @cached_property
    def _next_letters(self) -> dict[str, str]:
        """For each beginning of a known word, the letters that can follow it."""
        letters: dict[str, str] = {}
        for start in {word[:end] for word in filter(_PLAIN.fullmatch, self._ranks) for end in range(1, len(word) + 1)}:
            letters[start[:-1]] = letters.get(start[:-1], "") + start[-1]
        return letters

    @cached_property
    def _repairs(self) -> Cache[str, str]:
        return Cache(50_000)

    def _repair(self, word: str) -> str:
        """The known word one edit away: by preference with the same ends, and then the most frequent."""
        if not _PLAIN.fullmatch(word):
            return word
        cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
        near = [head + tail[1:] for head, tail in cuts] + [
            head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts
        ]
        near += [
            head + letter + rest
            for head, tail in cuts
            for rest in (tail, tail[1:])
            for letter in self._next_letters.get(head, "")
        ]
        if known := self._ranks.keys() & near:
            return min(known, key=lambda each: (each[0] != word[0] or each[-1] != word[-1], self._ranks[each]))
        parts = re.split(r"(['-])", word)  # a compound that the vocabulary lacks is repaired in parts
        return "".join(map(self._known, parts)) if len(parts) > 1 else word

    def _known(self, word: str) -> str:
        if word in self._ranks or not self.min_length <= len(word) <= LONGEST_WORD:
            return word
        repaired = self._repairs.get(word)
        if repaired is None:
            repaired = self._repairs[word] = self._repair(word)
        return repaired

    def rewrite(self, text: str, rng: Random) -> str:
        def fix(match: Any) -> str:
            repaired = self._known(lower := match[0].lower())
            return match[0] if repaired == lower else match_case(repaired, match[0])

        return word_pattern(text).sub(fix, text)


@dataclass
class Spelling(LayerDefense):
    """Replace each unknown word by a known one that is one edit away: from the training texts, and general English."""

    name = "spelling"
    min_length: int = 3
    min_count: int = 1  # in the training texts, for a word to be known
    general: bool = True

    def layer(self, run: Training) -> Layer:
        own = [
            word
            for word, count in run.word_counts().most_common()
            if count >= self.min_count and _PLAIN.fullmatch(word)
        ]
        words = dict.fromkeys([*own, *(frequency.known_words() if self.general else ())])
        require(bool(words), "spelling:general=false needs training data to take its vocabulary from.")
        return Speller(" ".join(words), self.min_length)
