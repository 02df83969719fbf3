"""The run folder. Every finished (row, attack) is on disk at once, so a killed run loses nothing."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from textspar import files
from textspar.attacks.outcome import Result
from textspar.auditing.summary import FORMAT
from textspar.errors import TextsparError
from textspar.specs import require

RUN, RESULTS = "run.json", "results.jsonl"


def _line(result: Result) -> str:
    return json.dumps(vars(result)) + "\n"


def _result(line: bytes) -> Result:
    record = json.loads(line)
    known: dict[str, Any] = {each.name: record[each.name] for each in fields(Result) if each.name in record}
    known |= {key: tuple(known[key]) for key in ("original", "adversarial") if isinstance(known[key], list)}
    return Result(**known)


def read(folder: Path) -> tuple[dict[str, Any], list[Result]]:
    require(
        (folder / RUN).is_file(), f"{folder} is not a run folder: it has no {RUN}. Make one with textspar audit --out."
    )
    try:
        run = json.loads((folder / RUN).read_bytes())
        require(
            run["format"] <= FORMAT, f"{folder} has format {run['format']}, from a newer textspar. Upgrade to open it."
        )
        # What follows the last line break is a line torn by a kill.
        lines = (folder / RESULTS).read_bytes().split(b"\n")[:-1] if (folder / RESULTS).exists() else []
        return run, list({(each.attack, each.row): each for each in map(_result, filter(bytes.strip, lines))}.values())
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise TextsparError(f"The run folder {folder} is damaged: {error!r}") from error


class Log:
    """The results so far; with a folder, also on disk."""

    def __init__(self, run: dict[str, Any], results: list[Result], folder: Path | None) -> None:
        self.run, self.results, self.folder = run, results, folder

    def add(self, result: Result) -> None:
        self.results.append(result)
        if self.folder:
            try:
                with (self.folder / RESULTS).open("a") as file:
                    file.write(_line(result))
            except OSError as error:
                raise files.cannot_write(self.folder / RESULTS, error) from error

    def save_run(self) -> None:
        if self.folder:
            files.write_atomically(self.folder / RUN, json.dumps(self.run, indent=1))

    def tidy(self) -> None:
        """Put the results in order, each once."""
        names = list(self.run["identity"]["attacks"])
        self.results.sort(key=lambda result: (names.index(result.attack), result.row))
        self.save_run()
        if self.folder:
            files.write_atomically(self.folder / RESULTS, "".join(map(_line, self.results)))


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changed = [key for key, value in new["identity"].items() if old["identity"].get(key) != value]
    before, now = np.array(old["probe"]), np.array(new["probe"])
    if not changed and (before.shape != now.shape or not np.allclose(before, now, atol=0.02)):
        return ["model"]
    return changed


@contextmanager
def open_log(run: dict[str, Any], folder: Path | None) -> Iterator[Log]:
    run = json.loads(json.dumps(run))
    if folder is None:
        yield Log(run, [], None)
        return
    with files.claim(folder, RUN):
        results: list[Result] = []
        if (folder / RUN).exists():
            old, results = read(folder)
            changed = _differences(old, run)
            require(
                not changed,
                f"{folder} holds a run that differs in its {' and '.join(changed)}. "
                "Choose another --out; nothing was changed.",
            )
            run |= {"seconds": old["seconds"], "usage": old["usage"]}
        log = Log(run, [result for result in results if result.status != "error"], folder)
        log.tidy()
        yield log
