"""A stage for long texts, whose cost grows only in step with their length.

The whole text is scored just a few dozen times: to rank its sections, and to find how many edits are enough. Words and
their candidates are compared within their passage alone, which is a short text.
"""

import numpy as np

from textspar.attacks.searches.space import Pair, Space
from textspar.core.criteria import HOPELESS
from textspar.engine.scheduler import Steps, gather

_SECTIONS = 16
_PASSAGE = 16  # words
_TELLING = 5  # of a passage's words, those whose candidates are tried
_TRIED = 6  # candidates for each, in one visit
_AT_ONCE = 64  # passages
_PRECISION = 32  # the number of edits that is enough is found to within one in so many
_SPARE = 4  # for so many edits that are needed, one more is checked, to replace those that are refused
_NEAR = 30  # words, within which a constraint may refuse one edit because of another


class ByPassages:
    def __init__(self, space: Space) -> None:
        self.space, self.trial, self.goal = space, space.trial, space.trial.goal
        self.best: dict[int, tuple[float, str]] = {}  # for each position, the best gain within its passage
        self.margin = HOPELESS  # the best that the whole text has had
        self._telling: dict[int, list[int]] = {}  # by a passage's first position

    def ranked(self) -> list[int]:
        return sorted(self.best, key=lambda at: -self.best[at][0])

    def run(self, visits: int) -> Steps[None]:
        positions, text = self.trial.positions, self.trial.text
        sections = [part.tolist() for part in np.array_split(positions, _SECTIONS) if len(part)]
        probes = [text.with_edits(dict.fromkeys(section, "")).input for section in sections]
        order = np.argsort(-self.goal.margins((yield from self.goal.scores(probes))), kind="stable").tolist()
        batches = [order[:2], order[2:4], order[4:8], order[8:]]
        for visit, batch in [*((0, batch) for batch in batches), *((each, order) for each in range(1, visits))]:
            passages = [sections[i][at : at + _PASSAGE] for i in batch for at in range(0, len(sections[i]), _PASSAGE)]
            for start in range(0, len(passages), _AT_ONCE):
                yield from gather(self._visit(each, visit) for each in passages[start : start + _AT_ONCE])
            yield from self._apply()

    def _gains(self, passage: list[int], edits: list[Pair]) -> Steps[list[float]]:
        text = self.trial.text
        start, end = text.spans[passage[0]][0], text.spans[min(passage[-1] + 1, len(text) - 1)][1]
        texts = [text, *(text.replace(*edit) for edit in edits)]
        margins = self.goal.margins((yield from self.goal.scores([text.as_input(t.render(start, end)) for t in texts])))
        return (margins[1:] - margins[0]).tolist()

    def _visit(self, passage: list[int], visit: int) -> Steps[None]:
        if passage[0] not in self._telling:
            gains = yield from self._gains(passage, [(at, "") for at in passage])
            self._telling[passage[0]] = [passage[index] for index in np.argsort(-np.array(gains), kind="stable")]
        edits: list[Pair] = []
        for at in self._telling[passage[0]]:
            words = yield from self.space.few(at, (visit + 1) * _TRIED)
            edits += [(at, word) for word in words[visit * _TRIED :]]
            if len({at for at, _ in edits}) == _TELLING:
                break
        for (at, word), gain in zip(edits, (yield from self._gains(passage, edits)), strict=True):
            if gain > self.best.get(at, (HOPELESS / 2,))[0]:
                self.best[at] = gain, word

    def _best_edits(self) -> list[Pair]:
        return [(at, self.best[at][1]) for at in self.ranked()[: self.trial.cap] if self.best[at][0] >= 0]

    def _apply(self) -> Steps[None]:
        """If all the best edits together succeed, claim about as few of them as do."""
        while True:
            edits = self._best_edits()
            if not edits or not (yield from self._succeeds(edits)):
                return
            low, high = 0, len(edits)
            while high - low > max(high // _PRECISION, 1):
                middle = (low + high) // 2
                if (yield from self._succeeds(edits[:middle])):
                    high = middle
                else:
                    low = middle
            for count in dict.fromkeys([high, min(2 * high, len(edits))]):
                yield from self.trial.attempt([self.trial.text.with_edits(dict(edits[:count]))])
            if not (yield from self._drop_refused(edits[: high + high // _SPARE])):
                return

    def _drop_refused(self, edits: list[Pair]) -> Steps[bool]:
        """Forget each edit that the constraints refuse beside the better ones near it, while the rest may succeed.

        Returns whether any was refused.
        """
        kept, refused = dict[int, str](), 0
        for at, word in edits:
            near = {each: kept[each] for each in range(at - _NEAR, at + _NEAR + 1) if each in kept}
            if (yield from self.trial.accepts(self.trial.text.with_edits(near | {at: word}))):
                kept[at] = word
                continue
            del self.best[at]
            refused += 1
            if refused.bit_count() == 1 and not (yield from self._succeeds(self._best_edits())):
                break
        return refused > 0

    def _succeeds(self, edits: list[Pair]) -> Steps[bool]:
        scores = yield from self.goal.scores([self.trial.text.with_edits(dict(edits)).input])
        margin = float(self.goal.margins(scores)[0])
        self.margin = max(self.margin, margin)
        return margin > 0
