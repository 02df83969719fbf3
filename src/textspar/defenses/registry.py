"""The named defenses, and which can go together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from textspar import specs
from textspar.defenses.adversarial import A2T, VAT
from textspar.defenses.base import Defense, Training
from textspar.defenses.flooding import FloodingX
from textspar.defenses.freelb import FreeLB
from textspar.defenses.ib import InformationBottleneck
from textspar.defenses.infobert import InfoBERT
from textspar.defenses.layers import Hardened, Layer, VotingLayer
from textspar.defenses.mi4d import MI4D, MaskInsertion
from textspar.defenses.normalize import Normalize, Normalizer
from textspar.defenses.ranmask import RandomMasks, RanMASK
from textspar.defenses.safer import SAFER, RandomSynonyms
from textspar.defenses.sem import SEM, SynonymCodes
from textspar.defenses.spar import SparTraining
from textspar.defenses.spelling import Speller, Spelling
from textspar.defenses.typo_noise import TypoNoise
from textspar.defenses.wetar import WetarD
from textspar.defenses.wladl import WLADL
from textspar.errors import TextsparError
from textspar.models.classifier import Classifier
from textspar.specs import require

if TYPE_CHECKING:
    from textspar.models.network import Network


@dataclass
class NoDefense(Defense):
    """Ordinary training."""

    name = "none"


_KINDS: tuple[type[Defense], ...] = (
    NoDefense, MI4D, WLADL, VAT, SEM, RanMASK, FreeLB, InfoBERT, InformationBottleneck, FloodingX, WetarD, A2T, SAFER,
    Normalize, Spelling, TypoNoise, SparTraining,
)  # fmt: skip
DEFENSES: dict[str, Callable[..., Defense]] = {kind.name: kind for kind in _KINDS}
DEFAULT = ("normalize", "spelling", "wladl", "spar")  # the winner of studies/cpu/defense-search.toml

# In the order in which they run: repairs, then codes, then noise, then tokens.
LAYERS: dict[str, type[Layer]] = {
    kind.kind: kind for kind in (Normalizer, Speller, SynonymCodes, RandomSynonyms, RandomMasks, MaskInsertion)
}


def resolve(named: str | Defense | Sequence[str | Defense]) -> list[Defense]:
    given = [named] if isinstance(named, str | Defense) else named
    defenses = [
        each if isinstance(each, Defense) else specs.build(str(each), DEFENSES, Defense, "defense") for each in given
    ]
    for one, other in combinations(defenses, 2):
        pair = f"{one.name} and {other.name} cannot be combined"
        require(type(one) is not type(other), f"{one.name} is named twice.")
        require("none" not in (one.name, other.name), f"{pair}: none means no defense.")
        require(not (_replaces_loss(one) and _replaces_loss(other)), f"{pair}: each replaces the training loss.")
        require({one.name, other.name} != {"ranmask", "safer"}, f"{pair}: each decides by a vote of its own.")
    return defenses


def _suits(defense: Defense, network: "Network") -> bool:
    try:
        defense.check(network)
    except TextsparError:
        return False
    return not defense.needs_embeddings or network.takes_embeddings


def check(defenses: Sequence[Defense], network: "Network") -> None:
    """Refuse a defense that this network cannot be trained with."""
    for defense in defenses:
        defense.check(network)
        if not _suits(defense, network):
            others = ", ".join(name for name, make in DEFENSES.items() if _suits(make(), network))
            raise TextsparError(
                f"{defense.name}{', which is part of the default defense,' * (defense.name in DEFAULT)} needs a model "
                "that can be given embeddings in place of tokens, and this one cannot. "
                f"These work, by --defense: {others}."
            )


def _replaces_loss(defense: Defense) -> bool:
    return type(defense).backward is not Defense.backward


def loss_of(defenses: Sequence[Defense]) -> Defense:
    """The defense whose `backward` trains the network."""
    return next(filter(_replaces_loss, defenses), NoDefense())


def in_order(layers: Sequence[Layer]) -> list[Layer]:
    """Of two layers of one kind, the later stays."""
    for layer in layers:
        require(layer.kind in LAYERS, f"The layer '{layer.kind}' is not one that textspar can save and open again.")
    kept = {layer.kind: layer for layer in layers}
    require(
        sum(isinstance(layer, VotingLayer) for layer in kept.values()) < 2,
        "ranmask and safer cannot be combined: each decides by a vote of its own.",
    )
    return [kept[kind] for kind in LAYERS if kind in kept]


def wrap(model: Classifier, named: str | Sequence[str | Defense]) -> Classifier:
    """Any model behind inference layers."""
    inner: Any = model.inner if isinstance(model, Hardened) else model
    run = Training(getattr(inner, "network", None), [], layers=list(getattr(model, "layers", ())))  # type: ignore[arg-type]
    for defense in resolve(named):
        require(
            not defense.needs_training, f"{defense.name} is not an inference layer: it needs training, with harden."
        )
        defense.check(run.network)
        defense.prepare(run)
    return Hardened(inner, in_order(run.layers), getattr(model, "training_keys", frozenset()))
