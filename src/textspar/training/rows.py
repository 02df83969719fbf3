"""The rows to train on, and those to validate on."""

from dataclasses import dataclass, field
from typing import Any

from textspar.core.seeding import rng_for
from textspar.core.specs import require
from textspar.core.text import Input
from textspar.data import examples
from textspar.data.examples import Data, Example
from textspar.data.sampling import sample
from textspar.records.run import Notice
from textspar.settings.data import DataOptions
from textspar.settings.training import TrainSettings


@dataclass(frozen=True)
class Rows:
    """Empty when only inference layers are added."""

    training: list[Example] = field(default_factory=list)
    validation: list[Example] = field(default_factory=list)
    tables: list[Data] = field(default_factory=list)  # that they were taken from, the training data first

    @property
    def classes(self) -> list[str]:
        """Those of the training data, before any sampling."""
        return self.tables[0].classes if self.tables else []

    @property
    def warnings(self) -> list[Notice]:
        return [warning for table in self.tables for warning in table.warnings]

    @property
    def all(self) -> list[Example]:
        return self.training + self.validation


def _split(rows: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """A tenth of each class for validation. Repeats of a text stay on one side."""
    held: set[Input] = set()
    for label in sorted({str(row.label) for row in rows}):
        texts = list(dict.fromkeys(row.input for row in rows if row.label == label))
        held.update(rng_for(seed, "split", label).sample(texts, max(round(len(texts) / 10), len(texts) > 1)))
    require(bool(held), "There are too few different training texts to hold any out for validation.")
    return [row for row in rows if row.input not in held], [row for row in rows if row.input in held]


def read_rows(data: Any, settings: TrainSettings, options: DataOptions) -> Rows:
    if data is None:
        return Rows()
    tables = examples.read_training(data, settings.validation, options)
    for table in tables:
        require(
            bool(table.classes),
            f"Training needs labels, and none were found in {table.name}. Name their column with --label.",
        )
        require(
            len(table.fields) == len(tables[0].fields),
            "Of the training and validation data, one has pairs and one does not.",
        )
    rows = sample(tables[0].examples, settings.n, False, settings.seed)
    rows, held = _split(rows, settings.seed) if len(tables) == 1 else (rows, tables[1].examples)
    require(len({row.label for row in rows}) > 1, "The training rows are all of one class; a classifier needs two.")
    return Rows(rows, held, tables)
