"""Layers that read each token without context, so that the readings which edits can reach are known in advance."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

from textspar.core.cache import Cache
from textspar.core.text import WORD, Text
from textspar.layers.base import Layer

_CACHED_TOKENS, _CACHED_WORDS, _LONGEST_CACHED = 50_000, 5_000, 64

Options = Mapping[int, Sequence[str]]
"""For each position of a text, the words that may be put there."""


@dataclass
class WordwiseLayer(Layer):
    """Rewrites each token by itself. A token is one or more words, with any signs that cling to them."""

    def pattern(self) -> Any:
        """Finds the tokens. A word that becomes another must leave the tokens around its own as they are."""
        return WORD

    def read(self, token: str) -> str:
        raise NotImplementedError

    @cached_property
    def _tokens(self) -> Cache[str, str]:
        return Cache(_CACHED_TOKENS)

    @cached_property
    def _words(self) -> Cache[tuple[str, str, str], list[tuple[str, str]]]:
        return Cache(_CACHED_WORDS)

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle leaves the caches behind."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Of the parts of a text that are read each by itself."""
        return [match.span() for match in self.pattern().finditer(text)]

    def rewrite(self, text: str, rng: Random) -> str:
        pieces, done = [], 0
        for start, end in self.spans(text):
            token = text[start:end]
            reading = self._tokens.get(token)
            if reading is None:
                reading = self.read(token)
                if len(token) <= _LONGEST_CACHED:
                    self._tokens[token] = reading
            pieces += [text[done:start], reading]
            done = end
        return "".join(pieces) + text[done:]

    def distinct(self, text: Text, options: Options) -> Options:
        """Fewer options that reach all the same readings, in any combination."""
        return self._one_of_each(text, options)

    def _one_of_each(self, text: Text, options: Options, unlike_original: Container[int] = ()) -> Options:
        """One option for each reading of its token other than the original's, or at some positions for that too.

        Where two words of one token can change, their edits may bear on each other, and so all of them are kept.
        """
        kept, positions = dict(options), sorted(options)
        starts, ends = ([text.spans[at][side] for at in positions] for side in (0, 1))
        for token in self.pattern().finditer(text.source):
            left, right = token.span()
            first = bisect_right(ends, left)
            if bisect_left(starts, right) == first + 1 and left <= starts[first] and ends[first] <= right:
                at = positions[first]
                before, after = text.source[left : starts[first]], text.source[ends[first] : right]
                own = None if at in unlike_original else self.read(token[0])
                kept[at] = [word for word, reading in self._readings(before, after, options[at]) if reading != own]
        return {at: words for at, words in kept.items() if words}

    def _readings(self, before: str, after: str, words: Sequence[str]) -> list[tuple[str, str]]:
        """The first word that has each reading. One that breaks its token up stands for itself alone."""
        key = before, after, "\n".join(words)
        found = self._words.get(key)
        if found is None:
            is_token, firsts = self.pattern().fullmatch, dict[str, str]()
            for word in words:
                token = before + word + after
                firsts.setdefault(self.read(token) if is_token(token) else f"\0{token}\0", word)
            found = self._words[key] = [(word, reading) for reading, word in firsts.items()]
        return found
