"""`harden`."""

import copy
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import torch

from textspar.core import specs
from textspar.core.specs import require
from textspar.data import labels as label_names
from textspar.data.examples import classes_of
from textspar.lexicon import neighbours
from textspar.models import folder
from textspar.models.hardened import training_key
from textspar.models.hub import pick_device
from textspar.models.loading import class_names
from textspar.models.networks.word_networks import KINDS
from textspar.records.model import ModelDescription
from textspar.settings.data import DataOptions
from textspar.settings.declaration import split, takes
from textspar.settings.training import TrainSettings
from textspar.training import earlier_work, processes
from textspar.training import protocol as protocols
from textspar.training.builder import NetworkBuilder
from textspar.training.defenses import registry
from textspar.training.defenses.base import Defense
from textspar.training.earlier_work import Work
from textspar.training.job import Job
from textspar.training.processes import Team
from textspar.training.rows import read_rows
from textspar.training.session import Session

Defenses = str | Defense | Sequence[str | Defense] | None


@takes(TrainSettings, DataOptions)
def harden(
    model: str | os.PathLike[str],
    data: Any = None,
    defenses: Defenses = None,
    *,
    out: str | os.PathLike[str],
    **options: Any,
) -> dict[str, Any]:
    """Train a model with defenses and save it; without data, only put inference layers in front of it.

    The same call resumes a killed run. If it has finished already, nothing is trained, and a warning with the code
    `reused` says so.

    Args:
        model: A Hugging Face name or folder, a folder that `harden` wrote, "cnn" or "bilstm".
        data: The training rows, in any form that `audit` reads.
        defenses: Names such as "wladl:p1=0.5", or `Defense` objects. Default: those that did best in our studies.
        out: The model folder to write.

    Returns:
        The folder's textspar.json without its layers: `metrics`, `history`, `warnings` and the settings.

    Examples:
        >>> rows = [(f"{text} {at}", text[:4]) for at in range(40) for text in ("spam prize", "fine lunch")]
        >>> _ = textspar.harden("cnn", rows, ["normalize", "typo-noise"], out="model", vectors="learned")
        >>> textspar.load("model").predict(["prize"])
        ['spam']
    """
    started, out = time.perf_counter(), Path(out).absolute()
    settings, data_options = split(options, TrainSettings, DataOptions)
    with processes.join(pick_device(settings.device)) as (team, device), torch.random.fork_rng(), ExitStack() as stack:
        job = _plan(model, data, defenses, settings, data_options)
        reused = team.once(lambda: earlier_work.finished(out, job, settings.overwrite))
        if not reused:
            work = team.once(lambda: stack.enter_context(earlier_work.work_folder(out, job, settings.overwrite)))
            run, best = _train(job, work, team, device, settings.progress)
            description = _describe(job, work, run, best, time.perf_counter() - started)
            team.once(lambda: _save(out, job, run, description))
    return _result(out, reused) if team.rank == 0 else {}


def _model_name(model: object) -> str:
    require(
        isinstance(model, str | os.PathLike),
        "harden takes a model's name or folder. For other models, see textspar.load(model, layers=[...]).",
    )
    name = os.fspath(cast(str, model))
    require(
        not specs.user_file(name) and "://" not in name,
        f"{name} cannot be trained. To put layers in front of it, use textspar.load(model, layers=[...]).",
    )
    return name


def _choose_defenses(named: Defenses, has_data: bool) -> list[Defense]:
    """Copies, since training leaves its state on them."""
    chosen = copy.deepcopy(registry.resolve(named or registry.DEFAULT))
    chosen = [defense for defense in chosen if has_data or named or not defense.needs_training]
    for defense in chosen:
        require(
            has_data or not defense.needs_training,
            f"{defense.name} needs training, and so DATA."
            + " Without data, use mi4d:when=test." * (defense.name == "mi4d"),
        )
    return chosen


def _plan(model: object, data: Any, defenses: Defenses, settings: TrainSettings, options: DataOptions) -> Job:
    """Reads and checks everything, and builds the starting network. Nothing is written yet."""
    name = _model_name(model)
    require(data is not None or name not in KINDS, f"Training a {name} needs DATA.")
    chosen, base = _choose_defenses(defenses, data is not None), folder.describe(name)
    protocol = protocols.from_settings(settings, name in KINDS or base.get("kind") in KINDS)
    rows = read_rows(data, settings, options)
    for cached in (neighbours.read_vectors, neighbours.source):  # a file may have changed since this process read it
        cached.cache_clear()
    builder = NetworkBuilder(
        name, protocol, rows.classes, class_names(settings.labels), options.get("label_map"), settings.trust_remote_code
    )
    network, fine_tuned = builder.build([row.input for row in rows.training], settings.seed)
    registry.check(chosen, network)
    folder.saved_layers(name, base)  # refuses one that this version does not know
    classes = label_names.match(classes_of(rows.all, rows.tables), network.labels, options.get("label_map"))
    named = [defenses] if isinstance(defenses, str | Defense) else defenses or ()
    scripts = [path for each in named if not isinstance(each, Defense) and (path := specs.user_file(str(each)))]
    return Job(builder, base, network, fine_tuned, chosen, scripts, rows, classes, settings.seed)


def _train(job: Job, work: Work, team: Team, device: torch.device, progress: bool) -> tuple[Session, dict[str, Any]]:
    """The run, and its best epoch's record. Without rows, the defenses only add their layers."""
    inherited = folder.saved_layers(job.builder.model, job.base)
    run = Session(
        job.network.to(device),
        *job.labelled(),
        seed=job.seed,
        fine_tuned=job.fine_tuned,
        layers=inherited,
        training_layers=list(inherited),
        warnings=job.rows.warnings,
        progress=progress and team.rank == 0,
        builder=job.builder,
        work=work.folder,
        team=team,
    )
    if work.caveat:
        run.warn("resumed", f"Training went on from {work.folder.name}.{work.caveat}")
    if job.rows.training:
        return run, run.fit(job.defenses)
    run.prepare(job.defenses)
    return run, {}


def _describe(job: Job, work: Work, run: Session, best: dict[str, Any], seconds: float) -> ModelDescription:
    return ModelDescription(
        version=version("textspar"),
        base=job.builder.model,
        defenses=job.written_defenses,
        metrics={key: best[key] for key in ("accuracy", "auroc", "weighted_f1") if best},
        best_epoch=best.get("epoch"),
        rows=len(job.rows.training),
        validation_rows=len(job.rows.validation),
        seed=job.seed,
        protocol=asdict(job.builder.protocol) if best else None,
        seconds=max(seconds, sum(record["seconds"] for record in run.history)),
        history=run.history,
        warnings=run.warnings,
        job=work.digest,
    )


def _save(out: Path, job: Job, run: Session, description: ModelDescription) -> None:
    earlier_work.require_ours(out)  # still, after hours of training
    seen = [*(row.input for row in job.rows.all), *run.seen]
    keys = {*folder.training_keys(job.builder.model), *map(training_key, seen)}
    folder.save(out, run.work / "draft", job.network, run.layers, keys, description)


def _result(out: Path, reused: str | None) -> dict[str, Any]:
    description = folder.describe(str(out))
    if reused:
        description["warnings"].append({"code": "reused", "message": reused})
    return {key: value for key, value in description.items() if key != "layers"}
