"""Decides which changes a ranker looks at closely, and remembers what it said of them."""

import math
from collections import defaultdict
from collections.abc import Hashable
from itertools import islice, zip_longest

from textspar.attacks.searches.rankers import Ranker
from textspar.attacks.searches.space import Edits, Pair, as_edits
from textspar.engine.scheduler import Steps

Ranked = dict[int, list[tuple[float, str]]]
"""For each position, words with what they are expected to add once the old word has gone, the best first."""

_STEEPNESS = 1.5  # the position of rank r gets a share of r ** -1.5
_RECALLED = 10  # changes in a round that were estimated on another text
_ONE_ROUND = 16  # more changes than this are estimated in two rounds, so that the first can steer the second
_DOUBT = 0.5  # as if so many more estimates at each position had proved right


class Shortlist:
    def __init__(self, ranker: Ranker) -> None:
        self.ranker, self.space, self.positions = ranker, ranker.space, ranker.trial.positions
        self.telling: list[int] = []  # positions, by how much deleting the word moves the original either way
        self._gains: dict[Edits, dict[Pair, float]] = defaultdict(dict)  # what one more change to a text would gain
        self._undoing: dict[Edits, dict[int, float]] = defaultdict(dict)
        self._complete: set[Edits] = set()  # texts of which every change has been estimated
        self._added: dict[int, dict[str, float]] = defaultdict(dict)  # a word's last gain, less that of a deletion
        self._fresh: dict[int, dict[str, Hashable]] = defaultdict(dict)  # words not estimated yet, with their keys
        self._known: dict[int, set[Hashable]] = defaultdict(set)
        self._opened: dict[int, int] = defaultdict(int)

    def ranked(self, state: Edits) -> list[tuple[float, Pair]]:
        """The changes estimated on a text, the best first."""
        gains = {pair: gain for pair, gain in self._gains[state].items() if pair not in self.space.banned}
        if not self.ranker.exact:
            gains = self._corrected(state, gains)
        return sorted(((gain, pair) for pair, gain in gains.items()), key=lambda entry: -entry[0])

    def _corrected(self, state: Edits, gains: dict[Pair, float]) -> dict[Pair, float]:
        """True where the model has scored the change. Estimates at one position err alike, so the others move too."""
        space, edits, true = self.space, dict(state), {}
        errors: dict[int, list[float]] = defaultdict(list)
        for (at, word), gain in gains.items():
            changed = as_edits(edits | {at: word})
            if changed in space.margins and space.alive(changed) and space.alive(state):
                true[at, word] = space.margins[changed] - space.margins[state]
                errors[at].append(true[at, word] - gain)
        shifts = {at: sum(each) / (len(each) + _DOUBT) for at, each in errors.items()}
        return {pair: gain + shifts.get(pair[0], 0) for pair, gain in gains.items()} | true

    def undoing(self, state: Edits, position: int) -> float:
        """The gain from undoing one of a text's edits."""
        return self._undoing[state][position]

    def extend(self, state: Edits, count: int) -> Steps[None]:
        """Estimate so many more changes to a text, and the undoing of each of its edits."""
        if state in self._complete:
            return
        ranker = self.ranker
        yield from ranker.look(state)
        self.telling = self.telling or sorted(self.positions, key=lambda at: -abs(ranker.removals[at]))
        hinted, whole = yield from self._hinted(state, count)
        for size in [count] if count <= _ONE_ROUND else [count // 2, count - count // 2]:
            pairs = self._picks(state, hinted, size)
            undone = [at for at, _ in state if at not in self._undoing[state]]
            if not pairs and not undone:
                break
            gains = yield from ranker.gains(state, pairs, undone)
            self._undoing[state].update(zip(undone, gains[len(pairs) :], strict=True))
            for (at, word), gain in zip(pairs, gains, strict=False):
                self._gains[state][at, word], self._added[at][word] = gain, gain - ranker.removals[at]
                self._fresh[at].pop(word, None)
        if whole and not self._picks(state, hinted, 1):
            self._complete.add(state)
        ranker.release()

    def _hinted(self, state: Edits, count: int) -> Steps[tuple[Ranked, bool]]:
        """The words not estimated yet at the edited and the most telling positions, and whether there are no others."""
        ranker, edited = self.ranker, dict(state)
        room, whole = ranker.room * count, True
        hinted: Ranked = {}
        for at in sorted(self.positions, key=lambda at: (at not in edited, -ranker.removals[at])):
            if room <= 0 or len(hinted) >= len(state) + count:
                return hinted, False
            fresh, known = self._fresh[at], self._known[at]
            wanted = max(len(self._added[at]) + ranker.depth * count, self._opened[at] + count)
            if ranker.depth == 1 and self.space.rewrites:  # layers are slow to read: no more than may be picked here
                wanted = max(len(self._added[at]) + math.ceil(count / (len(hinted) + 1)), self._opened[at])
            words = yield from self.space.words(at, wanted)
            known.add(ranker.key(at, self.space.honest(at)))
            for word, reading in islice(words.items(), self._opened[at], wanted):
                key = ranker.key(at, reading)
                if key not in known:
                    known.add(key)
                    fresh[word] = key
            self._opened[at] = min(wanted, len(words))
            whole = whole and len(words) < wanted
            if fresh:
                hinted[at] = sorted(zip(ranker.hints(at, fresh), fresh, strict=True), key=lambda entry: -entry[0])
            if at not in edited:
                room -= len(fresh)
        return hinted, whole

    def _picks(self, state: Edits, hinted: Ranked, count: int) -> list[Pair]:
        """Words that did well on other texts of this search take turns with words that are new to it."""
        done = {*self._gains[state], *self.space.banned, *state}
        earlier = {
            at: sorted(((gain, word) for word, gain in words.items()), reverse=True)
            for at, words in self._added.items()
        }
        recalled = self._spread(earlier, {}, done, count)
        new = self._spread(hinted, {at: gain for gain, (at, _) in reversed(self.ranked(state))}, done, count)
        turns = zip_longest(recalled[: max(_RECALLED, count - len(new))], new)
        return list(islice((pair for turn in turns for pair in turn if pair), count))

    def _spread(self, ranked: Ranked, found: dict[int, float], done: set[Pair], count: int) -> list[Pair]:
        """The positions take turns, the more often the more is hoped for there and has been `found` there."""
        left = {at: [each for each in words if (at, each[1]) not in done] for at, words in ranked.items()}
        hoped = {at: self.ranker.removals[at] + words[0][0] for at, words in left.items() if words}
        order = sorted(hoped, key=lambda at: -hoped[at] - found.get(at, hoped[at]))
        turns = [
            (rank**_STEEPNESS * turn, at, word)
            for rank, at in enumerate(order, 1)
            for turn, (_, word) in enumerate(left[at][:count], 1)
        ]
        return [(at, word) for _, at, word in sorted(turns)]
