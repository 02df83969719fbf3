"""The command line. It parses, calls the Python API and prints; heavy modules load only inside a command."""

import gc
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer

import textspar
from textspar.cli import build, evaluate, gather
from textspar.core.errors import TextsparError
from textspar.core.text import visible

# At Python's own, imports and searches spend much of their time on looking for garbage among objects that last.
GC_THRESHOLDS = (50_000, 10, 10)
COMMANDS = {
    command.name: command
    for command in (  # in the order of --help
        evaluate.audit,
        evaluate.attack,
        evaluate.predict,
        evaluate.scan,
        build.harden,
        build.export,
        evaluate.certify,
        evaluate.report,
        evaluate.study,
        gather.gather,
        build.augment,
        evaluate.list_all,
    )
}


class _Switches:
    def get_params(self, ctx: Any) -> Any:
        """A switch takes no value, so --help names none."""
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = " "
        return parameters


class _Group(_Switches, typer.core.TyperGroup):
    pass


class _Subcommand(_Switches, typer.core.TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """--ray may come without its address."""
        for at, word in reversed(list(enumerate(args))):
            if word == "--ray" and (at + 1 == len(args) or args[at + 1].startswith("-")):
                args[at] = "--ray=local"
        return super().parse_args(ctx, args)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"textspar {version('textspar')}")
        raise typer.Exit


app = typer.Typer(
    cls=_Group, help=textspar.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


for _each in COMMANDS.values():
    app.command(_each.name, cls=_Subcommand, epilog=f"Example: textspar {_each.name} {_each.example}")(_each.run)


def main() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="textspar")
    except (TextsparError, OSError) as error:
        print(f"error: {visible(str(error))}", file=sys.stderr)
        sys.exit(2)
