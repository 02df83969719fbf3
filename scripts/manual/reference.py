"""The lists of flags and of public names, from the source."""

import importlib
import inspect
from collections import defaultdict
from pathlib import Path

import typer

import textspar
from manual.results import markdown
from textspar.cli.commands import app


def _prose(text):
    return " ".join((text or "").split()).replace("<", "&lt;")


def _row(parameter, keywords):
    if parameter.param_type_name == "argument":
        written, default = f"`{parameter.metavar}`", None
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
        written = ", ".join(f"`{flag}`" for flag in [parameter.opts[0] + value, *parameter.opts[1:]])
        written += "".join(f", `{flag}`" for flag in parameter.secondary_opts)
        default = None if parameter.is_flag else parameter.default
    meaning = _prose(parameter.help) + ("" if default is None else f" Default: {default}.")
    return written, f"`{parameter.name}`" if parameter.name in keywords else "", meaning


def _command(name, command):
    keywords = inspect.signature(getattr(textspar, name)).parameters if name in textspar.__all__ else ()
    groups = defaultdict(list)
    for parameter in command.params:
        groups[parameter.rich_help_panel or "Arguments and output"].append(_row(parameter, keywords))
    tables = [markdown([group, "In Python", "Meaning"], rows) for group, rows in groups.items()]
    example = command.epilog.removeprefix("Example: ")
    return "\n".join([f"## {name}\n\n{_prose(command.help)}\n\n```sh\n{example}\n```\n", *tables])


def flags():
    """Each command, with its example and all that --help shows."""
    return "\n".join(_command(*each) for each in typer.main.get_command(app).commands.items())


def _summary(part):
    """A class without a docstring is described by its file, if it has one to itself, or else by its members."""
    own, home = (part.__doc__ or "").strip(), inspect.getmodule(part)
    if own and not own.startswith(f"{part.__name__}("):
        return own.partition("\n\n")[0]
    if home.__name__.endswith(f".{part.__name__.lower()}"):
        return home.__doc__.strip().partition("\n\n")[0]
    members = dict.fromkeys([*inspect.get_annotations(part), *vars(part)])
    return f"Has {', '.join(f'`{name}`' for name in members if not name.startswith('_'))}."


def names(module):
    """Each public name of a module, linked to its source."""
    public = importlib.import_module(module)
    parts = {name: getattr(public, name) for name in public.__all__}
    rows = [
        (f"[`{name}`](../src/{Path(*part.__module__.split('.')).as_posix()}.py)", _prose(_summary(part)))
        for name, part in parts.items()
    ]
    return markdown(["Name", "What it is"], rows)
