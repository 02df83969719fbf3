"""Runs one attack on one example and says how it ended."""

import dataclasses
from dataclasses import dataclass
from itertools import combinations
from random import Random
from typing import Literal, TypedDict

from textspar.attacks import validity
from textspar.attacks.base import Attack
from textspar.attacks.trial import Fooled, Surroundings, Trial
from textspar.engine.goal import BudgetSpent, Goal
from textspar.engine.scheduler import Steps
from textspar.engine.victim import Victim
from textspar.errors import ModelError
from textspar.lexicon.characters import out_of_reach
from textspar.seeding import rng_for, seed_for
from textspar.text import Input, Text

Status = Literal["fooled", "held", "misclassified", "untested", "error"]
_MOST_UNREACHED = 0.25  # of a text's letters, for a search that fails on it to count as a test


class Edit(TypedDict):
    position: int  # of the word
    start: int  # of its characters in the original
    end: int
    old: str
    new: str


@dataclass
class Result:
    """One attack on one row: a line of `results.jsonl`."""

    row: int
    attack: str
    label: str
    original: Input
    status: Status = "held"
    adversarial: Input | None = None
    predicted: str | None = None  # for the adversarial text if there is one, else for the original
    queries: int = 1
    edits: list[Edit] = dataclasses.field(default_factory=list)
    stop: str = ""
    field: int = 0  # of a pair, the one that is edited
    words: int = 0
    truncated: bool = False
    clean_predicted: str | None = None
    clean_confidence: float | None = None  # the probability of `label`
    confidence: float | None = None  # the same, for the adversarial text
    valid: bool | None = None

    def _repr_html_(self) -> str:
        from textspar.reports.html import example_html

        return example_html(self)


@dataclass
class Attacker:
    victim: Victim
    surroundings: Surroundings
    seed: int = 0
    budget: int | None = None
    target: int | None = None
    field: int = -1
    validate: bool = False
    bare: Victim | None = None  # the victim without its inference layers

    def __call__(self, attack: Attack, row: int, value: Input, label: int) -> Steps[Result]:
        text, names = Text(value, self.field), self.victim.model.labels
        result = Result(row, attack.name, names[label], value, field=text.field, words=len(text))
        seed = seed_for(self.seed, row, attack.name)
        goal = Goal(
            self.victim, label, self.target, self.budget, rng_for(self.seed, row)
        )  # one clean verdict for all attacks
        try:
            clean = yield from goal.verdict(value)
            goal.rng = Random(seed)
            result.predicted = result.clean_predicted = names[clean.predicted]
            result.clean_confidence = clean.confidence(label)
            trial = Trial(attack, text, goal, seed, self.surroundings)
            result.truncated = trial.read is not None
            if clean.predicted != label:
                result.status = result.stop = "misclassified"
            elif self.target == label:
                result.status, result.stop = "untested", "already-target"
            elif success := (yield from self._search(trial)) or (yield from self._replay(trial)):
                yield from self._record(result, trial, success)
            elif trial.tested and out_of_reach(text.words) > _MOST_UNREACHED:
                result.status, result.stop = "untested", "unsegmented-text"
            elif goal.ran_out:
                result.stop = "budget"
            else:
                result.status, result.stop = ("held", "exhausted") if trial.tested else ("untested", "no-candidates")
        except ModelError as error:
            result.status, result.stop = "error", str(error)
        result.queries = goal.queries
        return result

    def _search(self, trial: Trial) -> Steps[Fooled | None]:
        try:
            yield from trial.attack.search(trial)
        except Fooled as success:
            return success.with_traceback(None)
        except BudgetSpent:
            pass
        return None

    def _replay(self, trial: Trial) -> Steps[Fooled | None]:
        """Search on the model without its inference layers, and try what is found on the whole model."""
        goal = trial.goal
        if self.bare is None or goal.ran_out:
            return None
        stand_in = Goal(self.bare, goal.label, goal.target, goal.budget, goal.rng)
        found = yield from self._search(Trial(trial.attack, trial.text, stand_in, trial.seed, self.surroundings))
        if found and (verdict := (yield from goal.confirm(found.text.input))):
            trial.stage, trial.cap = "replay", max(trial.cap, len(found.text.edits))
            return Fooled(found.text, verdict)
        return None

    def _record(self, result: Result, trial: Trial, success: Fooled) -> Steps[None]:
        while trial.attack.prune and (smaller := (yield from _smaller(trial, success.text))):
            success = smaller
        text = success.text
        result.status, result.adversarial = "fooled", text.input
        result.stop = f"success:{trial.stage}" if trial.stage else "success"
        result.predicted = self.victim.model.labels[success.verdict.predicted]
        result.confidence = success.verdict.confidence(trial.goal.label)
        result.edits = [
            Edit(position=at, start=text.spans[at][0], end=text.spans[at][1], old=text.words[at], new=word)
            for at, word in text.edits.items()
        ]
        if self.validate:
            result.valid = yield from validity.check(self.surroundings.helpers, text.source, text.render())


def _smaller(trial: Trial, text: Text) -> Steps[Fooled | None]:
    """A success among the text's subsets of edits: all of them for up to four edits, else those with one fewer."""
    count = len(text.edits)
    try:
        for size in range(1 if count <= 4 else count - 1, count):
            yield from trial.attempt([text.with_edits(dict(edits)) for edits in combinations(text.edits.items(), size)])
    except Fooled as success:
        return success.with_traceback(None)
    except BudgetSpent:
        pass
    return None
