"""Fits a trained network's confidence to the validation rows.

Training on damaged texts makes a model unsure, and an unsure model gives the most common class. It would then look
robust only because it seldom gives the rare class, which is the one that a filter is there to catch.
"""

import torch

from textspar.core.seeding import rng_for
from textspar.training.defenses.base import Training

_MOST_ROWS = 2048
_RESTRAINT = 2.0  # keeps a few rows from moving it far


def _last_layer(run: Training) -> torch.nn.Linear | None:
    """If it has a score and a bias for each class."""
    last = run.network.get_submodule(run.network.head_name)
    assert isinstance(last, torch.nn.Linear)
    return last if last.bias is not None and last.out_features == len(run.labels) else None


@torch.no_grad()
def _logits(run: Training) -> tuple[torch.Tensor, torch.Tensor]:
    """And the right classes."""
    rng = rng_for(run.seed, "calibration")
    rows = sorted(rng.sample(run.validation, min(len(run.validation), _MOST_ROWS)), key=lambda row: len(str(row)))
    parts = [rows[at : at + 32] for at in range(0, len(rows), 32)]
    steps = [run.step(part, run.encode([row.input for row in part], rng)) for part in parts]
    return torch.cat([run.network(step.batch).float() for step in steps]), torch.cat([step.labels for step in steps])


def calibrate(run: Training) -> None:
    """Scale the scores and shift each class's. A multi-label model has its thresholds fitted instead."""
    if run.multi_label or not run.validation or not (layer := _last_layer(run)):
        return
    logits, labels = _logits(run)
    fitted = logits.new_zeros(1 + len(run.labels), requires_grad=True)  # the scale's logarithm, then the shifts
    optimizer = torch.optim.LBFGS([fitted], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = run.losses(logits * fitted[0].exp() + fitted[1:], labels).sum() + _RESTRAINT * fitted.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    with torch.no_grad():
        layer.weight.mul_(fitted[0].exp())
        layer.bias.mul_(fitted[0].exp()).add_(fitted[1:])
