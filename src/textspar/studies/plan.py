"""A study file, checked and unfolded into cells."""

import tomllib
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Required

import regex
from pydantic import StrictBool, StrictFloat, StrictInt
from typing_extensions import TypedDict

from textspar.attacks import suite
from textspar.core import specs
from textspar.core.errors import TextsparError, require, unknown
from textspar.core.seeding import digest, file_digest
from textspar.core.validation import validate
from textspar.settings.audit import AuditSettings
from textspar.settings.data import DataOptions
from textspar.settings.declaration import AT_LEAST_1, stored
from textspar.settings.training import TrainSettings
from textspar.training.defenses import registry

_AUDITING = {*stored(AuditSettings, {}), "precision"} - {"replay"}
_TRAINING = {*stored(TrainSettings, {}), "label_map", "trust_remote_code"} - {"seed"}
_STORED = ("data", "model", "defense", "seed", "source", "model_name", "defenses", "training", "auditing", "attacks")
Names = str | list[str]


class _Overrides(TypedDict, total=False):
    training: dict[str, Any]
    auditing: dict[str, Any]


class _DataTable(_Overrides, total=False):
    train: Required[str]
    test: Required[str]
    validation: str
    read: dict[str, Any]
    comparable: StrictBool
    test_rows: Annotated[StrictInt, AT_LEAST_1]
    rows: StrictInt
    words: StrictFloat


class _ModelTable(_Overrides):
    name: str


class _GridTable(TypedDict, total=False):
    data: Names
    models: Names
    defenses: Names
    attacks: Names
    seeds: StrictInt | list[StrictInt]
    replay: StrictBool
    oracles: StrictBool


class _PublishedTable(TypedDict, total=False):
    data: Required[str]
    model: Required[str]
    defense: Required[str]
    clean_accuracy: StrictFloat
    accuracy_under_attack: dict[str, StrictFloat]


class _StudyFile(_Overrides, total=False):
    data: Required[dict[str, _DataTable]]
    models: Required[dict[str, str | _ModelTable]]
    defenses: Required[dict[str, Names]]
    attacks: Names
    seeds: StrictInt | list[StrictInt]
    title: str
    notes: str
    baseline: str
    replay: StrictBool
    oracles: StrictBool
    grid: list[_GridTable]
    published: list[_PublishedTable]


@dataclass
class StudyCell:
    """One model to train, and the attacks to run on it."""

    data: str
    model: str
    defense: str
    seed: int
    source: dict[str, Any]  # the data set's entry
    model_name: str
    defenses: list[str]
    training: dict[str, Any]
    auditing: dict[str, Any]
    attacks: list[str] = field(default_factory=list)
    replay: bool = False
    oracles: bool = False

    @property
    def name(self) -> str:
        return f"{self.data}_{self.model}_{self.defense}_{self.seed}"

    @property
    def reading(self) -> DataOptions:
        """How its files are read. A label map holds for the test file too, wherever the study gives it."""
        options: DataOptions = self.source.get("read", {})
        return {"label_map": self.training["label_map"], **options} if "label_map" in self.training else options


@dataclass
class StudyPlan:
    name: str
    title: str
    notes: str
    baseline: str  # the defense that the others are compared with
    published: list[dict[str, Any]]
    cells: list[StudyCell]
    folder: Path  # of the file, where its `file.py:name` start
    data_dir: Path
    _digests: dict[Path, str] = field(default_factory=dict)

    def path(self, written: str) -> str:
        return written if written.startswith("hf:") else str(self.data_dir / written)

    def located(self, spec: str) -> str:
        """An attack or defense with its files found: code beside the study, and `{data}` for the data folder."""
        return str(self.folder / spec) if specs.user_file(spec) else spec.replace("{data}", str(self.data_dir))

    def settings(self, cell: StudyCell) -> str:
        """Stored in each result, so the keys and their order stay as they are."""
        return digest({key: getattr(cell, key) for key in _STORED}, cell.replay, cell.oracles)

    def auditing_of(self, data: str, model: str) -> dict[str, Any]:
        """The audit's settings, which are the same for every defense and seed."""
        return next(cell.auditing for cell in self.cells if (cell.data, cell.model) == (data, model))

    def baseline_of(self, cell: StudyCell) -> StudyCell | None:
        wanted = (cell.data, cell.model, self.baseline, cell.seed)
        return next((c for c in self.cells if c != cell and (c.data, c.model, c.defense, c.seed) == wanted), None)

    def contents(self, attacks: list[str], cell: StudyCell | None = None) -> dict[str, str]:
        """Digests of the local files behind these attacks and the cell's data and defenses, by their written names."""
        code = [*attacks, *(cell.defenses if cell else [])]
        data = [cell.source[key] for key in ("train", "validation", "test") if cell and key in cell.source]
        paths = {spec: self.folder / file for spec in code if (file := specs.user_file(spec))}
        paths |= {name: Path(self.path(name)) for name in data}
        for path in set(paths.values()) - self._digests.keys():
            self._digests[path] = file_digest(path) if path.is_file() else ""
        return {name: self._digests[path] for name, path in paths.items() if self._digests[path]}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | dict) else [value]


def _cell(study: dict[str, Any], data: str, model: str, defense: str, seed: int) -> StudyCell:
    for axis, name in (("data", data), ("models", model), ("defenses", defense)):
        if name not in study[axis]:
            raise unknown(f"name under [{axis}]", name, study[axis])
        require(
            bool(regex.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.+=-]*", name)),
            f"The name '{name}' becomes part of file names: use letters, digits and . + = -",
        )
    source, entry = study["data"][data], study["models"][model]
    if isinstance(entry, str):
        entry = {"name": entry}
    require(
        "labels_file" not in source.get("read", {}),
        f"[data.{data}]: `read` holds for all its files, so it cannot name a labels file. Put the labels in a column.",
    )
    merged = {
        part: study.get(part, {}) | source.get(part, {}) | entry.get(part, {}) for part in ("training", "auditing")
    }
    for part, known in (("training", _TRAINING), ("auditing", _AUDITING)):
        for key in merged[part].keys() - known:
            raise unknown(f"key in {part}", key, sorted(known))
    return StudyCell(data, model, defense, seed, source, entry["name"], _listed(study["defenses"][defense]), **merged)


def read(file: Path, data_dir: Path | None) -> StudyPlan:
    try:
        study = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise TextsparError(f"Cannot read the study {file}: {error}") from error
    validate(_StudyFile, study, str(file))  # the values stay as they are written, since results store their digest
    for axis in ("data", "models", "defenses"):
        require(bool(study[axis]), f"{file} needs a [{axis}] table that names at least one.")
    cells: dict[str, StudyCell] = {}
    for grid in study.get("grid", [{}]):
        axes = {"seeds": [0], "attacks": ["standard"], "replay": False, "oracles": False} | study | grid
        for place in product(*(_listed(axes[axis]) for axis in ("data", "models", "seeds", "defenses"))):
            made = _cell(study, place[0], place[1], place[3], place[2])
            cell = cells.setdefault(made.name, made)
            cell.attacks = list(dict.fromkeys([*cell.attacks, *_listed(axes["attacks"])]))
            cell.replay, cell.oracles = cell.replay or axes["replay"], cell.oracles or axes["oracles"]
    require(all(cell.attacks for cell in cells.values()), f"In {file}, `attacks` is empty. Name at least one.")
    return StudyPlan(
        name=file.stem,
        title=study.get("title", file.stem),
        notes=study.get("notes", "").strip(),
        baseline=study.get("baseline", "none"),
        published=study.get("published", []),
        cells=list(cells.values()),
        folder=file.parent.absolute(),
        data_dir=(data_dir or file.parent).absolute(),
    )


def check(plan: StudyPlan, cells: list[StudyCell]) -> None:
    """Build the attacks and defenses of the cells that are to run. Making tables needs none of them."""
    for attack in {attack for cell in cells for attack in cell.attacks}:
        suite.resolve(plan.located(attack), only_label=True)
    for defenses in {tuple(cell.defenses) for cell in cells}:
        registry.resolve([plan.located(spec) for spec in defenses])
