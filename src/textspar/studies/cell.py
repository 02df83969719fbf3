"""Trains and audits one cell. Each step resumes by itself, and the cell's result is one small JSON file."""

import json
import os
import platform
from pathlib import Path
from typing import Any, NamedTuple

import torch

from textspar.core.decision import stored_rule
from textspar.core.errors import require
from textspar.core.files import write_atomically
from textspar.core.seeding import rng_for
from textspar.data import examples, labels
from textspar.data.examples import sample
from textspar.jobs.audit import audit
from textspar.jobs.harden import harden
from textspar.jobs.load import load
from textspar.lexicon import languages
from textspar.models.defended import Defended
from textspar.models.hub import pick_device
from textspar.records import run_folder
from textspar.records.run import Notice, Summary, language_of
from textspar.records.study import FORMAT, LETTERS, AttackResult, CellResult, class_rows, errors
from textspar.reports.audit import Audit
from textspar.reports.verdict import SURVIVED, outcome, verdict
from textspar.studies import folder
from textspar.studies.plan import StudyCell, StudyPlan
from textspar.training.corpus import Row
from textspar.training.defenses import registry
from textspar.training.defenses.published_layers import MI4D
from textspar.training.metrics import Predictions

_RESUMING = ("reused", "resumed")  # warnings that a study has no use for, since it says which cells it runs
_AS_MEASURED = {"overwrite": True, "as_trained": True}  # the folder is the cell's own, and a defense may do harm
_TEST_ROWS = 10_000  # for clean metrics; a model that votes gets as many passes, not as many rows


def _hardware(device: str | None) -> str:
    place = pick_device(device)
    if place.type == "cuda":
        return torch.cuda.get_device_name(place)
    return f"{os.cpu_count()} {platform.machine()} cores, {torch.backends.cpu.get_cpu_capability()}"


def oracles(model: Any, run: Audit, attack: str) -> dict[str, float]:
    """Accuracy on adversarial texts with just the changed words masked (upper), or as many unchanged ones (lower)."""
    require(not model.rule.multi_label, "oracles compare one class with another, so they suit no multi-label model.")
    mask, results = model.inner.tokens.tokenizer.mask_token, [each for each in run.results if each.attack == attack]
    sides: dict[str, list[Any]] = {"upper": [], "lower": []}
    for result in results:
        text = languages.get(language_of(run.summary)).text(result.original, result.field)
        edits = {edit["position"]: edit["new"] for edit in result.edits if edit["old"]}
        unchanged = [position for position in range(len(text)) if position not in edits]
        others = rng_for(result.row).sample(unchanged, min(len(edits), len(unchanged)))
        sides["upper"].append(text.with_edits(dict.fromkeys(edits, mask)).input)
        sides["lower"].append(text.with_edits(edits | dict.fromkeys(others, mask)).input)
    return {
        side: sum(answer == result.label for answer, result in zip(model.predict(texts), results, strict=True))
        / len(results)
        for side, texts in sides.items()
    }


def _train(
    plan: StudyPlan, out: Path, cell: StudyCell, base: StudyCell | None, device: str | None, progress: bool
) -> dict[str, Any]:
    target, defenses = folder.model_path(out, cell), registry.resolve([plan.located(spec) for spec in cell.defenses])
    untrained = all(isinstance(defense, MI4D) and defense.when == "test" for defense in defenses)
    twin = folder.model_path(out, base) if base and base.defenses == ["none"] else None
    if untrained and twin and twin.exists():  # training would repeat the baseline's exactly
        seconds = json.loads((twin / "textspar.json").read_bytes())["seconds"]
        return harden(twin, None, defenses, out=target, device=device, **_AS_MEASURED) | {"seconds": seconds}
    training: dict[str, Any] = {
        key: plan.located(value) if key == "vectors" else value for key, value in cell.training.items()
    }
    options = {"seed": cell.seed, "device": device, "progress": progress, **_AS_MEASURED, **training, **cell.reading}
    if "validation" in cell.source:
        options["validation"] = plan.path(cell.source["validation"])
    return harden(cell.model_name, plan.path(cell.source["train"]), defenses, out=target, **options)


def _as_audited(model: Defended, run: Path) -> Defended:
    """The model, deciding by the thresholds that the study gives or that this audit set."""
    return model.with_rule(stored_rule(run_folder.read(run)[0]["rule"]))


def _clean_predictions(model: Defended, test: str, cell: StudyCell) -> Predictions:
    """On the test rows, whose classes are matched as the audits match them."""
    table, most = examples.read(test, cell.reading), cell.source.get("test_rows", _TEST_ROWS)
    voter = model.pipeline.voter
    rows = sample(table.examples, max(min(most, 200), most // voter.draws) if voter else most, False, 0)
    matched = labels.match(table.classes, model.labels, cell.reading.get("label_map"), model.rule)
    return Predictions.of(model, [Row(row.input, labels.truth(row.label, matched, model.rule)) for row in rows])


def _attack_result(run: Audit, name: str) -> AttackResult:
    entry, results = run.summary["attacks"][name], [each for each in run.results if each.attack == name]
    result = AttackResult(
        clean_accuracy=entry["clean_accuracy"],
        accuracy_under_attack=entry["accuracy_under_attack"],
        success_rate=entry["success_rate"],
        mean_queries=entry["mean_queries"],
        counts=entry["counts"],
        direct=sum(each.status in SURVIVED or each.stop == "success:replay" for each in results) / len(results),
        statuses="".join(LETTERS[outcome([each], run.summary)] for each in results),
        words=" ".join(str(each.words) for each in results),
        verdict=verdict(run.summary, results)["kind"],
    )
    if "multi_label" not in run.summary:
        result["classes"] = class_rows([each.label for each in results])
    if "flag" in run.summary:
        flag = run.summary["flag"]
        result["right_or_flagged"], result["honest_flag_rate"] = flag["attacks"][name], flag["honest_flag_rate"]
    return result


class _Audits(NamedTuple):
    attacks: dict[str, AttackResult]
    notices: list[Notice]
    summary: Summary  # of the last
    model: Defended  # deciding as it did in them
    awaits_baseline: bool  # whether any of its examples could not be replayed yet


def _audit(plan: StudyPlan, out: Path, cell: StudyCell, base: StudyCell | None, model: Any, **options: Any) -> _Audits:
    test, unreplayed = plan.path(cell.source["test"]), folder.replayed_attacks(plan, cell)
    attacks: dict[str, AttackResult] = {}
    notices: list[Notice] = []
    for spec in cell.attacks:
        path = folder.run_path(plan, out, cell, spec)
        run = audit(model, test, plan.located(spec), out=path, **options)
        audited = _as_audited(model, path)
        notices += [{**each, "message": f"{spec}: {each['message']}"} for each in run.summary["warnings"]]
        replayed = {}
        source = folder.run_path(plan, out, base, spec) if base and spec in unreplayed else None
        if source and source.exists():
            replayed = audit(model, test, replay=source, **options).summary["transfer"]["attacks"]
            unreplayed.remove(spec)
        for name in run.summary["attacks"]:
            entry = attacks[spec if len(run.summary["attacks"]) == 1 else name] = _attack_result(run, name)
            entry["replay"] = replayed[name]["accuracy"] if name in replayed else None
            entry["oracles"] = oracles(audited, run, name) if cell.oracles and cell.defense == plan.baseline else None
    return _Audits(attacks, notices, run.summary, audited, bool(unreplayed))


def run_cell(plan: StudyPlan, out: Path, cell: StudyCell, device: str | None, progress: bool) -> None:
    base = plan.baseline_of(cell)
    base = base if base and folder.finished(plan, out, base) else None
    folder.prepare(plan, out, cell)
    folder.borrow_model(plan, out, cell)
    trained = _train(plan, out, cell, base, device, progress)
    model = load(folder.model_path(out, cell), device=device, precision=cell.auditing.get("precision", "fast"))
    audits = _audit(plan, out, cell, base, model, progress=progress, device=device, **cell.auditing, **cell.reading)
    notices = [each for each in (*trained["warnings"], *audits.notices) if each["code"] not in _RESUMING]
    last = trained["history"][-1] if trained["history"] else {}
    predictions = _clean_predictions(audits.model, plan.path(cell.source["test"]), cell)
    clean = predictions.metrics()
    result = CellResult(
        format=FORMAT,
        settings=plan.settings(cell),
        files=plan.contents(cell.attacks, cell),
        awaits_baseline=audits.awaits_baseline,
        data=cell.data,
        model=cell.model,
        defense=cell.defense,
        seed=cell.seed,
        defenses=cell.defenses,
        hardware=_hardware(device),
        test_rows=len(predictions.truth),
        accuracy=clean["accuracy"],
        auroc=clean["auroc"],
        weighted_f1=clean["weighted_f1"],
        training_seconds=trained["seconds"],
        vat_seconds=last.get("vat_seconds"),
        vat_examples=last.get("vat_examples"),
        warnings=list(dict.fromkeys(each["code"] for each in notices)),
        notices=notices,
        counts_undecided=True,
        suite_version=audits.summary["suite_version"],
        attacks=audits.attacks,
        classes=predictions.figures()["classes"],
        threshold=audits.summary["threshold"],
    )
    if "filter" in audits.summary:
        result["filter"] = audits.summary["filter"]
    write_atomically(folder.result_path(out, cell), json.dumps(result, indent=1) + "\n")
    require(not errors(result), next((each["message"] for each in notices if each["code"] == "errors"), ""))
