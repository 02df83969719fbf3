"""Declares a model multi-label, and shows some of its heads as a two-class model that any attack can search."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from textspar.core import heads
from textspar.core.specs import require
from textspar.core.text import Input
from textspar.models.classifier import Answers, Classifier, Gradient, GradientQuery, Seeds
from textspar.models.hardened import Hardened
from textspar.models.thresholds import read_thresholds
from textspar.settings.model import GivenThresholds

if TYPE_CHECKING:
    from textspar.models.backends.screener import Screener, View


def with_thresholds(model: Classifier, thresholds: Sequence[float]) -> Classifier:
    """A multi-label copy. The model itself, which may be the caller's, stays as it is."""
    if isinstance(model, Hardened):
        other: Classifier = Hardened(with_thresholds(model.inner, thresholds), model.layers, model.training_keys)
        other.labels, other.name = model.labels, model.name
        return other
    other = copy.copy(model)
    other.multi_label, other.thresholds = True, list(thresholds)
    return other


def declared(model: Classifier, sigmoid: bool, given: GivenThresholds) -> Classifier:
    """The model under --scores sigmoid and --thresholds."""
    if sigmoid and not model.multi_label:
        network = getattr(model.inner if isinstance(model, Hardened) else model, "network", None)
        require(
            network is not None and network.get_submodule(network.head_name).out_features > 1,
            f"--scores sigmoid does not apply to {model.name}, which gives each text one class.",
        )
        model = with_thresholds(model, ())
    if given is None:
        return model
    require(
        model.multi_label, "--thresholds is for a multi-label model. With one class for each text, use --threshold."
    )
    return with_thresholds(model, read_thresholds(given, model.labels, model.thresholds))


class AnyOf(Classifier):
    """The second class is "has at least one of these labels". With one label, its probability is that label's."""

    def __init__(self, whole: Classifier, chosen: Sequence[int]) -> None:
        name = " or ".join(whole.labels[head] for head in chosen)
        super().__init__([f"not {name}", name], whole.name)
        self.whole, self.chosen, self.usage, self.notes = whole, list(chosen), whole.usage, whole.notes
        self.random, self.flags, self.has_gradient = whole.random, whole.flags, whole.has_gradient
        self.costly, self.paid, self.votes = whole.costly, whole.paid, whole.votes
        self.every_threshold = read_thresholds(None, whole.labels, whole.thresholds)
        self.threshold = self.every_threshold[chosen[0]]

    def _margins(self, logits: np.ndarray) -> np.ndarray:
        return heads.margins(logits, self.every_threshold)[..., self.chosen]

    def two_sided(self, logits: np.ndarray) -> np.ndarray:
        joint = self._joint(logits)
        return -np.logaddexp(0, np.stack([joint, -joint], -1))

    def _joint(self, logits: np.ndarray) -> np.ndarray:
        """A logit for `threshold`. Margins above zero add up, or a search would see no gain in all but the largest."""
        margins = self._margins(logits)
        return logits[..., self.chosen[0]] + (margins.clip(0).sum(-1) + margins.max(-1).clip(max=0) - margins[..., 0])

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        logits = self.whole.answers(inputs, seeds).scores
        return Answers(self.two_sided(logits), (self._margins(logits) > 0).any(1).astype(int))

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs, seeds).scores

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.two_sided(self.whole.guide(inputs, seeds))

    def on_heads(self, queries: Sequence[GradientQuery]) -> list[GradientQuery]:
        """Each as a question about the head that is furthest above its threshold."""
        tops = [0] * len(queries)
        if len(self.chosen) > 1:
            tops = self._margins(self.whole.guide([each.input for each in queries])).argmax(1).tolist()
        sides = [(heads.NO_CLASS, self.chosen[top]) for top in tops]
        return [
            each._replace(rising=side[each.rising], falling=side[each.falling])
            for each, side in zip(queries, sides, strict=True)
        ]

    def gradients(self, queries: Sequence[GradientQuery]) -> list[Gradient]:
        return self.whole.gradients(self.on_heads(queries))

    def screener(self) -> "Screener | None":
        own = self.whole.screener()
        return own and cast("Screener", _Screener(self, own))

    def bare(self) -> Classifier | None:
        bare = self.whole.bare()
        return bare and AnyOf(bare, self.chosen)

    def tolerance(self) -> float:
        return self.whole.tolerance()

    def read(self, texts: Sequence[Input]) -> list[Input]:
        return self.whole.read(texts)

    def flagged(self, texts: Sequence[Input]) -> list[bool]:
        return self.whole.flagged(texts)

    def as_read(self, word: str) -> str:
        return self.whole.as_read(word)

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        return self.whole.read_span(value, field)

    def trained_on(self, inputs: Sequence[Input]) -> int:
        return self.whole.trained_on(inputs)

    def identity(self) -> dict[str, object]:
        return {**self.whole.identity(), "heads": self.whole.labels, "thresholds": self.every_threshold}

    def backend(self) -> str:
        return self.whole.backend()


class _Screener:
    def __init__(self, model: AnyOf, own: "Screener") -> None:
        self._model, self._own = model, own

    def views(self, queries: Sequence[GradientQuery]) -> "list[View]":
        views = self._own.views(self._model.on_heads(queries))
        for view in views:
            view.scores = self._model.two_sided(view.scores)
        return views

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)


def whole(model: Classifier) -> Classifier:
    """The model that the user named, with all its heads."""
    return model.whole if isinstance(model, AnyOf) else model
