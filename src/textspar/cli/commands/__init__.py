"""The commands, a file for each."""

from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer

import textspar
from textspar.cli.command import COMMANDS

_FILES = ("audit", "attack", "predict", "harden", "export", "certify", "report", "study", "augment", "listing")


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


class _Command(_Switches, typer.core.TyperCommand):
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


for _file in _FILES:
    import_module(f"{__name__}.{_file}")
for _name, (_function, _example) in COMMANDS.items():
    app.command(_name, cls=_Command, epilog=f"Example: textspar {_name} {_example}")(_function)
