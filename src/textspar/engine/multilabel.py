"""A multi-label model under attack."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from textspar.core import heads
from textspar.core.errors import ModelError
from textspar.core.seeding import rng_for
from textspar.core.text import Input
from textspar.engine import scheduler
from textspar.engine.scheduler import Service, Steps, ask
from textspar.engine.victim import DECISION_DRAWS, Victim, _guarded
from textspar.models.classifier import Classifier
from textspar.models.multilabel import AnyOf


class Given(NamedTuple):
    """The real model's answer to one text."""

    labels: int  # a set
    chances: np.ndarray


class _Likeliest(AnyOf):
    """Gives a probability of the model's own, so that examining it shows whether those are rounded or saturated."""

    def _joint(self, logits: np.ndarray) -> np.ndarray:
        return logits.max(-1)


class HeadsVictim(Victim):
    """It is examined as a whole. Searches go to the ordinary victims that `part` gives."""

    def __init__(self, whole: Classifier) -> None:
        view = _Likeliest(whole, range(len(whole.labels)))
        super().__init__(view)
        self.whole, self.thresholds = whole, view.every_threshold
        self.parts: dict[int, Victim] = {}
        self._sets = Service(self._timed(self._given), order=3, waits_for=10_000)

    def part(self, labels: int) -> Victim:
        """Fooled when it gives none of this set. It is the same model, so it is not examined again."""
        if labels not in self.parts:
            view = AnyOf(self.whole, heads.members(labels))
            part = self.parts[labels] = Victim(view, (1, view.threshold))
            for name in ("random", "flat", "saturated", "draws", "noise", "probe", "_examined"):
                setattr(part, name, getattr(self, name))
        return self.parts[labels]

    def _given(self, items: list[Any]) -> list[Given]:
        """A random model has the labels that most of its draws give."""
        draws = DECISION_DRAWS if self.random and not self.whole.votes else 1
        inputs = [value for value, _ in items for _ in range(draws)]
        seeds = [seed + draw for _, seed in items for draw in range(draws)] if self.random else None
        logits = _guarded(self.whole.answers)(inputs, seeds).scores.reshape(len(items), draws, -1)
        self.model.usage["decisions"] += len(items)
        given = (heads.margins(logits, self.thresholds) > 0).mean(1) > 0.5
        sets = (heads.as_set(np.flatnonzero(row).tolist()) for row in given)
        return list(map(Given, sets, heads.sigmoid(logits).mean(1)))

    def given(self, value: Input, seed: int, row: int) -> Steps[Given]:
        """On the same draws as a `Goal`'s first verdict on this row."""
        (found,) = yield from ask(self._sets, [(value, rng_for(seed, row).getrandbits(48))], len(str(value)))
        return found

    def answers(self, seed: int, rows: Sequence[tuple[int, Input]]) -> list[Given | None]:
        """To each numbered input; None where the model fails."""

        def decide(index: int) -> Steps[tuple[int, Given | None]]:
            try:
                return index, (yield from self.given(rows[index][1], seed, rows[index][0]))
            except ModelError:
                return index, None

        return [given for _, given in sorted(scheduler.run(map(decide, range(len(rows)))), key=lambda pair: pair[0])]

    def sets(self, seed: int, rows: Sequence[tuple[int, Input]]) -> list[int | None]:
        return [given and given.labels for given in self.answers(seed, rows)]
