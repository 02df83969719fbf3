"""95% intervals and a paired test."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

Z = 1.959964


def share(flags: Sequence[bool]) -> tuple[float | None, list[float] | None]:
    """A proportion with Wilson's interval."""
    if not flags:
        return None, None
    n, p = len(flags), fmean(flags)
    centre, half = p + Z**2 / (2 * n), Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    return p, [round(max(0.0, (centre + sign * half) / (1 + Z**2 / n)), 6) for sign in (-1, 1)]


def mean(values: Sequence[float]) -> tuple[float | None, list[float] | None]:
    """A mean with Student's interval."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return (fmean(values) if values else None), None
    centre, half = fmean(values), float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return centre, [round(centre - half, 6), round(centre + half, 6)]


def paired(first: Sequence[float], second: Sequence[float]) -> dict[str, float]:
    """How much better the second is on the same rows, with an interval and an exact sign test (McNemar's, for 0 and 1).

    The interval adds half a row won and half a row lost (Agresti and Min), so it never shrinks to a point.
    """
    from scipy.special import bdtr

    differences = [after - before for before, after in zip(first, second, strict=True)]
    won, lost, n = sum(d > 0 for d in differences), sum(d < 0 for d in differences), len(differences) + 2
    centre = sum(differences) / n
    half = Z * math.sqrt(((sum(d * d for d in differences) + 1) / n - centre**2) / n)
    p_value = min(1.0, 2 * float(bdtr(min(won, lost), won + lost, 0.5))) if won + lost else 1.0
    return {
        "difference": fmean(differences),
        "low": max(-1.0, centre - half),
        "high": min(1.0, centre + half),
        "p_value": p_value,
    }
