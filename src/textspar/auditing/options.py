"""The settings of `attack`, `audit` and `certify`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from textspar.settings import AT_LEAST_1, FRACTION, Rule, Setting
from textspar.specs import require

StrPath = str | os.PathLike[str]
_SAMPLE, _ATTACKER, _RUN = "Choosing the rows", "What the attacker may do", "Running and saving"


def count(text: str) -> int | None:
    """The value of -n."""
    require(text in ("all", "-1") or text.isdecimal(), f"-n takes a number of 1 or more, or 'all', not '{text}'.")
    require(text.strip("0") != "", f"-n takes a number of 1 or more, or 'all', not '{text}'.")
    return int(text) if text.isdecimal() else None


@dataclass(frozen=True, kw_only=True)
class Seeded:
    seed: Annotated[int, Setting("Fixes the sample and every random choice.", group=_SAMPLE, compared=False)] = 0


@dataclass(frozen=True, kw_only=True)
class SampleSettings(Seeded):
    n: Annotated[
        int | str | None,
        Setting(
            "How many rows to use. They are a random sample.",
            Rule("a number of 1 or more, or 'all'", lambda n: n == "all" or (isinstance(n, int) and n >= 1)),
            ("-n", "--num-examples"), "N|all", typed=str, parse=count, group=_SAMPLE, compared=False,
        ),
    ] = 200  # fmt: skip
    first: Annotated[bool, Setting("Take the first rows, not a sample.", group=_SAMPLE, compared=False)] = False


@dataclass(frozen=True, kw_only=True)
class AttackSettings(Seeded):
    queries: Annotated[
        int | None,
        Setting(
            "The most texts that one attack may ask about for one row.",
            AT_LEAST_1, ("--queries", "--query-budget", "-q"), group=_ATTACKER,
        ),
    ] = None  # fmt: skip
    target: Annotated[str | None, Setting("Succeed only by reaching this class.", metavar="LABEL", group=_ATTACKER)] = (
        None
    )
    protect: Annotated[
        Sequence[str],
        Setting(
            "Never edit what this regular expression matches. Repeat for several.",
            metavar="REGEX", typed=list[str] | None, group=_ATTACKER,
        ),
    ] = ()  # fmt: skip
    threshold: Annotated[
        float | None,
        Setting(
            "The probability from which the second class, or that of --only-label, is the model's answer.",
            FRACTION, group="Running the model",
        ),
    ] = None  # fmt: skip

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "protect", [self.protect] if isinstance(self.protect, str) else list(self.protect or ())
        )


@dataclass(frozen=True, kw_only=True)
class AuditSettings(AttackSettings, SampleSettings):
    only_label: Annotated[
        str | None,
        Setting("Attack this class alone, and count how often other rows get it.", metavar="LABEL", group=_SAMPLE),
    ] = None
    edit: Annotated[
        str | None, Setting("Of a pair, the text to edit. Default: the second.", metavar="COLUMN", group=_ATTACKER)
    ] = None
    budget_is_threat_model: Annotated[
        bool,
        Setting(
            "A real attacker has only --queries tries, so a row that outlasts them has held.",
            group=_ATTACKER, compared=False,
        ),
    ] = False  # fmt: skip
    validate: Annotated[bool, Setting("Report the share of successes that keep the meaning.", group=_RUN)] = False
    replay: Annotated[
        StrPath | None,
        Setting(
            "Score another run's examples on this model.", metavar="RUN", typed=Path | None, group=_RUN, compared=False
        ),
    ] = None
    out: Annotated[
        StrPath | None,
        Setting("The run folder. The same command resumes it.", typed=Path | None, group=_RUN, stored=False),
    ] = None
    ray: Annotated[
        str | None,
        Setting(
            "Spread the work over a Ray cluster; without an address, a local one.",
            metavar="[ADDRESS]", group=_RUN, stored=False,
        ),
    ] = None  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.queries is not None or not self.budget_is_threat_model, "--budget-is-threat-model needs --queries."
        )
