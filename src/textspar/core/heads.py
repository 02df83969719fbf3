"""The arithmetic of a multi-label model, whose scores are a logit for each head, and of sets of labels.

A set of labels is an integer, with bit i for head i. So it goes wherever the number of a class can.
"""

from collections.abc import Iterable, Sequence

import numpy as np

USUAL_THRESHOLD = 0.5
NO_CLASS = -1  # in a gradient's query, stands for a score that is always zero
_FLOOR = 1e-300


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def logit(chances: np.ndarray) -> np.ndarray:
    return np.log(chances.clip(_FLOOR)) - np.log((1 - chances).clip(_FLOOR))


def margins(logits: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """Above zero for each head whose probability reaches its threshold, rounding aside."""
    return logits - logit(np.array(thresholds or USUAL_THRESHOLD, float)) + 1e-9


def as_set(heads: Iterable[int]) -> int:
    return sum(1 << int(head) for head in set(heads))


def members(labels: int) -> list[int]:
    return [head for head in range(labels.bit_length()) if labels >> head & 1]


def as_table(sets: Sequence[int], width: int) -> np.ndarray:
    """A row of 0 and 1 for each set."""
    return np.array([[each >> head & 1 for head in range(width)] for each in sets], int).reshape(-1, width)


def written(names: Iterable[str]) -> str:
    return " + ".join(names) or "no label"
