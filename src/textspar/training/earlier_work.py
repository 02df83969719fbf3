"""Decides whether a finished model can be reused, and whether unfinished training can go on.

Work is reused only if it is this very job's. Where that cannot be checked in full, `--overwrite` starts afresh, and
without it a warning names what was taken on trust.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from textspar.core import files
from textspar.core.specs import require
from textspar.models import folder
from textspar.records.model import ModelDescription
from textspar.training.job import Job
from textspar.training.loop import Diverged

_JOB = "job.txt"


class Work(NamedTuple):
    folder: Path
    digest: str  # of the job that began it
    caveat: str  # empty if it is known to be this job's


def _unchecked(job: Job, stored: str | None) -> list[str] | None:
    """What a stored digest leaves open about this job; None if it is another job's."""
    if stored == job.digest:
        return job.undeclared()
    if stored and stored == job.first_release_digest():
        return job.undeclared() + [f"the contents of {path}" for path in job.named_files()]
    return None


def _caveat(unchecked: list[str]) -> str:
    return f" A change in {' or '.join(unchecked)} would go unnoticed: --overwrite trains afresh." if unchecked else ""


def require_ours(out: Path) -> None:
    require(
        not files.holds_other_work(out, folder.DESCRIPTION),
        f"{out} already holds other work. Choose another --out; nothing was changed.",
    )


def finished(out: Path, job: Job, overwrite: bool) -> str | None:
    """If `out` holds this job's model, whole, a message that says so. Refuses any other model without `overwrite`."""
    require_ours(out)
    try:
        if not (stored := folder.describe(str(out))):
            return None
        unchecked = _unchecked(job, stored.get("job"))
        if unchecked is not None and _same_model(out, stored, job) and not (unchecked and overwrite):
            return f"{out} already held this job's model, so nothing was trained or saved.{_caveat(unchecked)}"
    except folder.Damaged as error:
        require(overwrite, f"{error} Pass --overwrite to make the model again.")
    require(overwrite, f"{out} already holds another model. Choose another --out, or pass --overwrite.")
    return None


def _same_model(out: Path, stored: ModelDescription, job: Job) -> bool:
    """Checks what the folder itself can show. Raises `Damaged` if it is not as it was saved."""
    if stored.get("defenses") != job.written_defenses or stored.get("labels") != job.model.labels:
        return False
    if "checksums" in stored:
        folder.verify(out, stored["checksums"])
        return True
    return job.check_folder_without_checksums(out)


@contextmanager
def work_folder(out: Path, job: Job, overwrite: bool) -> Iterator[Work]:
    """Holds the folder of checkpoints beside `out`. It is removed once there is nothing to resume."""
    path, spent = out.with_name(f".{out.name}.partial"), False
    try:
        with files.claim(path, _JOB):
            work = _resume_or_begin(path, job, overwrite)
            try:
                yield work
                spent = True
            except Diverged:  # going on would only diverge again
                spent = True
                raise
            finally:
                if spent:
                    files.empty(path, _JOB)
    finally:
        if spent:
            files.remove_released(path)


def _resume_or_begin(path: Path, job: Job, overwrite: bool) -> Work:
    stored = (path / _JOB).read_text(errors="replace") if (path / _JOB).exists() else ""
    unchecked = _unchecked(job, stored)
    if unchecked is not None and not (unchecked and overwrite):
        return Work(path, stored if unchecked else job.digest, _caveat(unchecked))
    require(
        overwrite or not any(path.glob("**/*.safetensors")),
        f"{path} holds unfinished training with other settings. Run that command to finish it, or pass --overwrite.",
    )
    files.empty(path, _JOB)
    files.write_atomically(path / _JOB, job.digest)
    return Work(path, job.digest, "")
