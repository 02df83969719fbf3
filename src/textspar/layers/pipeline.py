"""Runs inference layers in front of a model. Audits and exported packages both go through this."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeVar

import numpy as np

from textspar.core.decision import DecisionRule
from textspar.core.errors import ModelError
from textspar.core.scores import Answers, by_largest
from textspar.core.text import Input, fields_of
from textspar.layers import hidden
from textspar.layers.base import FlagLayer, Layer, PassageLayer, ScoringLayer, TokenLayer, VotingLayer, rewritten

Row = TypeVar("Row")
Model = Callable[[list[Input], list[Random]], Answers]
"""What stands behind the layers. If it has tokens, it passes them and these generators through `retoken`."""

LONGEST_TEXT = 100_000  # characters. Layers read all of a text alike, so one that is longer is refused
_VOTED_TOGETHER = 16  # texts


def _checked(value: Input) -> Input:
    longest = max(map(len, fields_of(value)))
    if longest > LONGEST_TEXT:
        raise ModelError(f"A text has {longest:,} characters; the inference layers read at most {LONGEST_TEXT:,}.")
    return value


class Pipeline:
    def __init__(self, layers: Sequence[Layer], rule: DecisionRule | None = None) -> None:
        self.layers, self.rule = list(layers), rule or DecisionRule()
        self.voter = next((layer for layer in layers if isinstance(layer, VotingLayer)), None)
        self.splitter = next((layer for layer in layers if isinstance(layer, PassageLayer)), None)
        self.scorer = next((layer for layer in layers if isinstance(layer, ScoringLayer)), None)
        self.token_layers = [layer for layer in layers if isinstance(layer, TokenLayer)]
        self.flag_layers = [layer for layer in layers if isinstance(layer, FlagLayer)]
        self.random = any(layer.random for layer in layers)
        self._steady = [layer for layer in layers if not layer.random]
        self._guarded = next((layer.guarded for layer in layers if layer.guarded is not None), None)
        self._rng = Random(0)  # for calls without seeds

    def read(self, value: Input) -> Input:
        """After the layers that rewrite without chance."""
        return rewritten(_checked(value), self._steady, self._rng) if self._steady else value

    def flagged(self, value: Input) -> bool:
        return any(layer.flags(text) for layer in self.flag_layers for text in fields_of(_checked(value)))

    def retoken(self, rows: list[Row], tokens: Any, rngs: Sequence[Random]) -> list[Row]:
        """`rows` have `ids`, `types` and `_replace`; `tokens` has the `window` and the `special` tokens' ids."""
        for layer in self.token_layers:
            rows = [layer.retoken(row, tokens, rng) for row, rng in zip(rows, rngs, strict=True)]
        return rows

    def once(self, model: Model, inputs: Sequence[Input], seeds: Sequence[int] | None = None) -> Answers:
        """The answers to one copy of each text, without a vote."""
        texts, answers = self._one_copy(model, inputs, seeds)
        return self._with_scorer(answers, inputs, None if self.random else texts)

    def reason(self, value: Input) -> str | None:
        """Why the second scorer blocks a text; None if it does not."""
        if self.scorer is None:
            return None
        read = self.read(value)
        return self.scorer.reason(value, read) if self.scorer.lead(value, read) > 0 else None

    def _with_scorer(self, answers: Answers, inputs: Sequence[Input], read: list[Input] | None) -> Answers:
        """The guarded class gets the larger of the two leads over their bars, so that one decision stands for both."""
        scorer = self.scorer
        if scorer is None:
            return answers
        own = list(map(scorer.lead, inputs, read or map(self.read, inputs)))
        leads = np.maximum(self.rule.log_odds(answers.scores, scorer.label) - scorer.model_bar, own)
        scores = self.rule.with_log_odds(answers.scores, scorer.label, scorer.cut + leads)
        rivals = np.where(np.arange(scores.shape[1]) == scorer.label, -np.inf, scores).argmax(1)
        others = np.where(answers.classes == scorer.label, rivals, answers.classes)
        return Answers(scores, np.where(leads > 0, scorer.label, others))

    def _one_copy(
        self, model: Model, inputs: Sequence[Input], seeds: Sequence[int] | None
    ) -> tuple[list[Input], Answers]:
        """The texts after the layers, and the model's answers to those."""
        rngs = [self._rng] * len(inputs) if seeds is None else list(map(Random, seeds))
        if not self.layers:
            return list(inputs), model(list(inputs), rngs)
        texts = [rewritten(_checked(value), self.layers, rng) for value, rng in zip(inputs, rngs, strict=True)]
        answers = self._in_passages(model, texts, rngs)
        doubted = self._guessed(inputs, texts, answers)
        if doubted:
            sure = [rewritten(inputs[at], self.layers, rngs[at], surely=True) for at in doubted]
            again = self._in_passages(model, sure, [rngs[at] for at in doubted])
            answers.scores[doubted], answers.classes[doubted] = again
        self._guard_the_unseen(model, inputs, rngs, answers)
        return texts, answers

    def _guard_the_unseen(self, model: Model, inputs: Sequence[Input], rngs: list[Random], answers: Answers) -> None:
        """Unseen characters never unblock a text: it is also judged as it was written, and by what it shows alone."""
        if self._guarded is None:
            return
        places, versions = [], []
        for at in np.flatnonzero(~self.rule.gives(answers, self._guarded)).tolist():
            shown = tuple(hidden.seen(text).shown for text in fields_of(inputs[at]))
            if shown != fields_of(inputs[at]):
                visible = shown[0] if isinstance(inputs[at], str) else shown
                places += [at, at]
                versions += [inputs[at], rewritten(visible, self.layers, rngs[at], surely=True)]
        if versions:
            again = self._in_passages(model, versions, [rngs[at] for at in places])
            for row in np.flatnonzero(self.rule.gives(again, self._guarded)):
                answers.scores[places[row]], answers.classes[places[row]] = again.scores[row], again.classes[row]

    def _guessed(self, inputs: Sequence[Input], texts: Sequence[Input], answers: Answers) -> list[int]:
        """Which texts have the guarded class under a reading that holds a guess."""
        if self._guarded is None:
            return []
        doubted = []
        for at in np.flatnonzero(self.rule.gives(answers, self._guarded)).tolist():
            read = self.read(inputs[at]) if self.random else texts[at]
            if read != inputs[at] and read != rewritten(inputs[at], self._steady, self._rng, surely=True):
                doubted.append(at)
        return doubted

    def _in_passages(self, model: Model, texts: list[Input], rngs: list[Random]) -> Answers:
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
            _, answers = self._one_copy(model, copies, [seed + draw for seed in seeds[group] for draw in range(draws)])
            parts.append(self.rule.vote(answers, draws, self.voter.combine, self.voter.combine_heads))
        return self._with_scorer(by_largest(np.concatenate(parts)), inputs, None)
