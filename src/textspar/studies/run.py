"""`study`."""

import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from textspar import files
from textspar.engine import sharding
from textspar.errors import TextsparError, first_line
from textspar.specs import require
from textspar.studies import cell as cells
from textspar.studies import estimate, views
from textspar.studies import folder as held
from textspar.studies import plan as plans
from textspar.studies.plan import Cell, Plan
from textspar.text import visible

_MARKER = "study.txt"


def _worker(plan: Plan, out: Path, device: str | None, progress: bool) -> Callable[[Cell], tuple[str, str | None]]:
    def run(cell: Cell) -> tuple[str, str | None]:
        if progress:
            print(visible(f"cell {cell.name}"), file=sys.stderr)
        try:
            cells.run_cell(plan, out, cell, device, progress)
        except Exception as error:  # a researcher's own code may raise anything
            return cell.name, str(error) if isinstance(
                error, TextsparError
            ) else f"{type(error).__name__}: {first_line(error)}"
        return cell.name, None

    return run


def study(
    file: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    device: str | None = None,
    ray: str | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Run the cells that are not finished, and write the tables. A cell that fails is listed under `failed`."""
    plan = plans.read(Path(file), None if data_dir is None else Path(data_dir))
    folder = Path(out or Path("runs") / plan.name).absolute()
    todo = held.pending(plan, folder)
    if dry_run:
        estimates = estimate.estimate(plan, todo, device)
        seconds = sum(each["training_seconds"] + each["attack_seconds"] for each in estimates)
        return {
            "estimates": estimates,
            "seconds": seconds,
            "finished": [cell.name for cell in plan.cells if cell not in todo],
        }
    failed: dict[str, str] = {}

    def write() -> list[Any]:
        results = {cell.name: held.finished(plan, folder, cell) for cell in plan.cells}
        return views.write(
            plan,
            folder,
            [each for each in results.values() if each],
            [name for name, each in results.items() if not each],
        )

    with files.claim(folder, _MARKER):
        marker = folder / _MARKER
        require(
            not marker.exists() or marker.read_text().strip() == plan.name,
            f"{folder} holds another study. Choose another --out.",
        )
        files.write_atomically(marker, plan.name + "\n")
        start = partial(_worker, plan, folder, device, progress and not ray)
        with sharding.actors(start, ray) if ray and todo else nullcontext(partial(map, start())) as spread:
            for baselines in (True, False):  # the others replay the baselines' examples
                for name, problem in spread([cell for cell in todo if (cell.defense == plan.baseline) == baselines]):
                    failed |= {name: problem} if problem else {}
                    write()
        warnings = views.warnings([each for cell in plan.cells if (each := held.finished(plan, folder, cell))])
        return {
            "out": str(folder),
            "failed": failed,
            "warnings": warnings,
            "tables": [each._asdict() for each in write()],
        }
