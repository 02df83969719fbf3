"""A classifier behind inference layers."""

from collections.abc import Sequence
from dataclasses import fields
from random import Random
from typing import Any

import numpy as np

from textspar.core.seeding import digest
from textspar.core.text import Input, fields_of
from textspar.layers.base import Layer, TokenLayer, VotingLayer, rewritten
from textspar.models.classifier import Answers, Classifier, Gradient, GradientQuery, Seeds, leading


def _declared(layer: Layer) -> dict[str, object]:
    return {field.name: getattr(layer, field.name) for field in fields(layer)}


def training_key(value: Input) -> str:
    """Knows a text again whatever its case, spacing and punctuation, without storing it."""
    return digest(["".join(filter(str.isalnum, text.casefold())) or text for text in fields_of(value)])[:12]


def _by_largest(scores: np.ndarray) -> Answers:
    return Answers(scores, scores.argmax(1))


class Hardened(Classifier):
    def __init__(self, inner: Any, layers: Sequence[Layer], training_keys: frozenset[str] = frozenset()) -> None:
        super().__init__(inner.labels, inner.name)
        self.inner, self.layers, self.training_keys = inner, list(layers), training_keys
        self.usage, self.notes, self.has_gradient = inner.usage, inner.notes, inner.has_gradient
        self.costly = inner.costly
        self.voter = next((layer for layer in layers if isinstance(layer, VotingLayer)), None)
        self.token_layers = [layer for layer in layers if isinstance(layer, TokenLayer)]
        self.random, self.votes = any(layer.random for layer in layers) or inner.random, self.voter is not None
        self._rng = Random(0)  # for calls without seeds; `predict` brings its own

    def draw(self, inputs: Sequence[Input], seeds: Seeds, exact: bool) -> np.ndarray:
        """The inner model's scores for one copy of each text, the largest being its decision."""
        return leading(*self._once(inputs, seeds, exact))

    def _once(self, inputs: Sequence[Input], seeds: Seeds, exact: bool) -> Answers:
        seeded = seeds is not None and any(layer.random for layer in self.layers)
        rngs = [Random(seed) for seed in seeds or ()] if seeded else [self._rng] * len(inputs)
        texts = [rewritten(value, self.layers, rng) for value, rng in zip(inputs, rngs, strict=True)]
        if not self.token_layers:
            answers = self.inner.answers(texts) if exact else _by_largest(self.inner.guide(texts))
            self.labels = self.labels or self.inner.labels
            return answers
        tokens = self.inner.tokens

        def encode(part: slice) -> list[Any]:
            rows = tokens.exact(texts[part]) if exact else tokens.quick(texts[part])
            for layer in self.token_layers:
                rows = [layer.retoken(row, tokens, rng) for row, rng in zip(rows, rngs[part], strict=True)]
            return rows

        return _by_largest(
            self.inner.scores_of(encode(slice(None))) if exact else self.inner.guide_of(len(texts), encode)
        )

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs, seeds).scores

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        if self.voter is None:
            return self._once(inputs, seeds, exact=True)
        draws, parts = self.voter.draws, []
        seeds = seeds or [self._rng.getrandbits(48) for _ in inputs]
        for at in range(0, len(inputs), 16):
            copies = [value for value in inputs[at : at + 16] for _ in range(draws)]
            scores = self.draw(
                copies, [seed + draw for seed in seeds[at : at + 16] for draw in range(draws)], exact=True
            )
            parts.append(self.voter.combine(scores.reshape(-1, draws, scores.shape[1])))
        return _by_largest(np.concatenate(parts))

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.draw(inputs, seeds, exact=False)

    def gradients(self, queries: Sequence[GradientQuery]) -> list[Gradient]:
        """The inner model's: a hint for searches, which verify every edit through the layers."""
        return self.inner.gradients(queries)

    def as_read(self, word: str) -> str:
        for layer in self.layers:
            word = word if layer.random else layer.rewrite(word, self._rng)
        return word

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        return self.inner.read_span(value, field)

    def bare(self) -> Classifier | None:
        return self.inner if self.layers else None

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
