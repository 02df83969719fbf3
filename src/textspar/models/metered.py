"""A model whose every call is counted, and that is not asked again what it has answered."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from textspar.core.errors import ModelError
from textspar.core.meter import Meter
from textspar.core.scores import Answers, softmax
from textspar.core.specs import require
from textspar.core.text import Input
from textspar.models.adapters.answers import at_floor
from textspar.models.adapters.server import Server
from textspar.models.classifier import Classifier, Gradient, GradientQuery, Seeds
from textspar.models.hardened import Hardened
from textspar.models.multilabel import whole
from textspar.records.ledger import Answer, Ledger

REPEATS = 8  # the most texts that are asked twice to see whether the model is steady
_JITTER = 0.02  # the most by which a probability may move between two calls and still guide a search
_VOTES = 7
_REMEMBERED = 1 << 20


class Metered(Classifier):
    paid = True

    def __init__(self, inner: Classifier, ledger: Ledger, limit: int | None) -> None:
        super().__init__(inner.labels or ledger.labels, inner.name)
        self.inner, self.ledger, self.meter = inner, ledger, Meter(limit, ledger.calls)
        self.usage, self.notes, self.random = inner.usage, inner.notes, inner.random
        self.has_gradient, self.costly = inner.has_gradient, inner.costly
        self.multi_label, self.thresholds = inner.multi_label, inner.thresholds
        self._server: Server[object] | None = getattr(inner, "server", None)
        server = self._server
        self._step = 4 * server.batch * server.settings.concurrency if server else getattr(inner, "batch", 256)

    def _moved(self, one: Answer, other: Answer) -> float:
        return float(np.ptp(self.probabilities(np.array([one.scores, other.scores])), axis=0).max())

    def _decision(self, answer: Answer) -> object:
        return self.named(Answers(np.array([answer.scores]), np.array([answer.predicted])))[0]

    def _differ(self, one: Answer, other: Answer) -> bool:
        return self._decision(one) != self._decision(other) or self._moved(one, other) > _JITTER

    def _call(self, inputs: list[Input], settled: bool) -> list[Answer]:
        """A server counts for itself, since it also sends texts again."""
        if self._server:
            self._server.meter = self.meter
        else:
            self.meter.spend(len(inputs))
        try:
            scores, classes = self.inner.answers(inputs)
        finally:
            if self._server:
                self._server.meter = Meter()
        self.labels = self.labels or self.inner.labels
        return [Answer(*each, settled) for each in zip(scores.tolist(), classes.tolist(), strict=True)]

    def _fresh(self, inputs: Sequence[Input], keep: bool = False, settled: bool = True) -> list[Answer]:
        """Asks a few at a time. What has arrived is on disk before any failure goes further."""
        found: list[Answer] = []
        while part := list(inputs[len(found) : len(found) + max(1, min(self._step, self.meter.left))]):
            self.ledger.note(self.meter.calls + min(len(part), self.meter.left), self.labels, {})  # in case of a kill
            arrived: dict[Input, Answer] = {}
            try:
                found += (answers := self._call(part, settled))
                arrived = dict(zip(part, answers, strict=True))
            except BaseException:
                if keep and self._server and (held := list(filter(self._server.holds, part))):
                    with suppress(ModelError):
                        arrived = dict(zip(held, self._call(held, settled), strict=True))
                raise
            finally:
                self.ledger.note(self.meter.calls, self.labels, arrived if keep else {})
        return found

    def _known(self, inputs: Sequence[Input], settled: bool) -> list[Answer]:
        if self.ledger.steadiness == "random":
            return self._fresh(inputs)
        known, distinct = self.ledger.answers, dict.fromkeys(inputs)
        if len(known) > _REMEMBERED:
            known.clear()
        self._fresh([value for value in distinct if value not in known], keep=True, settled=settled)
        if settled and self.ledger.steadiness == "jitters":
            self._settle([value for value in distinct if not known[value].settled])
        return [known[value] for value in inputs]

    def _settle(self, inputs: list[Input]) -> None:
        """A search keeps its luckiest draw. So a second must agree with it, or else the majority of several decides."""
        for value, again in zip(inputs, self._fresh(inputs), strict=True):
            votes = self._fresh([value] * _VOTES) if self._differ(self.ledger.answers[value], again) else [again]
            classes = list(map(self._decision, votes))
            self.ledger.note(
                self.meter.calls, self.labels, {value: votes[classes.index(max(classes, key=classes.count))]}
            )

    def _answers(self, inputs: Sequence[Input], settled: bool) -> Answers:
        found = self._known(inputs, settled)
        return Answers(np.array([each.scores for each in found]), np.array([each.predicted for each in found]))

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        return self._answers(inputs, settled=True)

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self._answers(inputs, settled=False).scores

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.inner.steering(self._answers(inputs, settled=False))

    def find_steadiness(self) -> None:
        """Ask again about the least confident texts so far: noise shows most on those. Bare labels need more."""
        known = self.ledger.answers
        if self.ledger.steadiness or self.inner.random is False:
            return
        scores = np.array([each.scores for each in known.values()])
        order = np.argsort(softmax(scores).max(1), kind="stable")[: REPEATS // (1 if at_floor(scores).all() else 2)]
        texts = [list(known)[at] for at in order]
        moved = max(map(self._moved, map(known.__getitem__, texts), self._fresh(texts)))
        self.ledger.steadiness = "random" if moved > _JITTER else "jitters" if moved > 1e-6 else "steady"
        self.ledger.note(self.meter.calls, self.labels, {})

    def has_changed(self, inputs: Sequence[Input]) -> bool:
        """Whether it now keeps giving one of these texts another answer than the one in the ledger."""
        for _ in range(3):
            inputs = inputs[: self.meter.left]
            now = zip(inputs, self._fresh(inputs), strict=True)
            inputs = [value for value, answer in now if self._differ(self.ledger.answers[value], answer)]
            if not self.meter.left:
                break
        return bool(inputs)

    def gradients(self, queries: Sequence[GradientQuery]) -> list[Gradient]:
        self.meter.spend(len(queries))
        self.ledger.note(self.meter.calls, self.labels, {})
        return self.inner.gradients(queries)

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        return self.inner.read_span(value, field)

    def identity(self) -> dict[str, object]:
        return self.inner.identity()

    def fingerprint(self) -> str:
        return self.inner.fingerprint()


def innermost(model: Classifier) -> Classifier:
    """What is asked once the inference layers have read a text."""
    model = whole(model)
    return model.inner if isinstance(model, Hardened) else model


def metered(model: Classifier, ledger: Ledger, limit: int | None = None) -> Classifier:
    """The model with a meter under its layers, so that texts which they read alike are paid for once."""
    inner = Metered(innermost(model), ledger, limit)
    if not isinstance(model, Hardened):
        return inner
    require(
        not model.pipeline.token_layers,
        "--total-queries counts texts, and this model's layers work on tokens. Limit the run with -n and --queries.",
    )
    outer = Hardened(inner, model.layers, model.training_keys)
    outer.labels, outer.name = model.labels or inner.labels, model.name
    return outer
