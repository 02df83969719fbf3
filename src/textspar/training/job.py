"""A training job, and the values by which a finished or unfinished one is known again."""

import inspect
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from textspar.core.seeding import digest, file_digest
from textspar.core.specs import require
from textspar.data import label_sets
from textspar.data import labels as label_names
from textspar.data.examples import Example, classes_of
from textspar.lexicon.languages import ENGLISH, Language
from textspar.models.folder import Savable
from textspar.models.thresholds import read_thresholds
from textspar.records.model import ModelDescription
from textspar.records.run import Notice
from textspar.settings.data import LabelMap
from textspar.settings.model import GivenThresholds
from textspar.training.defenses.base import Defense, Row
from textspar.training.rows import Rows
from textspar.training.session import BaseSession
from textspar.training.thresholds import FROM_VALIDATION


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """All that decides what model comes out. Read its identity before training, which changes the model.

    There is a subclass for each kind of model that can be trained.
    """

    name: str  # of the model that training starts from
    base: ModelDescription
    fine_tuned: bool  # whether that model can classify already
    defenses: Sequence[Defense]
    scripts: Sequence[Path]  # the user's files that define defenses
    rows: Rows
    label_map: LabelMap
    keep: Sequence[str]
    seed: int
    warnings: Sequence[Notice]
    given_thresholds: GivenThresholds = None
    language: Language = ENGLISH
    knows_language: bool = False  # False where English was only assumed

    @property
    @abstractmethod
    def model(self) -> Savable:
        """What is trained in place, and then saved."""

    @property
    @abstractmethod
    def protocol(self) -> dict[str, str | float | None]:
        """How it is trained."""

    @abstractmethod
    def model_identity(self) -> dict[str, object]:
        """The values that identify the model before training."""

    @abstractmethod
    def session(self, device: torch.device, **common: Any) -> BaseSession:
        """A run of this job. `common` has the fields of `BaseSession` that do not depend on the kind of model."""

    def first_release_digest(self) -> str | None:
        """That by which textspar 0.1.0 knew this job, if it could have run it."""
        return None

    def check_folder_without_checksums(self, out: Path) -> bool:
        """Whether a folder of textspar 0.1.0 can hold this job's model."""
        return False

    @cached_property
    def classes(self) -> dict[str, int]:
        """From the data's labels to the model's."""
        match = label_names.match_heads if self.model.multi_label else label_names.match
        return match(classes_of(self.rows.all, self.rows.tables), self.model.labels, self.label_map)

    def labelled(self, examples: Sequence[Example]) -> list[Row]:
        """With the model's classes."""
        if self.model.multi_label:
            return [Row(each.input, label_sets.as_set(each.label, self.classes)) for each in examples]
        return [Row(each.input, self.classes[str(each.label)]) for each in examples]

    @property
    def thresholds(self) -> GivenThresholds:
        """How a multi-label model's are to be set; None keeps those that it has."""
        if self.given_thresholds is None and self.model.multi_label and not self.fine_tuned:
            return FROM_VALIDATION
        return self.given_thresholds

    def check_labels(self) -> None:
        """Refuse a label that is none of the model's, and what a multi-label model cannot be trained with."""
        rows, model = self.labelled(self.rows.all)[: len(self.rows.training)], self.model
        require(model.multi_label or self.thresholds is None, "--thresholds is for a multi-label model.")
        if model.multi_label and self.thresholds != FROM_VALIDATION:
            read_thresholds(self.thresholds, model.labels)
        if model.multi_label and rows:
            missing = [name for head, name in enumerate(model.labels) if head not in self.classes.values()]
            require(not missing, f"The data does not name the label {', '.join(missing)}: training would unlearn it.")

    @property
    def written_defenses(self) -> list[str]:
        return self.base.get("defenses", []) + [defense.written() for defense in self.defenses]

    def named_files(self) -> list[Path]:
        """Those that the settings and the defenses name."""
        return [path for defense in self.defenses for path in defense.named_files() if path.is_file()]

    def identity(self) -> dict[str, object]:
        rows = self.rows
        evasions = [self.labelled(rows.evasions), self.labelled(rows.held_evasions)]
        return {
            **self.model_identity(),
            "labels": self.model.labels,
            "base": [self.base.get("defenses", []), self.base.get("layers", [])],
            "rows": [self.labelled(rows.training), self.labelled(rows.validation)],
            "defenses": [[defense.name, _parameters(defense), _source(defense)] for defense in self.defenses],
            "files": file_digest(*self.scripts, *self.named_files()),
            "protocol": self.protocol,
            "seed": self.seed,
            **({} if self.language is ENGLISH else {"language": [self.language.code, bool(self.language.costs)]}),
            **({"keep": sorted(self.keep)} if self.keep else {}),
            **({"evasions": evasions} if any(evasions) else {}),
            **({"thresholds": [self.model.thresholds, self.thresholds]} if self.model.multi_label else {}),
        }

    @cached_property
    def digest(self) -> str:
        return digest(json.dumps(self.identity(), default=_plain))

    def undeclared(self) -> list[str]:
        """What the identity cannot cover."""
        return [f"the parameters of {type(each).__name__}" for each in self.defenses if _parameters(each) is None]


def _plain(value: object) -> object:
    """Paths and numpy's numbers are the values that they stand for."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} is not a plain value.")


def _parameters(defense: Defense) -> str | None:
    """None unless the defense declares them all as plain values."""
    with suppress(TypeError):
        if (parameters := defense.identity()) is not None:
            return json.dumps(parameters, default=_plain)
    return None


def _source(defense: Defense) -> str | None:
    """The code of a user's class, where Python has kept it."""
    with suppress(OSError, TypeError):
        if not type(defense).__module__.startswith("textspar."):
            return inspect.getsource(type(defense))
    return None
