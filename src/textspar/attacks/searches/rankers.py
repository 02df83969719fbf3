"""The ways in which the local search estimates what a change to a text would gain."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from textspar.attacks.searches.greedy import probe
from textspar.attacks.searches.space import Edits, Pair, Space, as_edits
from textspar.core.criteria import HOPELESS
from textspar.core.text import Replacement, Rewrite, Text
from textspar.engine.scheduler import Steps, ask
from textspar.models.classifier import GradientQuery

if TYPE_CHECKING:
    from textspar.models.fast.screener import View

_VIEW_SIZE = 64  # a view counts as a text so many times as long, so that few are in memory at once
_RANKED_AGAIN = 32  # of a word's candidates, the best by the first gradient


class Ranker(ABC):
    """Estimates in two steps: `removals` and `hints` pick a few changes, and `gains` looks at those more closely.

    A gain is how far the margin would rise. All three speak of the text that was last given to `look`.
    """

    depth = 1  # candidates of one word that get a hint, for each change that gets a gain
    room = math.inf  # and of all the words together
    exact = True  # whether its gains are the model's own, so that scoring a text says nothing new

    def __init__(self, space: Space) -> None:
        self.space, self.trial = space, space.trial
        self.removals: dict[int, float] = {}  # for each position, the gain from taking its word away

    @abstractmethod
    def look(self, state: Edits) -> Steps[None]:
        """Turn to a text that has been scored."""

    def key(self, position: int, reading: str) -> Hashable:
        """Equal for two words that the model cannot tell apart."""
        return reading

    def hints(self, position: int, words: Mapping[str, Any]) -> list[float]:
        """Roughly what each word, given with its key, would add once the old word has gone."""
        return [0.0] * len(words)

    @abstractmethod
    def gains(self, state: Edits, changes: Sequence[Pair], undone: Sequence[int]) -> Steps[Sequence[float]]:
        """The gain of each change, and then that of undoing the edit at each of these positions."""

    def release(self) -> None:  # noqa: B027
        """Let go of what `look` took."""


class Probes(Ranker):
    """Asks the model itself, so it suits any model. Deleting each word once shows which ones matter."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self._deletions: dict[int, float] = {}
        self._worth: dict[Pair, float] = {}  # what an edit gained when it was last added to a text

    def look(self, state: Edits) -> Steps[None]:
        space = self.space
        if not self._deletions:
            positions, scores = yield from probe(self.trial, "delete")
            gains = self.trial.goal.margins(scores) - space.margins[()]
            self._deletions = dict.fromkeys(self.trial.positions, 0.0)
            self._deletions.update(zip(positions, gains.tolist(), strict=True))
        yield from self._weigh(state)
        self.removals = self._deletions | {at: self._deletions[at] - self._worth[at, word] for at, word in state}

    def reach(self) -> float:
        """How much of the way to the goal it would go to delete the most telling words, as many as may be edited."""
        best = sorted(self._deletions.values(), reverse=True)[: self.trial.cap]
        return sum(gain for gain in best if gain > 0) / max(-self.space.margins[()], 1e-9)

    def _weigh(self, state: Edits) -> Steps[None]:
        """Find the worth of the edits that came into the text by another way than `gains`."""
        without = {pair: tuple(each for each in state if each != pair) for pair in state if pair not in self._worth}
        yield from self.space.score(without.values())
        for pair, smaller in without.items():
            self._worth[pair] = self._rise(smaller, state)

    def _rise(self, before: Edits, after: Edits) -> float:
        margins = self.space.margins
        return margins[after] - (margins[before] if margins[before] > HOPELESS else margins[()])

    def gains(self, state: Edits, changes: Sequence[Pair], undone: Sequence[int]) -> Steps[Sequence[float]]:
        edits, base = dict(state), state
        if len(state) >= self.trial.cap:  # a new edit takes the place of the weakest, so that the text can be claimed
            weakest = min(state, key=self._worth.__getitem__)
            base = tuple(pair for pair in state if pair != weakest)
        befores = [state if at in edits else base for at, _ in changes]
        afters = [as_edits(dict([*before, pair])) for before, pair in zip(befores, changes, strict=True)]
        yield from self.space.score([*befores, *afters])
        gains = list(map(self._rise, befores, afters))
        for (at, word), gain in zip(changes, gains, strict=True):
            self._worth[at, word] = gain + (self._worth[at, edits[at]] if at in edits else 0)
        return gains + [-self._worth[at, edits[at]] for at in undone]


class Gradients(Probes):
    """Picks the changes by their first-order gain, and then asks the model. For any network that runs here."""

    depth = 1 << 10  # all

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self._estimates: dict[int, dict[str, float]] = {}  # for each position's words, the best on the original first
        self._keys: dict[Pair, float] = {}
        self._looked: Edits | None = None

    def look(self, state: Edits) -> Steps[None]:
        if state != self._looked:
            self._looked = state
            yield from self._weigh(state)
            yield from self._estimate(state)

    def _estimate(self, state: Edits) -> Steps[None]:
        trial, space = self.trial, self.space
        asked = {at: list(words)[:_RANKED_AGAIN] for at, words in self._estimates.items()}
        if not asked:
            asked = yield from space.every_word()
        text = trial.text.with_edits({at: space.reading(at, word) for at, word in state})
        spans = text.current_spans()
        query = GradientQuery(
            text.input,
            text.field,
            *trial.goal.rivals(space.scores[state]),
            [spans[at] for at in asked],
            [[space.reading(at, word) for word in words] for at, words in asked.items()],
        )
        (gradient,) = yield from ask(trial.goal.victim.gradient, [query], len(text.source))
        if not self.removals:
            trial.goal.estimates += len(trial.positions)  # as many as `Probes` deletes
        self.removals = dict.fromkeys(trial.positions, 0.0)
        for (at, words), gains, tokens in zip(asked.items(), gradient.gains, gradient.tokens, strict=True):
            best_first = np.argsort(-gains, kind="stable").tolist()
            if at not in self._estimates and not space.rewrites:  # a layer may tell apart what the network cannot
                distinct = self._distinct(at, words, tokens)
                space.keep_only(at, (words[index] for index in sorted(distinct)))
                best_first = [index for index in best_first if index in distinct]
            self.removals[at] = float(gains[best_first[0]])
            estimates = self._estimates.setdefault(at, {})
            estimates.update((words[index], float(gains[index]) - self.removals[at]) for index in best_first)
            if not state:
                self._keys.update(((at, space.reading(at, words[index])), float(gains[index])) for index in best_first)

    def _distinct(self, position: int, words: list[str], tokens: list[tuple[int, ...]]) -> set[int]:
        """The first of the words that give the same tokens, as do all that a CNN does not know; and any in use."""
        first: dict[Hashable, int] = {}
        for index, word in enumerate(words):
            first.setdefault((_last_covered(self.trial.text, position, word), tokens[index]), index)
        used = {word for state in self.space.margins for at, word in state if at == position}
        return {*first.values(), *(index for index, word in enumerate(words) if word in used)}

    def key(self, position: int, reading: str) -> Hashable:
        """Words with just the same gain are the same to the model, as are all that it does not know."""
        return self._keys.get((position, reading), reading)

    def hints(self, position: int, words: Mapping[str, Any]) -> list[float]:
        return [self._estimates[position][word] for word in words]


class Screening(Ranker):
    """Runs only the new word's tokens through the network, so an estimate costs no query. For BERT and its kin."""

    depth, room, exact = 4, 16, False

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self._margins: dict[Edits, float] = {}  # as the screen sees them
        self._view: View

    def misled(self) -> bool:
        """Whether the screen has scored a text unlike the model, as behind a layer that it knows nothing of."""
        true = self.space.margins
        allowed = 2 * self.trial.goal.victim.tolerance() + 0.2 * abs(true[()])
        return any(abs(seen - true[state]) > allowed for state, seen in self._margins.items())

    def look(self, state: Edits) -> Steps[None]:
        trial, space = self.trial, self.space
        words = {at: space.honest(at) for at in trial.positions}
        for at, word in state:
            words |= dict.fromkeys(range(at + 1, _last_covered(trial.text, at, word) + 1), "")
        words |= {at: space.reading(at, word) for at, word in state}
        text = trial.text.with_edits(words)
        rivals = trial.goal.rivals(space.scores[state])
        query = GradientQuery(text.input, text.field, *rivals, text.current_spans(), (), unedited=not state)
        (self._view,) = yield from ask(trial.goal.victim.view, [query], _VIEW_SIZE * len(text.source))
        self._margins[state] = float(trial.goal.margins(self._view.scores))
        if not self.removals:
            trial.goal.estimates += len(trial.positions)  # as many as `Probes` deletes
        self.removals = dict(enumerate(self._view.removals))

    def key(self, position: int, reading: str) -> Hashable:
        return self._view.pieces(position, reading)

    def hints(self, position: int, words: Mapping[str, Any]) -> list[float]:
        return self._view.hints(position, list(words.values())).tolist()

    def gains(self, state: Edits, changes: Sequence[Pair], undone: Sequence[int]) -> Steps[Sequence[float]]:
        swaps = [(at, _last_covered(self.trial.text, at, word), self.space.reading(at, word)) for at, word in changes]
        swaps += [(at, at, self.space.honest(at)) for at in undone]
        self.trial.goal.estimates += len(swaps)
        (gains,) = yield from ask(self.trial.goal.victim.screen, [(self._view, swaps)], 8 * len(swaps))
        return gains

    def release(self) -> None:
        del self._view


def _last_covered(text: Text, position: int, word: str) -> int:
    """The position of the last word that an edit replaces."""
    if isinstance(word, Rewrite):
        return max(position, bisect_left(text.spans, (word.span[1], 0)) - 1)
    return position + 1 if isinstance(word, Replacement) and word.joins else position
