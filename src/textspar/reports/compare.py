"""`report`: one run's page, or several runs compared on the same rows."""

import os
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from textspar import files
from textspar.auditing import stats
from textspar.auditing.result import Audit
from textspar.auditing.summary import by_row, is_clean, survived
from textspar.specs import require


def compare(audits: Mapping[str, Audit]) -> dict[str, Any]:
    """Each later run against the first, with a paired test, on the rows and attacks that all have finished."""
    attacks = [
        name
        for name in next(iter(audits.values())).summary["attacks"]
        if all(name in a.summary["attacks"] for a in audits.values())
    ]
    require(bool(attacks), "These runs have no attack in common, so they cannot be compared.")
    tables = {
        name: {
            (number, row[0].original): row
            for number, row in by_row([r for r in audit.results if r.attack in attacks]).items()
            if len(row) == len(attacks)
        }
        for name, audit in audits.items()
    }
    first, *others = tables
    shared = [key for key in tables[first] if all(key in table for table in tables.values())]
    require(
        bool(shared),
        "These runs have no row in common. Audit each model on the same file, with the same -n and --seed.",
    )

    def flags(name: str) -> dict[str, list[bool]]:
        rows = [tables[name][key] for key in shared]
        each = {attack: [survived([r for r in row if r.attack == attack]) for row in rows] for attack in attacks}
        return {"clean": list(map(is_clean, rows)), **each, "worst case": list(map(survived, rows))}

    base = flags(first)
    tests = {
        name: {
            key: {"first": fmean(base[key]), "second": fmean(own), **stats.paired(base[key], own)}
            for key, own in flags(name).items()
        }
        for name in others
    }
    return {"first": first, "examples": len(shared), "against_first": tests}


def open_runs(runs: tuple[str | os.PathLike[str] | Audit, ...]) -> dict[str, Audit]:
    audits = {
        f"{number}. {run.summary['model']}" if isinstance(run, Audit) else os.fspath(run): run
        if isinstance(run, Audit)
        else Audit.open(run)
        for number, run in enumerate(runs, 1)
    }
    require(len(audits) == len(runs) > 0, "Name one run or more, each once.")
    return audits


def report(*runs: str | os.PathLike[str] | Audit, out: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """One run's summary, or the comparison of several with the first. With `out`, also write the page there."""
    from textspar.reports.html import page

    audits = open_runs(runs)
    if out is not None:
        require(
            Path(out).suffix.lower() in (".html", ".htm"),
            f"The report is one page: --out should end in .html, not be {out}.",
        )
        files.write_atomically(Path(out), page(audits))
    return compare(audits) if len(audits) > 1 else next(iter(audits.values())).summary
