"""The model under attack, as services for the scheduler."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np

from textspar.cache import Cache
from textspar.engine.scheduler import Service
from textspar.errors import ModelError, TextsparError, first_line
from textspar.models.answers import at_floor
from textspar.models.classifier import Classifier, softmax
from textspar.text import Input

_GUIDE_DRAWS = (8, 32)  # the fewest and the most
_GUIDE_ERROR = 0.03  # aimed at, as a share of a typical margin
DECISION_DRAWS = 31


def log_sum_exp(scores: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(scores, axis=-1)


def _guarded(call: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*arguments: Any) -> Any:
        try:
            result = call(*arguments)
        except TextsparError:
            raise
        except Exception as error:
            raise ModelError(f"The model raised {type(error).__name__}: {first_line(error)}") from error
        if isinstance(result, np.ndarray) and not np.isfinite(result).all():
            raise ModelError("The model returned NaN or infinity; expected finite scores.")
        return result

    return guarded


class Victim:
    """`guide` steers searches and `judge` decides. For a random model their items are (input, seed), never cached."""

    def __init__(self, model: Classifier, threshold: tuple[int, float] | None = None) -> None:
        self.model, self.threshold = model, threshold
        self.random = bool(model.random)
        self.flat = self.saturated = False
        self.probe: list[list[float]] = []  # a few answers, by which a later run knows the same model
        self.seconds = 0.0
        self.draws = _GUIDE_DRAWS[0]  # that a guide averages, if the model is random
        self.noise = 0.0  # the standard error of a guide's margin
        self._guides: Cache[Input, np.ndarray] = Cache(4096)
        self._verdicts: Cache[Input, np.ndarray] = Cache(4096)
        self.gradient = Service(self._timed(_guarded(model.gradients)), order=1)
        self.judge = Service(self._timed(self._judge), order=2, waits_for=10_000)
        self.guide = Service(self._timed(self._guide), order=3)

    def _timed(self, serve: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
        def timed(items: list[Any]) -> Any:
            start = perf_counter()
            answers = serve(items)
            self.seconds += perf_counter() - start
            return answers

        return timed

    def examine(self, inputs: Sequence[Input]) -> None:
        """Find out from a few real texts whether the model is random, and whether its scores can steer a search."""
        exact = _guarded(self.model.scores)
        try:
            scores = exact(inputs) if not self.model.votes else np.zeros((1, len(self.model.labels)))
        except ModelError:  # perhaps for one text only
            working = []
            for value in inputs[:8]:
                with suppress(ModelError):
                    exact([value])
                    working.append(value)
            if not working:
                raise
            inputs, scores = working, exact(working)
        if self.model.random is not False and not self.model.votes:
            again = exact(inputs)
            change = (again - again[:, :1]) - (scores - scores[:, :1])
            self.random = self.random or bool(np.abs(change).max() > 1e-4 * np.ptp(scores, axis=1).max())
            deviation = float(np.median(np.abs(change[:, 1:])))
            aim = _GUIDE_ERROR * float(np.median(np.ptp(scores, axis=1))) + 1e-12
            self.draws = int(np.clip((deviation / aim) ** 2, *_GUIDE_DRAWS))
            self.noise = deviation / self.draws**0.5
        if not self.random:
            for value, row in zip(inputs, self._shifted(scores), strict=True):
                self._verdicts[value] = row
        self.probe = [] if self.random else softmax(scores[:8]).round(4).tolist()
        chances, top = np.exp(scores.clip(max=1))[scores > -600], np.sort(scores, axis=1)
        rounded = bool(np.allclose(chances, chances.round(4), rtol=0, atol=2e-7) and (chances > 1e-6).all())
        self.saturated = not rounded and bool(np.mean(top[:, -1] - top[:, -2] > 16) > 0.25)
        self.flat = not self.model.votes and bool(rounded or at_floor(scores).mean() > 0.25)

    def decide_at(self, index: int, probability: float) -> None:
        """From now on, this class is the decision just when it has at least this probability."""
        self.threshold, self._verdicts = (index, probability), Cache(4096)

    @property
    def stride(self) -> int:
        """How many candidates to run before looking for a success. Small steps pay only where a pass is costly."""
        return 1 if self.model.costly and not self.random else 1 << 20

    def tolerance(self) -> float:
        return self.model.tolerance() + min(self.noise, 1.0)

    def _shifted(self, scores: np.ndarray) -> np.ndarray:
        """With a threshold, move one class's score so that it is the largest just when its probability reaches it."""
        if self.threshold is None:
            return scores
        index, level = self.threshold
        others, scores = np.delete(scores, index, 1), scores.copy()
        scores[:, index] += others.max(1) - log_sum_exp(others) - np.log(level / (1 - level)) + 1e-9
        return scores

    def _cached(
        self, call: Callable[..., np.ndarray], cache: Cache[Input, np.ndarray], inputs: list[Input]
    ) -> list[Any]:
        known = {value: cache.get(value) for value in inputs}
        if missing := [value for value, row in known.items() if row is None]:
            for value, row in zip(missing, self._shifted(_guarded(call)(missing)), strict=True):
                known[value] = cache[value] = row
        return [known[value] for value in inputs]

    def _drawn(self, call: Callable[..., np.ndarray], items: list[tuple[Input, int]], draws: int) -> np.ndarray:
        inputs = [value for value, _ in items for _ in range(draws)]
        scores = _guarded(call)(inputs, [seed + draw for _, seed in items for draw in range(draws)])
        return self._shifted(scores).reshape(len(items), draws, -1)

    def _guide(self, items: list[Any]) -> list[np.ndarray]:
        if not self.random:
            return self._cached(self.model.guide, self._guides, items)
        return list(self._drawn(self.model.guide, items, self.draws).mean(1))

    def _judge(self, items: list[Any]) -> list[np.ndarray]:
        self.model.usage["decisions"] += len(items)
        if not self.random:
            return self._cached(self.model.scores, self._verdicts, items)
        if self.model.votes:
            return list(self._drawn(self.model.scores, items, 1)[:, 0])
        winners = self._drawn(self.model.scores, items, DECISION_DRAWS).argmax(2)
        return list(np.log((winners[..., None] == np.arange(len(self.model.labels))).mean(1) + 1e-9))
