"""Runs the attacks, on this machine's cores or on Ray, and logs each result with the time and work that it took."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

from textspar.attacks import combined, runtime_warning
from textspar.attacks.attacker import Attacker
from textspar.attacks.base import Attack
from textspar.attacks.choice import resources
from textspar.core import progress as progress_bar
from textspar.engine import scheduler, sharding
from textspar.engine.helpers import NotLoaded
from textspar.engine.sharding import SentModel
from textspar.engine.victim import Victim
from textspar.engine.workers import WorkerPool
from textspar.jobs.auditing import processes
from textspar.jobs.auditing.job import Job
from textspar.jobs.auditing.plan import AuditPlan
from textspar.jobs.auditing.setup import AuditRow, Setup
from textspar.models.defended import Defended
from textspar.models.http.settings import HttpSettings, shared_among
from textspar.records import run_folder
from textspar.records.result import Result

_ALONE = 1.0  # seconds of an attack before workers are worth starting; it also loads what they will share
_SHARD = 32  # rows
_SAVED_EVERY = 5  # seconds, for the time and work; each result is saved at once


def _usage(attacker: Attacker) -> dict[str, float]:
    """The work done since this was last called."""
    model, helpers = attacker.victim.model, attacker.context.helpers
    used = {**model.usage, "helper_seconds": helpers.seconds, "victim_seconds": attacker.victim.seconds}
    model.usage.clear()
    helpers.seconds = attacker.victim.seconds = 0.0
    return used


def _worker(
    setup: Setup, sent: SentModel | None, secrets: dict[str, str]
) -> Callable[[tuple[Attack, list[AuditRow]]], tuple[list[Result], dict[str, float]]]:
    os.environ.update(secrets)
    attacker = (replace(setup, model=sent.unpack()) if sent else setup).attacker()
    return lambda shard: (list(setup.results(attacker, *shard)), _usage(attacker))


def _start(setup: Setup, workers: int, served: bool) -> Callable[[], Callable[[Any], Any]]:
    """Gives a worker what only this machine has. Keys go as an argument, since Ray logs environments."""
    name = os.fspath(setup.model) if isinstance(setup.model, str | os.PathLike) else ""
    if not served:
        return partial(_worker, setup, SentModel.pack(name), {})
    options = setup.options.copy()
    options["http"] = shared_among(options.get("http"), workers)
    secrets = HttpSettings.parse(options["http"]).secrets()
    return partial(_worker, replace(setup, options=options), SentModel.pack(name), secrets)


RunAttack = Callable[[Attack, list[AuditRow], Counter[str]], Iterator[Result]]


class _OnThisMachine:
    """In this process until an attack proves slow, and from then on in workers. What they fail at is done here."""

    def __init__(self, plan: AuditPlan) -> None:
        self.plan, self.setup, self.attacker = plan, plan.job.setup, plan.attacker
        self.rows, self.workers = {row.number: row for row in plan.rows}, WorkerPool(self._in_worker)

    def __enter__(self) -> RunAttack:
        return self._run

    def __exit__(self, *_: object) -> None:
        self.workers.stop()

    def _run(self, attack: Attack, rows: list[AuditRow], usage: Counter[str]) -> Iterator[Result]:
        left = {row.number: row for row in rows}
        count = cache(partial(processes.count, self.plan))
        slow_from = time.perf_counter() + (0 if self.setup.settings.workers else _ALONE)

        def wants_workers() -> bool:
            return len(left) > 1 and time.perf_counter() >= slow_from and count() > 1

        if not self.workers.running:
            for result in self.setup.results(self.attacker, attack, rows, until=wants_workers):
                del left[result.row]
                yield result
        if left:
            yield from self._spread(attack, left, usage)
        if left:
            yield from self.setup.results(self.attacker, attack, list(left.values()))

    def _spread(self, attack: Attack, left: dict[int, AuditRow], usage: Counter[str]) -> Iterator[Result]:
        """Takes the finished rows out of `left`. A helper model is loaded here, once, and new workers share it."""
        if not self.workers.running:
            self.workers.start(processes.count(self.plan), spare=processes.WORKER_BYTES // 2)
        for outcome, used in self.workers.spread(attack.name, list(left)):
            usage.update(used)
            if isinstance(outcome, NotLoaded):
                self.workers.stop()
                scheduler.run_one(self.attacker.context.helpers.ask(*outcome.args))
                yield from self._spread(attack, left, usage)
                return
            if outcome.status != "error":
                del left[outcome.row]
                yield outcome

    def _in_worker(self, name: str, numbers: list[int]) -> Iterator[tuple[Result | NotLoaded, dict[str, float]]]:
        attack, rows = self.plan.job.attacks[name].attack, [self.rows[each] for each in numbers]
        self.attacker.context.helpers.may_load = False
        _usage(self.attacker)  # the parent counts what it did before the fork
        try:
            for result in self.setup.results(self.attacker, attack, rows):
                yield result, _usage(self.attacker)
        except NotLoaded as missing:
            yield missing, _usage(self.attacker)


@contextmanager
def _on_ray(plan: AuditPlan, ray: str) -> Iterator[RunAttack]:
    setup = plan.job.setup
    served = plan.victim.model.server is not None
    with sharding.connect(ray) as cluster, sharding.actors(_start(setup, cluster.workers, served), ray) as spread:

        def sharded(attack: Attack, rows: list[AuditRow], usage: Counter[str]) -> Iterator[Result]:
            size = max(min(_SHARD, len(rows) // 2), min(setup.in_flight, len(rows) // 32), 1)
            for results, used in spread([(attack, rows[at : at + size]) for at in range(0, len(rows), size)]):
                usage.update(used)
                yield from results

        yield sharded


class AttackRunner:
    """Asks the model as much as the attacks want."""

    def __init__(self, job: Job, model: Defended) -> None:
        self.job, self.model = job, model

    @contextmanager
    def preparing(self) -> Iterator[Victim]:
        """The examined model, for all that is asked before the first attack."""
        yield self.job.setup.victim(self.model)

    def attack(self, plan: AuditPlan, log: run_folder.Log) -> None:
        """Add every result that the log lacks. Attacks that have nothing to load go first, and so report soon."""
        ray = self.job.settings.ray
        with _on_ray(plan, ray) if ray else _OnThisMachine(plan) as run_attack:
            for each in sorted(self.job.attacks.values(), key=lambda each: bool(resources(each.attack))):
                attack_rows(plan, log, each.attack, run_attack)


def attack_rows(plan: AuditPlan, log: run_folder.Log, attack: Attack, run_attack: RunAttack) -> None:
    """Run one attack on the rows that have no result of it yet."""
    names = list(plan.job.attacks)
    for result in combined.inherited(attack, sorted(log.results, key=lambda result: names.index(result.attack))):
        log.add(result)
    attacker, done = plan.attacker, {result.row for result in log.results if result.attack == attack.name}
    todo = [row for row in plan.rows if row.number not in done]
    if not todo:
        return
    runtime_warning.warn(attack, attacker.victim, [row.input for row in todo], attacker.field, attacker.budget)
    usage: Counter[str] = Counter(log.run["usage"].get(attack.name, {}))
    earlier, started, saved = log.run["seconds"].get(attack.name, 0), time.perf_counter(), 0.0
    fooled = sum(result.status == "fooled" for result in log.results if result.attack == attack.name)
    place = len({result.attack for result in log.results} | {attack.name})
    title = f"{attack.name} ({place} of {len(names)})" if len(names) > 1 else attack.name
    show, helpers = plan.job.settings.progress, attacker.context.helpers
    with progress_bar.bar(title, len(plan.rows), len(done), show, lambda: helpers.loading_seconds) as advance:
        for count, result in enumerate(run_attack(attack, todo, usage), 1):
            log.add(result)
            fooled += result.status == "fooled"
            advance(note=f"{fooled} fooled", timed=result.status != "misclassified")
            elapsed = time.perf_counter() - started
            if elapsed > saved + _SAVED_EVERY or count == len(todo):
                usage.update(_usage(attacker))
                log.run["seconds"][attack.name] = earlier + elapsed
                log.run["usage"][attack.name] = dict(usage)
                log.save_run()
                saved = elapsed
