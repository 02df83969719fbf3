"""Copies part of textspar's own source, so that it runs where textspar is not installed."""

import ast
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^([ \t]*from )textspar\.", re.MULTILINE)


def _files(module: str) -> list[Path]:
    """What Python runs to import it. A last part that is no module, but a name within one, adds nothing."""
    parts = module.split(".")[1:]
    places = (_ROOT.joinpath(*parts[: at + 1]) for at in range(len(parts)))
    return [path for place in places for path in (place / "__init__.py", place.with_suffix(".py")) if _exists(path)]


def _exists(path: Path) -> bool:
    """Some file systems would take the class `Pipeline` for the module `pipeline`."""
    return path.is_file() and path.name in (each.name for each in path.parent.iterdir())


@cache
def sources(*modules: str) -> Mapping[str, bytes]:
    """By path, a package of these modules, all of ours that they import, and the layers' tables.

    Only the imports change: they become relative, so that the copy works under any name.
    """
    found = {"__init__.py": b'"""Source files of textspar, copied with their imports made relative."""\n'}
    waiting = [path for module in modules for path in _files(module)]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(_ROOT).as_posix()
        if name in found:
            continue
        source = path.read_text(encoding="utf-8")
        found[name] = _IMPORT.sub(r"\1" + "." * (name.count("/") + 1), source).encode()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("textspar."):
                waiting += [each for alias in node.names for each in _files(f"{node.module}.{alias.name}")]
    for path in (_ROOT / "layers").rglob("*"):
        if path.is_file() and path.suffix not in (".py", ".pyc") and not path.name.startswith("."):
            found[path.relative_to(_ROOT).as_posix()] = path.read_bytes()
    for file in distribution("textspar").files or ():
        if "licenses" in file.parts:
            found[f"licenses/{file.name}"] = file.read_binary()
    return dict(sorted(found.items()))
