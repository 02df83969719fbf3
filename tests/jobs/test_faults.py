"""Kills, interrupts, full disks and second processes."""

import errno
import json
import signal
import time
from pathlib import Path
from random import Random

import pytest
import toy
from support import ROOT, ROWS, TOY, read_lines, start, wait_until

import textspar
from textspar import TextsparError
from textspar.core import files


@pytest.fixture
def slow(tmp_path):
    """The toy model, slowed down while the file `slow` exists."""
    (tmp_path / "slow").touch()
    (tmp_path / "m.py").write_text(
        f"import os, sys, time\nsys.path.append({str(ROOT / 'tests')!r})\nimport toy\n"
        f"def f(texts):\n    time.sleep(0.04 * os.path.exists({str(tmp_path / 'slow')!r}))\n"
        "    return toy.model(texts)\n"
        "f.labels, f.batch_size = toy.LABELS, 64\n"
    )
    return f"{tmp_path / 'm.py'}:f"


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def test_a_killed_audit_ends_as_an_unbroken_one(slow, reviews, tmp_path, cli):
    command = ("audit", slow, reviews, "-n", 80, "-r", "deepwordbug", "-r", "pwws", "--out", tmp_path / "run")
    log, rng, kept = tmp_path / "run/results.jsonl", Random(0), set()
    for how in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        process, goal = start(*command), len(kept) + rng.randint(1, 10)
        wait_until(lambda: count_lines(log) >= goal, process)  # noqa: B023
        process.send_signal(how)
        errors = process.communicate()[1]
        if how == signal.SIGINT:
            assert (process.returncode, "same command" in errors, "Traceback" in errors) == (130, True, False)
        lines = set(log.read_bytes().split(b"\n")[:-1])
        assert kept < lines
        kept = lines
        with log.open("ab") as file:
            file.write(b'{"row": 3, "att')
    assert "partial" in [warning["code"] for warning in textspar.Audit.open(tmp_path / "run").summary["warnings"]]
    (tmp_path / "slow").unlink()
    assert cli(*command)[0] == cli(*command[:-1], tmp_path / "whole")[0] == 0
    assert log.read_bytes() == (tmp_path / "whole/results.jsonl").read_bytes()


def test_finished_rows_are_not_run_again(tmp_path):
    asked = []

    def model(texts):
        asked.extend(texts)
        return toy.model(texts)

    counts = []
    for _ in range(2):
        asked.clear()
        audit = textspar.audit(model, ROWS, "pwws", labels=toy.LABELS, out=tmp_path / "run")
        counts.append(len(asked))
    assert counts[1] < 250 < 10_000 < counts[0]
    assert "160 of the 160 results are reused" in audit.summary["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"attacks": "pwws:max_share=0.5"}, "attacks"),
        ({"data": ROWS[:9]}, "data"),
        ({"queries": 5}, "settings"),
        ({"model": lambda texts: toy.model(texts)[:, ::-1]}, "model"),
    ],
)
def test_another_run_is_refused_and_nothing_changes(tmp_path, change, named):
    settings = {
        "model": lambda texts: toy.model(texts),
        "data": ROWS[:8],
        "attacks": "pwws",
        "labels": toy.LABELS,
        "out": tmp_path / "run",
    }
    textspar.audit(**settings)
    before = {path: path.read_bytes() for path in (tmp_path / "run").glob("[!.]*")}
    with pytest.raises(TextsparError, match=f"differs in its {named}"):
        textspar.audit(**settings | change)
    assert {path: path.read_bytes() for path in (tmp_path / "run").glob("[!.]*")} == before


@pytest.fixture
def study(tmp_path, reviews):
    (tmp_path / "s.toml").write_text(
        f'attacks = ["deepwordbug"]\nseeds = [0, 1]\n[training]\nvectors = "learned"\nepochs = 3\n[auditing]\nn = 20\n'
        f'[data.toy]\ntrain = "{reviews}"\ntest = "{reviews}"\n[models]\ncnn = "cnn"\n[defenses]\n'
        'none = "none"\nwladl = "wladl"\n'
    )
    return tmp_path / "s.toml"


@pytest.fixture
def commands(reviews, study):
    return {
        "audit": ("audit", TOY, reviews, "-r", "pwws"),
        "harden": ("harden", "cnn", reviews, "--vectors", "learned", "--defense", "wladl"),
        "study": ("study", study),
    }


@pytest.mark.parametrize("name", ["audit", "harden", "study"])
def test_a_folder_in_use_or_with_other_work_is_left_alone(name, commands, cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/thesis.txt").write_text("years")
    for out in (tmp_path / "mine", tmp_path / "mine/thesis.txt"):
        status, _, errors = cli(*commands[name], "--out", out)
        assert (status, "other work" in errors) == (2, True)
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["years"]
    with files.claim(tmp_path / (".busy.partial" if name == "harden" else "busy"), "any"):
        status, _, errors = cli(*commands[name], "--out", tmp_path / "busy")
    assert (status, "Another textspar process" in errors) == (2, True)


@pytest.mark.parametrize(
    ("name", "victim"),
    [
        ("audit", "results.jsonl"),
        ("audit", "summary.json"),
        ("harden", "checkpoint"),
        ("harden", "model.safetensors"),
        ("study", "results.md"),
    ],
)
def test_a_full_disk_is_named_and_the_run_can_go_on(name, victim, commands, cli, tmp_path, monkeypatch):
    real = Path.open

    def full(path, mode="r", *arguments, **options):
        if victim in path.name and mode[0] in "wa":
            real(path, mode, *arguments, **options).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        status, _, errors = cli(*commands[name], "--out", tmp_path / "out")
    assert (status, "No space left on device" in errors) == (2, True)
    assert cli(*commands[name], "--out", tmp_path / "out")[0] == 0
    assert not list(tmp_path.glob("**/*.tmp"))


def test_a_killed_harden_ends_as_an_unbroken_one(commands, cli, tmp_path):
    command = (*commands["harden"], "--epochs", 30, "--patience", 30, "--json", "--out")
    process = start(*command, tmp_path / "m")
    wait_until((tmp_path / ".m.partial/checkpoint.safetensors").exists, process)
    time.sleep(Random(0).random() / 10)
    process.kill()
    process.communicate()
    assert not (tmp_path / "m").exists()
    resumed, whole = (json.loads(cli(*command, tmp_path / name)[1]) for name in ("m", "whole"))
    assert [record["loss"] for record in resumed["history"]] == [record["loss"] for record in whole["history"]]
    assert (tmp_path / "m/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_a_killed_study_ends_as_an_unbroken_one(study, cli, tmp_path):
    process, first = start("study", study, "--out", tmp_path / "a"), tmp_path / "a/results/toy_cnn_none_0.json"
    wait_until(first.exists, process)
    time.sleep(Random(1).random() / 2)
    process.kill()
    process.communicate()
    written = first.stat().st_mtime_ns
    assert cli("study", study, "--out", tmp_path / "a")[0] == cli("study", study, "--out", tmp_path / "b")[0] == 0
    assert first.stat().st_mtime_ns == written
    assert (tmp_path / "a/tables/attacks.csv").read_text() == (tmp_path / "b/tables/attacks.csv").read_text()


def test_ray_equals_one_process_and_a_killed_worker_loses_no_row(reviews, study, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray then listens on loopback only
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    (tmp_path / "m.py").write_text(
        f"import os, sys\nsys.path.append({str(ROOT / 'tests')!r})\nimport toy\ncalls = []\n"
        "def f(texts):\n    calls.append(1)\n"
        f"    if len(calls) == 6 and 'ray' in sys.argv[0] and not os.path.exists({str(tmp_path / 'killed')!r}):\n"
        f"        open({str(tmp_path / 'killed')!r}, 'w')\n        os.kill(os.getpid(), 9)\n"
        "    return toy.model(texts)\nf.labels = toy.LABELS\n"
    )
    command = (
        "audit",
        f"{tmp_path / 'm.py'}:f",
        reviews,
        "--attack",
        "pwws",
        "--attack",
        f"{ROOT / 'examples/own_attack.py'}:stretch",
    )
    process = start(*command, "--ray", "--out", tmp_path / "spread")
    errors = process.communicate()[1]
    assert process.returncode == cli(*command, "--out", tmp_path / "single")[0] == 0, errors
    assert (tmp_path / "killed").exists()
    assert read_lines(tmp_path / "spread/results.jsonl") == read_lines(tmp_path / "single/results.jsonl")
    process = start("study", study, "--out", tmp_path / "study", "--ray")
    errors = process.communicate()[1]
    assert (process.returncode, len(list((tmp_path / "study/results").iterdir()))) == (0, 4), errors
