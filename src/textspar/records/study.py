"""The keys of a cell's result file."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from textspar.records.model import ClassFigures
from textspar.records.run import Filter, Notice, Outcome

FORMAT = 2

# The letters of `statuses`, from the worst to the best.
LETTERS: dict[Outcome, str] = {
    "misclassified": "m",
    "fooled": "f",
    "error": "e",
    "undecided": "b",
    "held": "h",
    "untested": "u",
}
SURVIVED = "bhu"


class AttackResult(TypedDict):
    """A worst case over several attacks has only the first two keys, and `classes`."""

    accuracy_under_attack: float | None
    statuses: str  # a letter for each row, in the file's order
    clean_accuracy: NotRequired[float | None]
    success_rate: NotRequired[float | None]
    mean_queries: NotRequired[float | None]
    counts: NotRequired[dict[str, int]]
    direct: NotRequired[float]  # without the successes that were found on the model's bare form
    replay: NotRequired[float | None]
    oracles: NotRequired[dict[str, float] | None]
    words: NotRequired[str]
    classes: NotRequired[dict[str, str]]  # for each true class, its places in `statuses`; not for several labels
    verdict: NotRequired[str]
    right_or_flagged: NotRequired[float | None]  # these two with a `flag` layer
    honest_flag_rate: NotRequired[float | None]


class CellResult(TypedDict):
    format: int
    settings: str
    files: dict[str, str]
    awaits_baseline: bool
    data: str
    model: str
    defense: str
    seed: int
    defenses: list[str]
    hardware: str
    test_rows: int
    accuracy: float | None
    auroc: float | None
    weighted_f1: float | None
    training_seconds: float
    vat_seconds: float | None
    vat_examples: float | None
    warnings: list[str]  # their codes
    notices: list[Notice]  # of training and of the audits
    counts_undecided: bool  # False where `statuses` shows a row that ran out of queries as held
    suite_version: int
    attacks: dict[str, AttackResult]
    classes: NotRequired[dict[str, ClassFigures]]  # on the test rows
    filter: NotRequired[Filter]  # with only_label, as the audits found it
    threshold: NotRequired[float | None]  # by which the audits decided, if not by the model's own


def class_rows(labels: Sequence[str]) -> dict[str, str]:
    """An attack's `classes`, from the true class of each row."""
    return {name: " ".join(str(at) for at, each in enumerate(labels) if each == name) for name in sorted(set(labels))}


def errors(result: CellResult) -> int:
    """Rows on which the model failed, summed over the attacks."""
    return sum(entry["statuses"].count("e") for entry in result["attacks"].values())
