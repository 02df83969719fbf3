"""Attacks a row of a multi-label model: each label that it rightly has in turn, and then all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from textspar.attacks.attacker import Attacker
from textspar.attacks.base import Attack
from textspar.core import heads
from textspar.core.errors import ModelError
from textspar.core.text import Input
from textspar.engine.multilabel import Given, HeadsVictim
from textspar.engine.scheduler import Steps
from textspar.engine.victim import Victim
from textspar.models.classifier import Classifier
from textspar.records.result import HeadsResult, Loss, Result

_WORST_FIRST = ("error", "budget", "untested", "held")


def _settings(attacker: Attacker, victim: Victim, bare: Victim | None) -> dict[str, Any]:
    return {each.name: getattr(attacker, each.name) for each in fields(Attacker)} | {"victim": victim, "bare": bare}


def _loss(result: Result) -> Loss:
    return Loss(
        status=result.status,
        stop=result.stop,
        adversarial=result.adversarial,
        edits=len(result.edits),
        flagged=result.flagged,
    )


def _standing(result: Result) -> tuple[int, bool, int]:
    """The lowest is the row's result: a success, unflagged and small if possible, or else the least settled."""
    if result.status == "fooled":
        return -1, bool(result.flagged), len(result.edits)
    return _WORST_FIRST.index("budget" if result.stop == "budget" else result.status), False, 0


@dataclass
class HeadsAttacker(Attacker):
    """A row's `label` is a set. Its searches share one budget."""

    victim: HeadsVictim
    bare: HeadsVictim | None = None

    def part(self, labels: int) -> Attacker:
        """The ordinary attacker that succeeds when none of this set is left. The row's class is 1."""
        return Attacker(**_settings(self, self.victim.part(labels), self.bare.part(labels) if self.bare else None))

    def __call__(self, attack: Attack, row: int, value: Input, label: int) -> Steps[Result]:
        return _Row(self, attack, row, value, label).attacked()


@dataclass
class _Row:
    attacker: HeadsAttacker
    attack: Attack
    number: int
    value: Input
    truth: int
    queries: int = 1
    found: list[tuple[Result, Given]] = field(default_factory=list)  # successes, with the model's answer to each

    def _names(self, labels: int) -> list[str]:
        return [self.attacker.victim.whole.labels[head] for head in heads.members(labels)]

    def _given(self, value: Input) -> Steps[Given]:
        return self.attacker.victim.given(value, self.attacker.seed, self.number)

    def _without(self, labels: int) -> Steps[Result]:
        """How the search for a text with none of these labels ends. One that is at hand already will do."""
        for result, given in () if self.attacker.victim.random else self.found:
            if not given.labels & labels and not result.flagged:
                return result
        part = self.attacker.part(labels)
        if part.budget is not None:
            part = replace(part, budget=part.budget - self.queries + 1)
        result = yield from part(self.attack, self.number, self.value, 1)
        self.queries += result.queries - 1
        self.attacker.victim.seconds += part.victim.seconds
        part.victim.seconds = 0.0
        if result.status == "misclassified":  # at the threshold itself, rounding can differ from batch to batch
            result.status, result.stop = "untested", "at-threshold"
        if result.adversarial is not None:
            given = yield from self._given(result.adversarial)
            self.found.append((result, given._replace(labels=given.labels & ~labels)))
        return result

    def attacked(self) -> Steps[Result]:
        text, truth = self.attacker.context.language.text(self.value, self.attacker.field), self._names(self.truth)
        ended = Result(self.number, self.attack.name, "", self.value, "misclassified", stop="misclassified")
        result = HeadsResult(**vars(replace(ended, field=text.field, words=len(text))))
        result.label, result.labels = heads.written(truth), dict.fromkeys(truth, _loss(ended))
        try:
            ended = yield from self._search(result, ended)
        except ModelError as error:
            ended.status, ended.stop = "error", str(error)
        if ended.status == "error":
            result.status, result.stop = ended.status, ended.stop
            result.labels = dict.fromkeys(truth, _loss(ended))
        result.all_labels = result.all_labels or _loss(ended)
        result.queries = self.queries
        return result

    def _search(self, result: HeadsResult, missed: Result) -> Steps[Result]:
        """Fills in the row's result, and returns that of the search which stands for it."""
        clean, thresholds = (yield from self._given(self.value)), self.attacker.victim.thresholds
        result.predicted = result.clean_predicted = heads.written(self._names(clean.labels))
        held = clean.labels & self.truth
        result.held, margins = self._names(held), heads.margins(heads.logit(clean.chances), thresholds)
        if not held:
            result.clean_confidence = round(float(clean.chances[heads.members(self.truth)].max(initial=0)), 4)
            return missed
        ends = {}
        for head in sorted(heads.members(held), key=margins.__getitem__):
            ends[head] = yield from self._without(1 << head)
            result.labels[self._names(1 << head)[0]] = _loss(ends[head])
        # A label that no search could remove alone is not removed together with the others either.
        standing = [each for each in ends.values() if each.status != "fooled"]
        whole = max(standing, key=_standing, default=None)
        whole = whole or (next(iter(ends.values())) if len(ends) == 1 else (yield from self._without(held)))
        result.all_labels = _loss(whole)
        if failed := [each for each in (*ends.values(), whole) if each.status == "error"]:
            return failed[0]
        head, best = min(ends.items(), key=lambda pair: _standing(pair[1]))
        for name in ("status", "stop", "adversarial", "edits", "truncated", "valid", "flagged"):
            setattr(result, name, getattr(best, name))
        result.clean_confidence = round(float(clean.chances[head]), 4)
        for given in (given for each, given in self.found if each is best):
            result.predicted, result.lost = heads.written(self._names(given.labels)), self._names(held & ~given.labels)
            result.confidence = round(float(given.chances[head]), 4)
        return best


def for_heads(attacker: Attacker, whole: Classifier, probes: Sequence[Input] = ()) -> HeadsAttacker:
    """An attacker with the same settings, for a multi-label model."""

    def victim(model: Classifier, random: bool) -> HeadsVictim:
        made = HeadsVictim(model)
        made.random |= random
        if probes:
            made.examine(probes)
        return made

    stand_in = victim(bare, attacker.bare.random) if attacker.bare and (bare := whole.bare()) else None
    return HeadsAttacker(**_settings(attacker, victim(whole, attacker.victim.random), stand_in))
