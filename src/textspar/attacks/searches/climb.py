"""The local search: add, replace and exchange edits as a ranker advises, and score only the most promising texts."""

from collections import Counter
from typing import NamedTuple

from textspar.attacks.searches.rankers import Ranker
from textspar.attacks.searches.shortlist import Shortlist
from textspar.attacks.searches.space import Edits, Pair, as_edits
from textspar.engine.scheduler import Steps

_CHECKS = 12  # of single edits against the constraints on texts, at most, in one step
_RETRIES = 4  # in one step, after the constraints have refused a success
_FEW = 6  # edits; up to so many, one is added even if it gains nothing
_TWO_ROUNDS = 3  # texts: so many are scored in two rounds
_PASSED_OVER = 12  # scored texts, at most, that make way for new ones in a round


class Effort(NamedTuple):
    first: int  # changes to the original whose gain is estimated
    later: int  # and to each later text
    verified: int  # texts that are scored in a step
    starts: int  # single edits to climb from; with none, the climb goes on from the best text so far
    exchanges: int  # steps that may follow once no edit can be added


class Climb:
    """Each `run` goes on from what the earlier ones have learnt."""

    def __init__(self, ranker: Ranker) -> None:
        self.space, self.cap = ranker.space, ranker.trial.cap
        self.shortlist, self._exact = Shortlist(ranker), ranker.exact
        self._checks = 0  # that are left in this step

    def run(self, effort: Effort) -> Steps[None]:
        space = self.space
        if not effort.starts:
            yield from self._climb(space.best(space.margins) or (), effort)
            return
        yield from self._step((), effort.first, effort.verified * effort.starts)
        started: set[int] = set()
        for _ in range(effort.starts):
            state = space.best(each for each in space.margins if self._is_start(each) and each[0][0] not in started)
            if state:
                started.add(state[0][0])
                yield from self._climb(state, effort)

    def survey(self, count: int) -> Steps[None]:
        """Score an edit at each of the most telling positions: one may work for a reason that the ranker misses."""
        best = {at: word for _, (at, word) in reversed(self.shortlist.ranked(()))}
        states: list[Edits] = []
        for at in self.shortlist.telling[:count]:
            words = [best[at]] if at in best else list((yield from self.space.words(at, 1)))[:1]
            states += [((at, word),) for word in words]
        yield from self.space.score(filter(self.space.alive, states))

    def _is_start(self, state: Edits) -> bool:
        """A single edit; or, where many are allowed, any edited text, so that a long climb is not made twice."""
        return len(state) == 1 or (bool(state) and self.cap > _FEW)

    def _climb(self, state: Edits, effort: Effort) -> Steps[None]:
        space, exchanges = self.space, effort.exchanges
        for _ in range(self.cap + effort.exchanges + _RETRIES):
            if len(state) >= self.cap:
                if not exchanges:
                    return
                exchanges -= 1
            best = yield from self._step(state, effort.later, effort.verified)
            if not space.alive(state):
                state = best or tuple(pair for pair in state if pair not in space.banned)
                yield from space.score([state])
            elif best and (space.margins[best] > space.margins[state] or len(state) < len(best) <= _FEW):
                state = best
            else:
                return

    def _step(self, state: Edits, estimated: int, count: int) -> Steps[Edits | None]:
        """Estimate so many changes to a text, score the most promising, and return the best of those."""
        yield from self.shortlist.extend(state, estimated)
        near: list[Edits] = []
        self._checks = _CHECKS
        # The model's answers in the first round correct the estimates for the second.
        for size in [count] if self._exact or count < _TWO_ROUNDS else [count // 2, count - count // 2]:
            near += yield from self._round(state, size)
        return self.space.best(near)

    def _round(self, state: Edits, count: int) -> Steps[list[Edits]]:
        space, near = self.space, self._neighbours(state, count)
        for _ in range(_RETRIES):
            # Once the constraints have refused an edit of this row, edits are checked before they are tried.
            while space.banned and self._checks:
                unchecked = [pair for each in near for pair in each if pair not in space.allowed]
                if not unchecked:
                    break
                self._checks -= 1
                if not (yield from space.allows(unchecked[0])):
                    near = self._neighbours(state, count)
            banned = len(space.banned)
            yield from space.score(near[:1])
            yield from space.score(filter(space.alive, near[1:]))
            if len(space.banned) == banned:
                break
            near = self._neighbours(state, count)
        return near

    def _neighbours(self, state: Edits, count: int) -> list[Edits]:
        """The texts that the ranker expects most of, if gains add up: single changes, and one leap of several."""
        changes = self.shortlist.ranked(state)
        edits = {at: word for at, word in state if (at, word) not in self.space.banned}
        undoing = sorted(((self.shortlist.undoing(state, at), at) for at in edits), reverse=True)
        moves: list[tuple[float, int, str, int | None]] = []  # a gain, an edit, and the position that it leaves
        for gain, (at, word) in changes:
            if at in edits or len(edits) < self.cap:
                moves.append((gain, at, word, None))
            else:
                moves += [(gain + loss, at, word, dropped) for loss, dropped in undoing[:2]]
        # The best at one position are alike, so positions take turns: that of rank r gets a share of 1/r.
        ranks: dict[int, int] = {}
        turns: Counter[int] = Counter()
        most = count if self._exact else count + _PASSED_OVER
        order: list[tuple[int, int, Edits]] = []
        for _, at, word, dropped in sorted(moves, key=lambda move: -move[0]):
            if turns[at] == most:
                continue
            kept = {each: edits[each] for each in edits if each != dropped}
            near = as_edits(kept | {at: word})
            if self.space.alive(near):
                turns[at] += 1
                rank = ranks.setdefault(at, len(ranks) + 1)
                order.append((rank * turns[at], len(order), near))
        best = [near for _, _, near in sorted(order)[:most]]
        new = [near for near in best if near not in self.space.margins][:count]
        return new + self._leap(state, edits, changes) + [near for near in best if near in self.space.margins]

    def _leap(self, state: Edits, edits: dict[int, str], changes: list[tuple[float, Pair]]) -> list[Edits]:
        """The text with several of the best changes at once, if they should reach the goal or many are allowed."""
        missing = -self.space.margins[state]
        leap, room = dict(edits), min(self.cap, len(edits) + max(2, self.cap // 3))
        for gain, (at, word) in changes:
            if missing > -1 and gain > 0 and len(leap) < room and at not in leap:
                leap[at], missing = word, missing - gain
        if len(leap) > len(edits) + 1 and (missing < 0 or self.cap > _FEW):
            return [as_edits(leap)]
        return []
