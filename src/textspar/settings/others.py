"""The settings of `certify`, `augment`, `export`, `predict`, `scan` and `study`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from textspar.settings.audit import Protect
from textspar.settings.data import RUNNING, LanguageCode, Progress, Ray, SampleSettings, Seed, StrPath
from textspar.settings.declaration import AT_LEAST_1, FRACTION, SHARE, Setting
from textspar.settings.model import Device


@dataclass(frozen=True, kw_only=True)
class CertifySettings(SampleSettings):
    attack: Annotated[
        str | None,
        Setting("Prove it against all the edits of this attack: typos, or one that swaps synonyms.", metavar="NAME"),
    ] = None
    max_readings: Annotated[
        int, Setting("With --attack: a row that takes more texts than this is not proven.", AT_LEAST_1)
    ] = 10_000
    edit: Annotated[str | None, Setting("Of a pair, the text to edit. Default: the second.", metavar="COLUMN")] = None
    language: LanguageCode = None
    draws: Annotated[int, Setting("Random copies of each text that bound its vote.", AT_LEAST_1)] = 1000
    alpha: Annotated[float, Setting("The chance, for each text, that its certificate is wrong.", FRACTION)] = 0.05


@dataclass(frozen=True, kw_only=True)
class AugmentSettings:
    copies: Annotated[int, Setting("Altered copies of each row.", AT_LEAST_1)] = 1
    share: Annotated[float, Setting("Of the words, how many an attack's candidates replace.", Interval(gt=0, le=1))] = (
        0.1
    )
    seed: Seed = 0
    language: LanguageCode = None
    protect: Protect = ()


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    version: Annotated[str, Setting("The package's version.")] = "1.0.0"
    int8: Annotated[bool, Setting("Store a network in 8 bits: a quarter of the size, and slightly other scores.")] = (
        False
    )
    max_changed: Annotated[float, Setting("The share of the check's decisions that --int8 may change.", SHARE)] = 0.02
    n: Annotated[
        int | None,
        Setting("Rows of --data to check on. Default: 200, or 10 for a model that votes.", AT_LEAST_1, flags=("-n",)),
    ] = None
    language: LanguageCode = None
    only_label: Annotated[
        str | None,
        Setting("The class that a threshold is for. Default: the one it was hardened for.", metavar="LABEL", parse=str),
    ] = None
    threshold: Annotated[
        float | None,
        Setting("Ship this as the probability from which the second class, or --only-label, is the answer.", FRACTION),
    ] = None
    at_false_positives: Annotated[
        float | None,
        Setting("Ship the threshold that stops this share of the honest rows of --data.", FRACTION, metavar="SHARE"),
    ] = None
    overwrite: Annotated[bool, Setting("Replace a wheel of this name and version that holds another model.")] = False


_Overwrite = Annotated[bool, Setting("Replace the file of --out, if there is one.", group=RUNNING)]


@dataclass(frozen=True, kw_only=True)
class PredictSettings:
    out: Annotated[
        StrPath | None,
        Setting("Also write the rows to a .csv, .xlsx or .jsonl file.", typed=Path | None, group=RUNNING),
    ] = None
    overwrite: _Overwrite = False


@dataclass(frozen=True, kw_only=True)
class ScanSettings:
    n: Annotated[
        int,
        Setting(
            "The most rows of passed messages in the sheet. Up to a quarter as many blocked ones follow.",
            AT_LEAST_1,
            flags=("-n",),
        ),
    ] = 400
    threshold: Annotated[
        float | None, Setting("The probability from which the model blocks a message. Default: its own.", FRACTION)
    ] = None
    language: LanguageCode = None
    overwrite: _Overwrite = False
    progress: Progress = True


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    out: Annotated[
        StrPath | None, Setting("The study's folder. Default: runs/NAME.", typed=Path | None, group=RUNNING)
    ] = None
    data_dir: Annotated[
        StrPath | None, Setting("Where the file's data paths start. Default: beside the file.", typed=Path | None)
    ] = None
    dry_run: Annotated[bool, Setting("Check every cell and estimate the cost; run nothing.", group=RUNNING)] = False
    device: Device = None
    ray: Ray = None
    progress: Progress = True
