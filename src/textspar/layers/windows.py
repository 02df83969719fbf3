"""Scores a text in passages too, so that harmless words around a message cannot outweigh it or push it out of view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from textspar.core.decision import DecisionRule
from textspar.core.scores import Answers
from textspar.core.text import ROUGH_WORD, Input, fields_of
from textspar.layers.base import PassageLayer


def cut(value: Input, size: int) -> list[Input]:
    """Passages of so many words that overlap by half and reach both ends; of a pair, the second text is cut."""
    *others, text = fields_of(value)
    spans = [match.span() for match in ROUGH_WORD.finditer(text)]
    if len(spans) <= size:
        return []
    starts = [*range(0, len(spans) - size, max(1, size // 2)), len(spans) - size]
    parts = [text[spans[at][0] : spans[at + size - 1][1]] for at in starts]
    return [part if isinstance(value, str) else (*others, part) for part in parts]


@dataclass
class Passages(PassageLayer):
    """A text gets the answer of its worst passage. The model has two classes, and was trained on such passages."""

    kind = "passages"
    label: int  # the guarded class
    size: int  # in words

    def leads(self, scores: np.ndarray) -> np.ndarray:
        return DecisionRule().log_odds(scores, self.label)

    def passages(self, value: Input) -> list[Input]:
        return cut(value, self.size) or [value]

    def merge(self, values: Sequence[Input], answers: Answers) -> Answers:
        ends = np.cumsum([len(self.passages(value)) for value in values], dtype=int)
        leads = self.leads(answers.scores)
        worst = [start + int(leads[start:end].argmax()) for start, end in pairwise([0, *ends])]
        return Answers(answers.scores[worst], answers.classes[worst])


@dataclass
class Windows(PassageLayer):
    """Stored models may have it. The whole text is scored too, and a passage's bar rises with their number."""

    kind = "windows"
    label: int  # the guarded class
    sizes: list[int]  # in words
    levels: list[float]  # for each size, the lead that a lone passage needs
    slopes: list[float]  # what is added to that for each factor of e in the number of passages

    def leads(self, scores: np.ndarray) -> np.ndarray:
        return DecisionRule().log_odds(scores, self.label)

    def passages(self, value: Input) -> list[Input]:
        return [value, *(part for size in self.sizes for part in cut(value, size))]

    def merge(self, values: Sequence[Input], answers: Answers) -> Answers:
        """The whole text's answer, unless a passage has the guarded class by more than honest ones reach by chance."""
        leads, wholes, surplus, at = self.leads(answers.scores), [], [], 0
        for value in values:
            wholes.append(at)
            at, best = at + 1, -math.inf
            for size, level, slope in zip(self.sizes, self.levels, self.slopes, strict=True):
                if count := len(cut(value, size)):
                    best = max(best, leads[at : at + count].max() - max(0.0, level + slope * math.log(count)))
                    at += count
            surplus.append(best)
        scores, raised = answers.scores[wholes], np.array(surplus)
        scores[:, self.label] += np.maximum(raised - leads[wholes], 0)
        return Answers(scores, np.where(raised > 0, self.label, answers.classes[wholes]))


@dataclass
class HeadWindows(Windows):
    """Guards one label of a multi-label model. A label has no rival, so its lead is that over its threshold."""

    kind = "head-windows"
    cut: float  # the threshold, as a logit

    def leads(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, self.label] - self.cut
