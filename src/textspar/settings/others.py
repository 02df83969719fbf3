"""The settings of `certify`, `augment` and `study`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from textspar.settings.audit import Protect
from textspar.settings.data import StrPath
from textspar.settings.declaration import AT_LEAST_1, FRACTION, Rule, Setting
from textspar.settings.model import Device
from textspar.settings.rows import RUNNING, LanguageCode, Progress, Ray, SampleSettings, Seed

_SHARE = Rule("between 0 and 1", lambda value: 0 < value <= 1)


@dataclass(frozen=True, kw_only=True)
class CertifySettings(SampleSettings):
    draws: Annotated[int, Setting("Random copies of each text that bound its vote.", AT_LEAST_1)] = 1000
    alpha: Annotated[float, Setting("The chance, for each text, that its certificate is wrong.", FRACTION)] = 0.05


@dataclass(frozen=True, kw_only=True)
class AugmentSettings:
    copies: Annotated[int, Setting("Altered copies of each row.", AT_LEAST_1)] = 1
    share: Annotated[float, Setting("Of the words, how many an attack's candidates replace.", _SHARE)] = 0.1
    seed: Seed = 0
    language: LanguageCode = None
    protect: Protect = ()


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
