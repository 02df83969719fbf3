"""The model of a package that `export` wrote. Its own copy of the layers runs, and its decision stays its own."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from textspar.core.errors import ModelError, first_line
from textspar.core.text import Input
from textspar.models.classifier import Answers, Classifier, Seeds

T = TypeVar("T")


def is_exported(model: object) -> bool:
    return getattr(model, "textspar_interface", None) == 1 and not isinstance(model, type)


def _asked(method: Callable[..., T], *arguments: object) -> T:
    """The package's errors are classes of its own."""
    try:
        return method(*arguments)
    except Exception as error:
        raise ModelError(f"The package raised {type(error).__name__}: {first_line(error)}") from error


class ExportedClassifier(Classifier):
    """Wheels outlive releases, so this may ask no more of `model.classifier` than every one of them has."""

    def __init__(self, model: Any, without_layers: bool = False) -> None:
        super().__init__(model.labels, model.name)
        self.model, self.without_layers = model, without_layers
        own = self._own
        self.random, self.votes, self.flags, self.costly = own.random, own.votes, own.flags, own.costly
        self.usage = own.usage
        self.multi_label, self.thresholds = getattr(own, "multi_label", False), getattr(own, "thresholds", ())

    @property
    def _own(self) -> Any:
        return self.model.classifier.inner if self.without_layers else self.model.classifier

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        return Answers(*_asked(self._own.answers, inputs, seeds))

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs, seeds).scores

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return _asked(self._own.guide, inputs, seeds)

    def read(self, texts: Sequence[Input]) -> list[Input]:
        return _asked(self._own.read, texts)

    def flagged(self, texts: Sequence[Input]) -> list[bool]:
        return _asked(self._own.flagged, texts)

    def as_read(self, word: str) -> str:
        return _asked(self._own.as_read, word)

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        return _asked(self._own.read_span, value, field)

    def bare(self) -> Classifier | None:
        return None if self._own.bare() is None else ExportedClassifier(self.model, without_layers=True)

    def identity(self) -> dict[str, object]:
        return {"kind": "package", "source": self.model.source, "version": self.model.version}
