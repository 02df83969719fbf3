"""The arguments and flags that several commands share."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from contextvars import ContextVar
from typing import Annotated, Any, TextIO

import typer
from typer import Argument, Option

from textspar.errors import TextsparError

Model = Annotated[
    str, Argument(metavar="MODEL", help="A Hugging Face name or folder, a folder from harden, file.py:name, or a URL.")
]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="CSV, TSV, text lines, JSONL, JSON, Parquet or xlsx; a folder per class; or hf:NAME[:CONFIG]:SPLIT.",
    ),
]
Attacks = Annotated[
    list[str] | None,
    Option("--attack", "--recipe", "-r", help="name or name:key=value,... Repeat for several. Default: standard."),
]
Count = Annotated[str, Option("-n", "--num-examples", metavar="N|all", help="Rows to use: a seeded sample.")]
First = Annotated[bool, Option("--first", help="Take the first rows, not a sample.")]
Seed = Annotated[int, Option(help="Fixes the sample and every random choice.")]
Queries = Annotated[
    int | None, Option("--queries", "--query-budget", "-q", help="The most queries for one row under one attack.")
]
Target = Annotated[str | None, Option(metavar="LABEL", help="Succeed only by reaching this class.")]
Threshold = Annotated[
    float | None, Option(help="The probability from which the second class, or that of --only-label, is the decision.")
]
Protect = Annotated[list[str] | None, Option(metavar="REGEX", help="Never edit what this matches. Repeat for several.")]
Json = Annotated[bool, Option("--json", help="Print JSON on standard output.")]
Ray = Annotated[
    str | None, Option(metavar="[ADDRESS]", help="Spread the work over a Ray cluster; without an address, a local one.")
]

OUTPUT: ContextVar[TextIO] = ContextVar("output")
"""The real standard output. While a command runs, whatever a user's model prints goes to standard error."""

Group = dict[str, tuple[Any, Any]]


def _group(panel: str, **flags: tuple[Any, Any, str]) -> Group:
    def option(name: str, kind: Any, text: str) -> Any:
        flag = "--header/--no-header" if name == "header" else f"--{name.replace('_', '-')}"
        return Annotated[kind, Option(flag, help=text, rich_help_panel=panel)]

    return {name: (option(name, kind, text), default) for name, (kind, default, text) in flags.items()}


DATA = _group(
    "Reading the data",
    text=(list[str] | None, None, "The text column. Give it twice for pairs."),
    label=(str | None, None, "The label column."),
    label_map=(str | None, None, "The data's classes as the model's: ham=LABEL_0,spam=LABEL_1."),
    encoding=(str | None, None, "Needed only beyond UTF-8, UTF-16 and Windows-1252."),
    header=(bool, True, "Without a header, the columns are called 1, 2, ..."),
    delimiter=(str | None, None, "One character, tab, or none for a text on each line. Default: found from the file."),
    labels_file=(list[str] | None, None, "A label on each line, for a file of texts. Give it again for --validation."),
    keep_minus_one=(bool, False, "-1 is a class. Beside 0 and 1 it otherwise marks a row without a label."),
)
MODEL = _group(
    "Running the model",
    labels=(str | None, None, "The model's class names in order: ham,spam."),
    scores=(str | None, None, "What a function returns: probabilities (the default) or logits."),
    device=(str | None, None, "cpu, cuda, cuda:1, ... Default: CUDA if present."),
    precision=(str, "fast", "fast: searches use quicker arithmetic where it agrees with the model. exact: never."),
    max_length=(int | None, None, "The most tokens of a text that the model reads."),
    http=(
        str | None,
        None,
        "An endpoint's batch, concurrency, rate, timeout, retries, request and response, as key=value,...",
    ),
    trust_remote_code=(bool, False, "Let a Hugging Face model run its own code."),
    allow_pickle=(bool, False, "Open a .pkl or .joblib model, which can run any code."),
)


def command(app: typer.Typer, name: str, *groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a command whose `**options` are the flags of these groups."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
        shared = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for group in groups
            for key, (kind, default) in group.items()
        ]

        @functools.wraps(function)
        def run(**values: Any) -> None:
            OUTPUT.set(sys.stdout)
            try:
                with redirect_stdout(sys.stderr):
                    function(**values)
            except SystemExit as error:  # whatever its status, it must not pass for a finished command
                raise TextsparError(f"Code from one of your files called sys.exit({error.code!r}).") from error
            except KeyboardInterrupt:
                resumable = name == "study" or (name in ("audit", "harden") and values["out"])
                advice = " Finished work is saved: run the same command to resume." if resumable else ""
                print(
                    f"\nInterrupted.{advice or ' With --out, an audit can be resumed.' * (name == 'audit')}",
                    file=sys.stderr,
                )
                raise typer.Exit(130) from None

        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
        return app.command(name, cls=_Command)(run)

    return register


class _Command(typer.core.TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """--ray may come without its address."""
        for at, word in reversed(list(enumerate(args))):
            if word == "--ray" and (at + 1 == len(args) or args[at + 1].startswith("-")):
                args[at] = "--ray=local"
        return super().parse_args(ctx, args)


def count(text: str) -> int | None:
    if text in ("all", "-1"):
        return None
    if not text.isdecimal() or len(text) > 18 or int(text) < 1:
        raise TextsparError(f"-n takes a number of 1 or more, or 'all', not '{text}'.")
    return int(text)
