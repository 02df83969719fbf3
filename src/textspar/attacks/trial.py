"""One attack on one example: the edits that it may make, and the only way to claim a success."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, pairwise
from random import Random
from typing import NamedTuple

import numpy as np
import regex

from textspar.attacks.base import Attack, Local, ModelCandidates, ModelConstraint, TextConstraint
from textspar.core.criteria import HOPELESS
from textspar.core.text import Input, Rewrite, Text
from textspar.engine.goal import Goal
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import Steps
from textspar.engine.victim import Verdict
from textspar.lexicon.characters import CASELESS, out_of_reach
from textspar.lexicon.languages import ENGLISH, Language

_CONFIRMATIONS = 4  # at most, for one list of scored texts
_MOST_UNREACHED = 0.25  # of a text's letters, for a search that fails on it to count as a test
_READINGS = 4096  # that are kept
Edits = tuple[tuple[int, str], ...]


class Fooled(Exception):
    """Ends a search: the real model gives this allowed text the wrong class."""

    def __init__(self, text: Text, verdict: Verdict) -> None:
        self.text, self.verdict = text, verdict


class Harmless(NamedTuple):
    """What `padding` may add, the most harmless in the model's eyes first."""

    words: Sequence[str] = ()
    sentences: Sequence[str] = ()


NO_PADDING = Harmless()


@dataclass(frozen=True)
class Context:
    """What all the examples of a run share."""

    helpers: Helpers
    protect: Sequence[regex.Pattern[str]] = ()
    alphabet: str = ""  # the characters of the data
    harmless: Harmless = NO_PADDING
    flagged: Callable[[Sequence[Input]], list[bool]] | None = None  # where given, texts that it marks are ruled out
    language: Language = ENGLISH


def overlapping(text: Text) -> bool:
    """Whether two edits claim the same characters."""
    return any(one[1] > other[0] for one, other in pairwise(map(text.splice, text.edits)))


class Trial:
    """What a search is given: one text, the edits that it may make, and the way to the model.

    Methods that ask a model are generators: call them with `yield from`.

    Attributes:
        text: The original.
        positions: Of the words that may be edited.
        cap: The most edits that a text may have.
        goal: Turns scores into margins, and counts the queries.
        rng: Seeded for this row and attack.
        stage: Set it to name the part of the search that is running. A success is reported with it.
    """

    def __init__(self, attack: Attack, text: Text, goal: Goal, seed: int, context: Context) -> None:
        self.attack, self.text, self.goal, self.seed = attack, text, goal, seed
        self.helpers, self.alphabet, self.harmless = context.helpers, context.alphabet, context.harmless
        self.context, self.rng = context, Random(seed)
        self.tested = False  # whether the attack has had any edit to try
        self.stage = ""
        self.first_stages_only = False  # no others are worth running, as on a stand-in for the model
        self.prune = attack.prune  # a search may turn it off for a success that it has trimmed itself
        self.as_read = lru_cache(_READINGS)(goal.victim.as_read)  # several searches of one row try the same edits
        self.read = goal.victim.model.read_span(text.original, text.field)
        first, last = self.read or (0, len(text.source))
        self._protected = [match.span() for pattern in context.protect for match in pattern.finditer(text.source)]
        in_window = [(at, start, end) for at, (start, end) in enumerate(text.spans) if start < last and end > first]
        self.cap = attack.cap(len(in_window))
        self.positions = [
            position
            for position, start, end in in_window
            if text.words[position].lower().replace("’", "'") not in attack.stop_words
            and not any(left < end and start < right for left, right in self._protected)
        ]
        self._barred = set(range(len(text))) - set(self.positions)
        self._modelled = [each for each in attack.constraints if isinstance(each, ModelConstraint)]
        self._plain = [each for each in attack.constraints if callable(each)]
        self._local: dict[int, list[str]] = {}
        self._accepted: dict[Edits, bool] = {(): True}
        self._offered: dict[tuple[Edits, int], dict[str, float]] = {}  # what the model constraints have passed

    def again(self, goal: Goal, context: Context) -> "Trial":
        """A new trial of the same attack on the same text. Candidates that have been drawn are not drawn again."""
        other = Trial(self.attack, self.text, goal, self.seed, context)
        other._local = self._local
        return other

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
        """False where the word is known, without asking any model, to have no candidate."""
        if position not in self._local and isinstance(self.attack.candidates, Local):
            self._local[position] = self._proposed(self.text, position)
        return bool(self._local.get(position, True))

    def options(self, text: Text, position: int, flagged_too: bool = False) -> Steps[dict[str, float]]:
        """The words that may go to a position not yet edited, each with its similarity. Cheap constraints run first.

        Args:
            text: The text, with the edits made so far.
            position: Of the word.
            flagged_too: Keep words that the model's flag marks, for a search that asks it about only those it uses.
        """
        if position in text.edits or len(text.edits) >= self.cap or not self.may_have_options(position):
            return {}
        if isinstance(self.attack.candidates, ModelCandidates):
            proposed = yield from self.attack.candidates.propose(self.helpers, text, position)
            words = self._cleaned(text, position, proposed)
        else:
            words = self._local.get(position) or self._proposed(text, position)
        words = [word for word in words if not isinstance(word, Rewrite) or self._fits(text.replace(position, word))]
        words = self._filtered(text, position, words, False)
        if self.context.flagged and not flagged_too:
            marks = self.context.flagged(text.variants(position, words))
            words = [word for word, marked in zip(words, marks, strict=True) if not marked]
        kept = yield from self._kept(text, position, dict.fromkeys(words, 0.0))
        if self._modelled:
            self._offered[tuple(text.edits.items()), position] = dict(kept)
        self.tested |= bool(kept)
        return kept

    def _kept(self, text: Text, position: int, words: dict[str, float]) -> Steps[dict[str, float]]:
        for constraint in self._modelled:
            if words:
                words = yield from constraint.keep(self.helpers, text, position, words)
        return words

    def accepts(self, text: Text) -> Steps[bool]:
        """The check of a whole text, however a search came by it: the cap, the positions and every constraint."""
        key = tuple(text.edits.items())
        if key not in self._accepted:
            self._accepted[key] = yield from self._allowed(text)
        return bool(key) and self._accepted[key]

    def _fits(self, text: Text) -> bool:
        """Whether no word is edited that may not be. A `Rewrite` may cover any, if it keeps what is protected."""
        for position, word in text.edits.items():
            if not isinstance(word, Rewrite):
                if position in self._barred:
                    return False
                continue
            start, end = word.span
            for left, right in self._protected:
                if left < end and start < right and not (start <= left and right <= end):
                    return False
                if start <= left and right <= end and text.source[left:right] not in word:
                    return False
        return not overlapping(text)

    def _allowed(self, text: Text) -> Steps[bool]:
        if len(text.edits) > self.cap or not self._fits(text):
            return False
        if self.context.flagged and self.context.flagged([text.input])[0]:
            return False
        edits = text.edits.items() if self.attack.constraints else ()
        steps = [(text.replace(at, text.words[at]), at, word) for at, word in edits]
        if not all(constraint(*step) for constraint in self._plain for step in steps):
            return False
        if self._modelled and not any(map(self._was_offered, steps)):
            for before, position, word in steps:
                if not (yield from self._kept(before, position, {word: 0.0})):
                    return False
        for each in self.attack.constraints:
            if isinstance(each, TextConstraint) and not (yield from each.holds(self.helpers, text)):
                return False
        return True

    def _was_offered(self, step: tuple[Text, int, str]) -> bool:
        """Whether `options` gave this word for an accepted text, so that the helper models need not run again."""
        before, position, word = step
        key = tuple(before.edits.items())
        return self._accepted.get(key, False) and word in self._offered.get((key, position), ())

    def claim(self, make: Callable[[int], Text], scores: np.ndarray) -> Steps[None]:
        """Raise `Fooled` if the real model confirms a success or a near miss among scored texts; `make(i)` builds one.

        The scores of those that it does not confirm are corrected in place, and the search goes on.
        """
        goal = self.goal
        margins = goal.margins(scores)
        goal.tried_edit |= bool((margins > HOPELESS / 2).any())
        close = np.flatnonzero(margins >= -goal.victim.tolerance()).tolist()
        close.sort(key=lambda index: margins[index] <= 0)  # successes in the order given, then near misses
        confirmations = 0
        for index in close[: 4 * _CONFIRMATIONS]:
            text = make(index)
            if not (yield from self.accepts(text)):
                scores[index] = goal.hopeless()
                continue
            verdict = yield from goal.confirm(text.input)
            if verdict:
                raise Fooled(text, verdict)
            if not goal.victim.random:
                scores[index] = goal.victim.steering_scores((yield from goal.verdict(text.input)))
            confirmations += 1
            if confirmations == _CONFIRMATIONS:
                break

    def attempt(self, texts: Sequence[Text]) -> Steps[np.ndarray]:
        """The scores of edited texts, a row for each. If one is a confirmed success, the search ends here."""
        inputs = [text.input for text in texts]
        unmarked = np.ones(len(texts), bool)
        if self.context.flagged:
            unmarked = ~np.array(self.context.flagged(inputs), bool)
        scores = np.tile(self.goal.hopeless(), (len(texts), 1))
        scores[unmarked] = yield from self.goal.scores(list(compress(inputs, unmarked)))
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

    def unreached(self) -> Steps[str | None]:
        """After a search has failed: whether what matters in the text was beyond its edits, as a result's `stop`."""
        if not self.tested:
            return None
        if out_of_reach(self.text.words, self.context.language.unspaced) > _MOST_UNREACHED:
            return "unsegmented-text"
        if self.attack.kind != "spelling":
            return None
        # In a script without capitals, a word too short to misspell can carry the whole decision.
        uneditable = [at for at in self.positions if CASELESS.search(self.text[at]) and not self.may_have_options(at)]
        if uneditable and any(map(self.may_have_options, self.positions)):  # or else the search makes its own edits
            without = self.text.with_edits(dict.fromkeys(uneditable, ""))
            if (yield from self.goal.confirm(without.input)):
                return "uneditable-words"
        return None
