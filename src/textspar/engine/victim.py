"""The model under attack. Every query passes through here, to be batched, cached and counted."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from random import Random
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from textspar.core.cache import Cache
from textspar.core.decision import DecisionRule
from textspar.core.errors import ModelError, TextsparError, first_line
from textspar.core.scores import Answers, by_largest
from textspar.core.seeding import rng_for
from textspar.core.text import Input, fields_of
from textspar.engine import scheduler
from textspar.engine.account import JITTER, Account
from textspar.engine.diagnosis import Diagnosis, diagnose
from textspar.engine.scheduler import Service, Steps
from textspar.models.classifier import Gradient, GradientQuery
from textspar.models.defended import Defended

DECISION_DRAWS = 31  # of a random model, whose majority is its decision
PAID_PROBES = 8  # the most texts on which a model that is paid for is examined
_LONGEST_KEY = 2000  # characters; a longer text is cached under its digest
_CACHED = 4096  # texts
T = TypeVar("T")


class Verdict(NamedTuple):
    """The real model's answer to one text."""

    scores: np.ndarray  # its own, never rescaled
    predicted: int  # the decision, which the model's rule can read
    probabilities: np.ndarray

    def confidence(self, label: int) -> float:
        return round(float(self.probabilities[label]), 4)


class Victim:
    """Offers the model to the scheduler: `approximate_scores` steers searches, and `predict` decides.

    Args:
        model: The model, behind its layers.
        account: Counts the calls and keeps the answers, where they are paid for or limited.
    """

    def __init__(self, model: Defended, account: Account | None = None) -> None:
        self.model, self.account = model, account
        self.diagnosis = Diagnosis(random=bool(model.random))
        self.seconds = 0.0  # spent in the model
        self._scores: Cache[Input, np.ndarray] = Cache(_CACHED)
        self._verdicts: Cache[Input, Verdict] = Cache(_CACHED)
        # The screen goes before new views, so that those in memory are done with first.
        self.screen = self._service(self._gains, order=1)
        self.view = self._service(self._views, order=2)
        self.gradient = self._service(self._gradients, order=2)
        # For a random model, the items of these two are (input, seed), and are never cached.
        self.predict = self._service(self._predict, order=3, waits_for=10_000)
        self.approximate_scores = self._service(self._approximate_scores, order=4)

    @property
    def rule(self) -> DecisionRule:
        return self.model.rule

    @property
    def labels(self) -> list[str]:
        """The classes among which it decides."""
        return self.rule.classes(self.model.labels)

    @property
    def random(self) -> bool:
        return self.diagnosis.random

    @property
    def has_layers(self) -> bool:
        return self.model.without_layers() is not None

    @property
    def has_gradient(self) -> bool:
        return self.model.whitebox is not None and self.model.whitebox.has_gradient

    @property
    def has_screen(self) -> bool:
        """The screen's estimates cannot be counted as queries, so a model with an account offers none."""
        return self.model.whitebox is not None and not self.account and self.model.whitebox.screener() is not None

    def terms(self) -> Callable[[str], tuple[str, ...]] | None:
        """As the model's own, if the layers leave its score a sum. Like the screen, it is not for an account."""
        model = self.model
        if self.account or self.random or self.diagnosis.flat or not all(each.keeps_words for each in model.layers):
            return None
        return model.whitebox.terms() if model.whitebox else None

    @property
    def stride(self) -> int:
        """How many candidates to run before looking for a success. Small steps pay only where a pass is costly."""
        costly = self.model.whitebox is not None and self.model.whitebox.costly
        return 1 if costly and not self.random else 1 << 20

    def tolerance(self) -> float:
        """How far a margin from `approximate_scores` may be from the true one."""
        arithmetic = self.model.whitebox.tolerance() if self.model.whitebox and not self.account else 0.0
        return arithmetic + min(self.diagnosis.noise, 1.0)

    def backend(self) -> str:
        return self.model.whitebox.backend() if self.model.whitebox and not self.account else "exact"

    def identity(self) -> dict[str, object]:
        return self.model.identity() | self.rule.identity(self.model.labels)

    def examine(self, inputs: Sequence[Input]) -> "Victim":
        """Diagnose the model on a few real texts. An account tells harmless jitter from chance."""
        if self.model.server and not self.account:
            self.account = Account(self.model)
        self._diagnose(inputs)
        if self.account:
            self.account.find_steadiness()
            if self.account.ledger.steadiness == "random" and not self.random:
                self._diagnose(inputs)
        elif self.random and self.model.random is None and self.diagnosis.moved <= JITTER:
            steadied = Victim(self.model, Account(self.model)).examine(inputs)
            if not steadied.random and not steadied.diagnosis.could_hide(self.diagnosis):
                self.account, self.diagnosis = steadied.account, steadied.diagnosis
        return self

    def _diagnose(self, inputs: Sequence[Input]) -> None:
        account, random = self.account, bool(self.model.random)
        if account:
            inputs, random = inputs[:PAID_PROBES], random or account.ledger.steadiness == "random"

        def ask(texts: Sequence[Input]) -> Answers:
            return _guarded(self.model.answers, texts, None, account.first_answers if account else None)

        self.diagnosis = diagnose(self.model, ask, inputs, random)
        if account:
            self.model.labels = self.model.labels or account.labels

    def decide_by(self, rule: DecisionRule) -> None:
        """From now on, this rule makes the model's decisions."""
        if rule != self.rule:
            self.model = self.model.with_rule(rule)
            self._scores, self._verdicts = Cache(_CACHED), Cache(_CACHED)

    def without_layers(self) -> "Victim | None":
        """The model behind the layers, on the same account; None if it has none."""
        model = self.model.without_layers()
        if model is None or (self.account and not self.model.layers):  # an account cannot see into a package
            return None
        return Victim(model, self.account)

    def as_read(self, text: str) -> str:
        """A word or a phrase after the inference layers that are not random."""
        return str(self.model.read([text])[0])

    def characters(self, value: Input) -> int:
        """How much of a text the model reads."""
        spans = (self.model.read_span(value, at) or (0, len(text)) for at, text in enumerate(fields_of(value)))
        return sum(end - start for start, end in spans)

    def pace(self) -> float:
        """The seconds for each character read, when the model was examined."""
        return self.diagnosis.seconds / max(sum(map(self.characters, self.diagnosis.inputs)), 1)

    def steering_scores(self, verdict: Verdict) -> np.ndarray:
        """A verdict's scores in the form that steers a search."""
        return self.rule.steering(Answers(verdict.scores[None], np.array([verdict.predicted])))[0]

    def answers(self, inputs: Sequence[Input], seeds: Sequence[int] | None = None) -> Answers:
        """One answer to each input, at full precision."""
        return _guarded(self.model.answers, inputs, seeds, self.account.answers if self.account else None)

    def flagged(self, inputs: Sequence[Input]) -> list[bool]:
        """Whether the model marks each input. A server that does so may have to be asked."""
        with self.account.metering() if self.account else nullcontext():
            return self.model.flagged(inputs)

    def ask(self, service: Service, inputs: Sequence[Input], rng: Random) -> Steps[Sequence[Any]]:
        """Ask `predict` or `approximate_scores`. Texts that are asked about together share their draws from `rng`."""
        size = sum(map(len, fields_of(inputs[0]))) + 1
        if not self.random:
            return scheduler.ask(service, inputs, size)
        seed = rng.getrandbits(48)
        return scheduler.ask(service, [(value, seed) for value in inputs], size * self.diagnosis.draws)

    def verdicts(self, seed: int, rows: Sequence[tuple[int, Input]]) -> list[Verdict | None]:
        """The answer to each numbered input, just as an attack on that row gets it; None where the model fails."""

        def decide(index: int) -> Steps[tuple[int, Verdict | None]]:
            number, value = rows[index]
            try:
                (verdict,) = yield from self.ask(self.predict, [value], rng_for(seed, number))
            except ModelError:
                return index, None
            return index, verdict

        found = dict(scheduler.run(map(decide, range(len(rows)))))
        return [found[index] for index in range(len(rows))]

    def decisions(self, seed: int, rows: Sequence[tuple[int, Input]]) -> list[int | None]:
        return [None if verdict is None else verdict.predicted for verdict in self.verdicts(seed, rows)]

    def _service(self, serve: Callable[[list[Any]], Sequence[Any]], order: int, waits_for: int = 0) -> Service:
        def timed(items: list[Any]) -> Sequence[Any]:
            start = perf_counter()
            answers = _guarded(serve, items)
            self.seconds += perf_counter() - start
            return answers

        return Service(timed, order, waits_for)

    def _gradients(self, queries: list[GradientQuery]) -> list[Gradient]:
        """Those of the model behind the layers: a hint for searches, which verify every edit through the layers."""
        if self.account:
            self.account.charge(len(queries))
        return self.model.inner.gradients(queries)

    def _views(self, queries: list[GradientQuery]) -> list[Any]:
        views = self.model.inner.screener().views(queries)
        for view in views:
            (view.scores,) = self.rule.steering(by_largest(view.scores[None]))
        return views

    def _gains(self, asked: list[Any]) -> list[list[float]]:
        return self.model.inner.screener().gains(asked)

    def _approximate_scores(self, items: list[Any]) -> list[np.ndarray]:
        def scores(inputs: list[Input], seeds: list[int] | None = None) -> np.ndarray:
            ask = self.account.first_answers if self.account else None
            return _guarded(self.model.approximate_scores, inputs, seeds, ask)

        if not self.random:
            return self._scores.through(lambda inputs: list(scores(inputs)), items, list(map(_key, items)))
        draws = self.diagnosis.draws
        return list(scores(*_copies(items, draws)).reshape(len(items), draws, -1).mean(1))

    def _predict(self, items: list[Any]) -> list[Verdict]:
        def verdicts(scores: np.ndarray, decisions: list[int]) -> list[Verdict]:
            return list(map(Verdict, scores, decisions, self.rule.probabilities(scores)))

        def single(inputs: list[Input], seeds: list[int] | None = None) -> list[Verdict]:
            answers = self.answers(inputs, seeds)
            return verdicts(answers.scores, self.rule.decide(answers))

        self.model.usage["decisions"] += len(items)
        if not self.random:
            return self._verdicts.through(single, items, list(map(_key, items)))
        if self.model.votes:
            return single(*_copies(items, 1))
        return verdicts(*self.rule.majority(self.answers(*_copies(items, DECISION_DRAWS)), DECISION_DRAWS))


def _guarded(call: Callable[..., T], *arguments: object) -> T:
    """Any failure of the model becomes a `ModelError`, which ends only the rows that it concerns."""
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


def _copies(items: list[tuple[Input, int]], draws: int) -> tuple[list[Input], list[int]]:
    inputs = [value for value, _ in items for _ in range(draws)]
    return inputs, [seed + draw for _, seed in items for draw in range(draws)]


def _key(value: Input) -> Input:
    if sum(map(len, fields_of(value))) <= _LONGEST_KEY:
        return value
    return tuple(hashlib.blake2b(text.encode(errors="surrogatepass")).hexdigest() for text in fields_of(value))
