from random import Random

import pytest
import toy
from support import ROWS, harden

import textspar
from textspar.training import loop
from textspar.training.defenses.base import Row, Training
from textspar.training.defenses.garble import Garble
from textspar.training.defenses.weak_spots import WeakSpots


def test_garble_damages_its_share_of_the_words():
    words = Garble(0.3).alter(",".join(["wonderful"] * 2000), Random(0)).split(",")
    assert sum(word != "wonderful" for word in words) == pytest.approx(600, abs=60)


def test_weak_spots_edits_the_telling_words(trained, monkeypatch):
    """A fifth of the words decide the class, so that blind edits would seldom meet one."""
    rows = [Row(text, toy.LABELS.index(label)) for text, label in ROWS[:64]]
    run, defense = Training(textspar.load(trained).inner.network, rows, rows), WeakSpots(synonyms=0)
    defense.prepare(run)
    edited, candidates = [], defense._candidates
    monkeypatch.setattr(
        defense, "_candidates", lambda run, word, rng: edited.append(word) or candidates(run, word, rng)
    )
    clean, _, step = defense._attack(run, rows, Random(0), learn=False)
    assert all(parameter.grad is None for parameter in run.network.parameters())
    assert sum(word in [*toy.GOOD, *toy.BAD] for word in edited) > 0.8 * len(edited)
    assert run.losses(run.network(step.batch), step.labels).mean() > run.losses(clean, step.labels).mean() + 0.05


def test_accuracy_under_attack_has_a_say_in_the_best_epoch(tiny, tmp_path, monkeypatch):
    clean, attacked = iter([0.9, 0.88, 0.5]), iter([0.3, 0.6, 0.5])
    monkeypatch.setattr(loop, "validate", lambda run: {"accuracy": next(clean), "auroc": None, "weighted_f1": 0})
    monkeypatch.setattr(WeakSpots, "end_epoch", lambda self, run: {"attacked_accuracy": next(attacked)})
    assert harden("cnn", tiny, tmp_path / "m", "weak-spots", epochs=3)["best_epoch"] == 2
