"""The answers that a run has paid for, and its count of calls. Lines are only ever added."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from textspar.core import files
from textspar.core.text import Input

NAME = ".answers.jsonl"  # hidden, since it is written before the folder is a run's
Steadiness = Literal["steady", "jitters", "random"]


class Answer(NamedTuple):
    scores: list[float]
    predicted: int
    settled: bool  # False while it has only steered a search


class Ledger:
    """Those of one model. Without a folder, they are kept in memory alone."""

    def __init__(self, folder: Path | None = None, model: str = "") -> None:
        self.path, self.model = folder and folder / NAME, model
        self.calls = 0
        self.answers: dict[Input, Answer] = {}
        self.labels: list[str] = []
        self.steadiness: Steadiness | None = None
        for line in self.path.read_bytes().splitlines() if self.path and self.path.is_file() else ():
            with suppress(ValueError, KeyError, TypeError):  # a line torn by a kill
                entry = json.loads(line)
                if entry["model"] == model:
                    self.calls, self.labels = self.calls + entry["calls"], entry["labels"]
                    self.steadiness = entry["steadiness"]
                    for value, *answer in entry["answers"]:
                        self.answers[value if isinstance(value, str) else tuple(value)] = Answer(*answer)

    def note(self, calls: int, labels: Sequence[str], answers: Mapping[Input, Answer]) -> None:
        """`calls` is the run's count so far. A line holds its change, so two writers cannot hide each other's."""
        change, self.calls, self.labels = calls - self.calls, calls, list(labels)
        self.answers |= answers
        if not self.path:
            return
        entry = {"model": self.model, "calls": change, "labels": self.labels, "steadiness": self.steadiness}
        line = json.dumps(entry | {"answers": [[value, *answer] for value, answer in answers.items()]})
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write(f"\n{line}")
        except OSError as error:
            raise files.cannot_write(self.path, error) from error
