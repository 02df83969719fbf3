"""The errors that textspar raises on purpose."""

import importlib
from types import ModuleType


class TextsparError(ValueError):
    """Bad input or usage. The message names the cause; the command line prints it and exits with status 2."""


class ModelError(TextsparError):
    """A model failed on some texts. An audit records it for the row and goes on."""


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TextsparError(
            f"This needs the '{extra}' extra ({module} is missing). "
            f'In your copy of the textspar source, run: pip install ".[{extra}]"'
        ) from error
