"""Our own search: one local search, with the rankers and the effort that suit the model and the text.

docs/attacks.md describes its stages.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

from textspar.attacks.searches.climb import Climb, Effort
from textspar.attacks.searches.passages import ByPassages
from textspar.attacks.searches.rankers import Gradients, Probes, Screening
from textspar.attacks.searches.reach import narrow
from textspar.attacks.searches.shrink import shrink
from textspar.attacks.searches.space import Edits, Space
from textspar.attacks.trial import Fooled, Trial
from textspar.core.errors import require
from textspar.engine.goal import BudgetSpent
from textspar.engine.scheduler import Steps

_LONG = 256  # words that may be edited; in a longer text, passages are ranked first
_LONGEST_SCREENED = 1024
_FOCUS = 40  # words of a long text that are then tried in the whole of it
_SHORT = 16  # words; a longer text costs more to trace, so more edits are screened on each trace
_MOST_SCALE = 12  # times as many
_SURVEYED = 6  # positions
_SWEPT = 256  # single edits: where no more are left, all are tried
_AT_ONCE = 8  # edits in a sweep, so few that each success among them is checked
_TRIM_QUERIES = 48  # with more edits than this, they are undone in groups
_TRIM_CLAIMS = 3  # of the smaller texts, should the exact model or the constraints refuse the smallest

_QUICK_SCREEN = (Effort(8, 8, 1, 1, 0), Effort(32, 16, 2, 1, 1))
# Each of these runs only if the best text so far has gone this share of the way to the goal.
_HARD_SCREEN = ((0.15, Effort(0, 48, 3, 0, 1)), (0.3, Effort(160, 48, 3, 2, 1)), (0.5, Effort(0, 128, 10, 0, 2)))
_QUICK_GRADIENTS, _QUICK_PROBES = Effort(6, 6, 1, 1, 0), Effort(12, 12, 1, 1, 0)


def _hard_efforts(width: int, verify: int) -> list[tuple[float, Effort]]:
    """As `_HARD_SCREEN`, where each estimate costs a query."""
    return [
        (0.5, Effort(0, 3 * verify, 2, 0, 3)),
        (0.7, Effort(6 * verify, 4 * verify, 4, min(width, 2), 2)),
        (0.85, Effort(0, 10 * verify, 4, 0, 3)),
    ]


@dataclass(frozen=True)
class Spar:
    """Adds, replaces and exchanges edits until the model is wrong. Works with gradients, scores or labels alone.

    Args:
        width: From how many single edits the search climbs, once a quick climb has failed.
        verify: How many changes to each text it then scores. Rows that come near the goal get up to ten times as many.
        thorough: Give up on no row as out of reach, and leave no single edit untried.
    """

    width: int = 3
    verify: int = 24
    thorough: bool = False

    def __post_init__(self) -> None:
        require(self.width >= 1 and self.verify >= 2, "spar needs a width of 1 or more, and verify of 2 or more.")

    def __call__(self, trial: Trial) -> Steps[None]:
        return _Stages(trial, self).run(may_screen=False)


@dataclass(frozen=True)
class Sieve:
    """`Spar`, with edits ranked by the screen where the model has one. The standard suite uses this.

    Args:
        measured: The settings for a model that cannot be screened. If they are thorough, the screen works three times
            as hard, and a row that survives it is searched without it too.
    """

    measured: Spar = Spar()

    def __call__(self, trial: Trial) -> Steps[None]:
        return _Stages(trial, self.measured).run(may_screen=True)


class _Stages:
    """Each stage ends the search if it succeeds, so the later and costlier ones see only the rows that survive."""

    def __init__(self, trial: Trial, settings: Spar) -> None:
        self.trial, self.settings, self.victim = trial, settings, trial.goal.victim
        self.space = Space(trial)
        self.effort = 3 if settings.thorough else 1
        self.first_stages_only = trial.first_stages_only

    def run(self, may_screen: bool) -> Steps[None]:
        trial = self.trial
        try:
            yield from self._search(may_screen)
        except Fooled as success:
            trims = trial.prune and not trial.first_stages_only  # on a stand-in, spare edits may be what carries over
            trial.prune = False
            if not trims:
                raise
            raise (yield from trimmed(trial, success)) from None

    def _search(self, may_screen: bool) -> Steps[None]:
        trial, victim = self.trial, self.victim
        screens = may_screen and victim.has_screen and len(trial.positions) <= _LONGEST_SCREENED
        if screens and not victim.random:
            self.space.record((), victim.steering_scores((yield from trial.goal.verdict(trial.text.input))))
        else:
            self.space.record((), (yield from trial.baseline()))
        if not self.settings.thorough:
            yield from narrow(self.space)
        if not (yield from self.space.has_words()):
            return
        trusted = screens and (yield from self._with_the_screen())
        if not trusted or self.settings.thorough:
            if len(trial.positions) > _LONG:
                yield from self._by_passages()
            yield from self._with_queries()
        elif not self.space.rewrites:
            return
        if not self.first_stages_only:
            yield from self._sweep()

    def _with_the_screen(self) -> Steps[bool]:
        """Returns whether the screen saw the model as it is, so that its failure means something."""
        trial, screen = self.trial, Screening(self.space)
        climb = Climb(screen)
        trial.stage = "screen"
        scale = min(max(len(trial.positions) / _SHORT, 1), _MOST_SCALE)
        for effort in _QUICK_SCREEN:
            yield from climb.run(effort._replace(first=int(effort.first * scale), later=int(effort.later * scale)))
        if self.victim.random or screen.misled():
            return False
        if self.first_stages_only:
            return True
        trial.stage = "survey"
        yield from climb.survey(_SURVEYED * self.effort)
        trial.stage = "climb"
        # Where fewer edits are allowed than is usual for the length, the effort saved on depth goes into breadth.
        breadth = self.effort * min(max(len(trial.positions) // (8 * trial.cap), 1), 4)
        for needed, (first, later, verified, starts, exchanges) in _HARD_SCREEN:
            if self.space.progress() * breadth >= needed or self.settings.thorough:
                wider = Effort(first * breadth, later * self.effort, verified * breadth, starts, exchanges)
                yield from climb.run(wider)
        return not screen.misled()

    def _is_flat(self) -> bool:
        """Whether a few edits may leave the scores just as they were."""
        return self.victim.diagnosis.flat or self.trial.goal.at_floor(self.space.scores[()])

    def _with_queries(self) -> Steps[None]:
        trial, space, probes = self.trial, self.space, Probes(self.space)
        climbs = [Climb(probes)]
        if self.victim.has_gradient:
            trial.stage = "gradient"
            climbs.insert(0, Climb(Gradients(space)))
            yield from climbs[0].run(_QUICK_GRADIENTS)
        labels_only = trial.goal.at_floor(space.scores[()])
        if labels_only:  # probes would show next to nothing, and a budget may be short
            yield from self._shrink()
        trial.stage = "probes"
        yield from climbs[-1].run(_QUICK_PROBES)
        if self.first_stages_only and not self.victim.diagnosis.flat:
            return
        if not labels_only and (self.settings.thorough or self.victim.random or self._is_flat() or space.stalled()):
            yield from self._shrink()
        trial.stage = "climb"
        width, verify = self.settings.width, self.settings.verify
        for climb in climbs:  # with the probes too, in case the gradients mislead
            yield from climb.run(Effort(2 * verify, verify, 2, width, 1))
        for needed, effort in _hard_efforts(width, verify):
            if max(space.progress(), probes.reach()) >= needed or self.settings.thorough:
                yield from climbs[0].run(effort)

    def _shrink(self) -> Steps[None]:
        self.trial.stage = "shrink"
        options = yield from self.space.every_word()
        yield from shrink(self.space, options)

    def _by_passages(self) -> Steps[None]:
        """Ends by narrowing the trial to the most promising words."""
        trial, space = self.trial, self.space
        trial.stage = "passages"
        passages = ByPassages(space)
        yield from passages.run(visits=1 + self.effort)
        if self._is_flat():
            trial.stage, options = "shrink", {}
            for at in trial.positions:
                words = yield from space.few(at, 4)
                if words:
                    options[at] = words
            yield from shrink(space, options)
        # Where all the best edits together do not go half of the way, a few words get only a short try.
        if not self.settings.thorough and passages.margin < space.margins[()] / 2:
            self.first_stages_only = True
        trial.positions = sorted(passages.ranked()[: _FOCUS * self.effort])

    def _sweep(self) -> Steps[None]:
        """Try every single edit that is left, if few are. A repair leaves few, and no score hints at its one slip."""
        space, left = self.space, list[Edits]()
        for at in self.trial.positions:
            singles = (((at, word),) for word in (yield from space.words(at)))
            left += [state for state in singles if state not in space.scores and space.alive(state)]
            if len(left) > _SWEPT and not self.settings.thorough:
                return
        self.trial.stage = "sweep"
        for start in range(0, len(left), _AT_ONCE):
            yield from space.score(left[start : start + _AT_ONCE])


def trimmed(trial: Trial, success: Fooled) -> Steps[Fooled]:
    """Without the edits that it does not need, for one query each. Only what is left goes to the exact model."""
    text, smaller = success.text, []
    positions = list(text.edits)
    size = math.ceil(len(positions) / _TRIM_QUERIES) or 1
    with suppress(BudgetSpent):
        for start in range(0, len(positions), size):
            undone = positions[start : start + size]
            fewer = text.with_edits({at: word for at, word in text.edits.items() if at not in undone})
            if fewer.edits:
                scores = yield from trial.goal.scores([fewer.input])
                if trial.goal.margins(scores)[0] > 0:
                    text = fewer
                    smaller.append(text)
    for text in smaller[::-1][:_TRIM_CLAIMS]:
        if (yield from trial.accepts(text)):
            verdict = yield from trial.goal.confirm(text.input)
            if verdict:
                return Fooled(text, verdict)
    return success
