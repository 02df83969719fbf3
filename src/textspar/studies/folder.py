"""What a study's folder holds for each cell, and which cells are still to run."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import regex

from textspar.core.files import write_atomically
from textspar.core.seeding import digest
from textspar.records import migrate
from textspar.records.study import CellResult, errors
from textspar.studies.plan import StudyCell, StudyPlan

_RECIPE = "recipe.txt"


def result_path(out: Path, cell: StudyCell) -> Path:
    return out / "results" / f"{cell.name}.json"


def model_path(out: Path, cell: StudyCell) -> Path:
    return out / "work" / cell.name / "model"


def run_path(plan: StudyPlan, out: Path, cell: StudyCell, attack: str) -> Path:
    key = digest(attack, cell.auditing, *plan.contents([attack]).values())
    return out / "work" / cell.name / f"{regex.sub(r'[^A-Za-z0-9]+', '-', attack)[:30]}-{key[:6]}"


def finished(plan: StudyPlan, out: Path, cell: StudyCell) -> CellResult | None:
    """The cell's result, unless its settings or files have changed since. An absent file is no change."""
    path = result_path(out, cell)
    if not path.exists():
        return None
    result = migrate.study_cell(json.loads(path.read_bytes()))
    if result["settings"] != plan.settings(cell):
        return None
    if result["format"] == 1 and "label_map" in cell.reading:  # its clean metrics may have crossed the classes
        return None
    then, now = result["files"], plan.contents(cell.attacks, cell)
    return result if all(then[name] == now[name] for name in then.keys() & now.keys()) else None


def results(plan: StudyPlan, out: Path) -> tuple[list[CellResult], list[str]]:
    """Those that there are, and the names of the cells without one."""
    found = {cell.name: finished(plan, out, cell) for cell in plan.cells}
    return [each for each in found.values() if each], [name for name, each in found.items() if not each]


def replayed_attacks(plan: StudyPlan, cell: StudyCell) -> list[str]:
    base = plan.baseline_of(cell)
    return [attack for attack in cell.attacks if cell.replay and base and attack in base.attacks]


def pending(plan: StudyPlan, out: Path) -> list[StudyCell]:
    """Cells without a whole result, and the baselines whose examples they need but that are gone."""
    results = {cell.name: finished(plan, out, cell) for cell in plan.cells}

    def is_whole(cell: StudyCell) -> bool:
        result, base = results[cell.name], plan.baseline_of(cell)
        if not result or result["awaits_baseline"] or errors(result):
            return False
        return not (base and replayed_attacks(plan, cell) and not results[base.name])

    todo = [cell for cell in plan.cells if not is_whole(cell)]
    needed = [
        base
        for cell in todo
        if (base := plan.baseline_of(cell))
        and not all(run_path(plan, out, base, attack).exists() for attack in replayed_attacks(plan, cell))
    ]
    return [cell for cell in plan.cells if cell in todo or cell in needed]


def _key(plan: StudyPlan, cell: StudyCell, parts: tuple[str, ...]) -> str:
    """Of the cell's training, and of these parts of its data."""
    source = {key: cell.source.get(key) for key in (*parts, "read")}
    contents = plan.contents([], replace(cell, source={key: value for key, value in source.items() if value}))
    return digest(cell.model_name, cell.defenses, cell.training, source, contents)


def prepare(plan: StudyPlan, out: Path, cell: StudyCell) -> None:
    """Move to `earlier/` the work that no longer holds: the audits if the test file changed, and else the model too."""
    model = model_path(out, cell)
    whole, trained = model.with_name("training.txt"), model.with_name("model.txt")
    keys = {
        whole: _key(plan, cell, ("train", "validation", "test")),
        trained: _key(plan, cell, ("train", "validation")),
    }
    if whole.exists() and whole.read_text() != keys[whole]:
        (out / "earlier").mkdir(exist_ok=True)
        kept = Path(tempfile.mkdtemp(prefix=f"{cell.name}-", dir=out / "earlier"))
        if result_path(out, cell).exists():
            result_path(out, cell).rename(kept / "result.json")
        same_model = trained.exists() and trained.read_text() == keys[trained] and model.exists()
        model.parent.rename(kept / "work")
        if same_model:
            model.parent.mkdir()
            (kept / "work" / model.name).rename(model)
    for stamp, key in keys.items():
        write_atomically(stamp, key)
    write_atomically(model.with_name(_RECIPE), recipe(plan, cell))


def recipe(plan: StudyPlan, cell: StudyCell) -> str:
    """The same for cells that train one model, whatever their names, studies, test rows and attacks."""
    ordered = replace(cell, training=dict(sorted(cell.training.items())))
    return digest(_key(plan, ordered, ("train", "validation")), cell.seed)


def trained_models(out: Path) -> dict[str, Path]:
    """By their recipes, the finished models of this study and of the same user's studies in the folders beside it."""
    found, user = {}, getattr(os, "getuid", int)()  # on Windows, every file's is 0
    for stamp in sorted(out.parent.glob(f"*/work/*/{_RECIPE}"), key=lambda path: path.is_relative_to(out)):
        with suppress(OSError, UnicodeError):  # a neighbour may be closed to us, or be deleted meanwhile
            if stamp.with_name("model").is_dir() and stamp.stat().st_uid == user:
                found[stamp.read_text()] = stamp.with_name("model")
    return found


def borrow_model(plan: StudyPlan, out: Path, cell: StudyCell) -> None:
    """Copy the model of another cell with this recipe. `harden` keeps it only if it is whole, and this very job's."""
    target = model_path(out, cell)
    if not target.exists() and (source := trained_models(out).get(recipe(plan, cell))):
        with suppress(OSError), tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as draft:
            shutil.copytree(source, Path(draft, target.name)).rename(target)
