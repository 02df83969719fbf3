"""The named defenses, and which can go together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

from textspar.core import specs
from textspar.core.errors import TextsparError, require
from textspar.layers.base import Layer
from textspar.layers.registry import in_order
from textspar.training.corpus import Corpus
from textspar.training.defenses.adversarial import A2T, VAT, WetarD
from textspar.training.defenses.backstop import BackstopDefense
from textspar.training.defenses.base import Defense, LayerDefense
from textspar.training.defenses.flag import FlagDefense
from textspar.training.defenses.noise import WLADL, Garble, TypoNoise
from textspar.training.defenses.normalize import Normalize
from textspar.training.defenses.objectives import FloodingX, FreeLB, InfoBERT, InformationBottleneck
from textspar.training.defenses.published_layers import MI4D, SAFER, SEM, RanMASK
from textspar.training.defenses.restore import Restore
from textspar.training.defenses.stable import StableDefense
from textspar.training.defenses.weak_spots import WeakSpots
from textspar.training.defenses.worst_passage import WorstPassage

if TYPE_CHECKING:
    from textspar.models.networks.network import Network


@dataclass
class NoDefense(Defense):
    """Ordinary training."""

    name = "none"


_KINDS: tuple[type[Defense], ...] = (
    NoDefense, MI4D, WLADL, VAT, SEM, RanMASK, FreeLB, InfoBERT, InformationBottleneck, FloodingX, WetarD, A2T, SAFER,
    Restore, StableDefense, Normalize, FlagDefense, BackstopDefense, TypoNoise, Garble, WeakSpots, WorstPassage,
)  # fmt: skip
DEFENSES: dict[str, Callable[..., Defense]] = {kind.name: kind for kind in _KINDS}
DEFAULT = ("restore", "weak-spots")  # chosen by studies/cpu/defense-search.toml
ESTIMATOR_DEFAULT = ("restore", "garble")  # without gradients, words are garbled at random
FILTER_DEFAULT = ("restore", "backstop")  # with --only-label
_REPLACED = {"spar": "weak-spots", "spelling": "restore", "windows": "backstop, with --only-label,"}


def _build(spec: str) -> Defense:
    name = spec.partition(":")[0]
    require(name not in _REPLACED, f"The defense {name} is no longer offered: use {_REPLACED.get(name)} in its place.")
    return specs.build(spec, DEFENSES, Defense, "defense")


def resolve(named: str | Defense | Sequence[str | Defense]) -> list[Defense]:
    given = [named] if isinstance(named, str | Defense) else named
    defenses = [each if isinstance(each, Defense) else _build(str(each)) for each in given]
    for one, other in combinations(defenses, 2):
        pair = f"{one.name} and {other.name} cannot be combined"
        require(type(one) is not type(other), f"{one.name} is named twice.")
        require("none" not in (one.name, other.name), f"{pair}: none means no defense.")
        require(not (_replaces_loss(one) and _replaces_loss(other)), f"{pair}: each replaces the training loss.")
        require({one.name, other.name} != {"ranmask", "safer"}, f"{pair}: each decides by a vote of its own.")
    return defenses


def fit_layers(named: str | Sequence[str | Defense | Layer], corpus: Corpus) -> list[Layer]:
    """Fit inference layers, with no training.

    Args:
        named: Names such as "sem:k=5", `LayerDefense` objects, or layers that are ready.
        corpus: What they are fitted on. It gains the layers, and any warnings.

    Returns:
        The corpus's own layers and the new ones, in the order in which they run.
    """
    given = [named] if isinstance(named, str) else named
    corpus.layers = in_order([*corpus.layers, *(each for each in given if isinstance(each, Layer))])
    for defense in resolve([each for each in given if not isinstance(each, Layer)]):
        if defense.needs_training:
            raise TextsparError(f"{defense.name} is not an inference layer: it needs training, with harden.")
        if not isinstance(defense, LayerDefense):
            raise TextsparError(f"{defense.name} sets its thresholds on labelled rows: use harden, with --validation.")
        defense.check(corpus.network)
        corpus.layers = in_order([*corpus.layers, defense.layer(corpus)])
    return corpus.layers


def _suits(defense: Defense, network: "Network | None") -> bool:
    if network is None and _replaces_loss(defense):
        return False
    try:
        defense.check(network)
    except TextsparError:
        return False
    return not defense.needs_embeddings or (network is not None and network.takes_embeddings)


def check(defenses: Sequence[Defense], network: "Network | None") -> None:
    """Refuse a defense that this network, or else a scikit-learn model, cannot be trained with."""
    for defense in defenses:
        if _suits(defense, network):
            continue
        others = ", ".join(name for name, make in DEFENSES.items() if _suits(make(), network))
        if network is None:
            raise TextsparError(f"{defense.name} needs a neural network. With scikit-learn, these work: {others}.")
        defense.check(network)
        subject = f"{defense.name}, which is part of the default defense," if defense.name in DEFAULT else defense.name
        raise TextsparError(
            f"{subject} needs a model that can be given embeddings in place of tokens, and this one cannot. "
            f"These work, by --defense: {others}."
        )


def _replaces_loss(defense: Defense) -> bool:
    return type(defense).backward is not Defense.backward


def loss_of(defenses: Sequence[Defense]) -> Defense:
    """The defense whose `backward` trains the network."""
    return next(filter(_replaces_loss, defenses), NoDefense())
