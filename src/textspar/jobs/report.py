"""`report`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textspar.core import files
from textspar.core.specs import require
from textspar.reports import exports
from textspar.reports.audit import Audit
from textspar.reports.compare import compare


def open_runs(runs: Sequence[str | os.PathLike[str] | Audit]) -> dict[str, Audit]:
    audits = {
        f"{number}. {run.summary['model']}" if isinstance(run, Audit) else os.fspath(run): run
        if isinstance(run, Audit)
        else Audit.open(run)
        for number, run in enumerate(runs, 1)
    }
    require(len(audits) == len(runs) > 0, "Name one run or more, each once.")
    return audits


def report(*runs: str | os.PathLike[str] | Audit, out: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """Show a run again, or compare later runs with the first on the rows and attacks that they share.

    Args:
        runs: Run folders, or what `audit` returned.
        out: Where to write the page, which ends in .html.

    Returns:
        One run's summary. For several, `against_first` has each figure's difference, its test and its `reading`, and
        `differences` says why two runs cannot be ranked, if they cannot.

    Examples:
        >>> def spam(texts):
        ...     return [0.9 if "prize" in text else 0.1 for text in texts]
        >>> rows = [(f"claim prize {number}", "1") for number in range(20)]
        >>> before = textspar.audit(spam, rows, "unicode")
        >>> after = textspar.audit(textspar.load(spam, layers=["normalize"]), rows, "unicode")
        >>> [tests["unicode"]["reading"] for tests in textspar.report(before, after)["against_first"].values()]
        ['better']
    """
    from textspar.reports.html import page

    audits = open_runs(runs)
    if out is not None:
        require(
            Path(out).suffix.lower() in (".html", ".htm"),
            f"The report is one page: --out should end in .html, not be {out}.",
        )
        exports.require_replaceable(Path(out), "<title>textspar")
        files.write_atomically(Path(out), page(audits))
    return dict(compare(audits) if len(audits) > 1 else next(iter(audits.values())).summary)
