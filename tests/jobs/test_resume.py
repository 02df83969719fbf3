"""A stored run goes on only with the model that made it, and folders of format 1 go on too."""

import json
import shutil

import pytest
import toy
from support import FIXTURES, ROWS, read_lines, start

import textspar
from textspar import TextsparError
from textspar.attacks.choice import choose
from textspar.parts import Greedy
from textspar.records import format1

FORMAT_1 = FIXTURES / "format-1"
DIGESTS = json.loads((FORMAT_1 / "digests.json").read_text())


def codes(audit):
    return [warning["code"] for warning in audit.summary["warnings"]]


def test_the_digests_of_format_1_are_frozen():
    for name, each in choose(list(DIGESTS["attacks"]), 1).items():
        assert format1.attack_digest(repr(each.attack), each.attack.stop_words, each.files) == DIGESTS["attacks"][name]
    for name, expected in DIGESTS["models"].items():
        assert textspar.load(FORMAT_1 / name).fingerprint() == expected


@pytest.mark.parametrize(
    ("name", "model", "attacks"),
    [
        ("unfinished-function", toy.model, ["pwws", "typos", "unicode"]),
        ("unfinished-spelling", FORMAT_1 / "transformer", ["deepwordbug", "typos"]),
    ],
)
def test_an_unfinished_run_of_format_1_ends_as_it_would_have(name, model, attacks, tmp_path):
    run = shutil.copytree(FORMAT_1 / name, tmp_path / "run")
    assert textspar.Audit.open(run).summary["partial"]
    for change in ({"queries": 9}, {"model": FORMAT_1 / "bilstm"}):
        with pytest.raises(TextsparError, match="differs in its"):
            textspar.audit(**{"model": model, "data": ROWS[:6], "attacks": attacks, "out": run} | change)
    for reused in (9, 6 * len(attacks)):
        audit = textspar.audit(model, ROWS[:6], attacks, out=run)
        assert any(each["message"].startswith(f"{reused} of the") for each in audit.summary["warnings"])
        assert audit.summary["suite_version"] == 1
        for line, then in zip(read_lines(run / "results.jsonl"), read_lines(run / "finished.jsonl"), strict=True):
            assert then.items() <= line.items()


def test_an_audit_behind_spelling_is_repeated_by_another_process(reviews, tmp_path):
    command = ("audit", FORMAT_1 / "transformer", reviews, "-r", "deepwordbug", "-n", 3, "--out", tmp_path / "run")
    process = start(*command)
    assert process.wait() == 0, process.communicate()
    assert "reused" in codes(textspar.audit(command[1], reviews, "deepwordbug", n=3, out=tmp_path / "run"))


@pytest.mark.parametrize("attack", ["unicode", "pwws"])
def test_an_opaque_model_that_changed_only_on_edited_texts_is_another(attack, tmp_path):
    behind = [textspar.load(toy.model, layers=["normalize"]).predict_proba]

    def model(texts):
        return behind[0](texts)

    settings = {"data": ROWS, "attacks": attack, "n": 12, "labels": toy.LABELS, "out": tmp_path / "run"}
    first = textspar.audit(model, **settings)
    assert ("reused" in codes(first), "reused" in codes(textspar.audit(model, **settings))) == (False, True)
    success = next((result.adversarial for result in first.results if result.adversarial), None)
    same = behind[0]
    behind[0] = (
        toy.model
        if attack == "unicode"
        else lambda texts: [row[::-1] if text == success else row for text, row in zip(texts, same(texts), strict=True)]
    )
    with pytest.raises(TextsparError, match="differs in its model"):
        textspar.audit(model, **settings)


def test_an_attack_of_ones_own_is_known_by_its_code(tmp_path):
    def run(candidates):
        return textspar.audit(toy.model, ROWS[:4], [textspar.Attack("own", candidates, Greedy())], out=tmp_path / "r")

    run(lambda *_: ["x"])
    assert "reused" in codes(run(lambda *_: ["x"]))
    with pytest.raises(TextsparError, match="differs in its attacks"):
        run(lambda *_: ["y"])


def test_every_setting_and_the_suites_version_are_stored(tmp_path):
    textspar.audit(toy.model, ROWS, "typos", n=2, protect="x", label_map={"positive": "positive"}, out=tmp_path / "r")
    run = json.loads((tmp_path / "r/run.json").read_text())
    assert run["identity"]["attacks"]["typos"]["suite_version"] == run["about"]["suite_version"]
    assert {"n": 2, "protect": ["x"], "label_map": {"positive": "positive"}}.items() <= run["about"]["settings"].items()
    with pytest.raises(TextsparError, match=r"settings \(--protect\)"):
        textspar.audit(toy.model, ROWS, "typos", n=2, out=tmp_path / "r")
