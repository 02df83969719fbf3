"""`audit`."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from textspar import files
from textspar import settings as declarations
from textspar.attacks import recipes, validity
from textspar.attacks.outcome import Attacker
from textspar.auditing import checks, execution, folder, resume
from textspar.auditing.choice import Attacks, Chosen, choose, resources
from textspar.auditing.options import AuditSettings
from textspar.auditing.records import About, Run
from textspar.auditing.result import Audit
from textspar.auditing.setup import Row, Setup, alphabet, decisions, field_index, sample, split_options
from textspar.auditing.summary import summarise
from textspar.data import examples, labels
from textspar.data.examples import Data
from textspar.seeding import digest
from textspar.specs import require

_OTHER_ROWS = 2000  # at most, for the false-positive rate


@declarations.takes(AuditSettings)
def audit(model: Any, data: Any, attacks: Attacks = None, *, progress: bool = True, **options: Any) -> Audit:
    """Attack a sample of the data, by default with the standard suite. With `out`, a killed run can resume."""
    started = time.perf_counter()
    own = {each.name: options.pop(each.name) for each in declarations.declared(AuditSettings) if each.name in options}
    (settings,) = declarations.split(own, AuditSettings)
    data_options, model_options = split_options(options)  # type: ignore[arg-type]
    out = None if settings.out is None else Path(settings.out)
    chosen = choose(attacks or ([] if settings.replay else "standard"), _suite_version(out))
    table = examples.read(data, data_options)
    setup = _set_up(model, model_options, settings, table, options.get("label_map"))
    attacker = setup.attacker()
    rows, run = _plan(setup, attacker, chosen, table)
    with (
        folder.open_log(run, out, partial(resume.take_over, run, setup, attacker.victim, chosen)) as log,
        execution.runner(setup, attacker, settings.ray) as run_attack,
    ):
        run["seconds"].setdefault("", time.perf_counter() - started)
        for each in chosen.values():
            execution.run(log, each.attack, rows, run_attack, attacker, progress)
        run["about"]["revisions"] = _revisions(run["about"], settings)
        log.tidy()
        result = Audit(summarise(run, log.results), log.results)
        if out:
            _save(result, out)
    return result


def _suite_version(out: Path | None) -> int:
    """A stored run goes on with the version of the suite that it began with."""
    require(
        out is None or not files.holds_other_work(out, folder.RUN),
        f"{out} already holds other work. Choose another --out.",
    )
    return (
        folder.read(out)[0]["about"]["suite_version"] if out and (out / folder.RUN).exists() else recipes.SUITE_VERSION
    )


def _set_up(model: Any, options: Any, settings: AuditSettings, table: Data, label_map: labels.LabelMap) -> Setup:
    probes = [example.input for example in sample(table.examples, settings.n, settings.first, settings.seed)[:32]]
    letters = alphabet([example.input for example in table.examples[:2000]])
    return Setup(model, options, settings, probes, field_index(table, settings.edit), letters, table.classes, label_map)


def _plan(setup: Setup, attacker: Attacker, chosen: Mapping[str, Chosen], table: Data) -> tuple[list[Row], Run]:
    """The rows to attack, and all that is known of the run before the first attack."""
    settings, victim, model = setup.settings, attacker.victim, attacker.victim.model
    source = None if settings.replay is None else Audit.open(settings.replay)
    if source and not chosen:
        replayed, settings = {result.row for result in source.results}, replace(settings, n=None)
        table.examples = [example for example in table.examples if example.row in replayed] or table.examples
    about = _about(setup, attacker, chosen, table)
    rows = _choose_rows(attacker, setup, settings, table, about)
    if source:
        about["transfer"] = checks.transfer(victim, settings.seed, rows, source, str(settings.replay))
    compared = [
        each.name for each in declarations.declared(AuditSettings) if each.setting.stored and each.setting.compared
    ]
    run = Run(
        format=folder.FORMAT,
        identity={
            "model": {**model.identity(), "labels": model.labels, "scores": setup.options.get("scores")},
            "data": digest(rows),
            "attacks": {name: each.identity for name, each in chosen.items()},
            "seed": settings.seed,
            "settings": {name: about["settings"][name] for name in (*compared, "precision")},
        },
        probe=victim.probe,
        edited_probe=resume.edited_probe(victim, rows, setup.field) if settings.out else [],
        rows=len(rows),
        about=about,
        warnings=[*table.warnings, *checks.model_warnings(victim, rows)],
        seconds={},
        usage={},
    )
    return rows, json.loads(json.dumps(run))


def _about(setup: Setup, attacker: Attacker, chosen: Mapping[str, Chosen], table: Data) -> About:
    settings, model = setup.settings, attacker.victim.model
    versions = [each.attack.version for each in chosen.values() if each.attack.version]
    more = {
        "precision": setup.options.get("precision") or "fast",
        "label_map": setup.label_map,
        "labels": setup.options.get("labels"),
    }
    about = About(
        model=model.name,
        data=table.name,
        labels=model.labels,
        seed=settings.seed,
        queries=settings.queries,
        target=None if attacker.target is None else model.labels[attacker.target],
        threshold=settings.threshold,
        settings=declarations.stored(AuditSettings, vars(settings)) | more,
        suite_version=min(versions, default=recipes.SUITE_VERSION),
        version=version("textspar"),
        backend=model.backend() if chosen else "exact",
        notes=model.notes,
        resources={name: resources(each.attack) for name, each in chosen.items()},
        attack_identities={name: each.identity for name, each in chosen.items()},
    )
    about["revisions"] = _revisions(about, settings)
    return about


def _revisions(about: About, settings: AuditSettings) -> dict[str, str | None]:
    """Of the helper models from the hub. One that has not been fetched yet has none."""
    names = {name for used in about["resources"].values() for name in used.values()}
    names |= {validity.NLI_MODEL} if settings.validate else set()
    if not (names := {name for name in names if "/" in name and not Path(name).exists()}):
        return {}
    from textspar.models import hub

    return {name: hub.revision(name) for name in sorted(names)}


def _labelled(
    attacker: Attacker, setup: Setup, picked: Sequence[examples.Example], table: Data, about: About
) -> list[Row]:
    if table.classes:
        index = about["data_classes"] = labels.match(table.classes, attacker.victim.model.labels, setup.label_map)
        return [Row(row, value, index[str(label)]) for row, value, label in table.examples]
    table.warn(
        "no-labels",
        "No label column was found, so the model's own predictions stand for the labels: clean accuracy is 100% by "
        "construction, and the figures show stability, not correctness. If there are labels, pass --label.",
    )
    answers = decisions(attacker.victim, setup.settings.seed, [(row, value) for row, value, _ in picked])
    return [Row(row, value, answer or 0) for (row, value, _), answer in zip(picked, answers, strict=True)]


def _choose_rows(attacker: Attacker, setup: Setup, settings: AuditSettings, table: Data, about: About) -> list[Row]:
    victim, seed = attacker.victim, settings.seed
    pick = partial(sample, n=settings.n, first=settings.first, seed=seed)
    pool = _labelled(attacker, setup, table.examples if settings.only_label else pick(table.examples), table, about)
    others: list[Row] = []
    if settings.only_label is not None:
        only = setup.class_index(settings.only_label, victim.model.labels, "--only-label")
        others = sample([row for row in pool if row.label != only and table.classes], _OTHER_ROWS, False, seed)
        about["filter"] = checks.false_positives(victim, seed, others, only)
        pool = [row for row in pool if row.label == only]
    pool = [row for row in pool if row.label != attacker.target]
    require(
        bool(pool),
        f"No row of {table.name} is left to attack: --only-label keeps one class, and --target leaves its own out.",
    )
    rows = sample(pool, settings.n, settings.first, seed)
    if len({row.label for row in rows}) == 1 and not (others and about["filter"]["other_examples"]):
        about["answers_vary"] = checks.answers_vary(victim, seed, rows[0])
    return rows


def _save(result: Audit, out: Path) -> None:
    from textspar.reports import html

    files.write_atomically(out / "summary.json", json.dumps(result.summary, indent=2) + "\n")
    files.write_atomically(out / "report.html", html.page({str(out): result}))
