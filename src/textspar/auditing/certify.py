"""`certify`: accuracy that no attack within a radius can lower, for models that vote over random copies."""

import math
from typing import Any, Unpack

import numpy as np

from textspar import loading
from textspar import progress as progress_bar
from textspar.auditing.setup import Options, sample, split_options
from textspar.data import examples, labels
from textspar.defenses.layers import Hardened
from textspar.seeding import seed_for
from textspar.specs import require

_SELECTION_DRAWS = 100
_LARGEST_LISTED = 20


def lower_bound(votes: int, draws: int, alpha: float) -> float:
    """Clopper and Pearson's one-sided bound on the true share of the vote."""
    from scipy.special import betaincinv

    return float(betaincinv(votes, draws - votes + 1, alpha)) if votes else 0.0


def certificate(model: Any, text: str, seed: int, draws: int, alpha: float) -> tuple[int, float | None]:
    """The class that the vote gives, and its radius; None where the model abstains."""
    seeds = range(seed, seed + _SELECTION_DRAWS + draws)
    winners = np.concatenate(
        [
            model.draw([text] * len(seeds[at : at + 512]), seeds[at : at + 512], exact=True).argmax(1)
            for at in range(0, len(seeds), 512)
        ]
    )
    chosen = int(np.bincount(winners[:_SELECTION_DRAWS]).argmax())
    bound = lower_bound(int((winners[_SELECTION_DRAWS:] == chosen).sum()), draws, alpha)
    return chosen, model.voter.radius(text, bound) if bound > 0.5 else None


def certify(
    model: Any,
    data: Any,
    *,
    n: int | str | None = 200,
    first: bool = False,
    seed: int = 0,
    draws: int = 1000,
    alpha: float = 0.05,
    progress: bool = True,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """`certified_accuracy[r]` is the share of rows that are right, and stay so, with any r words changed."""
    require(draws >= 1 and 0 < alpha < 1, "--draws must be 1 or more, and --alpha between 0 and 1.")
    data_options, model_options = split_options(options)
    table, loaded = examples.read(data, data_options), loading.load(model, **model_options)
    require(
        isinstance(loaded, Hardened) and loaded.voter is not None,
        "Only a model hardened with ranmask or safer has a certificate.",
    )
    voter: Any = loaded.voter  # type: ignore[attr-defined]
    front = loaded.layers[0]  # type: ignore[attr-defined]
    require(
        front is voter,
        f"The certificate does not hold behind the layer {front.kind}, through which one edit can change "
        "more. Harden without it.",
    )
    require(getattr(voter, "rule", "vote") == "vote", "Only the vote can be certified: harden with ranmask:rule=vote.")
    require(len(table.fields) == 1 and bool(table.classes), "certify needs single texts with labels.")
    chosen, rows = sample(table.examples, n, first, seed), []
    loaded.scores([chosen[0].input])  # a function's classes are known only after it has answered
    index = labels.match(table.classes, loaded.labels, options.get("label_map"))
    with progress_bar.bar("certify", len(chosen), show=progress) as advance:
        for row, text, label in chosen:
            predicted, radius = certificate(loaded, str(text), seed_for(seed, row), draws, alpha)
            rows.append((row, index[str(label)], predicted, radius))
            advance()
    radii = [radius for _, label, predicted, radius in rows if label == predicted and radius is not None]
    largest = int(min(max(radii, default=0), _LARGEST_LISTED))
    if not largest and voter.kind == "ranmask" and voter.rate <= 0.5:
        table.warn(
            "rate-too-low",
            "ranmask certifies nothing unless it masks more than half of the words; this model masks "
            f"{voter.rate:.0%}.",
        )
    return {
        "format": 1,
        "method": voter.kind,
        "threat": voter.threat(),
        "examples": len(rows),
        "draws": draws,
        "alpha": alpha,
        "clean_accuracy": sum(label == predicted for _, label, predicted, _ in rows) / len(rows),
        "abstained": sum(radius is None for *_, radius in rows),
        "certified_accuracy": [sum(radius >= at for radius in radii) / len(rows) for at in range(largest + 1)],
        "rows": [
            {
                "row": row,
                "label": loaded.labels[label],
                "predicted": loaded.labels[predicted],
                "radius": "all" if radius == math.inf else radius,
            }
            for row, label, predicted, radius in rows
        ],
        "warnings": table.warnings,
    }
