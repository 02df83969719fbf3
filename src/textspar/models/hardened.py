"""A classifier behind inference layers."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np

from textspar.core.scores import Answers, by_largest, leading
from textspar.core.seeding import digest
from textspar.core.text import Input, as_inputs, fields_of
from textspar.layers.base import Layer
from textspar.layers.pipeline import Pipeline
from textspar.models.classifier import Classifier, Gradient, GradientQuery, Seeds

if TYPE_CHECKING:
    from textspar.models.backends.screener import Screener


def _declared(layer: Layer) -> dict[str, object]:
    """A field that was added later has `repr=False`, and counts only when set: older models keep their fingerprints."""
    return {each.name: getattr(layer, each.name) for each in fields(layer) if each.repr or getattr(layer, each.name)}


def training_key(value: Input) -> str:
    """Knows a text again whatever its case, spacing and punctuation, without storing it."""
    return digest(["".join(filter(str.isalnum, text.casefold())) or text for text in fields_of(value)])[:12]


class Hardened(Classifier):
    def __init__(self, inner: Any, layers: Sequence[Layer], training_keys: frozenset[str] = frozenset()) -> None:
        super().__init__(inner.labels, inner.name)
        self.inner, self.layers, self.training_keys = inner, list(layers), training_keys
        self.usage, self.notes, self.has_gradient = inner.usage, inner.notes, inner.has_gradient
        self.costly, self.multi_label, self.thresholds = inner.costly, inner.multi_label, inner.thresholds
        self.hardened_for = inner.hardened_for
        self.pipeline = Pipeline(layers, self.multi_label)
        self.voter, self.flags = self.pipeline.voter, bool(self.pipeline.flag_layers)
        self.random, self.votes = self.pipeline.random or inner.random, self.voter is not None

    def _inner_answers(self, texts: list[Input], rngs: list[Random], exact: bool = True) -> Answers:
        if not self.pipeline.token_layers:
            answers = self.inner.answers(texts) if exact else by_largest(self.inner.guide(texts))
            self.labels = self.labels or self.inner.labels
            return answers
        tokens = self.inner.tokens

        def encode(part: slice) -> list[Any]:
            return self.pipeline.retoken(
                tokens.exact(texts[part]) if exact else tokens.quick(texts[part]), tokens, rngs[part]
            )

        return by_largest(
            self.inner.scores_of(encode(slice(None))) if exact else self.inner.guide_of(len(texts), encode)
        )

    def once(self, inputs: Sequence[Input], seeds: Seeds, exact: bool = True) -> Answers:
        """The answers to one copy of each text, without a vote."""
        return self.pipeline.once(partial(self._inner_answers, exact=exact), inputs, seeds)

    def draw(self, inputs: Sequence[Input], seeds: Seeds, exact: bool) -> np.ndarray:
        """The scores of one copy of each text, the largest being the decision."""
        return leading(*self.once(inputs, seeds, exact))

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs, seeds).scores

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        return self.pipeline.answers(self._inner_answers, inputs, seeds)

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.draw(inputs, seeds, exact=False)

    def read(self, texts: Sequence[Input]) -> list[Input]:
        return list(map(self.pipeline.read, as_inputs(texts)))

    def flagged(self, texts: Sequence[Input]) -> list[bool]:
        return list(map(self.pipeline.flagged, as_inputs(texts)))

    def gradients(self, queries: Sequence[GradientQuery]) -> list[Gradient]:
        """The inner model's: a hint for searches, which verify every edit through the layers."""
        return self.inner.gradients(queries)

    def as_read(self, word: str) -> str:
        return str(self.pipeline.read(word))

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        return None if self.pipeline.splitter else self.inner.read_span(value, field)

    def bare(self) -> Classifier | None:
        return self.inner if self.layers else None

    def screener(self) -> "Screener | None":
        return self.inner.screener()

    def trained_on(self, inputs: Sequence[Input]) -> int:
        return sum(training_key(value) in self.training_keys for value in inputs)

    def at_precision(self, fast: bool) -> Classifier:
        inner = self.inner.at_precision(fast)
        if inner is self.inner:
            return self
        other = Hardened(inner, self.layers, self.training_keys)
        other.labels, other.name = self.labels, self.name
        return other

    def identity(self) -> dict[str, object]:
        layers = [{"kind": layer.kind, "settings": digest(_declared(layer))} for layer in self.layers]
        return {"inner": self.inner.identity(), "layers": layers}

    def fingerprint(self) -> str:
        return digest(self.inner.fingerprint(), [(layer.kind, _declared(layer)) for layer in self.layers])

    def tolerance(self) -> float:
        return self.inner.tolerance()

    def backend(self) -> str:
        return self.inner.backend()
