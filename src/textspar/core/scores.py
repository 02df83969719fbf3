"""A model's scores and decisions."""

from typing import NamedTuple

import numpy as np


class Answers(NamedTuple):
    """What a model says about some texts."""

    scores: np.ndarray  # a row of logits or log-probabilities for each, never rescaled
    classes: np.ndarray  # its own decision for each, which need not be the largest score


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def leading(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The scores, with each row's given class raised to just above the others if it is not the largest."""
    rows, raised = np.flatnonzero(scores.argmax(1) != classes), scores.copy()
    top = scores[rows].max(1)
    raised[rows, classes[rows]] = top + 1e-6 * np.abs(top).clip(1)
    return raised


def by_largest(scores: np.ndarray) -> Answers:
    return Answers(scores, scores.argmax(1))
