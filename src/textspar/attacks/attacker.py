"""Runs one attack on one example and says how it ended."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from operator import itemgetter
from random import Random

from textspar.attacks import validity
from textspar.attacks.base import Attack
from textspar.attacks.each_label import EachLabel
from textspar.attacks.languages import lacking
from textspar.attacks.trial import Context, Fooled, Trial
from textspar.core.decision import PerLabel, written
from textspar.core.errors import ModelError
from textspar.core.seeding import rng_for, seed_for
from textspar.core.text import Input, Replacement, Text
from textspar.engine.goal import BudgetSpent, Goal
from textspar.engine.scheduler import Steps
from textspar.engine.victim import Verdict, Victim
from textspar.records.result import MISSING_RESOURCE, Edit, Result, Status


@dataclass
class Attacker:
    """Attacks rows of one model. Calling it gives the steps of one attack on one row, for the scheduler."""

    victim: Victim
    context: Context
    seed: int = 0
    budget: int | None = None  # queries for each row
    target: int | None = None
    field: int = -1
    validate: bool = False
    without_layers: Victim | None = None  # on which a search that has failed is tried again

    def __call__(self, attack: Attack, row: int, value: Input, label: int) -> Steps[Result]:
        text, rule = self.context.language.text(value, self.field), self.victim.rule
        result = Result(row, attack.name, self._written(label), value, field=text.field, words=len(text))
        if isinstance(rule, PerLabel):
            search = partial(self._for_labels, attack, text, result)
            return EachLabel(self.victim, rule, result, label, search).run(self._clean(row, value))
        return self._for_class(attack, text, result, label)

    def _written(self, decision: int) -> str:
        return written(self.victim.rule.named(decision, self.victim.model.labels))

    def _clean(self, row: int, value: Input) -> Steps[Verdict]:
        """Every attack gets the same verdict on a row's original."""
        (verdict,) = yield from self.victim.ask(self.victim.predict, [value], rng_for(self.seed, row))
        return verdict

    def _trial(self, attack: Attack, text: Text, row: int, label: int, budget: int | None) -> Trial:
        seed = seed_for(self.seed, row, attack.name)
        return Trial(attack, text, Goal(self.victim, label, self.target, budget, Random(seed)), seed, self.context)

    def _for_class(self, attack: Attack, text: Text, result: Result, label: int) -> Steps[Result]:
        try:
            clean = yield from self._clean(result.row, text.original)
        except ModelError as error:
            return replace(result, status="error", stop=str(error))
        result.predicted = result.clean_predicted = self._written(clean.predicted)
        result.clean_confidence = clean.confidence(label)
        (result.reason,) = self.victim.model.reasons([text.original])
        trial = self._trial(attack, text, result.row, label, self.budget)
        result.truncated = trial.read is not None
        if clean.predicted != label:
            return replace(result, status="misclassified", stop="misclassified")
        if self.target == label:
            return replace(result, status="untested", stop="already-target")
        verdict = yield from self._run(trial, result)
        if verdict:
            result.predicted, result.confidence = self._written(verdict.predicted), verdict.confidence(label)
        return result

    def _for_labels(
        self, attack: Attack, text: Text, blank: Result, labels: int, spent: int
    ) -> Steps[tuple[Result, Verdict | None]]:
        trial = self._trial(attack, text, blank.row, labels, None if self.budget is None else self.budget - spent)
        result = replace(blank, estimates=0, truncated=trial.read is not None)
        return result, (yield from self._run(trial, result))

    def _run(self, trial: Trial, result: Result) -> Steps[Verdict | None]:
        """Search, and say in `result` how that ended. Returns the model's verdict on a success."""
        verdict = None
        if lacking(trial.attack):
            result.status, result.stop = "untested", MISSING_RESOURCE
            return None
        try:
            found = yield from self._first_success(trial)
            if found:
                verdict = yield from self._record(result, *found)
            else:
                result.status, result.stop = yield from self._failure(trial)
        except ModelError as error:
            result.status, result.stop = "error", str(error)
        result.queries, result.estimates = trial.goal.queries, trial.goal.estimates
        return verdict

    def _failure(self, trial: Trial) -> Steps[tuple[Status, str]]:
        """A search that found nothing has tested the row only if it could try edits on most of it."""
        unreached = yield from trial.unreached()
        if unreached:
            return "untested", unreached
        if trial.goal.ran_out:
            return "held" if trial.goal.tried_edit else "untested", "budget"
        return ("held", "exhausted") if trial.tested else ("untested", "no-candidates")

    def _first_success(self, trial: Trial) -> Steps[tuple[Trial, Fooled] | None]:
        """A model that flags texts is searched twice: for a success that it does not flag, and failing that for any."""
        trials = [trial]
        if self.victim.model.flags:
            unflagged = replace(self.context, flagged=self.victim.flagged)
            trials.insert(0, trial.again(trial.goal, unflagged))
        for each in trials:
            success = (yield from self._search(each)) or (yield from self._replay(each))
            if success:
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
        if self.without_layers is None or goal.ran_out:
            return None
        stand_in = Goal(self.without_layers, goal.label, goal.target, goal.budget, goal.rng)
        replayed = trial.again(stand_in, trial.context)
        replayed.first_stages_only = True
        found = yield from self._search(replayed)
        verdict = (yield from goal.confirm(found.text.input)) if found else None
        if found and verdict:
            trial.stage, trial.cap = "replay", max(trial.cap, len(found.text.edits))
            trial.prune = replayed.prune
            return Fooled(found.text, verdict)
        return None

    def _record(self, result: Result, trial: Trial, success: Fooled) -> Steps[Verdict]:
        while trial.prune:
            smaller = yield from _smaller(trial, success.text)
            if smaller is None:
                break
            success = smaller
        text = success.text
        result.status, result.adversarial = "fooled", text.input
        result.stop = f"success:{trial.stage}" if trial.stage else "success"
        result.edits = [_edit(trial.text, text, position) for position in text.edits]
        result.flagged = self.victim.flagged([text.input])[0] if self.victim.model.flags else None
        if self.validate:
            result.valid = yield from validity.check(
                self.context.helpers, text.source, text.render(), language=self.context.language
            )
        return success.verdict


def _edit(original: Text, text: Text, position: int) -> Edit:
    """A search may have cut the text into other pieces than words, so the word's position is found anew."""
    start, end, new = text.splice(position)
    word_position = bisect_left(original.spans, start, key=itemgetter(0)) if end else -1
    edit = Edit(position=word_position, start=start, end=end, old=text.source[start:end], new=str(new))
    word = text[position]
    if isinstance(word, Replacement) and word.family:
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
