"""`certify`: accuracy that no attack within a radius can lower, from a vote or from a count of readings."""

import math
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

from textspar.attacks.base import Attack
from textspar.attacks.choice import choose
from textspar.attacks.proof import Ending, Prover, first_reader, obstacle
from textspar.core import progress as progress_bar
from textspar.core.decision import DecisionRule, written
from textspar.core.errors import TextsparError, require
from textspar.core.seeding import seed_for
from textspar.core.text import Input
from textspar.data import examples, labels
from textspar.data.examples import Data, sample
from textspar.engine.victim import Victim
from textspar.jobs.auditing.setup import field_index
from textspar.jobs.load import language_for, opened
from textspar.lexicon.languages import Language
from textspar.models.defended import Defended
from textspar.records.run import Notice
from textspar.settings.data import DataOptions, LabelMap
from textspar.settings.declaration import split, takes
from textspar.settings.model import ModelOptions
from textspar.settings.others import CertifySettings

_SELECTION_DRAWS = 100
_LARGEST_LISTED = 20
_PROBES = 32  # texts that show whether a model answers at random
_OWN_THREATS = {"stable": "typos", "sem": "synonyms"}


def lower_bound(votes: int, draws: int, alpha: float) -> float:
    """Clopper and Pearson's one-sided bound on the true share of the vote."""
    from scipy.special import betaincinv

    return float(betaincinv(votes, draws - votes + 1, alpha)) if votes else 0.0


def certificate(model: Any, text: str, seed: int, draws: int, alpha: float) -> tuple[int, float | None]:
    """The class that the vote gives, and its radius; None where the model abstains."""
    seeds = range(seed, seed + _SELECTION_DRAWS + draws)
    winners = np.concatenate(
        [
            model.draw([text] * len(seeds[at : at + 512]), seeds[at : at + 512]).classes
            for at in range(0, len(seeds), 512)
        ]
    )
    chosen = int(np.bincount(winners[:_SELECTION_DRAWS]).argmax())
    bound = lower_bound(int((winners[_SELECTION_DRAWS:] == chosen).sum()), draws, alpha)
    return chosen, model.pipeline.voter.radius(text, bound) if bound > 0.5 else None


class CertifiedRow(TypedDict):
    row: int
    label: str
    predicted: str
    radius: float | str | None  # "all" if as many words may change as the threat allows; None if nothing is shown
    ending: NotRequired[Ending]  # this and the rest with --attack
    readings: NotRequired[int]
    counterexample: NotRequired[Input | None]


class Certificates(TypedDict):
    format: int
    method: str
    threat: str
    examples: int
    draws: NotRequired[int]  # these two for a vote
    alpha: NotRequired[float]
    clean_accuracy: float
    abstained: int  # rows on which the vote is too close, or which have too many readings
    certified_accuracy: list[float]
    rows: list[CertifiedRow]
    warnings: list[Notice]


@takes(CertifySettings, DataOptions, ModelOptions)
def certify(model: Any, data: Any, **options: Any) -> Certificates:
    """Prove a lower bound on accuracy that no attack can beat.

    Args:
        model: A model hardened with `stable`, `sem`, `ranmask` or `safer`. With `attack`, also one without layers.
        data: As for `audit`.

    Returns:
        `certified_accuracy[r]` is the share of rows that are right, and stay so, with any r words changed. Under an
        `attack`, no row gets more edits than its cap, and the last entry is the share that is proven at that cap.

    Examples:
        >>> def spam(texts):
        ...     return [0.9 if "lunch" not in text else 0.1 for text in texts]
        >>> voter = textspar.load(spam, layers=["safer"])
        >>> textspar.certify(voter, [("big prize", "1")], draws=100)["certified_accuracy"][:2]
        [1.0, 1.0]
        >>> stable = textspar.load(lambda texts: [float("people" in each) for each in texts], layers="stable:words=900")
        >>> textspar.certify(stable, [("nice people", "1")], attack="typos")["certified_accuracy"][-1]
        1.0
    """
    settings, data_options, model_options = split(options, CertifySettings, DataOptions, ModelOptions)
    table, label_map = examples.read(data, data_options), options.get("label_map")
    require(bool(table.classes), "certify needs texts with labels.")
    found = language_for(model, settings.language, [example.input for example in table.examples])
    table.warnings += found.warnings
    loaded = opened(model, model_options, found.language.code)
    if settings.attack is None and loaded.pipeline.voter:
        return _by_vote(loaded, table, settings, label_map)
    first = first_reader(loaded)
    named = settings.attack or _OWN_THREATS.get(first.kind if first else "")
    if named is None:
        raise TextsparError(
            "Only a model hardened with stable, sem, ranmask or safer has a certificate of its own. "
            "For another, name the threat: --attack typos."
        )
    attack, *others = (each.attack for each in choose(named, language=found.language).values())
    require(not others, f"certify takes one attack, such as typos, and {named} stands for several.")
    return _by_readings(loaded, table, settings, label_map, attack, found.language)


def _by_readings(
    model: Defended, table: Data, settings: CertifySettings, label_map: LabelMap, attack: Attack, language: Language
) -> Certificates:
    field = field_index(table, settings.edit)
    victim = Victim(model).examine([example.input for example in table.examples[:_PROBES]])
    if reason := obstacle(victim, attack):
        raise TextsparError(reason)
    rule, prover = victim.rule, Prover(victim, attack, settings.max_readings)
    classes = labels.match(table.classes, model.labels, label_map, rule)
    pool = [each for each in table.examples if rule.members(labels.truth(each.label, classes, rule))]
    require(bool(pool), f"No row of {table.name} has a label to lose.")
    chosen, rows = sample(pool, settings.n, settings.first, settings.seed), list[CertifiedRow]()
    with progress_bar.bar("certify", len(chosen), show=settings.progress) as advance:
        for row, value, label in chosen:
            truth = labels.truth(label, classes, rule)
            proof = prover.prove(language.text(value, field), truth)
            rows.append(
                CertifiedRow(
                    row=row,
                    label=written(rule.named(truth, model.labels)),
                    predicted=written(rule.named(proof.predicted, model.labels)),
                    radius="all" if proof.ending == "proven" else proof.radius,
                    ending=proof.ending,
                    readings=proof.readings,
                    counterexample=proof.counterexample,
                )
            )
            advance()
    radii = [math.inf if row["radius"] == "all" else float(row["radius"]) for row in rows if row["radius"] is not None]
    abstained = sum(row["ending"] == "too-many-readings" for row in rows)
    if abstained:
        table.warn(
            "too-many-readings",
            f"{abstained} row(s) have more than {settings.max_readings:,} readings, and count as not proven. "
            "Raise --max-readings, or harden with a layer that leaves fewer: stable for typos, sem for synonyms.",
        )
    first = first_reader(model)
    return {
        "format": 1,
        "method": first.kind if first else "every edit",
        "threat": f"The radius counts words edited as {attack.name} may edit them, up to its cap of "
        f"{attack.max_share:.0%} of a text's words. The last figure is for that cap. No other edit is covered.",
        "examples": len(rows),
        "clean_accuracy": len(radii) / len(rows),
        "abstained": abstained,
        "certified_accuracy": _by_radius(radii, int(max(filter(math.isfinite, radii), default=0)) + 1, len(rows)),
        "rows": rows,
        "warnings": table.warnings,
    }


def _by_radius(radii: Sequence[float], largest: int, rows: int) -> list[float]:
    return [sum(radius >= at for radius in radii) / rows for at in range(largest + 1)]


def _by_vote(loaded: Defended, table: Data, settings: CertifySettings, label_map: LabelMap) -> Certificates:
    seed, draws, alpha = settings.seed, settings.draws, settings.alpha
    voter: Any = loaded.pipeline.voter
    require(
        loaded.rule == DecisionRule(),
        "A certificate is for the class with the most votes, so a multi-label model has none, "
        "nor has one with a threshold.",
    )
    require(
        loaded.pipeline.scorer is None,
        "The certificate does not hold beside a backstop, which reads every word of a text. Harden without it.",
    )
    front = loaded.layers[0]
    require(
        front is voter,
        f"The certificate does not hold behind the layer {front.kind}, through which one edit can change "
        "more. Harden without it.",
    )
    require(getattr(voter, "rule", "vote") == "vote", "Only the vote can be certified: harden with ranmask:rule=vote.")
    require(len(table.fields) == 1, "A vote is certified for single texts, and not for pairs.")
    chosen, rows = sample(table.examples, settings.n, settings.first, seed), []
    loaded.scores([chosen[0].input])  # a function's classes are known only after it has answered
    index = labels.match(table.classes, loaded.labels, label_map)
    with progress_bar.bar("certify", len(chosen), show=settings.progress) as advance:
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
        "certified_accuracy": _by_radius(radii, largest, len(rows)),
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
