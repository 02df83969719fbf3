"""What the local search moves in: a trial's candidates as the model will read them, and the texts scored so far."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import numpy as np
from rapidfuzz.distance import Postfix, Prefix

from textspar.attacks.trial import Trial, overlapping
from textspar.core.criteria import HOPELESS
from textspar.core.text import Text
from textspar.engine.scheduler import Steps, gather

Pair = tuple[int, str]
"""One edit: a position and its new word."""

Edits = tuple[Pair, ...]
"""A text, as its edits in order of position."""

_CONTEXT = 5  # words in which a candidate is read, itself included


def as_edits(words: Mapping[int, str]) -> Edits:
    return tuple(sorted(words.items()))


def _difference(old: str, new: str) -> str:
    """The words of `new` that stand between what the two texts share at their ends."""
    start = Prefix.similarity(old, new)
    end = len(new) - Postfix.similarity(old[start:], new[start:])
    while start and new[start - 1].isalnum():
        start -= 1
    while end < len(new) and new[end].isalnum():
        end += 1
    return new[start:end]


class Space:
    """Candidates are worked out only as far as the search asks.

    It leaves out those that the layers undo or flag, and all but the first of those that they read alike.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial, self.victim = trial, trial.goal.victim
        self.rewrites = self.victim.has_layers
        self.scores: dict[Edits, np.ndarray] = {}
        self.margins: dict[Edits, float] = {}
        self.allowed: set[Pair] = set()  # by the constraints on whole texts, as far as they have been asked
        self.banned: set[Pair] = set()
        self._honest: dict[int, str] = {}
        self._options: dict[int, list[str]] = {}
        self._dropped: set[Pair] = set()
        self._kept: dict[int, dict[str, str]] = {}
        self._unread: dict[int, Iterator[tuple[str, str]]] = {}

    def text(self, state: Edits) -> Text:
        return self.trial.text.with_edits(dict(state))

    def record(self, state: Edits, scores: np.ndarray) -> None:
        self.scores[state], self.margins[state] = scores, float(self.trial.goal.margins(scores))

    def score(self, states: Iterable[Edits]) -> Steps[None]:
        """Ask the model about those that it has not seen. A success ends the search."""
        fresh = [state for state in dict.fromkeys(states) if state not in self.scores]
        texts = {state: self.text(state) for state in fresh}
        for state, text in texts.items():
            if overlapping(text):
                self.record(state, self.trial.goal.hopeless())
        fresh = [state for state in fresh if state not in self.scores]
        scores = yield from self.trial.attempt([texts[state] for state in fresh])
        for state, row in zip(fresh, scores, strict=True):
            self.record(state, row)
            if self.margins[state] <= HOPELESS and not self.trial.goal.ran_out:  # refused: find out for which edit
                for pair in state:
                    yield from self.allows(pair)

    def allows(self, pair: Pair) -> Steps[bool]:
        """Whether the constraints on whole texts accept this edit alone."""
        if (yield from self.trial.accepts(self.text((pair,)))):
            self.allowed.add(pair)
            return True
        self.banned.add(pair)
        return False

    def alive(self, state: Edits) -> bool:
        """Whether nothing has ruled the text out yet."""
        return self.margins.get(state, 0) > HOPELESS and self.banned.isdisjoint(state)

    def best(self, states: Iterable[Edits]) -> Edits | None:
        """Of those that are scored and alive, the nearest to the goal."""
        known = (state for state in states if state in self.margins and self.alive(state))
        return max(known, key=self.margins.__getitem__, default=None)

    def stalled(self) -> bool:
        """Whether most texts have scored just as the original did, as behind a repair that we cannot see into."""
        unmoved = sum(margin == self.margins[()] for margin in self.margins.values())
        return 2 * unmoved > len(self.margins)

    def progress(self) -> float:
        """How much of the way to the goal the best text has gone, from 0 to 1."""
        return 1 - self.margins[self.best(self.margins) or ()] / min(self.margins[()], -1e-9)

    def has_words(self) -> Steps[bool]:
        """Whether any candidate reaches the model."""
        for position in self.trial.positions:
            if (yield from self.few(position, 1)):
                return True
        return False

    def options(self, position: int) -> Steps[list[str]]:
        """A position's candidates before any has been read, in the order in which they will be."""
        if position not in self._options:
            self._options[position] = list((yield from self.trial.options(self.trial.text, position, flagged_too=True)))
        return self._options[position]

    def prefer(self, position: int, gains: Mapping[str, float]) -> None:
        """Offer the `options` in the order of these gains, the largest first. It comes before any call of `words`."""
        self._options[position].sort(key=gains.__getitem__, reverse=True)

    def drop(self, position: int, words: Iterable[str]) -> None:
        """Read none of these `options` that has not been read yet."""
        self._dropped.update((position, word) for word in words)

    def words(self, position: int, count: int | None = None) -> Steps[dict[str, str]]:
        """From each candidate to its reading: at least `count` of them if there are so many, and by default all."""
        if position not in self._kept:
            words = yield from self.options(position)
            self._kept[position], self._unread[position] = {}, self._readings(position, words)
        kept = self._kept[position]
        kept.update(islice(self._unread[position], None if count is None else max(count - len(kept), 0)))
        return kept

    def keep_only(self, position: int, words: Iterable[str]) -> None:
        """Offer no other candidates of a position, all of whose `words` have been asked for."""
        self._kept[position] = {word: self._kept[position][word] for word in words}

    def every_word(self) -> Steps[dict[int, list[str]]]:
        """All the candidates of each position that has some."""
        found = yield from gather(map(self.words, self.trial.positions))
        return {at: list(words) for at, words in zip(self.trial.positions, found, strict=True) if words}

    def few(self, position: int, count: int) -> Steps[list[str]]:
        """The first so many candidates. Their readings are not held on to, which suits a long text."""
        words = yield from self.trial.options(self.trial.text, position, flagged_too=True)
        return [word for word, _ in islice(self._readings(position, list(words)), count)]

    def reading(self, position: int, word: str) -> str:
        """A candidate from `words`, after the model's layers."""
        return str(self._kept[position][word])

    def honest(self, position: int) -> str:
        """The original's word, after the model's layers."""
        if position not in self._honest:
            self._honest[position] = self.victim.as_read(self.trial.text.words[position])
        return self._honest[position]

    def _unflagged(self, position: int, word: str) -> bool:
        flagged = self.trial.context.flagged
        return not (flagged and flagged([self.trial.text.replace(position, word).input])[0])

    def _readings(self, position: int, words: list[str]) -> Iterator[tuple[str, str]]:
        if not self.rewrites:
            yield from ((word, word) for word in words if self._unflagged(position, word))
            return
        text = self.trial.text
        start = text.spans[max(position - _CONTEXT // 2, 0)][0]
        end = text.spans[min(position + _CONTEXT // 2, len(text) - 1)][1]
        seen, as_read = set(), self.trial.as_read
        for word in (word for word in words if (position, word) not in self._dropped):
            edited = text.replace(position, word)
            left, right, _ = edited.splice(position)
            window = min(start, left), max(end, right)
            honest, read = as_read(text.render(*window)), as_read(edited.render(*window))
            if read != honest and read not in seen and self._unflagged(position, word):
                seen.add(read)
                yield word, _difference(honest, read)
