"""The layers that a model folder can hold, and their order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from textspar.core import privacy
from textspar.core.errors import TextsparError, require
from textspar.layers.backstop.layer import Backstop
from textspar.layers.base import Layer, VotingLayer
from textspar.layers.flag import Flag
from textspar.layers.normalize import Normalizer
from textspar.layers.published import MaskInsertion, RandomMasks, RandomSynonyms, SynonymCodes
from textspar.layers.restore import Restorer, upgraded
from textspar.layers.spelling import Speller
from textspar.layers.stable import Stable
from textspar.layers.windows import HeadWindows, Passages, Windows

# In the order in which they run: suspicion, repairs, codes, noise, passages, tokens, a second score.
_KINDS = (
    Flag,
    Restorer,
    Normalizer,
    Speller,
    Stable,
    SynonymCodes,
    RandomSynonyms,
    RandomMasks,
    Passages,
    Windows,
    HeadWindows,
    MaskInsertion,
    Backstop,
)
LAYERS: dict[str, type[Layer]] = {kind.kind: kind for kind in _KINDS}


def in_order(layers: Sequence[Layer]) -> list[Layer]:
    """A user's own layers run first. Of two layers of one kind, the later stays. `restore` goes inside `stable`."""
    kept = {layer.kind: layer for layer in layers}
    stable = kept.get(Stable.kind)
    if isinstance(stable, Stable):
        readers = [layer.reader for layer in layers if isinstance(layer, Stable) and layer.reader]
        if Restorer.kind in kept:
            readers.append(asdict(kept.pop(Restorer.kind)))
        if readers and readers[-1] is not stable.reader:
            kept[Stable.kind] = replace(stable, reader=readers[-1])
    require(
        sum(isinstance(layer, VotingLayer) for layer in kept.values()) < 2,
        "ranmask and safer cannot be combined: each decides by a vote of its own.",
    )
    return [
        kept[kind] for kind in dict.fromkeys([*(kind for kind in kept if kind not in LAYERS), *LAYERS]) if kind in kept
    ]


def require_storable(layers: Sequence[Layer]) -> None:
    for layer in layers:
        require(layer.kind in LAYERS, f"The layer '{layer.kind}' is not one that textspar can save and open again.")


def to_json(layers: Iterable[Layer]) -> list[dict[str, Any]]:
    return [{"kind": layer.kind, **asdict(layer)} for layer in layers]


def from_json(entries: Iterable[Mapping[str, Any]], name: str) -> list[Layer]:
    """The layers that the model folder `name` has stored."""
    layers = []
    for entry in map(_upgraded, entries):
        kind = entry.get("kind", "")
        require(
            kind in LAYERS,
            f"{name} has the layer '{kind}', which this textspar does not know. Upgrade: "
            "without it the model would predict differently.",
        )
        try:
            layers.append(LAYERS[kind](**{key: value for key, value in entry.items() if key != "kind"}))
        except TypeError as error:
            raise TextsparError(
                f"The layer '{kind}' of {name} has settings that this textspar does not know: {error}"
            ) from error
    return layers


def _upgraded(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """A stored layer in today's fields."""
    if entry.get("kind") in ("restore", "multilingual-restore"):
        return upgraded(entry) | {"kind": "restore"}
    if entry.get("kind") in ("flag", "stable") and entry.get("reader"):
        return {**entry, "reader": upgraded(entry["reader"])}
    return entry


def shareable(layers: Iterable[Layer]) -> list[Layer]:
    """The layers without any word that few rows had, which earlier releases stored. Newly fitted ones are unchanged."""
    found: list[Layer] = []
    for layer in layers:
        if isinstance(layer, Restorer):
            layer = layer.shareable()
        elif isinstance(layer, Flag | Stable) and layer.reader:
            layer = replace(layer, reader=asdict(Restorer(**layer.reader).shareable()))
        elif isinstance(layer, Speller):
            layer = replace(layer, vocabulary=" ".join(filter(privacy.is_impersonal, layer.vocabulary.split())))
        found.append(layer)
    return found
