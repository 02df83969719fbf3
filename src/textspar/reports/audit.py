"""What `audit` returns."""

import os
from dataclasses import dataclass
from pathlib import Path

from textspar.core.errors import TextsparError
from textspar.data import labels
from textspar.records import run_folder
from textspar.records.result import Result
from textspar.records.run import Summary, Verdict
from textspar.reports.summary import summarise
from textspar.reports.verdict import verdict


@dataclass(repr=False)
class Audit:
    """The outcome of an audit: `summary` is the dictionary of summary.json, and `results` the lines of results.jsonl.

    Examples:
        >>> def spam(texts):
        ...     return [0.9 if "prize" in text else 0.1 for text in texts]
        >>> _ = textspar.audit(spam, [("claim your prize", "1"), ("see you soon", "0")], "typos", out="run")
        >>> audit = textspar.Audit.open("run")
        >>> audit.clean_accuracy, audit.gate_accuracy(), audit.verdict()["kind"]
        (1.0, 0.5, 'easily-fooled')
    """

    summary: Summary  # as in summary.json
    results: list[Result]  # as in results.jsonl

    @classmethod
    def open(cls, run: str | os.PathLike[str]) -> "Audit":
        """Read a run folder."""
        description, results = run_folder.read(Path(run))
        return cls(summarise(description, results), results)

    @property
    def clean_accuracy(self) -> float | None:
        """The share of rows that are right before any edit."""
        return self.summary["clean_accuracy"]

    @property
    def accuracy_under_attack(self) -> float | None:
        """The worst case for each example over all the attacks run."""
        return self.summary["accuracy_under_attack"]

    @property
    def passed(self) -> bool:
        """Whether gates were set, and all of them passed. `summary["gates"]` says why."""
        return "gates" in self.summary and all(gate["passed"] for gate in self.summary["gates"])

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
