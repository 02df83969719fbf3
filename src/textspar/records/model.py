"""What a model folder's textspar.json holds."""

from typing import Any, TypedDict

from textspar.records.run import Notice

FORMAT = 1


class Change(TypedDict):
    written: str
    read: str
    count: int


class Changes(TypedDict):
    """What the inference layers do to the validation rows. A word is whatever stands between spaces."""

    rows: int
    changed_rows: int
    words: int
    changed_words: int
    flagged_rows: int | None  # None without a `flag` layer
    examples: list[Change]  # the most frequent first


class Caught(TypedDict):
    """Counts of held-out evasions."""

    right: int
    right_or_flagged: int


class Evasions(TypedDict):
    trained_on: int
    held_out: int  # different texts
    before: Caught | None  # by the model that training started from; None if it could not classify yet
    after: Caught


class ModelDescription(TypedDict, total=False):
    """Empty for a model that `harden` did not write."""

    format: int
    kind: str  # transformer, cnn, bilstm or estimator
    labels: list[str]  # the classes, in the order of the scores
    thresholds: list[float]  # only of a multi-label model, one for each label; empty for its own, or else 0.5
    version: str  # of the textspar that wrote it
    base: str  # the model that training started from
    defenses: list[str]  # each as name:key=value,..., the base's first
    metrics: dict[str, float | None]  # on the validation rows, in the best epoch
    best_epoch: int | None  # from 1
    rows: int
    validation_rows: int
    seed: int
    protocol: dict[str, str | float | None] | None  # the fields of `Protocol`; None if nothing was trained
    language: str  # the ISO 639-1 code of the language that it was hardened for, if that was known
    keep: list[str]  # the words of --keep, with those of the model that it was built on
    seconds: float
    history: list[dict[str, float | None]]  # each epoch's loss, seconds and metrics, and the defenses' own figures
    changes: Changes  # only with layers and validation rows
    evasions: Evasions  # only with --evasions
    warnings: list[Notice]  # each with a `code` and a `message`
    job: str  # a digest of all that went into the model
    checksums: dict[str, str]  # of the model's files, by name; textspar 0.1.0 wrote none
    layers: list[dict[str, Any]]  # in order, each with its `kind` and its own fields
