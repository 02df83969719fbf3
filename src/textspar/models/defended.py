"""A model behind its inference layers. It is the only wrapper of a model, and is never nested."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from random import Random
from typing import Any, Self

import numpy as np

from textspar.core.decision import DecisionRule
from textspar.core.privacy import training_key
from textspar.core.scores import Answers, by_largest
from textspar.core.seeding import digest
from textspar.core.text import Input, as_inputs, fields_of
from textspar.layers.base import Layer, Stakes
from textspar.layers.pipeline import Pipeline
from textspar.models.classifier import Classifier, Seeds, Whitebox

Ask = Callable[[Sequence[Input]], Answers]
"""Takes the inner model's place, as a run's account of paid answers does."""


def _declared(layer: Layer) -> dict[str, object]:
    """A field with `repr=False` counts only when it is set, so that adding one changes no stored model's identity."""
    return {each.name: getattr(layer, each.name) for each in fields(layer) if each.repr or getattr(layer, each.name)}


class Defended(Classifier):
    """What `textspar.load` returns, with or without layers. Its `with_` methods give changed copies.

    Args:
        inner: The model.
        layers: The inference layers, in the order in which they run.
        training_keys: The `training_key` of each row that it is known to have been trained on.
        language: The code of the language that it was hardened for.
    """

    def __init__(
        self,
        inner: Classifier,
        layers: Sequence[Layer] = (),
        training_keys: frozenset[str] = frozenset(),
        language: str | None = None,
    ) -> None:
        assert not isinstance(inner, Defended)
        super().__init__(inner.labels, inner.name)
        self.training_keys, self.language = training_keys, language
        self._assemble(inner, layers)

    def _assemble(self, inner: Any, layers: Sequence[Layer]) -> Self:
        self.inner, self.layers = inner, list(layers)
        self.whitebox = inner if isinstance(inner, Whitebox) else None
        self.rule, self.server, self.usage, self.notes = inner.rule, inner.server, inner.usage, inner.notes
        self.pipeline = Pipeline(layers, inner.rule)
        self.random = self.pipeline.random or inner.random
        self.votes = self.pipeline.voter is not None or inner.votes
        self.flags = bool(self.pipeline.flag_layers) or inner.flags
        return self

    def with_layers(self, layers: Sequence[Layer]) -> Self:
        return copy.copy(self)._assemble(self.inner, layers)

    def with_rule(self, rule: DecisionRule) -> Self:
        return copy.copy(self)._assemble(self.inner.with_rule(rule), self.layers)

    def with_precision(self, fast: bool) -> Self:
        if self.whitebox is None:
            return self
        return copy.copy(self)._assemble(self.whitebox.at_precision(fast), self.layers)

    def without_layers(self) -> Self | None:
        """The model alone; None if it has no layers to leave out."""
        if self.layers:
            return self.with_layers([])
        inner = self.whitebox.without_layers() if self.whitebox else None
        return None if inner is None else copy.copy(self)._assemble(inner.with_rule(self.rule), [])

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs, seeds).scores

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None, ask: Ask | None = None) -> Answers:
        return self.pipeline.answers(partial(self._exact, ask), inputs, self._seeds(seeds))

    def draw(self, inputs: Sequence[Input], seeds: Seeds) -> Answers:
        """The answers to one copy of each text, without a vote."""
        return self.pipeline.once(partial(self._exact, None), inputs, self._seeds(seeds))

    def approximate_scores(self, inputs: Sequence[Input], seeds: Seeds = None, ask: Ask | None = None) -> np.ndarray:
        """Scores that steer a search by the model's rule: in fast arithmetic, and from one draw where it votes."""
        # An opaque model measures its approximate scores from its own threshold, but a scorer's bar is on the others.
        is_rescaled = self.pipeline.scorer is not None and self.inner.random is None
        model = self._approximate if self.whitebox and not ask and not is_rescaled else partial(self._exact, ask)
        return self.rule.steering(self.pipeline.once(model, inputs, self._seeds(seeds)))

    def _seeds(self, seeds: Seeds) -> Seeds:
        return seeds if self.random else None

    def _inner_seeds(self, rngs: Sequence[Random]) -> Seeds:
        return [rng.getrandbits(48) for rng in rngs] if self.inner.random else None

    def _exact(self, ask: Ask | None, texts: list[Input], rngs: list[Random]) -> Answers:
        if self.pipeline.token_layers:
            tokens = self.inner.tokens
            return by_largest(self.inner.scores_of(self.pipeline.retoken(tokens.exact(texts), tokens, rngs)))
        answers = ask(texts) if ask else self.inner.answers(texts, self._inner_seeds(rngs))
        # A function or a server tells these only by answering.
        self.labels, self.flags = self.labels or self.inner.labels, self.flags or self.inner.flags
        return answers

    def _approximate(self, texts: list[Input], rngs: list[Random]) -> Answers:
        if not self.pipeline.token_layers:
            return by_largest(self.inner.approximate_scores(texts, self._inner_seeds(rngs)))

        def encode(part: slice) -> list[Any]:
            return self.pipeline.retoken(self.inner.tokens.quick(texts[part]), self.inner.tokens, rngs[part])

        return by_largest(self.inner.approximate_scores_of(len(texts), encode))

    def read(self, texts: Sequence[Input]) -> list[Input]:
        return self.inner.read([self.pipeline.read(value) for value in as_inputs(texts)])

    def flagged(self, texts: Sequence[Input]) -> list[bool]:
        inputs = as_inputs(texts)
        own = [self.pipeline.flagged(value) for value in inputs]
        if not self.inner.flags:
            return own
        inner = self.inner.flagged([self.pipeline.read(value) for value in inputs])
        return [one or other for one, other in zip(own, inner, strict=True)]

    def reasons(self, texts: Sequence[Input]) -> list[str | None]:
        """For each text that the `backstop` layer blocks, the passage and the readings that caused that; else None."""
        return [self.pipeline.reason(value) for value in as_inputs(texts)]

    def stakes(self, value: Input, field: int, label: int) -> Stakes | None:
        """Those of a second scorer that keeps a text in this class, with its lead over the rule's own threshold."""
        scorer = self.pipeline.scorer
        stakes = scorer.stakes(fields_of(value)[field]) if scorer and scorer.label == label else None
        if scorer is None or stakes is None:
            return None
        raised = max(self.rule.cut(label, len(self.labels)) - scorer.cut, 0)
        return stakes._replace(lead=stakes.lead - raised)

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        """The characters of the field that the model reads, or None when it reads everything."""
        if self.whitebox is None or self.pipeline.splitter:
            return None
        return self.whitebox.read_span(value, field)

    def trained_on(self, inputs: Sequence[Input]) -> int:
        """How many of these are known to have been training rows."""
        return sum(training_key(value) in self.training_keys for value in inputs) if self.training_keys else 0

    def identity(self) -> dict[str, object]:
        if not self.layers:
            return self.inner.identity()
        layers = [{"kind": layer.kind, "settings": digest(_declared(layer))} for layer in self.layers]
        return {"inner": self.inner.identity(), "layers": layers}
