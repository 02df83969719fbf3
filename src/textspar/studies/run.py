"""`study`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from textspar.core import files
from textspar.core.errors import TextsparError, first_line, require
from textspar.core.text import visible
from textspar.engine import sharding
from textspar.reports.document import Document, Headline, Section, Table
from textspar.settings.declaration import split, takes
from textspar.settings.others import StudySettings
from textspar.studies import cell as cells
from textspar.studies import estimate, folder, report
from textspar.studies import plan as plans
from textspar.studies.plan import StudyCell, StudyPlan

_MARKER = "study.txt"


def _worker(
    plan: StudyPlan, out: Path, device: str | None, progress: bool
) -> Callable[[StudyCell], tuple[str, str | None]]:
    def run(cell: StudyCell) -> tuple[str, str | None]:
        if progress:
            print(visible(f"cell {cell.name}"), file=sys.stderr)
        try:
            cells.run_cell(plan, out, cell, device, progress)
        except TextsparError as error:
            return cell.name, str(error)
        except Exception as error:  # a researcher's own code may raise anything
            return cell.name, f"{type(error).__name__}: {first_line(error)}"
        return cell.name, None

    return run


class StudyResult(TypedDict, total=False):
    out: str
    failed: dict[str, str]  # each cell's error
    warnings: list[str]
    tables: list[dict[str, Any]]
    # Of a dry run:
    estimates: list[estimate.Estimate]
    seconds: float
    finished: list[str]


@takes(StudySettings)
def study(file: str | os.PathLike[str], **options: Any) -> StudyResult:
    """Train and audit a grid of data sets, models, defenses and seeds, and write its tables.

    Cells that are finished are not run again, and a model that this study or one beside `out` has trained is shared.
    A cell that fails is listed, and the others go on.

    Args:
        file: The study's TOML file.

    Returns:
        `tables`, `warnings`, and the cells that `failed`; for a dry run, `estimates` and their sum in `seconds`.

    Examples:
        >>> _ = Path("rows.csv").write_text("text,label\\nclaim your prize,spam\\nsee you soon,ham\\n")
        >>> _ = Path("small.toml").write_text('''
        ...     data.sms = { train = "rows.csv", test = "rows.csv" }
        ...     models = { cnn = "cnn" }
        ...     defenses = { none = "none", wladl = "wladl" }''')
        >>> [each["cell"] for each in textspar.study("small.toml", dry_run=True)["estimates"]]
        ['sms_cnn_none_0', 'sms_cnn_wladl_0']
    """
    (settings,) = split(options, StudySettings)
    plan = plans.read(Path(file), None if settings.data_dir is None else Path(settings.data_dir))
    out = Path(settings.out or Path("runs") / plan.name).absolute()
    todo = folder.pending(plan, out)
    plans.check(plan, todo)
    if settings.dry_run:
        return _estimate(plan, out, todo, settings.device)
    with _claim(plan, out):
        failed = _run_cells(plan, out, todo, settings)
        results, missing = folder.results(plan, out)
        tables = [sheet._asdict() for sheet in report.write(plan, out, results, missing)]
        return StudyResult(out=str(out), failed=failed, warnings=report.warnings(results), tables=tables)


def document(file: Path, data_dir: Path | None, result: StudyResult) -> Document:
    """What `study` found, or for a dry run, what it would take."""
    plan = plans.read(file, data_dir)
    if "estimates" not in result:
        return report.document(plan, *folder.results(plan, Path(result["out"])))
    rows = [
        [each["cell"], f"{each['training_seconds'] / 60:.1f}", f"{each['attack_seconds'] / 60:.1f}"]
        for each in result["estimates"]
    ]
    total = (
        f"{len(rows)} cells to run, {len(result['finished'])} finished. "
        f"About {result['seconds'] / 3600:.1f} hours on this device, within a factor of 2 or 3."
    )
    table = Table(["cell", "training, min", "attacks, min"], rows)
    return Document("study", plan.title, [Section("", [table, Headline("", total)])])


def _estimate(plan: StudyPlan, out: Path, todo: list[StudyCell], device: str | None) -> StudyResult:
    estimates, trained = estimate.estimate(plan, todo, device), set(folder.trained_models(out))
    for cell, each in zip(todo, estimates, strict=True):
        if (recipe := folder.recipe(plan, cell)) in trained:
            each["training_seconds"] = 0.0
        trained.add(recipe)
    seconds = sum(each["training_seconds"] + each["attack_seconds"] for each in estimates)
    return StudyResult(
        estimates=estimates, seconds=seconds, finished=[cell.name for cell in plan.cells if cell not in todo]
    )


@contextmanager
def _claim(plan: StudyPlan, out: Path) -> Iterator[None]:
    with files.claim(out, _MARKER):
        marker = out / _MARKER
        require(
            not marker.exists() or marker.read_text().strip() == plan.name,
            f"{out} holds another study. Choose another --out.",
        )
        files.write_atomically(marker, plan.name + "\n")
        yield


def _run_cells(plan: StudyPlan, out: Path, todo: list[StudyCell], settings: StudySettings) -> dict[str, str]:
    failed: dict[str, str] = {}
    start = partial(_worker, plan, out, settings.device, settings.progress and not settings.ray)
    with (
        sharding.actors(start, settings.ray) if settings.ray and todo else nullcontext(partial(map, start())) as spread
    ):
        for baselines in (True, False):  # the others replay the baselines' examples
            for name, problem in spread([cell for cell in todo if (cell.defense == plan.baseline) == baselines]):
                if problem:
                    failed[name] = problem
                report.write(plan, out, *folder.results(plan, out))
    return failed
