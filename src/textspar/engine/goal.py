"""One example's dealings with the victim: what counts as success, and how many queries are left."""

from collections.abc import Iterable, Sequence
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from textspar.core.text import Input, fields_of
from textspar.engine.scheduler import Service, Steps, ask
from textspar.engine.victim import Verdict, Victim, log_sum_exp

HOPELESS = -1e30  # the margin of a text that was not scored, or that is ruled out
_HELD = 1 << 21  # characters of one example's queries that are in memory at once
_AGREEING = 4  # fresh verdicts of a random model, all of which a success needs


def _size(value: Input) -> int:
    return sum(map(len, fields_of(value))) + 1


class BudgetSpent(Exception):
    """Ends a search that asks for more queries than it has."""


class Goal:
    def __init__(self, victim: Victim, label: int, target: int | None, budget: int | None, rng: Random) -> None:
        self.victim, self.label, self.target, self.budget, self.rng = victim, label, target, budget, rng
        self.queries = 1  # the original
        self.ran_out = False
        self._refuted: set[Input] = set()
        self._pivot = label if target is None else target
        self._others = [index for index in range(len(victim.model.labels)) if index != self._pivot]

    def met_by(self, predicted: int) -> bool:
        return predicted != self.label if self.target is None else predicted == self.target

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """Above zero where the goal is met. Its order does not change when the logits are scaled."""
        gap = scores[..., self._others].max(-1) - scores[..., self._pivot]
        return gap if self.target is None else -gap

    def odds(self, scores: np.ndarray) -> np.ndarray:
        """The log-odds of the published score, 1 - p(label) or p(target), which unlike it never round to a tie."""
        gap = log_sum_exp(scores[..., self._others]) - scores[..., self._pivot]
        return gap if self.target is None else -gap

    def rivals(self, scores: np.ndarray) -> tuple[int, int]:
        """The class that has to rise and the class that has to fall."""
        nearest = self._others[int(scores[self._others].argmax())]
        return (nearest, self.label) if self.target is None else (self.target, nearest)

    def hopeless(self) -> np.ndarray:
        scores = np.zeros(len(self._others) + 1)
        scores[self._pivot] = -HOPELESS if self.target is None else HOPELESS
        return scores

    def _take(self, count: int) -> int:
        allowed = count if self.budget is None else min(count, self.budget - self.queries)
        self.queries += allowed
        self.ran_out |= allowed < count
        return allowed

    def charge(self, count: int) -> None:
        """Count queries that are only of use all together, whether or not the model will have to run on each."""
        if self._take(count) < count:
            raise BudgetSpent

    def afford(self, count: int) -> int:
        """Count as many of these queries as the budget allows."""
        allowed = self._take(count)
        if count and not allowed:
            raise BudgetSpent
        return allowed

    def scores(self, inputs: Sequence[Input]) -> Steps[np.ndarray]:
        """One query for each input. Those beyond the budget get hopeless scores."""
        allowed = self.afford(len(inputs))
        scores = yield from self.charged_scores(inputs[:allowed])
        return scores if allowed == len(inputs) else np.vstack([scores, *[self.hopeless()] * (len(inputs) - allowed)])

    def charged_scores(self, inputs: Iterable[Input]) -> Steps[np.ndarray]:
        """Scores of inputs that have been counted already. Give many long ones as a generator, to bound the memory."""
        rows, left = list[np.ndarray](), iter(inputs)
        for first in left:
            rows += yield from self._ask(self.victim.guide, [first, *islice(left, _HELD // _size(first))])
        return np.array(rows).reshape(-1, len(self._others) + 1)

    def verdict(self, value: Input) -> Steps[Verdict]:
        """The real model's answer, by its own rule and on fresh draws. Not a query."""
        return (yield from self._ask(self.victim.judge, [value]))[0]

    def confirm(self, value: Input) -> Steps[Verdict | None]:
        """The verdict, if it meets the goal.

        Asked often enough, a random model gives any answer. So it must agree several times, and no text is tried twice.
        """
        if value in self._refuted:
            return None
        for _ in range(_AGREEING if self.victim.random else 1):
            if not self.met_by((verdict := (yield from self.verdict(value))).predicted):
                self._refuted.add(value)
                return None
        return verdict

    def _ask(self, service: Service, inputs: Sequence[Input]) -> Steps[Sequence[Any]]:
        size = _size(inputs[0])
        if self.victim.random:  # texts that are compared with one another share their draws
            seed = self.rng.getrandbits(48)
            return ask(service, [(value, seed) for value in inputs], size * self.victim.draws)
        return ask(service, inputs, size)
