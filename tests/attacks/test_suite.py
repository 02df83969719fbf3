"""The standard suite, its self-checks and spar."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
import toy
from rapidfuzz.distance import OSA
from support import ROWS, labelled

import textspar
import textspar.parts
from textspar.attacks import recipes, suite
from textspar.attacks.choice import choose
from textspar.lexicon import characters, neighbours, wordnet
from textspar.models.defended import Defended
from textspar.training.corpus import Corpus
from textspar.training.defenses.normalize import Normalize

ATTACKS, FEWER = ["typos", "unicode"], {"n": 20, "first": True}
DATA = labelled(*(f"{a} {b}" for (a, _), (b, _) in zip(ROWS[:40], ROWS[2:42], strict=True)))


def codes(audit):
    return {warning["code"] for warning in audit.summary["warnings"]}


def figures(model, **options):
    audit = textspar.audit(model, DATA, ATTACKS, labels=toy.LABELS, **options)
    return np.array([audit.summary["attacks"][name]["accuracy_under_attack"] for name in ATTACKS]), audit


@pytest.fixture(scope="module")
def plain():
    return figures(toy.logits, scores="logits")


@pytest.fixture(scope="module")
def fewer():
    """The figures on the rows that a costly search gets."""
    return figures(toy.logits, scores="logits", **FEWER)[0]


def test_edits_stay_inside_their_threat_model(plain):
    fooled = [result for result in plain[1].results if result.status == "fooled"]
    assert 10 < len(fooled) < 80
    assert not codes(plain[1])
    undo = Normalize().layer(Corpus())
    for result in fooled:
        assert len(result.edits) <= max(1, int(0.15 * result.words))
        for old, new in ((edit["old"], edit["new"]) for edit in result.edits):
            if result.attack == "typos":
                assert (OSA.distance(old, new), old[0], old[-1]) == (1, new[0], new[-1])
                assert len(old) >= 4
            else:
                assert undo.rewrite(f"so {new}", None) == f"so {old}"


def test_successes_are_pruned_and_give_the_curve(plain):
    for result in plain[1].results:
        for undone in result.edits if len(result.edits) > 1 else ():
            text = result.original
            for edit in (edit for edit in reversed(result.edits) if edit is not undone):
                text = text[: edit["start"]] + edit["new"] + text[edit["end"] :]
            assert toy.label(text) == result.label
    curve = plain[1].summary["curve"]
    assert curve == sorted(curve, reverse=True)
    assert (curve[0], curve[-1]) == (1, pytest.approx(plain[1].accuracy_under_attack))


@pytest.mark.parametrize("scale", [128, 1 / 128])
def test_the_scale_of_the_logits_changes_nothing(fewer, scale):
    scaled, audit = figures(lambda texts: toy.logits(texts) * scale, scores="logits", **FEWER)
    assert (scaled == fewer).all()
    assert ("saturated-scores" in codes(audit)) == (scale > 1)


@pytest.mark.parametrize(
    "model",
    [lambda texts: toy.model(texts).round(2), lambda texts: [toy.label(text) for text in texts]],
    ids=["rounded", "labels"],
)
def test_flat_scores_are_detected_and_handled(fewer, model):
    flat, audit = figures(model, **FEWER)
    assert "flat-scores" in codes(audit)
    assert (flat <= fewer + 0.1).all()


def test_noise_is_detected_and_chance_flips_do_not_count(fewer):
    rng = np.random.default_rng(0)
    noisy, audit = figures(lambda texts: toy.logits(texts) + rng.normal(size=(len(texts), 2)), scores="logits", **FEWER)
    assert "stochastic-model" in codes(audit)
    assert (noisy <= fewer + 0.1).all()
    margins = [toy.margin(r.adversarial) * (1 if r.label == "positive" else -1) for r in audit.results if r.adversarial]
    assert max(margins) < 1.2  # a single draw flips margins of 3 and more


@pytest.mark.parametrize(("deviation", "draws"), [(0.7, 8), (10, 32)])
def test_larger_noise_gets_more_draws(deviation, draws):
    rng = np.random.default_rng(0)
    _, audit = figures(
        lambda texts: toy.logits(texts) + rng.normal(0, deviation, (len(texts), 2)), scores="logits", queries=5
    )
    assert any(f"mean of {draws} draws" in each["message"] for each in audit.summary["warnings"])


def test_with_one_edit_spar_finds_what_exhaustive_search_does(trained):
    model, attack = textspar.load(trained), replace(recipes.spar("typos"), max_share=0)
    results = [r for r in textspar.audit(model, ROWS[:30], [attack]).results if r.status != "misclassified"]
    possible = []
    for result in results:
        words = result.original.split()
        edits = [
            (at, typo) for at, word in enumerate(words) for kind in characters.typos(word).values() for typo in kind
        ]
        possible.append(
            set(model.predict([" ".join([*words[:at], new, *words[at + 1 :]]) for at, new in edits])) != {result.label}
        )
    assert sum(result.status == "fooled" for result in results) >= 0.9 * sum(possible) > 0
    assert "success:screen" in {result.stop for result in results}


def test_thorough_spar_finds_the_one_edit_that_no_score_hints_at():
    text = "remarkable performances throughout"
    needle = text.replace("performances", characters.typos("performances")["insert"][100])

    def model(texts):
        return np.array([[0.0, -1.0 if each == needle else 9.0 + sum(map(ord, each)) / 1e4] for each in texts])

    quick, thorough = textspar.audit(
        model,
        [(text, "positive")],
        ["spar:threat=typos,width=1,verify=2", "spar:threat=typos,width=1,verify=2,thorough=true"],
        labels=toy.LABELS,
        scores="logits",
    ).results
    assert quick.status == "held"
    assert (thorough.adversarial, thorough.stop) == (needle, "success:sweep")


def test_examples_found_without_the_layers_are_replayed(monkeypatch):
    """Behind the layer, a probe cannot show which word matters."""

    def model(texts):
        return np.array(
            [[0.0, -1.0 if "fillm" in text else 1.0 - 0.5 * ("story" in text and "film" not in text)] for text in texts]
        )

    layered = textspar.load(model, labels=toy.LABELS, scores="logits", layers=["normalize"])
    real = Defended.approximate_scores

    def flat_behind_layers(self, inputs, *more):
        return np.tile([0.0, 1.0], (len(inputs), 1)) if self.layers else real(self, inputs, *more)

    monkeypatch.setattr(Defended, "approximate_scores", flat_behind_layers)
    attack = textspar.Attack("own", lambda text, at, rng: ["fillm"] * (text[at] == "film"), textspar.parts.Greedy())
    audit = textspar.audit(layered, [("story film", "positive")], [attack])
    assert (audit.results[0].stop, audit.summary["attacks"]["own"]["found_without_layers"]) == ("success:replay", 1)


def test_replay_is_transfer_and_never_robustness(tmp_path):
    source = textspar.audit(toy.model, DATA, "unicode", out=tmp_path / "run")
    same, repaired = (
        textspar.audit(textspar.load(toy.model, layers=layers), DATA, replay=tmp_path / "run")
        for layers in ([], ["normalize"])
    )
    assert same.summary["transfer"]["attacks"]["unicode"]["accuracy"] == source.accuracy_under_attack < 0.9
    assert repaired.summary["transfer"]["attacks"]["unicode"]["accuracy"] == 1
    assert repaired.accuracy_under_attack is None
    assert "not robustness" in " ".join(repr(repaired).split())
    with pytest.raises(textspar.TextsparError, match="nothing to gate"):
        repaired.gate_accuracy()


def test_crossed_labels_are_warned_of():
    audit = textspar.audit(toy.model, DATA, "pwws", label_map="positive=negative,negative=positive")
    assert "crossed" in next(w["message"] for w in audit.summary["warnings"] if w["code"] == "low-clean-accuracy")


def test_the_lexicon():
    assert "movie" in wordnet.synonyms("films")
    assert wordnet.are_antonyms("superb", "awful")
    assert not wordnet.are_antonyms("awful", "dreadful")
    assert neighbours.nearest("Films", 1)[0].word == "movies"
    for word in Random(0).sample(sorted(neighbours.default_table()), 300):
        assert not any(
            wordnet.are_antonyms(word, n.word) or wordnet.same_lemma(word, n.word) for n in neighbours.nearest(word, 50)
        )


def test_neighbours_from_the_users_files(tmp_path):
    (tmp_path / "v.txt").write_text("good 1 0\nfine 0.9 0.1\nbad -1 0\nokay 0.6 0.8\n")
    (tmp_path / "n.json").write_text('{"good": ["awful"]}')
    assert [each.word for each in neighbours.nearest("good", 9, 0.5, str(tmp_path / "v.txt"))] == ["fine", "okay"]
    assert textspar.attack(toy.model, "Good", f"textfooler:vectors={tmp_path / 'n.json'}").adversarial == "Awful"


def test_spar_spends_nothing_on_candidates_that_a_layer_undoes():
    model = textspar.load(toy.model, layers=["normalize"])
    plain, layered = (textspar.attack(each, "a good, great and funny film", "unicode") for each in (toy.model, model))
    assert plain.status == layered.status == "held"
    assert 5 * layered.queries < plain.queries


def test_only_the_present_version_of_the_suite_runs():
    assert suite.resolve("standard:version=3") == suite.resolve("standard")
    assert textspar.audit(toy.model, ROWS[:2], "disguises").summary["suite_version"] == 3
    for named, stored in [("standard:version=1", 3), ("standard:version=2", 3), ("typos", 2), ("spar", 1)]:
        with pytest.raises(textspar.TextsparError, match=r"runs version 3 of the standard suite.*textspar audit"):
            choose(named, stored)
    assert list(choose("pwws", 1)) == ["pwws"]
    with pytest.raises(textspar.TextsparError, match="'evasion' is gone: use disguises"):
        choose("evasion:appended=2")


def test_an_attack_says_what_it_changes_and_stays_the_same_attack():
    kinds = {attack.name: attack.kind for attack in suite.standard() if attack.kind}
    assert kinds == {"rewording": "wording", "padding": "padding"} | dict.fromkeys([*ATTACKS, "disguises"], "spelling")
    own = textspar.Attack("own", textspar.parts.Typos(), textspar.parts.Greedy())
    assert choose(own)["own"].identity == choose(replace(own, kind="spelling"))["own"].identity
    with pytest.raises(textspar.TextsparError, match="kind must be one of spelling, wording, padding"):
        replace(own, kind="typos")
