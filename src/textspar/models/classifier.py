"""What the rest of textspar needs from a model."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random, SystemRandom
from typing import Any, NamedTuple, Self

import numpy as np

from textspar.core.decision import DecisionRule
from textspar.core.meter import Metered
from textspar.core.scores import Answers, by_largest
from textspar.core.text import Input, as_inputs

Seeds = Sequence[int] | None
_SERVED_TOGETHER = 1024  # texts


class Classifier:
    """A text classifier. `textspar.load` makes one from any supported kind of model.

    A new kind of model writes two methods: `identity`, and `scores`, or `answers` if it has a decision of its own.

    Args:
        labels: The name of each of its scores. If it is empty, the first answer must fill it in.
        name: What reports call the model.
    """

    rule = DecisionRule()  # how its answers become decisions
    random: bool | None = False  # whether it draws at prediction time; None where only asking twice can tell
    votes = False  # whether one answer already combines many draws
    flags = False  # whether `flagged` can be true
    server: Metered | None = None  # where it sends the texts, which may cost money

    def __init__(self, labels: Sequence[str], name: str) -> None:
        self.labels, self.name = list(labels), name
        self.usage: Counter[str] = Counter()
        self.notes: list[str] = []

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        """A row of logits or log-probabilities for each input, at full precision. A random model gets `seeds`."""
        raise NotImplementedError

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        """The scores, and the class that the model's own library gives: by default, that of the largest."""
        return by_largest(self.scores(inputs, seeds))

    def identity(self) -> dict[str, object]:
        """The values, as plain JSON, by which a stored run knows this model again."""
        return {"name": self.name}

    def predict(self, texts: Sequence[Input], seed: int | None = None) -> list[Any]:
        """The decision for each text: a class, or a list of labels. A `seed` makes random layers repeatable."""
        decisions = self.rule.decide(self.serve(texts, seed)) if len(texts) else []
        return [self.rule.named(decision, self.labels) for decision in decisions]

    def predict_proba(self, texts: Sequence[Input], seed: int | None = None) -> np.ndarray:
        """A row of probabilities for each text, in the order of `labels`. A `seed` makes random layers repeatable."""
        return self.rule.probabilities(self.serve(texts, seed).scores)

    def read(self, texts: Sequence[Input]) -> list[Input]:
        """The texts as the model will see them, after the inference layers that rewrite without chance."""
        return as_inputs(texts)

    def flagged(self, texts: Sequence[Input]) -> list[bool]:
        """For each text, whether a `flag` layer finds it suspicious."""
        return [False] * len(as_inputs(texts))

    def serve(self, texts: Sequence[Input], seed: int | None = None) -> Answers:
        """`answers` for any number of texts. Without a `seed`, random layers draw what nobody can foresee."""
        inputs = as_inputs(texts)
        rng = SystemRandom() if seed is None else Random(seed)
        parts = []
        for start in range(0, len(inputs), _SERVED_TOGETHER):
            part = inputs[start : start + _SERVED_TOGETHER]
            parts.append(self.answers(part, [rng.getrandbits(48) for _ in part] if self.random else None))
        if not parts:
            return Answers(np.empty((0, len(self.labels))), np.empty(0, int))
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def with_rule(self, rule: DecisionRule) -> Self:
        """A copy that decides by this rule. The model itself, which may be the caller's, stays as it is."""
        other = copy.copy(self)
        other.rule = rule
        return other


class GradientQuery(NamedTuple):
    """Asks how the gap between two classes depends on some words of a text."""

    input: Input
    field: int
    rising: int
    falling: int
    spans: Sequence[tuple[int, int]]
    options: Sequence[Sequence[str]]  # replacements for each span
    unedited: bool = False  # a row's original, about which the next attack will ask too


class Gradient(NamedTuple):
    sizes: list[float]  # for each span, the L1 norm of its mean gradient
    gains: list[np.ndarray]  # for each span, the first-order gain of each replacement
    tokens: list[list[tuple[int, ...]]]  # and the ids of its tokens


class Whitebox(Classifier):
    """A model that tells a search more than its answers. Every method is optional."""

    has_gradient = False
    costly = False  # a pass takes far longer than the scheduling around it

    def approximate_scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        """Scores good enough to steer a search, as from fast arithmetic. The largest is the model's own class."""
        return self.rule.steering(self.answers(inputs, seeds))

    def tolerance(self) -> float:
        """How far a margin from `approximate_scores` may be from the true one."""
        return 0.0

    def backend(self) -> str:
        """The name of the arithmetic behind `approximate_scores`."""
        return "exact"

    def at_precision(self, fast: bool) -> "Whitebox":
        """This model with or without fast arithmetic. The object itself stays as it is."""
        return self

    def gradients(self, queries: Sequence[GradientQuery]) -> list[Gradient]:
        raise NotImplementedError

    def terms(self) -> Callable[[str], tuple[str, ...]] | None:
        """For two classes whose log-odds add up over the words that the model knows: finds those words in a text."""
        return None

    def screener(self) -> Any:
        """What estimates an edit from the new word's tokens alone; None if the architecture does not allow it."""
        return None

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        """The characters of the field that the model reads, or None when it reads everything."""
        return None

    def without_layers(self) -> "Whitebox | None":
        """The model behind its inference layers, if it brings some of its own."""
        return None
