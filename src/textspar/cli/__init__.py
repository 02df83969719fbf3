"""The command line. It parses, calls the Python API and prints; heavy modules load only inside a command."""

import sys

from textspar.cli.commands import app
from textspar.core.errors import TextsparError
from textspar.core.text import visible


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="textspar")
    except (TextsparError, OSError) as error:
        print(f"error: {visible(str(error))}", file=sys.stderr)
        sys.exit(2)
