"""`audit`."""

import json
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

from textspar import files
from textspar.attacks import recipes
from textspar.attacks.outcome import Attacker
from textspar.auditing import checks, execution, folder
from textspar.auditing.choice import Attacks, Chosen, choose
from textspar.auditing.result import Audit
from textspar.auditing.setup import (
    Options,
    Row,
    Setup,
    alphabet,
    decisions,
    field_index,
    resources,
    sample,
    split_options,
)
from textspar.auditing.summary import FORMAT, summarise
from textspar.data import examples, labels
from textspar.data.examples import Data
from textspar.seeding import digest
from textspar.specs import require

StrPath = str | os.PathLike[str]
_OTHER_ROWS = 2000  # at most, for the false-positive rate


def audit(
    model: Any,
    data: Any,
    attacks: Attacks = None,
    *,
    n: int | str | None = 200,
    first: bool = False,
    seed: int = 0,
    queries: int | None = None,
    target: str | None = None,
    only_label: str | None = None,
    threshold: float | None = None,
    protect: Sequence[str] = (),
    edit: str | None = None,
    validate: bool = False,
    replay: StrPath | None = None,
    out: StrPath | None = None,
    ray: str | None = None,
    progress: bool = True,
    **options: Unpack[Options],
) -> Audit:
    """Attack a sample of the data, by default with the standard suite. With `out`, a killed run can resume."""
    started = time.perf_counter()
    data_options, model_options = split_options(options)
    chosen = choose(attacks or ([] if replay else "standard"))
    source = None if replay is None else Audit.open(replay)
    require(
        out is None or not files.holds_other_work(Path(out), folder.RUN),
        f"{out} already holds other work. Choose another --out.",
    )
    table = examples.read(data, data_options)
    probes = [example.input for example in sample(table.examples, n, first, seed)[:32]]
    setup = Setup(
        model,
        model_options,
        probes,
        seed,
        queries,
        target,
        only_label,
        threshold,
        protect,
        validate,
        field_index(table, edit),
    )
    setup.alphabet = alphabet([example.input for example in table.examples[:2000]])
    setup.classes, setup.label_map = table.classes, options.get("label_map")
    attacker = setup.attacker()
    victim = attacker.victim
    if source and not chosen:
        replayed, n = {result.row for result in source.results}, None
        table.examples = [example for example in table.examples if example.row in replayed] or table.examples
    rows, about = _choose_rows(attacker, setup, table, partial(sample, n=n, first=first, seed=seed))
    if source:
        about["transfer"] = checks.transfer(victim, seed, rows, source, str(replay))
    run = _describe(setup, attacker, chosen, table, rows, about)
    with (
        folder.open_log(run, None if out is None else Path(out)) as log,
        execution.runner(setup, attacker, ray) as run_attack,
    ):
        log.run["seconds"].setdefault("", time.perf_counter() - started)
        for attack, _ in chosen.values():
            execution.run(log, attack, rows, run_attack, attacker, progress)
        log.tidy()
        result = Audit(summarise(log.run, log.results), log.results)
        if out is not None:
            from textspar.reports import html

            files.write_atomically(Path(out) / "summary.json", json.dumps(result.summary, indent=2) + "\n")
            files.write_atomically(Path(out) / "report.html", html.page({str(out): result}))
    return result


def _describe(
    setup: Setup, attacker: Attacker, chosen: Chosen, table: Data, rows: list[Row], about: dict[str, Any]
) -> dict[str, Any]:
    """The content of run.json. A run resumes only with the same `identity`."""
    victim, model, target = attacker.victim, attacker.victim.model, attacker.target
    precision = setup.options.get("precision") or "fast"
    identity = {
        "model": [model.fingerprint(), model.labels, setup.options.get("scores")],
        "data": digest(rows),
        "attacks": {name: fingerprint for name, (_, fingerprint) in chosen.items()},
        "seed": setup.seed,
        "settings": [setup.queries, target, victim.threshold, setup.protect, setup.validate, setup.field, precision],
    }
    about = about | {
        "model": model.name,
        "data": table.name,
        "labels": model.labels,
        "seed": setup.seed,
        "queries": setup.queries,
        "target": None if target is None else model.labels[target],
        "threshold": setup.threshold,
        "suite_version": recipes.SUITE_VERSION,
        "version": version("textspar"),
        "backend": model.backend() if chosen else "exact",
        "notes": model.notes,
        "resources": {name: resources(attack) for name, (attack, _) in chosen.items()},
    }
    return {
        "format": FORMAT,
        "identity": identity,
        "probe": victim.probe,
        "rows": len(rows),
        "about": about,
        "warnings": table.warnings + checks.model_warnings(victim, rows),
        "seconds": {},
        "usage": {},
    }


def _choose_rows(
    attacker: Attacker, setup: Setup, table: Data, pick: Callable[[list[Any]], list[Any]]
) -> tuple[list[Row], dict[str, Any]]:
    victim, names = attacker.victim, attacker.victim.model.labels
    about: dict[str, Any] = {}
    if table.classes:
        index = about["data_classes"] = labels.match(table.classes, names, setup.label_map)
        pool = [Row(row, value, index[str(label)]) for row, value, label in table.examples]
    else:
        picked = table.examples if setup.only_label else pick(table.examples)
        answers = decisions(victim, setup.seed, [(row, value) for row, value, _ in picked])
        pool = [Row(row, value, answer or 0) for (row, value, _), answer in zip(picked, answers, strict=True)]
        table.warn(
            "no-labels",
            "No label column was found, so the model's own predictions stand for the labels: clean accuracy is 100% by "
            "construction, and the figures show stability, not correctness. If there are labels, pass --label.",
        )
    if setup.only_label is not None:
        only = setup.class_index(setup.only_label, names, "--only-label")
        others = [row for row in pool if row.label != only and table.classes]
        about["filter"] = checks.false_positives(
            victim, setup.seed, sample(others, _OTHER_ROWS, False, setup.seed), only
        )
        pool = [row for row in pool if row.label == only]
    pool = [row for row in pool if row.label != attacker.target]
    require(
        bool(pool),
        f"No row of {table.name} is left to attack: --only-label keeps one class, and --target leaves its own out.",
    )
    return pick(pool), about
