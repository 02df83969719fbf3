"""The conditions that an audit must meet. None changes what an attack finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from textspar.core.specs import convert, require
from textspar.settings.data import StrPath
from textspar.settings.declaration import Rule, Setting

_GROUP = "Gates, which exit with 1 when they fail"


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    fail_under: Annotated[
        float | str | Sequence[float | str] | None,
        Setting(
            "Fail if fewer of the rows are shown to hold. Repeat for several classes.",
            metavar="[LABEL=]SHARE", typed=list[str] | None, group=_GROUP,
        ),
    ] = None  # fmt: skip
    baseline: Annotated[
        StrPath | None,
        Setting(
            "Repeat this run's rows, attacks and settings, and fail if a figure is conclusively worse.",
            metavar="RUN", typed=Path | None, group=_GROUP,
        ),
    ] = None  # fmt: skip
    max_false_positives: Annotated[
        float | None,
        Setting(
            "Fail if more of the other rows get the class of --only-label.",
            Rule("a fraction of 1, such as 0.02", lambda share: 0 <= share <= 1), metavar="SHARE", group=_GROUP,
        ),
    ] = None  # fmt: skip

    def __post_init__(self) -> None:
        self.floors()

    def floors(self) -> list[tuple[str | None, float]]:
        """Each --fail-under as its class, if it names one, and its share."""
        given = [self.fail_under] if isinstance(self.fail_under, str | int | float) else self.fail_under or ()
        return [_floor(str(each)) for each in given]


def _floor(written: str) -> tuple[str | None, float]:
    label, _, level = written.rpartition("=")
    value = convert(level, float, "--fail-under")
    require(value <= 1, f"--fail-under is a fraction of 1, such as 0.4, not {level}.")
    return label or None, value
