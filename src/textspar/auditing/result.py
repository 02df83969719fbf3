"""What `audit` returns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textspar.attacks.outcome import Result
from textspar.auditing import folder
from textspar.auditing.summary import by_row, proven, summarise
from textspar.data import labels
from textspar.specs import require


@dataclass(repr=False)
class Audit:
    summary: dict[str, Any]  # as in summary.json
    results: list[Result]  # as in results.jsonl

    @classmethod
    def open(cls, run: str | os.PathLike[str]) -> "Audit":
        """Read a run folder."""
        description, results = folder.read(Path(run))
        return cls(summarise(description, results), results)

    @property
    def clean_accuracy(self) -> float:
        return self.summary["clean_accuracy"]

    @property
    def accuracy_under_attack(self) -> float:
        """The worst case for each example over all the attacks run."""
        return self.summary["accuracy_under_attack"]

    def gate_accuracy(self, label: str | None = None) -> float:
        """Accuracy under attack, of one class if named. Errors and untested rows count against it."""
        names = self.summary["labels"]
        wanted = (
            names
            if label is None
            else [names[labels.find(label, names, "--fail-under", self.summary.get("data_classes"))]]
        )
        rows = [row for row in by_row(self.results).values() if row[0].label in wanted]
        require(
            bool(rows),
            f"No row{f' of the class {label}' if label else ''} was attacked, so there is nothing to gate on.",
        )
        return sum(map(proven, rows)) / len(rows)

    def __repr__(self) -> str:
        from textspar.reports.terminal import as_text, audit_view

        return as_text(audit_view(self))

    def _repr_html_(self) -> str:
        from textspar.reports.html import framed, page

        return framed(page({"": self}))
