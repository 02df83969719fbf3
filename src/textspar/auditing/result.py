"""What `audit` returns."""

import os
from dataclasses import dataclass
from pathlib import Path

from textspar.attacks.outcome import Result
from textspar.auditing import folder
from textspar.auditing.records import Summary, Verdict
from textspar.auditing.summary import summarise
from textspar.auditing.verdict import verdict
from textspar.data import labels
from textspar.errors import TextsparError


@dataclass(repr=False)
class Audit:
    summary: Summary  # as in summary.json
    results: list[Result]  # as in results.jsonl

    @classmethod
    def open(cls, run: str | os.PathLike[str]) -> "Audit":
        """Read a run folder."""
        description, results = folder.read(Path(run))
        return cls(summarise(description, results), results)

    @property
    def clean_accuracy(self) -> float | None:
        return self.summary["clean_accuracy"]

    @property
    def accuracy_under_attack(self) -> float | None:
        """The worst case for each example over all the attacks run."""
        return self.summary["accuracy_under_attack"]

    def verdict(self, label: str | None = None) -> Verdict:
        """What the run shows, about all its rows or those of one class."""
        if label is None:
            return verdict(self.summary, self.results)
        names = self.summary["labels"]
        index = labels.find(label, names, "--fail-under", self.summary.get("data_classes"))
        return verdict(self.summary, self.results, names[index])

    def gate_accuracy(self, label: str | None = None) -> float:
        """The share of rows shown to hold, of one class if named. It is 0 for a run that can show nothing."""
        share = self.verdict(label)["gate_accuracy"]
        if share is None:
            whose = f" of the class {label}" if label else ""
            raise TextsparError(f"No row{whose} was attacked, so there is nothing to gate on.")
        return share

    def __repr__(self) -> str:
        from textspar.reports.terminal import as_text, audit_view

        return as_text(audit_view(self))

    def _repr_html_(self) -> str:
        from textspar.reports.html import framed, page

        return framed(page({"": self}))
