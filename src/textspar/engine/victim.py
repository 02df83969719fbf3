"""The model under attack, as services for the scheduler."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from textspar.core.cache import Cache
from textspar.core.errors import ModelError, TextsparError, first_line
from textspar.core.text import Input, fields_of
from textspar.engine.scheduler import Service
from textspar.models.adapters.answers import at_floor
from textspar.models.classifier import Answers, Classifier, GradientQuery, leading, softmax

if TYPE_CHECKING:
    from textspar.models.backends.screener import Screener, View

_GUIDE_DRAWS = (8, 32)  # the fewest and the most
_GUIDE_ERROR = 0.03  # aimed at, as a share of a typical margin
_LONGEST_KEY = 2000  # characters; a longer text is cached under its digest
DECISION_DRAWS = 31
T = TypeVar("T")


class Verdict(NamedTuple):
    """The real model's answer to one text."""

    scores: np.ndarray  # its own, never rescaled
    predicted: int

    def confidence(self, label: int) -> float:
        return round(float(softmax(self.scores)[label]), 4)


def log_sum_exp(scores: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(scores, axis=-1)


def _guarded(call: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*arguments: Any) -> Any:
        try:
            result = call(*arguments)
        except TextsparError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(f"The model raised {type(error).__name__}: {first_line(error)}") from error
        scores = result.scores if isinstance(result, Answers) else result
        if isinstance(scores, np.ndarray) and not np.isfinite(scores).all():
            raise ModelError("The model returned NaN or infinity; expected finite scores.")
        return result

    return guarded


class Victim:
    """`guide` steers searches and `judge` decides. For a random model their items are (input, seed), never cached."""

    def __init__(self, model: Classifier, threshold: tuple[int, float] | None = None) -> None:
        self.model, self.threshold = model, threshold
        self.random = bool(model.random)
        self.flat = self.saturated = False
        self.probe: list[list[float]] = []  # the probabilities of a few texts, by which a later run knows the model
        self.seconds = 0.0
        self._examined: tuple[Sequence[Input], float] = ((), 0.0)  # and the seconds that they took
        self.draws = _GUIDE_DRAWS[0]  # that a guide averages, if the model is random
        self.noise = 0.0  # the standard error of a guide's margin
        self._guides: Cache[Input, np.ndarray] = Cache(4096)
        self._verdicts: Cache[Input, Verdict] = Cache(4096)
        # The screen goes before new views, so that those in memory are done with first.
        self.screen = Service(self._timed(_guarded(lambda asked: self._screener().gains(asked))), order=1)
        self.view = Service(self._timed(_guarded(self._views)), order=2)
        self.gradient = Service(self._timed(_guarded(model.gradients)), order=2)
        self.judge = Service(self._timed(self._judge), order=3, waits_for=10_000)
        self.guide = Service(self._timed(self._guide), order=4)

    def _timed(self, serve: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
        def timed(items: list[Any]) -> Any:
            start = perf_counter()
            answers = serve(items)
            self.seconds += perf_counter() - start
            return answers

        return timed

    def examine(self, inputs: Sequence[Input]) -> None:
        """Find out from a few real texts whether the model is random, and whether its scores can steer a search."""

        def exact(values: Sequence[Input]) -> np.ndarray:
            start, scores = perf_counter(), _guarded(self.model.scores)(values)
            self._examined = values, perf_counter() - start
            return scores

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
        self.probe = [] if self.random else softmax(scores[:8]).round(4).tolist()
        chances, top = np.exp(scores.clip(max=1))[scores > -600], np.sort(scores, axis=1)
        rounded = bool(np.allclose(chances, chances.round(4), rtol=0, atol=2e-7) and (chances > 1e-6).all())
        self.saturated = not rounded and bool(np.mean(top[:, -1] - top[:, -2] > 16) > 0.25)
        self.flat = not self.model.votes and bool(rounded or at_floor(scores).mean() > 0.25)

    def characters(self, value: Input) -> int:
        """How much of a text the model reads."""
        spans = (self.model.read_span(value, at) or (0, len(text)) for at, text in enumerate(fields_of(value)))
        return sum(end - start for start, end in spans)

    def pace(self) -> float:
        """The seconds for each character read, when the model was examined."""
        inputs, seconds = self._examined
        return seconds / max(sum(map(self.characters, inputs)), 1)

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

    def as_guide(self, verdict: Verdict) -> np.ndarray:
        """A verdict's scores in the form that steers a search, whose largest is the decision."""
        return leading(self._shifted(verdict.scores[None]), np.array([verdict.predicted]))[0]

    def _decided(self, inputs: list[Input], seeds: list[int] | None = None) -> Answers:
        answers = _guarded(self.model.answers)(inputs, seeds)
        return answers if self.threshold is None else answers._replace(classes=self._shifted(answers.scores).argmax(1))

    def _steered(self, inputs: list[Input], seeds: list[int] | None = None) -> np.ndarray:
        # An estimator's guide is measured from its own threshold, which ours replaces.
        plain = self.threshold is not None and self.model.random is None and not self.model.votes
        return self._shifted(_guarded(self.model.scores if plain else self.model.guide)(inputs, seeds))

    def _screener(self) -> "Screener":
        screener = self.model.screener()
        assert screener
        return screener

    def _views(self, queries: list[GradientQuery]) -> "list[View]":
        views = self._screener().views(queries)
        for view in views:
            (view.scores,) = self._shifted(view.scores[None])
        return views

    def _guide(self, items: list[Any]) -> list[np.ndarray]:
        if not self.random:
            return _cached(lambda inputs: list(self._steered(inputs)), self._guides, items)
        return list(self._steered(*_copies(items, self.draws)).reshape(len(items), self.draws, -1).mean(1))

    def _judge(self, items: list[Any]) -> list[Verdict]:
        self.model.usage["decisions"] += len(items)
        if not self.random:
            return _cached(lambda inputs: _verdicts(self._decided(inputs)), self._verdicts, items)
        if self.model.votes:
            return _verdicts(self._decided(*_copies(items, 1)))
        scores, classes = self._decided(*_copies(items, DECISION_DRAWS))
        chances = softmax(scores).reshape(len(items), DECISION_DRAWS, -1).mean(1)
        majority = [np.bincount(votes).argmax() for votes in classes.reshape(len(items), -1)]
        return _verdicts(Answers(np.log(chances + 1e-300), np.array(majority)))


def _verdicts(answers: Answers) -> list[Verdict]:
    return list(map(Verdict, answers.scores, answers.classes.tolist()))


def _copies(items: list[tuple[Input, int]], draws: int) -> tuple[list[Input], list[int]]:
    inputs = [value for value, _ in items for _ in range(draws)]
    return inputs, [seed + draw for _, seed in items for draw in range(draws)]


def _key(value: Input) -> Input:
    if sum(map(len, fields_of(value))) <= _LONGEST_KEY:
        return value
    return tuple(hashlib.blake2b(text.encode(errors="surrogatepass")).hexdigest() for text in fields_of(value))


def _cached(compute: Callable[[list[Input]], list[T]], cache: Cache[Input, T], inputs: list[Input]) -> list[T]:
    keys = list(map(_key, inputs))
    known = {key: found for key in keys if (found := cache.get(key)) is not None}
    if missing := {key: value for key, value in zip(keys, inputs, strict=True) if key not in known}:
        for key, found in zip(missing, compute(list(missing.values())), strict=True):
            known[key] = cache[key] = found
    return [known[key] for key in keys]
