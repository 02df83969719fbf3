"""What a study's folder holds for each cell, and which cells are still to run."""

import json
import tempfile
from pathlib import Path

import regex

from textspar.core.files import write_atomically
from textspar.core.seeding import digest
from textspar.jobs.studies.plan import Cell, Plan
from textspar.records.study import CellResult, errors


def result_path(out: Path, cell: Cell) -> Path:
    return out / "results" / f"{cell.name}.json"


def model_path(out: Path, cell: Cell) -> Path:
    return out / "work" / cell.name / "model"


def run_path(plan: Plan, out: Path, cell: Cell, attack: str) -> Path:
    key = digest(attack, cell.auditing, *plan.contents([attack]).values())
    return out / "work" / cell.name / f"{regex.sub(r'[^A-Za-z0-9]+', '-', attack)[:30]}-{key[:6]}"


def finished(plan: Plan, out: Path, cell: Cell) -> CellResult | None:
    """The cell's result, unless its settings or files have changed since. An absent file is no change."""
    path = result_path(out, cell)
    result = json.loads(path.read_bytes()) if path.exists() else None
    if not result or result["settings"] != plan.settings(cell):
        return None
    then, now = result.get("files", {}), plan.contents(cell.attacks, cell)
    return result if all(then[name] == now[name] for name in then.keys() & now.keys()) else None


def results(plan: Plan, out: Path) -> tuple[list[CellResult], list[str]]:
    """Those that there are, and the names of the cells without one."""
    found = {cell.name: finished(plan, out, cell) for cell in plan.cells}
    return [each for each in found.values() if each], [name for name, each in found.items() if not each]


def replayed_attacks(plan: Plan, cell: Cell) -> list[str]:
    base = plan.baseline_of(cell)
    return [attack for attack in cell.attacks if plan.replay and base and attack in base.attacks]


def pending(plan: Plan, out: Path) -> list[Cell]:
    """Cells without a whole result, and the baselines whose examples they need but that are gone."""
    results = {cell.name: finished(plan, out, cell) for cell in plan.cells}
    unfinished = [cell for cell in plan.cells if not results[cell.name]]
    todo = [
        cell
        for cell in plan.cells
        if not (result := results[cell.name])
        or result.get("awaits_baseline")
        or errors(result)
        or (replayed_attacks(plan, cell) and plan.baseline_of(cell) in unfinished)
    ]
    needed = [
        base
        for cell in todo
        if (base := plan.baseline_of(cell))
        and not all(run_path(plan, out, base, attack).exists() for attack in replayed_attacks(plan, cell))
    ]
    return [cell for cell in plan.cells if cell in todo or cell in needed]


def prepare(plan: Plan, out: Path, cell: Cell) -> None:
    """Move the cell's work and result to `earlier/` if its model would now be another."""
    work = model_path(out, cell).parent
    source = {key: cell.source.get(key) for key in ("train", "validation", "test", "read")}
    stamp, key = (
        work / "training.txt",
        digest(cell.model_name, cell.defenses, cell.training, source, plan.contents([], cell)),
    )
    if stamp.exists() and stamp.read_text() != key:
        (out / "earlier").mkdir(exist_ok=True)
        kept = Path(tempfile.mkdtemp(prefix=f"{cell.name}-", dir=out / "earlier"))
        if result_path(out, cell).exists():
            result_path(out, cell).rename(kept / "result.json")
        work.rename(kept / "work")
    write_atomically(stamp, key)
