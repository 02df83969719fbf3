"""The settings of `attack` and `audit`, and the gates that an audit must pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from textspar.core.errors import require
from textspar.core.validation import validate
from textspar.settings import model
from textspar.settings.data import CHOOSING, RUNNING, LanguageCode, Ray, SampleSettings, Seed, StrPath
from textspar.settings.declaration import AT_LEAST_1, FRACTION, SHARE, Setting, listed

_attacker = partial(Setting, group="What the attacker may do")
_running = partial(Setting, group=RUNNING)
_gate = partial(Setting, group="Gates, which exit with 1 when they fail")

Protect = Annotated[
    Sequence[str],
    _attacker(
        "Never edit what this regular expression matches. Repeat for several.",
        metavar="REGEX",
        typed=list[str] | None,
        parse=listed,
    ),
]


@dataclass(frozen=True, kw_only=True)
class AttackSettings:
    seed: Seed = 0
    language: LanguageCode = None
    queries: Annotated[
        int | None,
        _attacker(
            "The most texts that one attack may ask about for one row.",
            must=AT_LEAST_1,
            flags=("--queries", "--query-budget", "-q"),
        ),
    ] = None
    target: Annotated[str | None, _attacker("Succeed only by reaching this class.", metavar="LABEL", parse=str)] = None
    protect: Protect = ()
    threshold: Annotated[
        float | None,
        Setting(
            "The probability from which the second class, or that of --only-label, is the model's answer.",
            must=FRACTION,
            group=model.GROUP,
        ),
    ] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "protect", list(self.protect or ()))


@dataclass(frozen=True, kw_only=True)
class AuditSettings(AttackSettings, SampleSettings):
    only_label: Annotated[
        str | None,
        Setting(
            "Attack this class alone, and count how often other rows get it.",
            metavar="LABEL",
            parse=str,
            group=CHOOSING,
        ),
    ] = None
    at_false_positives: Annotated[
        float | None,
        Setting(
            "Set the threshold so that this share of honest rows is stopped. Half of them set it, and half check it.",
            must=FRACTION,
            metavar="SHARE",
            group=model.GROUP,
        ),
    ] = None
    thresholds_from: Annotated[
        Any,
        Setting(
            "Labelled rows on which to tune each threshold of a multi-label model.",
            metavar="DATA",
            typed=str | None,
            group=model.GROUP,
            stored=False,
        ),
    ] = None
    edit: Annotated[str | None, _attacker("Of a pair, the text to edit. Default: the second.", metavar="COLUMN")] = None
    budget_is_threat_model: Annotated[
        bool,
        _attacker("A real attacker has only --queries tries, so a row that outlasts them has held.", compared=False),
    ] = False
    total_queries: Annotated[
        int | None,
        _running(
            "The most texts that the whole run may ask about. It resumes with a larger one.",
            must=AT_LEAST_1,
            metavar="N",
            compared=False,
        ),
    ] = None
    validate: Annotated[bool, _running("Report the share of successes that keep the meaning.")] = False
    replay: Annotated[
        StrPath | None,
        _running("Score another run's examples on this model.", metavar="RUN", typed=Path | None, compared=False),
    ] = None
    out: Annotated[
        StrPath | None, _running("The run folder. The same command resumes it.", typed=Path | None, stored=False)
    ] = None
    quote: Annotated[
        bool, _running("summary.md quotes the texts of rows, and does not only give their numbers.", stored=False)
    ] = False
    workers: Annotated[
        int | None,
        _running(
            "Processes that attack rows. Default: one for each core, but only one for code of your own.",
            must=AT_LEAST_1,
            metavar="N",
            stored=False,
        ),
    ] = None
    ray: Ray = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.queries is not None or not self.budget_is_threat_model, "--budget-is-threat-model needs --queries."
        )
        require(not (self.total_queries and self.ray), "--total-queries is counted in one process. Leave out --ray.")
        require(not (self.workers and self.ray), "A Ray cluster decides how many workers it has. Leave out --workers.")
        require(
            self.at_false_positives is None or (self.threshold is None and self.thresholds_from is None),
            "--at-false-positives sets the threshold itself. Leave out --threshold and --thresholds-from.",
        )


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    """None of these changes what an attack finds."""

    fail_under: Annotated[
        float | str | Sequence[float | str] | None,
        _gate(
            "Fail if fewer of the rows are shown to hold. Repeat for several classes.",
            metavar="[LABEL=]SHARE",
            typed=list[str] | None,
        ),
    ] = None
    baseline: Annotated[
        StrPath | None,
        _gate(
            "Repeat this run's rows, attacks and settings, and fail if a figure is conclusively worse.",
            metavar="RUN",
            typed=Path | None,
        ),
    ] = None
    max_false_positives: Annotated[
        float | None,
        _gate("Fail if more of the other rows get the class of --only-label.", must=SHARE, metavar="SHARE"),
    ] = None

    def __post_init__(self) -> None:
        self.floors()  # refuses a wrong one before any work

    def floors(self) -> list[tuple[str | None, float]]:
        """Each --fail-under as its class, if it names one, and its share."""
        if self.fail_under is None:
            return []
        return [_floor(str(each)) for each in listed(self.fail_under)]


def _floor(written: str) -> tuple[str | None, float]:
    label, _, share = written.rpartition("=")
    return label or None, validate(Annotated[float, SHARE], share, "--fail-under")
