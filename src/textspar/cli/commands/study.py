"""`textspar study`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

import textspar
from textspar.cli.command import Json, command
from textspar.cli.output import print_json, show
from textspar.settings.others import StudySettings


@command("study", StudySettings, example="studies/every-defense.toml --data-dir data --dry-run")
def study(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The study's grid.")],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train and audit a grid of data sets, models, defenses and seeds."""
    from textspar.jobs.studies import views

    result = textspar.study(file, **options)
    print_json(result) if as_json else show(views.terminal_view(result))
    raise typer.Exit(3 if result.get("failed") else 0)
