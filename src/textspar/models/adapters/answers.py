"""Reads whatever a user's function or endpoint returns as one row of log-scores for each text."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from textspar.core import heads
from textspar.core.errors import ModelError

Scores = Literal["probabilities", "logits", "sigmoid", "auto"]
FLOOR = 1e-300  # stands for a probability of zero


def at_floor(scores: np.ndarray) -> np.ndarray:
    """For each row of scores, whether a probability in it was exactly zero."""
    return np.isclose(scores.min(-1), np.log(FLOOR))


class NeedsLabels(ModelError):
    """The model answered with class names or numbers, and nothing says which classes there are."""


def _is_record(row: Any) -> bool:
    return isinstance(row, Mapping) and "label" in row and "score" in row


def by_name(row: Any) -> Mapping[Any, Any] | None:
    """A row as class name -> score, if it comes as such a mapping or as Hugging Face's label and score records."""
    records = row if isinstance(row, list) else [row]
    if records and all(map(_is_record, records)):
        return {record["label"]: record["score"] for record in records}
    return row if isinstance(row, Mapping) else None


def _named_row(row: Any, labels: Sequence[str], kind: Scores) -> list[float]:
    named = {str(name): score for name, score in (by_name(row) or {}).items()}
    if not named or not named.keys() <= set(labels):
        raise ModelError(f"The model answered with the classes {list(named)}; expected some of {list(labels)}.")
    if kind == "sigmoid" and len(named) < len(labels):
        raise ModelError(f"The model scored only {list(named)}. A multi-label model must score every label each time.")
    if len(labels) < 2:
        raise NeedsLabels("The model scores one class only. Name all of its classes with --labels.")
    rest = max(0.0, 1 - sum(named.values())) / max(len(labels) - len(named), 1)
    return [named.get(label, rest) for label in labels]


def _one_hot(answers: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    if not labels:
        raise NeedsLabels("The model returns only labels. Name its classes with --labels, or a `labels` attribute.")
    place = {str(index): index for index in range(len(labels))} | {"False": 0, "True": 1}
    place |= {name: index for index, name in enumerate(labels)}
    if strange := [answer for answer in map(str, answers.tolist()) if answer not in place]:
        raise ModelError(f"The model answered '{strange[0][:80]}'; expected one of {list(labels)}.")
    return np.eye(len(labels))[[place[str(answer)] for answer in answers.tolist()]]


def _head_logits(rows: np.ndarray) -> np.ndarray:
    if rows.shape[1] < 2 or rows.min() < 0 or rows.max() > 1 + 1e-6:
        raise ModelError(
            f"The model returned {rows[0].round(3).tolist()} and the like. With --scores sigmoid, it must return a "
            "probability from 0 to 1 for each of two or more labels."
        )
    return heads.logit(rows)


def read(answer: Any, count: int, labels: Sequence[str], kind: Scores) -> np.ndarray:
    """`labels` is empty while the classes are still unknown."""
    expected = f"expected a row of {len(labels) or 'class'} scores, or a label, for each of the {count} texts"
    if hasattr(answer, "detach"):
        answer = answer.detach().cpu()
        answer = answer.double() if answer.is_floating_point() else answer
    try:
        if isinstance(answer, list) and answer and by_name(answer[0]) is not None:
            answer = np.array([_named_row(row, labels, kind) for row in answer], float)
        rows = np.asarray(answer)
        if rows.ndim in (1, 2) and len(rows) == count:
            if rows.ndim == 1 and rows.dtype.kind != "f" and kind != "sigmoid":
                return np.log(_one_hot(rows, labels).clip(FLOOR))
            rows = rows.astype(float).reshape(count, -1)
    except ModelError:
        raise
    except (TypeError, ValueError) as error:
        raise ModelError(f"The model's answer is not a table of numbers; {expected}.") from error
    if rows.ndim != 2 or len(rows) != count or not rows.size or (labels and max(rows.shape[1], 2) != len(labels)):
        raise ModelError(f"The model returned {type(answer).__name__} of shape {rows.shape}; {expected}.")
    if np.isnan(rows).any() or np.isposinf(rows).any():
        raise ModelError("The model returned NaN or infinity; expected finite scores.")
    if kind == "sigmoid":
        return _head_logits(rows)
    single = rows.shape[1] == 1
    sums_to_one = single or np.abs(rows.sum(1) - 1).max() <= 0.01 + 0.005 * rows.shape[1]  # allows for rounding
    probabilities = rows.min() >= 0 and rows.max() <= 1 + 1e-6 and sums_to_one
    if kind == "logits" or (kind == "auto" and not probabilities):
        rows = np.where(np.isneginf(rows), np.log(FLOOR), rows)
        return np.hstack([np.zeros_like(rows), rows]) if single else rows
    if not probabilities and rows.min() >= 0 and rows.max() <= 1 + 1e-6:
        raise ModelError(
            f"The model returned {rows[0].round(3).tolist()} and the like: scores from 0 to 1 that do not sum to 1, "
            "as a multi-label model's sigmoids are. If it is one, pass --scores sigmoid."
        )
    if not probabilities:
        raise ModelError(
            f"The model returned {rows[0].round(3).tolist()} and the like; expected probabilities that sum to 1. "
            "If they are logits, of which the largest decides, pass --scores logits. "
            "A regression model cannot be attacked: it has no classes."
        )
    return np.log((np.hstack([1 - rows, rows]) if single else rows).clip(FLOOR))
