"""What the framework refuses, whatever a search claims."""

from dataclasses import dataclass

import numpy as np
import toy

import textspar
from textspar.attacks.base import ModelConstraint


def claiming(edits, constraints=(), **more):
    """An attack whose search offers one text that it did not get from `options`."""

    def search(trial):
        yield from trial.attempt([trial.text.with_edits(edits)])

    return textspar.Attack("own", lambda *_: [], search, constraints, **more)


@dataclass(frozen=True)
class NotAwful(ModelConstraint):
    def keep(self, helpers, text, position, words):
        return {word: value for word, value in words.items() if word != "awful"}
        yield


def test_a_claim_is_held_to_protected_words_and_model_constraints():
    def status(word, constraints=(), **options):
        return textspar.attack(toy.model, "a good film", claiming({1: word}, constraints), **options).status

    assert status("awful") == status("bad", [NotAwful()]) == "fooled"
    assert status("awful", [NotAwful()]) == status("awful", protect="good") == "untested"


def test_the_cap_counts_only_the_words_that_the_model_reads(trained):
    caps = []

    def search(trial):
        caps.append(trial.cap)
        yield from ()

    textspar.attack(trained, "good film " * 200, textspar.Attack("own", lambda *_: [], search, max_share=0.25))
    assert caps == [38 // 4]


def test_a_random_model_is_not_asked_until_it_flips():
    """Each edited text is right 56 times in 100, so a majority of 31 draws is wrong one time in four."""
    rng = np.random.default_rng(0)

    def model(texts):
        return np.array([[0.0, (0.15 if "x" in text else 9) + rng.normal()] for text in texts])

    def search(trial):
        for _ in range(40):
            yield from trial.claim(lambda _: trial.text.replace(0, "x"), np.array([[1.0, 0.0]]))

    attack = textspar.Attack("insist", lambda *_: [], search)
    audit = textspar.audit(model, [("good film", "1")] * 40, [attack], scores="logits")
    assert audit.summary["attacks"]["insist"]["counts"]["fooled"] <= 1
