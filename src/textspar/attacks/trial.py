"""One attack on one example: the edits that it may make, and the only way to claim a success."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import regex

from textspar.attacks.base import Attack, Local, ModelCandidates, ModelConstraint, TextConstraint
from textspar.engine.goal import Goal
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import Steps
from textspar.text import Text

_CONFIRMATIONS = 4  # at most, for one list of scored texts


class Fooled(Exception):
    """Ends a search: the real model gives this allowed text the wrong class."""

    def __init__(self, text: Text, scores: np.ndarray) -> None:
        self.text, self.scores = text, scores


@dataclass(frozen=True)
class Surroundings:
    """What all the examples of a run share."""

    helpers: Helpers
    protect: Sequence[regex.Pattern[str]] = ()
    alphabet: str = ""  # the characters of the data


class Trial:
    def __init__(self, attack: Attack, text: Text, goal: Goal, seed: int, surroundings: Surroundings) -> None:
        self.attack, self.text, self.goal, self.seed = attack, text, goal, seed
        self.helpers, self.alphabet = surroundings.helpers, surroundings.alphabet
        self.rng = Random(seed)
        self.cap = attack.cap(len(text))
        self.tested = False  # whether the attack has had any edit to try
        self.stage = ""
        self.read = goal.victim.model.read_span(text.original, text.field)
        first, last = self.read or (0, len(text.source))
        kept = [match.span() for pattern in surroundings.protect for match in pattern.finditer(text.source)]
        self.positions = [
            position
            for position, (start, end) in enumerate(text.spans)
            if start < last and end > first
            and text.words[position].lower().replace("’", "'") not in attack.stop_words
            and not any(left < end and start < right for left, right in kept)
        ]  # fmt: skip
        self._plain = [each for each in attack.constraints if callable(each)]
        self._local: dict[int, list[str]] = {}
        self._accepted: dict[tuple[tuple[int, str], ...], bool] = {}

    def _filtered(self, text: Text, position: int, words: list[str], local: bool) -> list[str]:
        for constraint in self._plain:
            if isinstance(constraint, Local) == local:
                words = [word for word in words if constraint(text, position, word)]
        return words

    def _cleaned(self, text: Text, position: int, words: Sequence[str]) -> list[str]:
        return self._filtered(text, position, [word for word in dict.fromkeys(words) if word != text[position]], True)

    def _proposed(self, text: Text, position: int) -> list[str]:
        assert callable(self.attack.candidates)
        return self._cleaned(text, position, list(self.attack.candidates(text, position, Random(self.seed + position))))

    def may_have_options(self, position: int) -> bool:
        if position not in self._local and isinstance(self.attack.candidates, Local):
            self._local[position] = self._proposed(self.text, position)
        return bool(self._local.get(position, True))

    def options(self, text: Text, position: int) -> Steps[dict[str, float]]:
        """The words that may go to a position not yet edited, each with its similarity. Cheap constraints run first."""
        if position in text.edits or len(text.edits) >= self.cap or not self.may_have_options(position):
            return {}
        if isinstance(self.attack.candidates, ModelCandidates):
            words = self._cleaned(
                text, position, (yield from self.attack.candidates.propose(self.helpers, text, position))
            )
        else:
            words = self._local.get(position) or self._proposed(text, position)
        kept = dict.fromkeys(self._filtered(text, position, words, False), 0.0)
        for constraint in self.attack.constraints:
            if kept and isinstance(constraint, ModelConstraint):
                kept = yield from constraint.keep(self.helpers, text, position, kept)
        self.tested |= bool(kept)
        return kept

    def accepts(self, text: Text) -> Steps[bool]:
        """The check of a whole text: the cap, every plain constraint again, and the constraints on texts."""
        key = tuple(text.edits.items())
        if key not in self._accepted:
            fine = 0 < len(key) <= self.cap and all(
                constraint(text.replace(position, text.words[position]), position, word)
                for constraint in self._plain
                for position, word in key
            )
            for each in self.attack.constraints:
                if fine and isinstance(each, TextConstraint):
                    fine = yield from each.holds(self.helpers, text)
            self._accepted[key] = fine
        return self._accepted[key]

    def claim(self, make: Callable[[int], Text], scores: np.ndarray) -> Steps[None]:
        """Raise `Fooled` if the real model confirms a success or a near miss among scored texts; `make(i)` builds one.

        The scores of those that it does not confirm are corrected in place, and the search goes on.
        """
        goal = self.goal
        margins = goal.margins(scores)
        close = np.flatnonzero(margins >= -goal.victim.tolerance()).tolist()
        close.sort(key=lambda index: margins[index] <= 0)  # successes in the order given, then near misses
        confirmations = 0
        for index in close[: 4 * _CONFIRMATIONS]:
            text = make(index)
            if not (yield from self.accepts(text)):
                scores[index] = goal.hopeless()
                continue
            verdict = yield from goal.verdict(text.input)
            if goal.met_by(int(verdict.argmax())):
                raise Fooled(text, verdict)
            if not goal.victim.random:
                scores[index] = verdict
            if (confirmations := confirmations + 1) == _CONFIRMATIONS:
                break

    def attempt(self, texts: Sequence[Text]) -> Steps[np.ndarray]:
        """Score texts, and end the search if one succeeds."""
        scores = yield from self.goal.scores([text.input for text in texts])
        yield from self.claim(texts.__getitem__, scores)
        return scores

    def attempt_words(self, text: Text, position: int, words: Sequence[str]) -> Steps[np.ndarray]:
        """As `attempt`, for words at one position. All count as queries, but after a success the rest are not run."""
        inputs = text.variants(position, words[: self.goal.afford(len(words))])
        scores, done = np.tile(self.goal.hopeless(), (len(words), 1)), 0
        while done < len(inputs):
            part = slice(done, min(len(inputs), done + max(done // 2, self.goal.victim.stride)))
            scores[part] = yield from self.goal.charged_scores(inputs[part])
            yield from self.claim(lambda index: text.replace(position, words[done + index]), scores[part])  # noqa: B023
            done = part.stop
        return scores

    def baseline(self) -> Steps[np.ndarray]:
        """The original's scores in the same arithmetic as its rivals'."""
        return (yield from self.goal.charged_scores([self.text.input]))[0]
