"""What a package requires, as the releases that are installed here."""

import os
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution, PackagePath, distribution, version
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version


def at_least(name: str) -> str:
    return f"{name}>={Version(version(name)).public}"


def same_major(name: str) -> str:
    """For a library whose next major release changes the calls that a package makes."""
    return f"{at_least(name)},<{Version(version(name)).major + 1}"


def exactly(name: str) -> str:
    """For a library whose objects are pickled: another release may read them wrongly."""
    return f"{name}=={Version(version(name)).public}"


class Footprint(NamedTuple):
    modules: frozenset[str]  # the top-level names that can be imported
    size: int  # in bytes, with compiled files


def _with_dependencies(requirements: Iterable[str]) -> list[Distribution]:
    found: dict[tuple[str, str], Distribution] = {}
    waiting = list(map(Requirement, requirements))
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        for extra in ("", *wanted.extras):
            if (name, extra) not in found:
                found[name, extra] = distribution(name)
                needs = map(Requirement, found[name, extra].requires or ())
                waiting += [each for each in needs if not each.marker or each.marker.evaluate({"extra": extra})]
    return [each for (_, extra), each in found.items() if not extra]


def _size(file: PackagePath) -> int:
    return os.path.getsize(path) if os.path.isfile(path := str(file.locate())) else 0


def footprint(requirements: Iterable[str]) -> Footprint:
    """Of an environment with only these requirements and the standard library."""
    files = [file for each in _with_dependencies(requirements) for file in each.files or ()]
    modules = {file.parts[0].partition(".")[0] for file in files} | sys.stdlib_module_names
    return Footprint(frozenset(modules), sum(map(_size, files)))
