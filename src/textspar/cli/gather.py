"""The command that gathers the studies' data."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textspar.cli.command import Json, command, print_json, show


@command("gather", example="data sst2 olid")
def gather(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A study's --data-dir. No file in it is replaced.")],
    names: Annotated[list[str] | None, Argument(metavar="SET...", help="Such as sst2. Default: all.")] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="Download https://HOST/PATH as URL/HOST/PATH.")] = None,
    as_json: Json = False,
) -> None:
    """Download and check the public data of the project's studies."""
    from textspar.reports import terminal
    from textspar.studies import gather as gathering

    files = []
    for each in gathering.gather(folder, names or (), mirror):
        line = terminal.plain(f"{each.file}: {each.state}. {each.note}", "red" if each.state == "failed" else "")
        show(line, stderr=as_json)
        files.append(each._asdict())
    if as_json:
        print_json(files)
    raise typer.Exit(3 if any(each["state"] == "failed" for each in files) else 0)
