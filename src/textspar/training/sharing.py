"""Divides one false-positive rate between a backstop and the owner's model, either of which can block a text."""

from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from textspar.core.operating_point import level_for

_SHARES = (0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)  # of the false positives, that the backstop may get
_MOST_LOST = 0.02  # of plain recall
_STURDY = 0.5  # what a text that the backstop catches is worth, beyond one that the model alone does
_NEAR = (0.6, 0.8, 1.0, 1.2, 1.4)  # multiples of the rate: at any one, a few honest rows would decide


class ByClass(NamedTuple):
    """The scores of rows that the scorer was not fitted on."""

    honest: np.ndarray
    guilty: np.ndarray

    @classmethod
    def of(cls, scores: ArrayLike, is_guilty: ArrayLike) -> Self:
        every, guilty = np.asarray(scores), np.asarray(is_guilty)
        return cls(every[~guilty], every[guilty])


def shared_bars(backstop: ByClass, beside: ByClass, model: ByClass, rate: float) -> tuple[float, float]:
    """The bars of the backstop and of the model.

    The backstop's share is the one that catches most, where its own catches count extra since they withstand attack.

    Args:
        backstop: Its scores of all the rows.
        beside: Its scores of those that the model has held out too.
        model: The model's scores of those.
        rate: The share of honest rows that the two together may block.
    """

    def bars(share: float, rate: float) -> tuple[float, float]:
        bar = level_for(backstop.honest, int(share * rate * len(backstop.honest))) if share else np.inf
        passed = model.honest[beside.honest <= bar]
        left = round(rate * len(model.honest)) - (len(model.honest) - len(passed))
        return bar, level_for(passed, max(left, 0))

    def recalls(share: float) -> tuple[float, float]:
        """Of the two together, and of the backstop alone."""
        near = [bars(share, min(times * rate, 1)) for times in _NEAR]
        together = fmean(((beside.guilty > bar) | (model.guilty > model_bar)).mean() for bar, model_bar in near)
        return together, fmean((backstop.guilty > bar).mean() for bar, _ in near)

    least = recalls(0)[0] - _MOST_LOST

    def worth(share: float) -> tuple[bool, float]:
        together, alone = recalls(share)
        return (True, together + _STURDY * alone) if together >= least else (False, together)

    return bars(max(_SHARES, key=worth), rate)
