"""What an inference layer is."""

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar, NamedTuple

import numpy as np

from textspar.core.scores import Answers
from textspar.core.text import Input, fields_of


@dataclass
class Layer:
    """Part of a saved model. Its fields are plain JSON, and are what textspar.json stores."""

    kind: ClassVar[str]
    keeps_words: ClassVar[bool] = False  # whether it hands on nearly every word as it was written, or as it was meant

    @property
    def random(self) -> bool:
        return False

    @property
    def guarded(self) -> int | None:
        """The class that this layer's guesses alone must not give a text, such as a filter's spam."""
        return None

    def rewrite(self, text: str, rng: Random) -> str:
        return text

    def rewrite_surely(self, text: str, rng: Random) -> str:
        """As `rewrite`, without the guesses. It decides where `rewrite` would give the text the `guarded` class."""
        return self.rewrite(text, rng)


@dataclass
class TokenLayer(Layer):
    """Works on token ids, after every text layer."""

    def retoken(self, row: Any, tokens: Any, rng: Random) -> Any:
        raise NotImplementedError


@dataclass
class VotingLayer(Layer):
    """Makes random copies of a text, on which the model votes."""

    draws: int

    @property
    def random(self) -> bool:
        return True

    def combine(self, scores: np.ndarray) -> np.ndarray:
        """From [texts, draws, classes] to the logarithm of each class's share of the votes."""
        return np.log((scores.argmax(2)[..., None] == np.arange(scores.shape[2])).mean(1).clip(1e-12))

    def combine_heads(self, logits: np.ndarray) -> np.ndarray:
        """For a multi-label model. A label's median reaches any threshold just when most of its draws do."""
        return np.sort(logits, 1)[:, (logits.shape[1] - 1) // 2]


@dataclass
class FlagLayer(Layer):
    """Marks a text as suspicious. It sees the text as it came, and changes neither it nor the model's answer."""

    keeps_words = True

    def flags(self, text: str) -> bool:
        raise NotImplementedError


@dataclass
class PassageLayer(Layer):
    """Has the model score parts of a text, after every text layer."""

    def passages(self, value: Input) -> list[Input]:
        raise NotImplementedError

    def merge(self, values: Sequence[Input], answers: Answers) -> Answers:
        """One answer for each text, from those to all their passages in order."""
        raise NotImplementedError


class Stakes(NamedTuple):
    """How far edits can lower a second scorer's lead. After any edits, at least this is left of it:

    `lead`, less the `worth` of each feature that an edit took from its chunk, and less `calm` for each added chunk.
    A chunk is whatever stands between spaces.
    """

    lead: float
    worth: Mapping[str, Mapping[Hashable, float]]  # by chunk and feature; nothing for a chunk that is left out
    features: Callable[[str], Container[Hashable]]  # those that a piece of text has
    calm: float


@dataclass
class ScoringLayer(Layer):
    """A second scorer beside the model. Either of the two can give a text the guarded class."""

    label: int  # the guarded class
    model_bar: float  # the model's log-odds of that class, above which the model gives it
    cut: float  # the log-odds that both bars are moved to, where the decision rule starts to give the class

    def lead(self, written: Input, read: Input) -> float:
        """Above zero for a text that it blocks. `read` is the text after the layers that rewrite without chance."""
        raise NotImplementedError

    def reason(self, written: Input, read: Input) -> str:
        """Why it blocks a text, in a sentence."""
        raise NotImplementedError

    def stakes(self, written: str) -> Stakes | None:
        """None if it cannot tell. With them, a search leaves out the words and the rows that it cannot win with."""
        return None


def rewritten(value: Input, layers: Sequence[Layer], rng: Random, surely: bool = False) -> Input:
    texts = fields_of(value)
    for layer in layers:
        rewrite = layer.rewrite_surely if surely else layer.rewrite
        texts = tuple(rewrite(text, rng) for text in texts)
    return texts[0] if isinstance(value, str) else texts
