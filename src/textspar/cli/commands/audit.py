"""`textspar audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import textspar
from textspar.cli.command import Attacks, Data, Json, Model, command
from textspar.cli.output import print_json, show
from textspar.core.files import write_atomically
from textspar.core.specs import convert, require
from textspar.settings.audit import AuditSettings
from textspar.settings.data import DataOptions
from textspar.settings.model import ModelOptions


def _gate(written: str) -> tuple[str | None, float]:
    label, _, level = written.rpartition("=")
    value = convert(level, float, "--fail-under")
    require(value <= 1, f"--fail-under is a fraction of 1, such as 0.4, not {level}.")
    return label or None, value


@command(
    "audit", AuditSettings, DataOptions, ModelOptions, example="models/spam test.csv --only-label spam --out runs/first"
)
def audit(
    model: Model,
    data: Data,
    attacks: Attacks = None,
    as_json: Json = False,
    fail_under: Annotated[
        list[str] | None, Option(metavar="[LABEL=]SHARE", help="Exit with 1 if fewer of the rows are shown to hold.")
    ] = None,
    log_to_csv: Annotated[Path | None, Option(help="Also write the results with TextAttack's columns.")] = None,
    **options: Any,
) -> None:
    """Attack a model on a data file, and report how its accuracy holds."""
    from textspar.reports import exports, terminal

    gates = [_gate(written) for written in fail_under or ()]
    if log_to_csv:
        exports.require_replaceable(log_to_csv, exports.LOG_START)
    result, out = textspar.audit(model, data, attacks, **options), options["out"]
    if as_json:
        print_json(result.summary)
    else:
        show(terminal.audit_view(result), *([terminal.plain(f"Report: {out / 'report.html'}")] if out else []))
    if log_to_csv:
        exports.require_replaceable(log_to_csv, exports.LOG_START)  # it may be a file of the run folder
        write_atomically(log_to_csv, exports.textattack_csv(result))
    failed = [(label, level, value) for label, level in gates if (value := result.gate_accuracy(label)) < level]
    for label, level, value in failed:
        whose = f" of {label}" if label else ""
        why = (
            result.verdict(label)["doubt"] or "Errors, untested rows and rows that ran out of queries count against it."
        )
        message = f"Gate failed: the share{whose} shown to hold is {value:.3f}, under {level}. {why}"
        show(terminal.plain(message, "red"), stderr=True)
    raise typer.Exit(1 if failed else 3 if any(each.status == "error" for each in result.results) else 0)
