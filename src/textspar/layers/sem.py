"""SEM's layer: each cluster of synonyms is written as one word."""

from dataclasses import dataclass
from random import Random
from typing import Any

from textspar.core.text import match_case, word_pattern
from textspar.layers.base import Layer


@dataclass
class SynonymCodes(Layer):
    kind = "sem"
    codes: dict[str, str]

    def rewrite(self, text: str, rng: Random) -> str:
        def encode(match: Any) -> str:
            code = self.codes.get(match[0].lower())
            return match_case(code, match[0]) if code else match[0]

        return word_pattern(text).sub(encode, text)
