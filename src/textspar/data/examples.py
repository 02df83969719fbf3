"""From a table to examples: which columns are the text and the label, and what had to be left out."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from textspar.data import sources
from textspar.data.tables import Table, read_table, squeeze
from textspar.errors import TextsparError
from textspar.specs import require
from textspar.text import Input

MAX_TEXT = 100_000  # characters
_TEXTS = ("text", "sentence", "review", "content", "message", "comment", "commenttext", "tweet", "body", "document")
_PAIRS = (("premise", "hypothesis"), ("question", "sentence"), ("sentence1", "sentence2"), ("question1", "question2"))
_LABELS = ("label", "labels", "class", "category", "sentiment", "topic", "target")


class DataOptions(TypedDict, total=False):
    text: str | Sequence[str] | None  # the text column, or two for pairs
    label: str | None
    encoding: str | None
    header: bool


class Example(NamedTuple):
    row: int  # from 0, in the file's order; empty lines do not count
    input: Input
    label: str | None


@dataclass
class Data:
    name: str
    fields: list[str]
    examples: list[Example]
    warnings: list[dict[str, str]] = field(default_factory=list)

    @property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.examples if example.label is not None})

    def warn(self, code: str, message: str) -> None:
        self.warnings.append({"code": code, "message": message})


def check_text(text: str, where: str) -> None:
    require(len(text) <= MAX_TEXT, f"{where} has {len(text):,} characters; the limit is {MAX_TEXT:,}.")


def _listed(rows: Sequence[int]) -> str:
    return ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")


def _columns(
    table: Table, name: str, texts: list[str], label: str | None, header: bool, labelled: bool
) -> tuple[list[int], int | None]:
    keys = [squeeze(column) for column in table.columns]
    advice = (
        f"Its columns are: {', '.join(repr(column[:40]) for column in table.columns)}. "
        "Name them with --text COLUMN and --label COLUMN, or pass --no-header if the first row is data."
    )

    def find(column: str) -> int:
        found = [at for at, key in enumerate(keys) if key == squeeze(column)]
        found = [at for at in found if table.columns[at] == column] or found
        require(len(found) == 1, f"{name} has {'several columns' if found else 'no column'} '{column}'. {advice}")
        return found[0]

    def guess(known: Sequence[str], what: str) -> list[str]:
        present = [key for key in known if key in keys and key not in map(squeeze, [*texts, label or ""])]
        require(len(present) < 2 or present[0] == known[0], f"Several columns of {name} could be the {what}. {advice}")
        return present[:1]

    if not header:
        texts = texts or [column for column in table.columns if column != label][:1]
        label = label or next(
            (column for column in table.columns if column not in texts and len(keys) == len(texts) + 1), None
        )
    texts = texts or next((list(pair) for pair in _PAIRS if set(pair) <= set(keys)), []) or guess(_TEXTS, "text")
    require(bool(texts), f"Cannot tell which column of {name} holds the text. {advice}")
    require(len(texts) <= 2, "Give --text once, or twice for pairs.")
    label = (label or next(iter(guess(_LABELS, "label")), None)) if labelled else None
    return [find(text) for text in texts], None if label is None else find(label)


def read(source: Any, options: DataOptions, labelled: bool = True) -> Data:
    """Without `labelled`, labels are ignored, and so a row that lacks one is kept."""
    wanted = options.get("text") or []
    texts, header = [wanted] if isinstance(wanted, str) else list(wanted), options.get("header", True)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the data"
    if not isinstance(source, str | os.PathLike):
        table = sources.from_object(source)
    elif name.startswith("hf:"):
        table = sources.from_hub(name)
    elif Path(name).is_dir():
        table = sources.from_folder(Path(name), options.get("encoding"))
    elif Path(name).exists():
        known = set(map(squeeze, texts)) or {*_TEXTS, *(pair[1] for pair in _PAIRS)}
        table = read_table(Path(name), known, options.get("encoding"), header)
    else:
        raise TextsparError(f"There is no file or folder {name}.")
    require(bool(table.rows), f"There are no rows in {name}.")
    columns, label = _columns(table, name, texts, options.get("label"), header, labelled)
    return _examples(table, name, columns, label)


def _examples(table: Table, name: str, texts: list[int], label: int | None) -> Data:
    width = len(table.columns)
    rows = [row + [""] * (width - len(row)) for row in table.rows if any(map(str.strip, row))]
    spellings = Counter(row[label].strip() for row in rows if row[label].strip()) if label is not None else Counter()
    usual = {" ".join(each.casefold().split()): each for each, _ in reversed(spellings.most_common())}
    data, skipped, spilled = Data(name, [table.columns[at] for at in texts], []), [], []
    used = max(*texts, label or 0)
    for number, row in enumerate(rows):
        values = [row[at] for at in texts]
        named = usual.get(" ".join(row[label].casefold().split())) if label is not None else None
        if not all(map(str.strip, values)) or (usual and named is None) or row[:width] == table.columns:
            skipped.append(number)
            continue
        for value in values:
            check_text(value, f"Row {number} of {name}")
        if any(row[at].strip() for at in range(used + 1, len(row)) if at >= width or not table.columns[at]):
            spilled.append(number)
        data.examples.append(Example(number, values[0] if len(values) == 1 else tuple(values), named))
    require(bool(data.examples), f"No row of {name} has a text{' and a label' if usual else ''}.")
    if table.above:
        data.warn("skipped-title", f"{table.above} line(s) above the header were not read as data.")
    if skipped:
        data.warn(
            "skipped-rows",
            f"{len(skipped)} row(s) that lack a text or a label, or repeat the header, were skipped: "
            f"{_listed(skipped)}.",
        )
    if spilled:
        message = (
            f"In {len(spilled)} row(s), cells spill into unnamed columns, which were not read: {_listed(spilled)}."
        )
        data.warn("spilled-cells", message + " Quote those texts in the file to have them whole.")
    return data
