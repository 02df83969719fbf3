"""Runs inference layers in front of a model. Audits and exported packages both go through this."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeVar

import numpy as np

from textspar.core.scores import Answers, by_largest, leading
from textspar.core.text import Input, fields_of
from textspar.layers.base import FlagLayer, Layer, PassageLayer, TokenLayer, VotingLayer, rewritten

Row = TypeVar("Row")
Model = Callable[[list[Input], list[Random]], Answers]
"""What stands behind the layers. If it has tokens, it passes them and these generators through `retoken`."""

_VOTED_TOGETHER = 16  # texts


class Pipeline:
    def __init__(self, layers: Sequence[Layer], multi_label: bool = False) -> None:
        self.layers, self.multi_label = list(layers), multi_label
        self.voter = next((layer for layer in layers if isinstance(layer, VotingLayer)), None)
        self.splitter = next((layer for layer in layers if isinstance(layer, PassageLayer)), None)
        self.token_layers = [layer for layer in layers if isinstance(layer, TokenLayer)]
        self.flag_layers = [layer for layer in layers if isinstance(layer, FlagLayer)]
        self.random = any(layer.random for layer in layers)
        self._steady = [layer for layer in layers if not layer.random]
        self._rng = Random(0)  # for calls without seeds

    def read(self, value: Input) -> Input:
        """After the layers that rewrite without chance."""
        return rewritten(value, self._steady, self._rng)

    def flagged(self, value: Input) -> bool:
        return any(layer.flags(text) for layer in self.flag_layers for text in fields_of(value))

    def retoken(self, rows: list[Row], tokens: Any, rngs: Sequence[Random]) -> list[Row]:
        """`rows` have `ids`, `types` and `_replace`; `tokens` has the `window` and the `special` tokens' ids."""
        for layer in self.token_layers:
            rows = [layer.retoken(row, tokens, rng) for row, rng in zip(rows, rngs, strict=True)]
        return rows

    def once(self, model: Model, inputs: Sequence[Input], seeds: Sequence[int] | None = None) -> Answers:
        """The answers to one copy of each text, without a vote."""
        rngs = list(map(Random, seeds)) if seeds is not None and self.random else [self._rng] * len(inputs)
        texts = [rewritten(value, self.layers, rng) for value, rng in zip(inputs, rngs, strict=True)]
        if self.splitter is None:
            return model(texts, rngs)
        parts = [(part, rng) for text, rng in zip(texts, rngs, strict=True) for part in self.splitter.passages(text)]
        return self.splitter.merge(texts, model([part for part, _ in parts], [rng for _, rng in parts]))

    def answers(self, model: Model, inputs: Sequence[Input], seeds: Sequence[int] | None = None) -> Answers:
        if self.voter is None:
            return self.once(model, inputs, seeds)
        draws, parts = self.voter.draws, []
        seeds = seeds or [self._rng.getrandbits(48) for _ in inputs]
        for at in range(0, len(inputs), _VOTED_TOGETHER):
            group = slice(at, at + _VOTED_TOGETHER)
            copies = [value for value in inputs[group] for _ in range(draws)]
            scores = leading(*self.once(model, copies, [seed + draw for seed in seeds[group] for draw in range(draws)]))
            combine = self.voter.combine_heads if self.multi_label else self.voter.combine
            parts.append(combine(scores.reshape(-1, draws, scores.shape[1])))
        return by_largest(np.concatenate(parts))
