"""`stable` is part of the default only where what it discards is not likely to matter."""

from random import Random
from types import SimpleNamespace

import pytest

from textspar.core.decision import DecisionRule
from textspar.data.examples import Example
from textspar.lexicon import languages
from textspar.training.defaults import default_defenses

WORDS = ["warm", "dull", "film", "plot", "actor", "funny", "story", "slow"]


def rows(count=2000, rare_every=2, names=0):
    rng = Random(0)

    def text():
        return " ".join([*rng.choices(WORDS, k=9), *("".join(rng.choices("qzxkvj", k=9)) for _ in range(names))])

    return [Example(at, text(), "b" if at % rare_every else "a") for at in range(count)]


def learner(kind="transformer", fitted=False):
    network = SimpleNamespace(kind=kind) if kind else None
    return SimpleNamespace(network=network, fitted=fitted, trainee=SimpleNamespace(rule=DecisionRule()))


def chosen(model=None, data=None, language="en", is_filter=False):
    return list(default_defenses(model or learner(), data or rows(), languages.get(language), is_filter))


def test_a_new_transformer_on_plain_english_gets_stable():
    assert chosen() == ["restore", "stable", "weak-spots"]


@pytest.mark.parametrize(
    "case",
    [
        {"model": learner(fitted=True)},
        {"model": learner("cnn")},
        {"data": rows(1999)},
        {"data": rows(rare_every=5)},
        {"data": rows(names=1)},
        {"language": "de"},
    ],
)
def test_other_networks_and_data_do_not(case):
    assert chosen(**case) == ["restore", "weak-spots"]


def test_filters_and_estimators_have_their_own():
    assert chosen(is_filter=True) == ["restore", "backstop"]
    assert chosen(learner(None)) == ["restore", "garble"]
