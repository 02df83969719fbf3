"""`audit`, `attack` and `predict`."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import regex

from textspar import files, loading, specs
from textspar import progress as progress_bar
from textspar.attacks import recipes
from textspar.attacks.base import Attack
from textspar.attacks.outcome import Attacker, Result
from textspar.auditing import checks, folder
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
from textspar.engine import sharding
from textspar.errors import ModelError, TextsparError
from textspar.loading import ModelOptions
from textspar.seeding import digest, file_digest
from textspar.specs import require
from textspar.text import Input, fields_of

Attacks = str | Attack | Sequence[str | Attack] | None
StrPath = str | os.PathLike[str]
_OTHER_ROWS = 2000  # at most, for the false-positive rate
_SHARD = 32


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
    """Attack a sample of the data, by default with the standard suite. With `out`, the same call resumes a killed run."""
    started = time.perf_counter()
    data_options, model_options = split_options(options)
    chosen = _attacks(attacks or ([] if replay else "standard"))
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
    if only_label is not None and only_label in table.classes:  # the data's name for the class will do
        setup.only_label = _model_name_of(only_label, options.get("label_map"))
    attacker = setup.attacker()
    victim = attacker.victim
    if source and not chosen:
        table.examples = [
            example for example in table.examples if example.row in {each.row for each in source.results}
        ] or table.examples
        n = None
    rows, about = _choose_rows(
        attacker, setup, table, options.get("label_map"), partial(sample, n=n, first=first, seed=seed)
    )
    if source:
        about["transfer"] = checks.transfer(victim, seed, rows, source, str(replay))
    backend = victim.model.backend() if chosen else "exact"
    run = {
        "format": FORMAT,
        "identity": {
            "model": [victim.model.fingerprint(), victim.model.labels, options.get("scores")],
            "data": digest(rows),
            "attacks": {name: fingerprint for name, (_, fingerprint) in chosen.items()},
            "seed": seed,
            "settings": [queries, attacker.target, victim.threshold, setup.protect, validate, setup.field, options.get("precision") or "fast"],
        },
        "probe": victim.probe,
        "rows": len(rows),
        "about": about | {
            "model": victim.model.name, "data": table.name, "labels": victim.model.labels, "seed": seed, "queries": queries,
            "target": None if attacker.target is None else victim.model.labels[attacker.target], "threshold": threshold,
            "suite_version": recipes.SUITE_VERSION, "version": version("textspar"), "backend": backend, "notes": victim.model.notes,
            "resources": {name: resources(attack) for name, (attack, _) in chosen.items()},
        },
        "warnings": table.warnings + checks.model_warnings(victim, rows),
        "seconds": {},
        "usage": {},
    }  # fmt: skip
    with folder.open_log(run, None if out is None else Path(out)) as log, _runner(setup, attacker, ray) as run_attack:
        log.run["seconds"].setdefault("", time.perf_counter() - started)
        for attack, _ in chosen.values():
            _run(log, attack, rows, run_attack, attacker, progress)
        log.tidy()
        result = Audit(summarise(log.run, log.results), log.results)
        if out is not None:
            from textspar.reports import html

            files.write_atomically(Path(out) / "summary.json", json.dumps(result.summary, indent=2) + "\n")
            files.write_atomically(Path(out) / "report.html", html.page({str(out): result}))
    return result


def _model_name_of(name: str, label_map: labels.LabelMap) -> str:
    given = specs.parse_pairs(label_map, "--label-map") if isinstance(label_map, str) else label_map or {}
    return given.get(name, name)


def _attacks(attacks: str | Attack | Sequence[str | Attack]) -> dict[str, tuple[Attack, str]]:
    """By name, each attack and a fingerprint of its settings and of the files that it reads."""
    chosen: dict[str, tuple[Attack, str]] = {}
    for named in [attacks] if isinstance(attacks, str | Attack) else attacks:
        for attack in recipes.resolve(named):
            paths = [specs.user_file(named) if isinstance(named, str) else None, *map(Path, resources(attack).values())]
            contents = file_digest(*(path for path in paths if path and path.is_file()))
            fingerprint = digest(regex.sub(" at 0x[0-9a-fA-F]+", "", repr(attack)), sorted(attack.stop_words), contents)
            require(
                chosen.setdefault(attack.name, (attack, fingerprint))[1] == fingerprint,
                f"Two attacks are called '{attack.name}'.",
            )
    return chosen


def _choose_rows(
    attacker: Attacker, setup: Setup, table: Data, label_map: labels.LabelMap, pick: Callable[[list[Any]], list[Any]]
) -> tuple[list[Row], dict[str, Any]]:
    victim, names = attacker.victim, attacker.victim.model.labels
    about: dict[str, Any] = {}
    if table.classes:
        index = labels.match(table.classes, names, label_map)
        pool = [Row(row, value, index[str(label)]) for row, value, label in table.examples]
    else:
        picked = table.examples if setup.only_label else pick(table.examples)
        answers = decisions(victim, setup.seed, [(row, value) for row, value, _ in picked])
        pool = [Row(row, value, answer or 0) for (row, value, _), answer in zip(picked, answers, strict=True)]
        message = "No label column was found, so the model's own predictions stand for the labels: clean accuracy is 100% by construction"
        table.warn(
            "no-labels",
            message + ", and the figures show stability, not correctness. If there are labels, name them with --label.",
        )
    if setup.only_label is not None:
        only = labels.find(setup.only_label, names, "--only-label")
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


def _usage(attacker: Attacker) -> dict[str, float]:
    """The work done since this was last called."""
    model, helpers = attacker.victim.model, attacker.surroundings.helpers
    used = {**model.usage, "helper_seconds": helpers.seconds, "victim_seconds": attacker.victim.seconds}
    model.usage.clear()
    helpers.seconds = attacker.victim.seconds = 0.0
    return used


def _worker(setup: Setup) -> Callable[[tuple[Attack, list[Row]]], tuple[list[Result], dict[str, float]]]:
    attacker = setup.attacker()
    return lambda shard: (list(setup.results(attacker, *shard)), _usage(attacker))


RunAttack = Callable[[Attack, list[Row], Counter[str]], Iterator[Result]]


@contextmanager
def _runner(setup: Setup, attacker: Attacker, ray: str | None) -> Iterator[RunAttack]:
    if not ray:
        yield lambda attack, rows, _: setup.results(attacker, attack, rows)
        return
    with sharding.actors(partial(_worker, setup), ray) as spread:

        def run(attack: Attack, rows: list[Row], usage: Counter[str]) -> Iterator[Result]:
            size = max(min(_SHARD, len(rows) // 2), min(setup.in_flight, len(rows) // 32), 1)
            for results, used in spread([(attack, rows[at : at + size]) for at in range(0, len(rows), size)]):
                usage.update(used)
                yield from results

        yield run


def _run(log: folder.Log, attack: Attack, rows: list[Row], run: RunAttack, attacker: Attacker, show: bool) -> None:
    done = {result.row for result in log.results if result.attack == attack.name}
    if not (todo := [row for row in rows if row.number not in done]):
        return
    usage: Counter[str] = Counter(log.run["usage"].get(attack.name, {}))
    earlier, started, saved = log.run["seconds"].get(attack.name, 0), time.perf_counter(), 0.0
    with progress_bar.bar(attack.name, len(rows), len(done), show) as advance:
        for count, result in enumerate(run(attack, todo, usage), 1):
            log.add(result)
            advance()
            if (elapsed := time.perf_counter() - started) > saved + 5 or count == len(todo):
                usage.update(_usage(attacker))
                log.run["seconds"][attack.name], log.run["usage"][attack.name], saved = (
                    earlier + elapsed,
                    dict(usage),
                    elapsed,
                )
                log.save_run()


def attack(
    model: Any,
    text: Input,
    attack: Attacks = None,
    *,
    label: str | None = None,
    seed: int = 0,
    queries: int | None = None,
    target: str | None = None,
    threshold: float | None = None,
    protect: Sequence[str] = (),
    **options: Unpack[ModelOptions],
) -> Result:
    """Attack one text or pair, whose label is the model's own prediction unless given.

    Several attacks (by default the standard suite's three) run in turn, up to the first success.
    """
    chosen = _attacks(attack or "standard")
    require(
        isinstance(text, str | tuple) and all(part.strip() for part in fields_of(text)),
        "The text to attack is empty, or not a text.",
    )
    for part in fields_of(text):
        examples.check_text(part, "The text")
    setup = Setup(model, options, [text], seed, queries, target, None, threshold, protect)
    setup.alphabet = alphabet([text, "abcdefghijklmnopqrstuvwxyz .,!?'-"])
    attacker = setup.attacker()
    names = attacker.victim.model.labels
    index = decisions(attacker.victim, seed, [(0, text)])[0] if label is None else labels.find(label, names, "--label")
    require(index != attacker.target, f"The text already has the target class, {target}.")
    results = []
    for each, _ in chosen.values():
        results += setup.results(attacker, each, [Row(0, text, index or 0)])
        if results[-1].status not in ("held", "untested"):
            return results[-1]
    return min(results, key=lambda result: result.status != "held")


def predict(model: Any, data: Any, **options: Unpack[Options]) -> list[dict[str, Any]]:
    """For each row: `text`, `predicted`, and `probabilities` by class name. A row on which the model fails has `error`."""
    data_options, model_options = split_options(options)
    return predictions(loading.load(model, **model_options), examples.read(data, data_options))


def predictions(classifier: Any, table: Data) -> list[dict[str, Any]]:
    def classify(inputs: list[Input]) -> list[dict[str, Any]]:
        try:
            rows = classifier.predict_proba(inputs)
        except ModelError as error:
            if len(inputs) > 1:
                return classify(inputs[: len(inputs) // 2]) + classify(inputs[len(inputs) // 2 :])
            return [{"text": inputs[0], "predicted": None, "probabilities": {}, "error": str(error)}]
        return [
            {
                "text": value,
                "predicted": classifier.labels[row.argmax()],
                "probabilities": dict(zip(classifier.labels, row.tolist(), strict=True)),
            }
            for value, row in zip(inputs, rows, strict=True)
        ]

    inputs = [example.input for example in table.examples]
    start = classify(inputs[:32])
    if all("error" in row for row in start):
        raise TextsparError(start[0]["error"])
    return start + classify(inputs[32:])
