"""Printing results."""

import json
import sys
from contextvars import ContextVar
from typing import Any, TextIO

OUTPUT: ContextVar[TextIO] = ContextVar("output")
"""The real standard output. While a command runs, whatever a user's model prints goes to standard error."""


def show(*views: Any, stderr: bool = False) -> None:
    from rich.console import Console

    for view in views:
        Console(file=sys.stderr if stderr else OUTPUT.get(), highlight=False).print(view)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2), file=OUTPUT.get())
