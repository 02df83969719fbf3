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


def test_weak_spots_edits_the_telling_words_and_hurts_more_than_chance(trained):
    rows = [Row(text, toy.LABELS.index(label)) for text, label in ROWS[:64]]
    run, defense = Training(textspar.load(trained).inner.network, rows, rows), WeakSpots(synonyms=0)
    defense.prepare(run)
    _, _, edited = defense._attack(run, rows, Random(0), learn=False)
    assert all(parameter.grad is None for parameter in run.network.parameters())
    blind = run.step(rows, run.encode([Garble(0.15).alter(row.input, Random(at)) for at, row in enumerate(rows)], None))
    guided, by_chance = (run.losses(run.network(step.batch), step.labels).mean() for step in (edited, blind))
    assert guided > 1.5 * by_chance


def test_accuracy_under_attack_has_a_say_in_the_best_epoch(tiny, tmp_path, monkeypatch):
    clean, attacked = iter([0.9, 0.88, 0.5]), iter([0.3, 0.6, 0.5])
    monkeypatch.setattr(loop, "validate", lambda run: {"accuracy": next(clean), "auroc": None, "weighted_f1": 0})
    monkeypatch.setattr(WeakSpots, "end_epoch", lambda self, run: {"attacked_accuracy": next(attacked)})
    assert harden("cnn", tiny, tmp_path / "m", "weak-spots", epochs=3)["best_epoch"] == 2
