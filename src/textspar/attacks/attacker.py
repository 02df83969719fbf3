"""Runs one attack on one example and says how it ended."""

from dataclasses import dataclass, replace
from itertools import combinations
from random import Random

from textspar.attacks import validity
from textspar.attacks.base import Attack
from textspar.attacks.languages import lacking
from textspar.attacks.trial import Context, Fooled, Trial
from textspar.core.errors import ModelError
from textspar.core.seeding import rng_for, seed_for
from textspar.core.text import Input, Replacement, Text
from textspar.engine.goal import BudgetSpent, Goal
from textspar.engine.scheduler import Steps
from textspar.engine.victim import Victim
from textspar.lexicon.characters import out_of_reach
from textspar.records.result import MISSING_RESOURCE, Edit, Result

_MOST_UNREACHED = 0.25  # of a text's letters, for a search that fails on it to count as a test


@dataclass
class Attacker:
    victim: Victim
    context: Context
    seed: int = 0
    budget: int | None = None
    target: int | None = None
    field: int = -1
    validate: bool = False
    bare: Victim | None = None  # the victim without its inference layers

    def __call__(self, attack: Attack, row: int, value: Input, label: int) -> Steps[Result]:
        language = self.context.language
        text, names = language.text(value, self.field), self.victim.model.labels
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
            trial = Trial(attack, text, goal, seed, self.context)
            result.truncated = trial.read is not None
            if clean.predicted != label:
                result.status = result.stop = "misclassified"
            elif self.target == label:
                result.status, result.stop = "untested", "already-target"
            elif lacking(attack):
                result.status, result.stop = "untested", MISSING_RESOURCE
            elif found := (yield from self._first_success(trial)):
                yield from self._record(result, *found)
            elif trial.tested and out_of_reach(text.words, language.unspaced) > _MOST_UNREACHED:
                result.status, result.stop = "untested", "unsegmented-text"
            elif goal.ran_out:
                result.stop = "budget"
            else:
                result.status, result.stop = ("held", "exhausted") if trial.tested else ("untested", "no-candidates")
        except ModelError as error:
            result.status, result.stop = "error", str(error)
        result.queries = goal.queries
        return result

    def _first_success(self, trial: Trial) -> Steps[tuple[Trial, Fooled] | None]:
        """A model that flags texts is searched twice: for a success that it does not flag, and failing that for any."""
        model, trials = self.victim.model, [trial]
        if model.flags:
            unflagged = replace(self.context, flagged=model.flagged)
            trials.insert(0, Trial(trial.attack, trial.text, trial.goal, trial.seed, unflagged))
        for each in trials:
            if success := (yield from self._search(each)) or (yield from self._replay(each)):
                return each, success
        return None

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
        replayed = Trial(trial.attack, trial.text, stand_in, trial.seed, trial.context)
        replayed.brief = True
        found = yield from self._search(replayed)
        if found and (verdict := (yield from goal.confirm(found.text.input))):
            trial.stage, trial.cap = "replay", max(trial.cap, len(found.text.edits))
            trial.prune = replayed.prune
            return Fooled(found.text, verdict)
        return None

    def _record(self, result: Result, trial: Trial, success: Fooled) -> Steps[None]:
        while trial.prune and (smaller := (yield from _smaller(trial, success.text))):
            success = smaller
        text = success.text
        result.status, result.adversarial = "fooled", text.input
        result.stop = f"success:{trial.stage}" if trial.stage else "success"
        result.predicted = self.victim.model.labels[success.verdict.predicted]
        result.confidence = success.verdict.confidence(trial.goal.label)
        result.edits = [_edit(text, position) for position in text.edits]
        result.flagged = self.victim.model.flagged([text.input])[0] if self.victim.model.flags else None
        if self.validate:
            result.valid = yield from validity.check(
                self.context.helpers, text.source, text.render(), language=self.context.language
            )


def _edit(text: Text, position: int) -> Edit:
    start, end, new = text.splice(position)
    edit = Edit(position=position, start=start, end=end, old=text.source[start:end], new=str(new))
    if isinstance(word := text[position], Replacement):
        edit["family"] = word.family
    return edit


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
