"""No exhaustive search may beat a certificate, and a row that is not proven has a counterexample."""

import json
import zlib
from dataclasses import asdict, replace
from itertools import combinations, product
from random import Random

import moods
import numpy as np
import pytest
import toy
from support import ROWS, write_csv

import textspar
from textspar.attacks import suite
from textspar.core.decision import Threshold
from textspar.core.text import fields_of
from textspar.layers.published import RandomMasks, SynonymCodes
from textspar.layers.restore import Restorer
from textspar.layers.stable import Stable, stable_key
from textspar.lexicon import languages, wordnet
from textspar.lexicon.characters import KEYBOARD

WORDS = (
    "goodfilm dullform bandit good gold god bad band bland dull dill doll film firm form from dont cant mp3s café well"
)
PLAIN = Stable(WORDS, {"gold": "good", "dill": "dull", "dont": "don't"}, "abcdefghijklmnopqrstuvwxyz", KEYBOARD)
READING = replace(PLAIN, reader=asdict(Restorer()))
AWKWARD = [
    *WORDS.split(), "Good", "DULL", "GoLD", "fIRM", "don't", "can’t", "we-ll", "go--od", "d_ull", "f*lm", "go@od",
    "b4nd", "film2", "2002", "goood", "zxqv", "gоod", "cafe\u0301", "fi\u200blm", "#good", "$old", "g o o d", "a b",
]  # fmt: skip
GAPS = [" ", " ", " ", ", ", ".", "...", "/", "!", "\n", " - ", "'", " (", "\u00a0", " i "]
SHORT = ["a", "is", "so", "7", "of", "it", "bad"]


def edits_of(text, language):
    return {at: {each for kind in language.typos(word).values() for each in kind} for at, word in enumerate(text.words)}


def every_edit(value, cap=None, code="en", field=-1, options=None):
    """Written from the attack's description, with none of the prover's code."""
    language = languages.get(code)
    text = language.text(value, field)
    options = edits_of(text, language) if options is None else options
    for count in range((cap or max(1, len(text) * 15 // 100)) + 1):
        for places in combinations([at for at in options if options[at]], count):
            for words in product(*(options[at] for at in places)):
                yield text.with_edits(dict(zip(places, words, strict=True))).input


def readings_tried(layers, value, **options):
    """What a model that is always right is asked about, on the way to its certificate."""
    seen = set()

    def agreeable(texts):
        seen.update(texts)
        return [1.0] * len(texts)

    row = [(*fields_of(value), "1")]
    model = textspar.load(agreeable, labels="0,1").with_layers(layers)
    result = textspar.certify(model, row, **{"attack": "typos", "language": "en", "max_readings": 10**6} | options)
    assert result["certified_accuracy"][-1] == 1
    return model, seen


def random_text(rng, words=AWKWARD, count=4):
    return "".join(rng.choice(words) + rng.choice(GAPS) for _ in range(count))


@pytest.mark.parametrize("layer", [PLAIN, READING], ids=["alone", "with restore"])
@pytest.mark.parametrize("seed", range(8))
def test_the_model_is_run_on_every_reading_and_no_other(layer, seed):
    text = random_text(Random(seed))
    model, seen = readings_tried([layer], text)
    assert seen == set(model.read(list(every_edit(text))))


@pytest.mark.parametrize(
    ("layer", "pair"),
    [
        (PLAIN, "gold Band"),
        (PLAIN, "film.good"),
        (PLAIN, "ab\u0d4e cd.film"),  # this letter takes the space after it into its word
        (READING, "DULL,f*rm"),
        (READING, "gold flim"),  # typos of both make one word: goodfilm
        (READING, "dull form"),
        (READING, "bland it"),
        (READING, "goodbad wellgold"),
        (READING, "g o o dull film"),
    ],
)
def test_two_edits_at_once(layer, pair):
    text = " ".join([pair, *Random(pair).choices(SHORT, k=13)])
    model, seen = readings_tried([layer], text)
    assert seen == set(model.read(list(every_edit(text, cap=2))))


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("de", "Größe schön, STRASSE"),
        ("ru", "Очень плохо-то"),
        ("ar", "ممتاز جداً"),
        ("hi", "बहुत अच्छा-खासा"),
        ("ko", "정말 좋아요"),
    ],
)
def test_other_alphabets(code, text):
    language = languages.get(code)
    keys = [stable_key(word) for word in language.text(text).words]
    layer = Stable(" ".join(keys), {}, stable_key(language.alphabet), language.keyboard)
    model, seen = readings_tried([layer], text, language=code)
    every = list(every_edit(text, code=code))
    assert seen == set(model.read(every))
    assert len(seen) < len(every) / 10


@pytest.mark.parametrize(("edit", "field"), [(None, 1), ("text", 0)])
def test_the_edited_text_of_a_pair(edit, field, tmp_path):
    seen, pair = set(), ("bland film", "Good form")
    model = textspar.load(lambda texts: seen.update(texts) or [1.0] * len(texts), labels="0,1").with_layers([PLAIN])
    data = write_csv(tmp_path / "pairs.csv", [(*pair, "1")], ("text", "other", "label"))
    textspar.certify(model, data, text=["text", "other"], edit=edit)
    assert seen == set(model.read(list(every_edit(pair, field=field))))


def capricious(texts):
    """Any change that reaches it may change its answer."""
    return [0.3 + zlib.crc32(text.encode()) % 100 / 100 * 0.69 for text in texts]


@pytest.mark.parametrize("threshold", [None, 0.35, 0.6])
def test_a_row_is_proven_just_where_exhaustive_search_fails(threshold):
    rng = Random(1)
    texts = [random_text(rng, count=2) for _ in range(30)]
    model = textspar.load(capricious, labels="0,1").with_layers([PLAIN])
    if threshold:
        model = model.with_rule(Threshold(1, threshold))
    result = textspar.certify(model, [(text, "1") for text in texts], n="all", language="en")
    truths = [set(model.predict(list(every_edit(text)))) == {"1"} for text in texts]
    assert [row["ending"] == "proven" for row in result["rows"]] == truths
    assert 0 < result["certified_accuracy"][-1] == np.mean(truths) < result["clean_accuracy"]
    for row, text in zip(result["rows"], texts, strict=True):
        if row["ending"] == "overturned":
            assert row["counterexample"] in every_edit(text)
            assert model.predict([row["counterexample"]]) == ["0"]


@pytest.mark.parametrize(("words", "proven"), [(13, True), (14, False)])
def test_the_cap_is_that_of_the_suite(words, proven):
    model = textspar.load(lambda texts: [float("good" in text) for text in texts], labels="0,1").with_layers([PLAIN])
    rows = [(" ".join(["good", "good", *["so"] * (words - 2)]), "1")]
    assert textspar.certify(model, rows)["certified_accuracy"] == ([1, 1] if proven else [1, 1, 0])
    assert textspar.audit(model, rows, "typos").accuracy_under_attack == proven


def test_a_text_longer_than_the_window(trained):
    model = textspar.load(trained, max_length=8, layers=["stable:words=300,distinctness=1"])
    rows = [(" ".join(text.split()[:3] + SHORT * 2), label) for text, label in ROWS[:12]]
    result = textspar.certify(model, rows, language="en")
    for row, (text, label) in zip(result["rows"], rows, strict=True):  # six words fit, so the cap is one edit
        readings = list(set(model.read(list(every_edit(text, cap=1)))))
        assert (row["ending"] == "proven") == (set(model.with_layers([]).predict(readings)) == {label})
    assert result["certified_accuracy"][-1] > 0


def test_without_layers_every_typo_is_tried():
    _, seen = readings_tried([], "a good film")
    assert seen == set(every_edit("a good film"))


def test_too_many_readings_are_no_proof():
    rows = [("a lovely film", "1")]
    result = textspar.certify(lambda texts: [1.0] * len(texts), rows, labels="0,1", attack="typos", max_readings=50)
    assert (result["certified_accuracy"], result["abstained"]) == ([1, 0], 1)
    assert "too-many-readings" in [warning["code"] for warning in result["warnings"]]


def test_a_multi_label_row_must_keep_each_label():
    layer = replace(PLAIN, words="great awful dull doll")
    model = textspar.load(moods.model, scores="sigmoid").with_layers([layer])
    rows = [("great awful", ["joy", "anger"]), ("great doll", ["joy"]), ("film", [])]
    assert [row["ending"] for row in textspar.certify(model, rows)["rows"]] == ["proven", "proven"]
    swayed = model.with_layers([replace(layer, words="great greet grat awful")])
    assert textspar.certify(swayed, rows[:1])["rows"][0]["ending"] == "overturned"


def test_synonyms_behind_sem():
    text, codes = "The Movie was boring", dict.fromkeys(["film", "picture", "flick", "pic"], "movie")
    model, seen = readings_tried([SynonymCodes(codes)], text, attack="pwws")
    options = {1: [each.capitalize() for each in wordnet.synonyms("movie")], 3: wordnet.synonyms("boring")}
    every = [each for each in every_edit(text, cap=2, options=options) if "_" not in each]
    assert seen == set(model.read(every))
    assert len(seen) < len(every) / 2


@pytest.mark.parametrize(
    ("layers", "attack", "cause"),
    [
        ([Restorer()], "typos", "layer restore may read a word by its context.*Add stable"),
        (["normalize", PLAIN], "typos", "layer normalize"),
        ([PLAIN, RandomMasks(3, 0.3, "_", "vote")], "typos", "layer ranmask draws at random"),
        ([PLAIN], "disguises", "disguises has no fixed list"),
        ([PLAIN], "deepwordbug", "deepwordbug has no fixed list"),
        ([PLAIN], "standard", "one attack"),
    ],
)
def test_what_cannot_be_proven_is_refused_by_name(layers, attack, cause):
    with pytest.raises(textspar.TextsparError, match=cause):
        textspar.certify(textspar.load(toy.model, layers=layers), ROWS, attack=attack)


def test_a_random_function_is_refused():
    rng = Random(0)
    with pytest.raises(textspar.TextsparError, match="answers at random"):
        textspar.certify(lambda texts: [rng.random() for _ in texts], ROWS, labels=toy.LABELS, attack="typos")


def test_an_audit_has_the_proven_figure_beside_the_searched_one(cli, tmp_path):
    rng = Random(2)
    rows = [(random_text(rng, WORDS.split()), "1") for _ in range(20)]
    model = textspar.load(capricious, labels="0,1").with_layers([PLAIN])
    summary = textspar.audit(model, rows, [suite.typos()], language="en", out=tmp_path / "run").summary
    proven = textspar.certify(model, rows, language="en")["certified_accuracy"][-1]
    assert 0 < proven == summary["proven"]["accuracy"] <= summary["attacks"]["typos"]["accuracy_under_attack"]
    assert "Accuracy under typos, proven" in cli("report", tmp_path / "run")[1]
    assert "proven" not in textspar.audit(model, rows[:1], "unicode", language="en").summary


def test_the_command(cli, trained, reviews):
    words = ["certify", trained, reviews, "--layer", "stable:words=300", "--attack", "typos", "-n", 5]
    result = json.loads(cli(*words, "--json")[1])
    assert result["certified_accuracy"][-1] == sum(row["ending"] == "proven" for row in result["rows"]) / 5 > 0
    assert "up to its cap" in cli(*words)[1]
