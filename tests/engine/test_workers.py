"""Audits in several processes. The tests pretend to have three cores, and that every attack is slow."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import psutil
import pytest
import toy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import FIXTURES, ROOT, ROWS, quick_attacks, wait_until

import textspar
from textspar.attacks import suite
from textspar.engine import workers
from textspar.jobs.auditing import execution, processes
from textspar.parts import Greedy, Layer
from textspar.records.result import Result

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
HERE, GIB = os.getpid(), 1 << 30
FEW = {"n": 12, "progress": False}


def fitted(**options):
    return make_pipeline(TfidfVectorizer(**options), LogisticRegression(C=10)).fit(*zip(*ROWS, strict=True))


@pytest.fixture
def sent(monkeypatch):
    """The results that workers have sent. None of them is left running afterwards."""
    results, spread, before = [], workers.WorkerPool.spread, psutil.Process().children()

    def watched(*arguments):
        for result, used in spread(*arguments):
            results.append(result)
            yield result, used

    monkeypatch.setattr(workers.WorkerPool, "spread", watched)
    monkeypatch.setattr(workers, "cores", lambda: 3)
    monkeypatch.setattr(workers, "free_memory", lambda: 64 * GIB)
    monkeypatch.setattr(execution, "_ALONE", 0)
    yield results
    assert psutil.Process().children() == before


def test_a_filter_gets_the_results_of_one_process(sent):
    model, attacks = textspar.load(fitted(), layers=["restore"]), ["typos", "padding", "combined:only=typos+padding"]
    one = textspar.audit(model, ROWS[:40], attacks, only_label="negative", n=5, workers=1)
    assert not sent
    several = textspar.audit(model, ROWS[:40], attacks, only_label="negative", n=5)
    assert (several.results, len(sent) >= 10) == (one.results, True)


def test_so_does_a_network_that_has_run_on_several_threads_and_its_helpers_load_once(sent, trained, tiny, monkeypatch):
    import torch

    from textspar.models.helpers import Helper

    loaded, load = [], Helper.__init__
    monkeypatch.setattr(Helper, "__init__", lambda *arguments: loaded.append(load(*arguments) or type(arguments[0])))
    attacks, threads = ["typos", quick_attacks(tiny)["bae"]], torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        one, several = (textspar.audit(trained, ROWS, attacks, workers=each, **FEW).results for each in (1, None))
    finally:
        torch.set_num_threads(threads)
    assert Counter(each.status == "error" for each in sent if isinstance(each, Result)) == {False: 24}
    assert set(Counter(loaded).values()) == {2}  # once in each audit, and by this process
    assert [(each.adversarial, each.queries) for each in several] == [(each.adversarial, each.queries) for each in one]


def test_searches_that_had_begun_are_counted_once(sent, monkeypatch):
    model, ticks = fitted(), iter(range(10**9))
    one = textspar.audit(model, ROWS, "pwws", workers=1, **FEW)
    monkeypatch.setattr(execution.time, "perf_counter", lambda: next(ticks))
    monkeypatch.setattr(execution, "_ALONE", 40)
    several = textspar.audit(model, ROWS, "pwws", **FEW)
    assert (several.results, bool(sent)) == (one.results, True)


def test_a_quick_audit_and_a_full_machine_start_none(sent, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(execution, "_ALONE", 1000)
        textspar.audit(fitted(), ROWS, "pwws", **FEW)
    monkeypatch.setattr(workers, "free_memory", lambda: processes.WORKER_BYTES)
    textspar.audit(fitted(), ROWS, "pwws", **FEW)
    assert not sent


class Lower(Layer):
    kind = "lower"


def test_code_of_ones_own_stays_in_one_process(sent):
    own_attack = textspar.Attack("own", lambda text, at, rng: ["x"], Greedy())
    textspar.audit(lambda texts: toy.model(texts), ROWS, "pwws", labels=toy.LABELS, **FEW)
    textspar.audit(fitted(preprocessor=lambda text: text), ROWS, "pwws", **FEW)
    textspar.audit(textspar.load(fitted(), layers=[Lower()]), ROWS, "pwws", **FEW)
    textspar.audit(fitted(), ROWS, own_attack, **FEW)
    assert not sent


def test_every_built_in_attack_may_run_in_workers():
    attacks = [suite.resolve(name, only_label=True) for name in (*suite.THREATS, *suite.RECIPES)]
    assert processes.unknown_code(attacks) == set()


def test_so_may_networks_but_only_on_the_cpu(tiny):
    folders = [tiny["bert"], tiny["distilbert"], tiny["roberta"], FIXTURES / "format-1/bilstm"]
    networks = [textspar.load(each).inner.network for each in folders]
    assert processes.unknown_code(networks) == set()
    assert processes.unknown_code(networks[0].to("meta")) == {"gpu"}


def test_calls_that_are_counted_stay_in_one_process(sent):
    textspar.audit(fitted(), ROWS, "pwws", total_queries=5000, workers=2, **FEW)
    assert not sent


def test_a_function_runs_in_as_many_as_it_is_given_and_its_work_is_counted(sent, tmp_path):
    def model(texts):
        with (tmp_path / str(os.getpid())).open("a") as file:
            file.write("." * len(texts))
        return toy.model(texts)

    audit = textspar.audit(model, ROWS, "pwws", labels=toy.LABELS, workers=4, **FEW)
    asked = {int(path.name): path.stat().st_size for path in tmp_path.iterdir()}
    assert (len(asked), len(sent)) == (5, 12)
    assert sum(asked.values()) - asked[HERE] <= audit.summary["usage"]["pwws"]["forward_rows"] <= sum(asked.values())


@pytest.mark.parametrize("fault", [lambda: os.kill(os.getpid(), 9), lambda: 1 / 0, threading.Event().wait])
def test_what_a_dead_failing_or_stuck_worker_leaves_is_done_here(fault, sent, monkeypatch):
    def model(texts):
        if os.getpid() != HERE and ROWS[3][0] in texts:
            fault()
        return toy.model(texts)

    monkeypatch.setattr(workers, "_STUCK", 0.2)
    one, several = (textspar.audit(model, ROWS[:8], "pwws", labels=toy.LABELS, workers=each) for each in (1, 2))
    assert several.results == one.results
    assert len([each for each in sent if each.status != "error"]) < 8


def test_an_error_is_raised_as_it_is_and_ends_the_workers(sent):
    broken = textspar.Attack("broken", lambda text, at, rng: {}["nothing"], Greedy())
    with pytest.raises(KeyError, match="nothing"):
        textspar.audit(toy.model, ROWS, broken, workers=2, **FEW)


def test_workers_end_when_memory_runs_short(sent, monkeypatch):
    monkeypatch.setattr(workers, "free_memory", lambda: 0)
    assert len(textspar.audit(toy.model, ROWS, "pwws", workers=2, **FEW).results) == 12 > len(sent)


WITHOUT_A_MAIN_GUARD = """
import os, sys, time, textspar, toy
from support import ROWS
here = os.getpid()
def model(texts):
    time.sleep(int(sys.argv[2]) if os.getpid() != here and ROWS[7][0] in texts else 0)
    return toy.model(texts)
textspar.audit(model, ROWS[:8], "pwws", labels=toy.LABELS, workers=2, out=sys.argv[1])
"""


@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_no_worker_outlives_its_audit_and_the_run_resumes(how, tmp_path):
    (tmp_path / "script.py").write_text(WITHOUT_A_MAIN_GUARD)
    log, paths = tmp_path / "run/results.jsonl", os.pathsep.join([str(ROOT / "tests"), *sys.path])
    command, environment = [sys.executable, tmp_path / "script.py", log.parent], os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen(
        [*command, "600"], env=environment, stderr=subprocess.PIPE, text=True, process_group=0
    ) as process:
        wait_until(lambda: log.exists() and log.read_bytes().count(b"\n") >= 4, process)
        assert len(psutil.Process(process.pid).children()) == 2
        if how == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]  # a worker that lived on would hold the pipe open
    assert errors.count("Traceback") == (how == "Ctrl-C")
    saved = textspar.Audit.open(log.parent).results
    whole = textspar.audit(toy.model, ROWS[:8], "pwws").results
    assert all(each in whole for each in saved)
    subprocess.run([*command, "0"], env=environment, check=True)
    assert textspar.Audit.open(log.parent).results == whole


def test_the_cores_are_those_that_the_process_was_given(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert workers.cores() <= len(os.sched_getaffinity(0))
    monkeypatch.setattr(workers.joblib, "cpu_count", lambda: 64)
    assert workers.cores() == 64
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert workers.cores() == 4


@pytest.mark.parametrize(
    ("line", "files"),
    [
        (
            "0::/job/step",
            {"job/memory.max": "900", "job/memory.stat": "anon 200\nfile 600", "job/step/memory.max": "max"},
        ),
        ("4:memory:/outside", {"memory/memory.limit_in_bytes": "900\n", "memory/memory.stat": "total_rss 200\n"}),
    ],
)
def test_free_memory_is_within_a_containers_limit(line, files, tmp_path, monkeypatch):
    for name, content in (files | {"own": f"1:cpu:/\n{line}\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(workers, "_GROUPS", tmp_path)
    monkeypatch.setattr(workers, "_OWN_GROUPS", tmp_path / "own")
    assert workers.free_memory() == 700
