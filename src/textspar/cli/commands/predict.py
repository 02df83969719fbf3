"""`textspar predict`."""

from typing import Any

import typer

from textspar.cli.command import Data, Json, Model, command
from textspar.cli.output import print_json, show
from textspar.core.text import fields_of
from textspar.settings.data import DataOptions
from textspar.settings.declaration import split
from textspar.settings.model import ModelOptions


def _predicted(answer: str | list[str] | None) -> str:
    from textspar.core.heads import written

    return written(answer) if isinstance(answer, list) else answer or "error"


def _probability(answer: str | list[str] | None, chances: dict[str, float]) -> str:
    shown = [chances[name] for name in answer] if isinstance(answer, list) else [max(chances.values())]
    return ", ".join(f"{chance:.3f}" for chance in shown)


@command("predict", DataOptions, ModelOptions, example="models/spam messages.csv --json")
def predict(model: Model, data: Data, as_json: Json = False, **options: Any) -> None:
    """Classify each row of a data file."""
    from textspar.data import examples
    from textspar.jobs.predict import opened_for, predictions
    from textspar.reports import terminal

    data_options, model_options = split(options, DataOptions, ModelOptions)
    table = examples.read(data, data_options, labelled=False)
    rows = predictions(opened_for(model, model_options, table), table)
    show(*terminal.warnings_view(table.warnings), stderr=True)
    if as_json:
        print_json(rows)
    else:
        cells = (
            [
                _predicted(row["predicted"]) + " (flagged)" * row["flagged"],
                row.get("error") or _probability(row["predicted"], row["probabilities"]),
                " ‖ ".join(fields_of(row["text"])),
            ]
            for row in rows
        )
        show(terminal.table(["predicted", "probability", "text"], cells))
    raise typer.Exit(3 if any("error" in row for row in rows) else 0)
