"""What the rest of textspar needs from a model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random, SystemRandom
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from textspar.core import heads
from textspar.core.scores import Answers as Answers
from textspar.core.scores import by_largest
from textspar.core.scores import leading as leading
from textspar.core.scores import softmax as softmax
from textspar.core.text import Input, as_inputs

if TYPE_CHECKING:
    from textspar.models.backends.screener import Screener

Seeds = Sequence[int] | None


class GradientQuery(NamedTuple):
    """Asks how the gap between two classes depends on some words of a text."""

    input: Input
    field: int
    rising: int
    falling: int
    spans: Sequence[tuple[int, int]]
    options: Sequence[Sequence[str]]  # replacements for each span


class Gradient(NamedTuple):
    sizes: list[float]  # for each span, the L1 norm of its mean gradient
    gains: list[np.ndarray]  # for each span, the first-order gain of each replacement


class Classifier:
    """A text classifier. `textspar.load` makes one from any supported kind of model."""

    labels: list[str]
    random: bool | None = False  # whether it draws at prediction time; None where only asking twice can tell
    votes = False  # its decision already combines many draws
    flags = False  # it has a layer that marks suspicious texts
    multi_label = False  # its scores are a logit for each label; `Answers.classes` then means nothing
    thresholds: Sequence[float] = ()  # of a multi-label model, one for each label; none stands for 0.5
    has_gradient = False
    costly = False  # a pass takes far longer than the scheduling around it
    hardened_for: str | None = None  # the code of the language that its folder remembers
    paid = False  # its calls may cost money, and `usage["calls"]` counts each text that was sent

    def __init__(self, labels: Sequence[str], name: str) -> None:
        self.labels, self.name = list(labels), name
        self.usage: Counter[str] = Counter()
        self.notes: list[str] = []

    def predict_proba(self, texts: Sequence[Input], seed: int | None = None) -> np.ndarray:
        """One row of class probabilities for each text, in the order of `labels`."""
        return self.probabilities(self.serve(texts, seed).scores)

    def predict(self, texts: Sequence[Input], seed: int | None = None) -> list[Any]:
        """The model's own decision for each text: a class, or for a multi-label model a list of labels."""
        return self.named(self.serve(texts, seed))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return heads.sigmoid(scores) if self.multi_label else softmax(scores)

    def given(self, answers: Answers) -> np.ndarray:
        """For each text and label, whether the model gives it."""
        if self.multi_label:
            return heads.margins(answers.scores, self.thresholds) > 0
        return answers.classes[:, None] == np.arange(len(self.labels))

    def named(self, answers: Answers) -> list[Any]:
        found = [[self.labels[at] for at in np.flatnonzero(row)] for row in self.given(answers)]
        return found if self.multi_label else [name for (name,) in found]

    def read(self, texts: Sequence[Input]) -> list[Input]:
        """The texts as the model will see them, after the inference layers that rewrite without chance."""
        return as_inputs(texts)

    def flagged(self, texts: Sequence[Input]) -> list[bool]:
        """For each text, whether a `flag` layer finds it suspicious."""
        return [False] * len(as_inputs(texts))

    def serve(self, texts: Sequence[Input], seed: int | None = None) -> Answers:
        """`answers` for any number of texts. Without a seed, random layers draw what nobody can foresee."""
        inputs = as_inputs(texts)
        rng, parts = SystemRandom() if seed is None else Random(seed), []
        for start in range(0, len(inputs), 1024):
            part = inputs[start : start + 1024]
            parts.append(self.answers(part, [rng.getrandbits(48) for _ in part] if self.random else None))
        if not parts:
            return Answers(np.empty((0, len(self.labels))), np.empty(0, int))
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        """Logits or log-probabilities at full precision."""
        raise NotImplementedError

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        """The scores, and the class that the model's own library gives: by default, that of the largest."""
        return by_largest(self.scores(inputs, seeds))

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        """Scores good enough to steer a search: fast arithmetic, and one draw where the model votes."""
        return self.scores(inputs, seeds)

    def steering(self, answers: Answers) -> np.ndarray:
        """A guide from answers that are known already."""
        return leading(*answers)

    def tolerance(self) -> float:
        """How far a margin from `guide` may be from the true one."""
        return 0.0

    def at_precision(self, fast: bool) -> "Classifier":
        """This model with or without fast arithmetic in `guide`. The object itself stays as it is."""
        return self

    def gradients(self, queries: Sequence[GradientQuery]) -> list[Gradient]:
        raise NotImplementedError

    def as_read(self, word: str) -> str:
        """A word after the inference layers that are not random."""
        return word

    def screener(self) -> "Screener | None":
        """What estimates an edit from the new word's tokens alone, for the architectures that allow it."""
        return None

    def distinct(self, word: str, candidates: Iterable[str]) -> dict[str, str]:
        """From each way in which a word's candidates are read, other than as the word, to the first such candidate."""
        found: dict[str, str] = {}
        for candidate in candidates:
            found.setdefault(self.as_read(candidate), candidate)
        found.pop(self.as_read(word), None)
        return found

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        """The characters of the field that the model reads, or None when it reads everything."""
        return None

    def bare(self) -> "Classifier | None":
        """The model without its inference layers, if it has any."""
        return None

    def trained_on(self, inputs: Sequence[Input]) -> int:
        """How many of these are known to have been training rows."""
        return 0

    def identity(self) -> dict[str, object]:
        """The values, as plain JSON, by which a stored run knows this model again."""
        return {"name": self.name}

    def fingerprint(self) -> str:
        """The digest by which a run folder of format 1 knows this model. It must never change."""
        return self.name

    def backend(self) -> str:
        return "exact"
