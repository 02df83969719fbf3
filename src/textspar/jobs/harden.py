"""`harden`."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from textspar.core.decision import stored_rule
from textspar.core.errors import TextsparError
from textspar.core.privacy import training_key
from textspar.layers.registry import shareable
from textspar.models import folder, thresholds
from textspar.models.hub import pick_device
from textspar.models.private_record import TrainingRecord, save_record, training_record
from textspar.records.model import BeforeAndAfter, Evasions, ModelDescription, OperatingPoint
from textspar.settings.data import DataOptions
from textspar.settings.declaration import split, takes
from textspar.settings.training import TrainSettings
from textspar.training import earlier_work, metrics, processes, safeguards
from textspar.training.defenses.base import Defense, Learner, Training
from textspar.training.job import FROM_VALIDATION, Defenses, HardeningJob, plan
from textspar.training.metrics import Predictions
from textspar.training.processes import ProcessGroup
from textspar.training.safeguards import Original


@dataclass
class _Outcome:
    """A model that is ready to be saved."""

    run: Training
    defenses: Sequence[Defense]  # that went into it
    best_epoch: int | None = None  # None if its weights were not trained
    rejected: Predictions | None = None  # of a trained model, whose place it takes
    operating_points: list[OperatingPoint] = field(default_factory=list)


@takes(TrainSettings, DataOptions)
def harden(
    model: Any,
    data: Any = None,
    defenses: Defenses = None,
    *,
    out: str | os.PathLike[str],
    **options: Any,
) -> dict[str, Any]:
    """Train a model with defenses and save it; without data, only put inference layers in front of it.

    A fitted model keeps its false-positive rate. If training would make it worse, its own weights are saved behind the
    layers, and a warning with the code `kept-original` says so.

    The same call resumes a killed run. If it has finished already, nothing is trained, and a warning with the code
    `reused` says so.

    Args:
        model: A Hugging Face name or folder, a folder that `harden` wrote, "cnn", "bilstm", or a scikit-learn
            pipeline: the object, a pickle or `file.py:name`. A copy of it is refitted; yours stays as it is.
            For any other model that `load` opens, the layers are saved alone: see its `layers`.
        data: The training rows, in any form that `audit` reads.
        defenses: Names such as "wladl:p1=0.5", or `Defense` objects. Default: restore and weak-spots.
        out: The model folder to write.

    Returns:
        The folder's textspar.json without its layers: `metrics`, `history`, `warnings` and the settings; the
        `comparison` of the original with the result, and the layers' `changes`, on the validation rows; and how
        many held-out `evasions` are caught.

    Examples:
        >>> rows = [(f"{text} {at}", text[:4]) for at in range(40) for text in ("spam prize", "fine lunch")]
        >>> _ = textspar.harden("cnn", rows, ["normalize", "typo-noise"], out="model", vectors="learned")
        >>> textspar.load("model").predict(["prize"])
        ['spam']
    """
    out = Path(out).absolute()
    settings, data_options = split(options, TrainSettings, DataOptions)
    with processes.join(pick_device(settings.device)) as group, group.own_random_state(), ExitStack() as stack:
        job = plan(model, data, defenses, settings, data_options, group)
        reused = group.once(lambda: earlier_work.finished(out, job, settings.overwrite))
        if not reused:
            work = group.once(lambda: stack.enter_context(earlier_work.work_folder(out, job, settings.overwrite)))
            _make(job, work, group, out)
    return _result(out, reused) if group.rank == 0 else {}


def _make(job: HardeningJob, work: earlier_work.Work, group: ProcessGroup, out: Path) -> None:
    """Measure the original, train, fall back on the original if that is better, measure again, and save."""
    started = time.perf_counter()
    run, held_evasions = _begin(job, job.learner, work, group), job.labelled(job.rows.held_evasions)
    original = caught_before = None
    if job.learner.fitted and run.validation:
        original = group.once(lambda: Original.measure(run, job.trains))
    if job.learner.fitted and held_evasions:
        caught_before = group.once(lambda: metrics.caught(run.classifier(fast=False), held_evasions))

    outcome = _train(job, run, original, work) if job.trains else _add_layers(job, run)

    def measure_and_save() -> None:
        description = _measure(job, outcome, original) | _describe(job, outcome, time.perf_counter() - started)
        if job.rows.evasions or held_evasions:
            description["evasions"] = Evasions(
                trained_on=len(job.rows.evasions) if outcome.best_epoch else 0,
                held_out=len(held_evasions),
                before=caught_before,
                after=metrics.caught(outcome.run.classifier(fast=False), held_evasions),
            )
        _save(job, outcome, description, work.folder / "draft", out)

    group.once(measure_and_save)


def _begin(job: HardeningJob, learner: Learner, work: earlier_work.Work, group: ProcessGroup) -> Training:
    inherited = shareable(folder.saved_layers(job.name, job.base))
    run = Training(
        learner=learner,
        rows=job.labelled(job.rows.training),
        validation=job.labelled(job.rows.validation),
        evasions=[row._replace(adversarial=True) for row in job.labelled(job.rows.evasions)],
        validation_is_new=job.rows.held_out or not learner.fitted,
        seed=job.settings.seed,
        language=job.language,
        keep=list(job.keep),
        guarded=job.guarded,
        false_positives=job.settings.at_false_positives,
        layers=inherited,
        training_layers=list(inherited),
        warnings=[*job.rows.warnings, *job.warnings],
        progress=job.settings.progress and group.rank == 0,
        work=work.folder,
        group=group,
    )
    if work.caveat:
        run.warn("resumed", f"Training went on from {work.folder.name}.{work.caveat}")
    return run


def _train(job: HardeningJob, run: Training, original: Original | None, work: earlier_work.Work) -> _Outcome:
    trained = _Outcome(run, job.defenses, run.learner.fit(run, job.defenses))
    if original is None or job.settings.as_trained:
        return _finish(job, trained)
    if job.thresholds is None:
        safeguards.keep_operating_point(run, original)
    objection = run.group.once(lambda: safeguards.objection(run, original))
    _finish(job, trained)
    if objection is None:
        return trained
    kept = _add_layers(job, _begin(job, job.learner.restarted(), work, run.group))
    with_training, without = run.group.once(lambda: [each.predict(run.validation) for each in (run, kept.run)])
    if safeguards.is_worse(without, with_training):  # the layers do the harm, and training makes up for some of it
        return trained
    kept.rejected, kept.run.history = with_training, run.history
    kept.run.warn(
        "kept-original",
        f"The original's weights were kept, and only layers were added. {objection} "
        "--as-trained saves the trained model all the same.",
    )
    return kept


def _add_layers(job: HardeningJob, run: Training) -> _Outcome:
    defenses = [defense for defense in job.defenses if not defense.needs_training]
    run.prepare(defenses)
    return _finish(job, _Outcome(run, defenses))


def _finish(job: HardeningJob, outcome: _Outcome) -> _Outcome:
    """Thresholds come first, since some defenses finish by measuring the model's answers."""
    run = outcome.run
    if job.thresholds == FROM_VALIDATION:
        model = run.classifier(fast=False)
        logits = model.serve([row.input for row in run.validation], seed=0).scores
        tuned, untuned = thresholds.tune(model, logits, [row.label for row in run.validation])
        run.learner.trainee.rule = stored_rule(tuned)
        if untuned:
            run.warn("untuned-thresholds", thresholds.untuned(untuned))
    elif job.thresholds is not None:
        run.learner.trainee.rule = thresholds.with_thresholds(run.classifier(fast=False), job.thresholds).rule
    if job.settings.threshold is not None:
        rule = run.classifier(fast=False).rule
        run.learner.trainee.rule = rule.with_threshold(job.settings.threshold, run.guarded, len(run.labels))
    if run.false_positives is not None and not any(each.spends_false_positives for each in outcome.defenses):
        outcome.operating_points = safeguards.set_false_positives(run, run.false_positives)
    for defense in outcome.defenses:
        defense.finish(run)
    return outcome


def _measure(job: HardeningJob, outcome: _Outcome, original: Original | None) -> ModelDescription:
    run = outcome.run
    if not run.validation:
        return ModelDescription(metrics={})
    model, saved = run.classifier(fast=False), run.predict(run.validation)
    by_stand_in, result = original is not None and original.basis == "stand-in", saved
    if by_stand_in and outcome.best_epoch is None:  # the saved weights are the original's, and may have seen the rows
        model = run.learner.stand_in(run) or model
        result = Predictions.of(model, run.validation)
    comparison = BeforeAndAfter(original=None, basis=None, result=result.figures(), rejected=None)
    if outcome.rejected is not None:
        comparison["rejected"] = outcome.rejected.figures()
    if original is not None:
        before = original.reference if by_stand_in else original.whole
        comparison["original"], comparison["basis"] = before.figures(), original.basis
        sets_threshold = (job.thresholds or job.settings.threshold or run.false_positives) is not None
        is_fair = comparison["basis"] != "maybe-seen" or outcome.best_epoch is None
        if is_fair and not sets_threshold and safeguards.is_worse(result, before):
            run.warn("worse", "On the validation rows, the saved model is conclusively worse than the original.")
    measured = ModelDescription(metrics=saved.metrics(), comparison=comparison)
    if run.layers:
        bare = Predictions.of(model.with_layers([]), run.validation)
        measured["changes"] = metrics.changes(model, run.validation, result, bare)
    return measured


def _describe(job: HardeningJob, outcome: _Outcome, seconds: float) -> ModelDescription:
    run, model = outcome.run, outcome.run.learner.trainee
    description = ModelDescription(
        kind=model.kind,
        labels=model.labels,
        version=version("textspar"),
        base=job.name,
        defenses=job.base.get("defenses", []) + [defense.written() for defense in outcome.defenses],
        best_epoch=outcome.best_epoch,
        rows=len(run.rows),
        validation_rows=len(run.validation),
        seed=run.seed,
        protocol=run.learner.protocol if outcome.best_epoch else None,
        keep=run.keep,
        seconds=max(seconds, sum(record["seconds"] for record in run.history)),
        history=run.history,
        warnings=run.warnings,
        job=job.digest,
    )
    stored = model.rule.stored()
    if stored is not None:
        description["thresholds"] = stored
    if outcome.operating_points:
        description["operating_points"] = outcome.operating_points
    if run.guarded is not None:
        description["only_label"] = model.labels[run.guarded]
    if job.knows_language:
        description["language"] = job.language.code
    return description | run.learner.details()


def _save(job: HardeningJob, outcome: _Outcome, description: ModelDescription, draft: Path, out: Path) -> None:
    """The folder may be shared. The keys of its rows, and all that could quote one, stay on this machine."""
    earlier_work.require_ours(out)  # still, after hours of training
    run = outcome.run
    texts = [*(row.input for row in job.rows.training + job.rows.evasions), *run.seen]
    trained = job.earlier.trained.union(map(training_key, texts))
    held_out = job.earlier.held_out.union(training_key(row.input) for row in run.validation) - trained
    try:
        save_record(TrainingRecord(trained, held_out, description))
    except TextsparError as error:
        run.warn("no-training-record", f"An audit will not be able to warn of rows that were trained on. {error}")
    folder.save(out, draft, run.learner.save, run.layers, description)


def _result(out: Path, reused: str | None) -> dict[str, Any]:
    shared = folder.describe(str(out))
    description = shared | training_record(str(out), shared).description
    if reused:
        description["warnings"].append({"code": "reused", "message": reused})
    return {key: value for key, value in description.items() if key != "layers"}
