"""The settings of `export`."""

from dataclasses import dataclass
from typing import Annotated

from textspar.settings.declaration import WHOLE, Rule, Setting

_SHARE = Rule("from 0 to 1", lambda value: 0 <= value <= 1)


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    version: Annotated[str, Setting("The package's version.")] = "1.0.0"
    int8: Annotated[bool, Setting("Store a network in 8 bits: a quarter of the size, and slightly other scores.")] = (
        False
    )
    max_changed: Annotated[float, Setting("The share of the check's decisions that --int8 may change.", _SHARE)] = 0.02
    n: Annotated[
        int | None,
        Setting("Rows of --data to check on. Default: 200, or 10 for a model that votes.", WHOLE, flags=("-n",)),
    ] = None
    overwrite: Annotated[bool, Setting("Replace a wheel of this name and version that holds another model.")] = False
