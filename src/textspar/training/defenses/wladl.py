"""WLADL (Erkul et al.): drop words, and replace words by WordNet synonyms, at random in training."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, overload

from textspar.core.text import match_case
from textspar.lexicon import wordnet
from textspar.lexicon.languages import ENGLISH
from textspar.training.defenses.base import Defense, Training, require_positive, require_shares
from textspar.training.synonyms import fitted_synonyms

_HIGHEST_RATE = 0.9  # that length alone can lead to


@dataclass
class WLADL(Defense):
    """In training, drop each word with chance p2, else swap it for a synonym with chance p1 (Erkul et al.).

    An instance is also a plain text transform for any pipeline, of English texts.

    Args:
        p1: The chance that a word becomes one of its synonyms: WordNet's, or outside English a masked LM's.
        p2: The chance that a word is dropped.
        by_length: Both chances are multiplied by (words / reference) ** by_length.
        reference: The length, in words, at which the chances are as given.

    Examples:
        >>> textspar.WLADL(p1=1, p2=0)("the film") != "the film"
        True
    """

    name = "wladl"
    p1: float = 0.25
    p2: float = 0.1
    by_length: float = 0.0
    reference: int = 40
    _language = ENGLISH

    def __post_init__(self) -> None:
        require_shares(self, "p1", "p2")
        require_positive(self, "reference")

    def prepare(self, run: Training) -> None:
        self._language = run.language
        self._fitted = fitted_synonyms(run, self.name) if self.p1 and not run.language.has_dictionary else {}

    def _synonyms(self, word: str) -> Sequence[str]:
        return wordnet.synonyms(word) if self._language.has_dictionary else self._fitted.get(word.lower(), ())

    def rates(self, text: str) -> tuple[float, float]:
        if not self.by_length:
            return self.p1, self.p2
        factor = (len(self._language.spans(text)) / self.reference) ** self.by_length
        return min(self.p1 * factor, max(self.p1, _HIGHEST_RATE)), min(self.p2 * factor, max(self.p2, _HIGHEST_RATE))

    def alter(self, text: str, rng: Random) -> str:
        p1, p2 = self.rates(text)
        changed, draw = p2 + (1 - p2) * p1, rng.random
        pieces, done = [], 0
        for start, end in self._language.spans(text):
            if (chance := draw()) >= changed:
                continue
            if chance < p2:
                pieces.append(text[done:start])
                done = end + (text[end : end + 1] == " " and text[start - 1 : start] in ("", " "))
            elif synonyms := self._synonyms(text[start:end]):
                pieces += [text[done:start], match_case(synonyms[int(draw() * len(synonyms))], text[start:end])]
                done = end
        return "".join(pieces) + text[done:]

    @overload
    def __call__(self, texts: str, rng: Random | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, texts: Sequence[str], rng: Random | None = None) -> list[str]: ...
    def __call__(self, texts: Any, rng: Random | None = None) -> Any:
        """Without `rng` it draws from Python's `random`, which PyTorch seeds anew in each data loader worker."""
        source: Any = rng or random
        return self.alter(texts, source) if isinstance(texts, str) else [self.alter(text, source) for text in texts]
