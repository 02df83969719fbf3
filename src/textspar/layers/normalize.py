"""Undoes look-alike and invisible characters in Latin words, and leaves honest text in other scripts alone."""

import unicodedata
from dataclasses import dataclass
from random import Random

import regex

from textspar.layers.base import Layer

_RUN = regex.compile(r"[\p{L}\p{Nd}\p{Nl}][\p{L}\p{Nd}\p{Nl}\p{M}\p{DI}]*")
_INVISIBLE = regex.compile(r"\p{DI}")
_STRAY = regex.compile(r"(?<![^\x00-\x7f])\p{DI}+(?![^\x00-\x7f])")  # between ASCII characters, it joins nothing
_FOREIGN = regex.compile(r"[\p{L}--\p{Latin}--\p{Common}]", regex.V1)
_LATIN = regex.compile(r"\p{Latin}")
_LONE_GREEK = regex.compile(r"\p{Greek}")


@dataclass
class Normalizer(Layer):
    kind = "normalize"
    twins: dict[str, str]

    def _plain(self, character: str) -> str:
        folded = unicodedata.normalize("NFKC", character)  # full-width, bold and other styled forms
        styled = folded.isascii() and folded.isalnum() and character not in "ªº"
        return folded if styled else self.twins.get(character, character)

    def rewrite(self, text: str, rng: Random) -> str:
        if text.isascii():
            return text
        # A word wholly of twins may be honest Russian or Greek, if the text has other such letters or no Latin ones.
        latin_text = bool(_LATIN.search(text)) and all(
            self._plain(letter) != letter for letter in _FOREIGN.findall(text)
        )

        def repair(match: regex.Match[str]) -> str:
            word = match[0]
            plain = "".join(map(self._plain, _INVISIBLE.sub("", word)))
            disguised = (
                _LATIN.search(word) or not _FOREIGN.search(word) or (latin_text and not _LONE_GREEK.fullmatch(word))
            )
            return plain if disguised and not _FOREIGN.search(plain) else word

        return _STRAY.sub("", _RUN.sub(repair, text)).replace("‐", "-")
