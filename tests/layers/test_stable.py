import json
from collections import Counter
from random import Random

import pytest
import tongues
import toy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import ROWS

import textspar
from textspar.layers.registry import from_json, in_order, to_json
from textspar.layers.restore import Restorer
from textspar.layers.stable import Stable
from textspar.lexicon import languages
from textspar.lexicon.characters import KEYBOARD, typos
from textspar.training.clusters import clustered, reachable
from textspar.training.corpus import Corpus, Row
from textspar.training.defenses.stable import StableDefense

LETTERS = "abcdefghijklmnopqrstuvwxyz"
LAYER = Stable("from form great dont wonderful bad", {"form": "from", "dont": "don't"}, LETTERS, KEYBOARD)


def every_typo(word):
    return [typo for kind in typos(word).values() for typo in kind]


def read(layer, text):
    return layer.rewrite(text, Random(0))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("A Graet, WONDREFUL form!", "A Great, WONDERFUL from!"),
        ("dno't/dn’t won-derful", "don't/don't wonderful"),
        ("Spielberg's bxad gzeat film", "_ _ _ _"),
        ("it is 10.5 :)", "it is 10.5 :)"),
        ("g" * 5000, "_"),
    ],
)
def test_readings(written, meant):
    assert read(LAYER, written) == meant


def test_a_typo_is_read_as_the_likeliest_word_that_has_it():
    rng = Random(0)
    words = list(dict.fromkeys(f"a{''.join(rng.choices('sdew', k=rng.randint(1, 4)))}t" for _ in range(60)))
    layer, expected = Stable(" ".join(words), {}, LETTERS, KEYBOARD), {word: word for word in words}
    for word in words:
        expected = dict.fromkeys(every_typo(word), word) | expected
    assert {typo: layer.meant(typo) for typo in expected} == expected
    reach = reachable(words, len(words), every_typo)
    assert reach == {word: {word, *map(expected.get, every_typo(word))} for word in words}


def test_words_of_different_classes_stay_apart():
    reach, shares = {"band": {"band"}, "bland": {"bland", "band"}}, {"band": 0.02, "bland": 0.01}
    alike, unlike = ({"band": Counter({0: 20, 1: 20}), "bland": Counter({0: n, 1: 20 - n})} for n in (10, 20))
    assert clustered(reach, shares, alike, 0.3, 10) == {"bland": "band"}
    assert clustered(reach, shares, unlike, 0.3, 10) == clustered(reach, shares, alike, 1, 10) == {}


def test_training_gets_the_worst_reading_within_the_cap():
    rows = [Row(f"{word} {'abcdefghij'[at]}", label) for at in range(10) for word, label in (("best", 1), ("beast", 0))]
    defense = StableDefense(distinctness=1, words=0)
    defense.layer(Corpus(rows=rows))
    assert defense.alter_row(Row("Best of the best", 1), Random(0)).input == "Beast of the best"
    assert defense.alter_row(Row("best", 0), Random(0)).input == "best"


def test_restore_goes_inside_and_stays_there():
    (both,) = in_order([Restorer(), LAYER])
    (again,) = from_json(json.loads(json.dumps(to_json(in_order([both, LAYER])))), "folder")
    assert read(again, "gr3@t w o n d e r f u l, grеat greeeat") == "great wonderful, great great"
    assert read(again, "won derful! greatform") == "wonderful! great from"
    assert read(LAYER, "gr3@t won derful! greatform") == "_ _ _! _"


@pytest.mark.parametrize(
    "written", ["grēat", "g.r.e.a.t", "gre.at", "greaaaat", "g r e a t", "𝐠𝐫𝐞𝐚𝐭", "gre at", "𝐠𝐫𝐞 𝐚𝐭", "g̲r̲e a̲t"]
)
def test_a_disguise_is_read_whatever_stands_beside_it(written):
    (both,) = in_order([Restorer(), LAYER])
    assert read(both, f"bad {written} from") == "bad great from"


def test_listed_words_with_marks_are_not_joined_without_them():
    (both,) = in_order([Restorer(), Stable("más a masa", {}, LETTERS, KEYBOARD)])
    assert read(both, "más a") == "más a"


def test_kept_words_stay():
    layer = StableDefense(words=2000, distinctness=0).layer(Corpus(keep=["Form", "Zorbex"]))
    assert read(layer, "Form from Zorbex zrobex") == "Form from Zorbex zorbex"
    assert read(StableDefense(words=2000, distinctness=0).layer(Corpus()), "form") == "from"


def test_no_private_word_is_stored():
    secrets = [Row("ask Quillfeather at quill@example.com for key48211", 0)] * 5
    shared = [Row(text.replace("film", "zorbex"), toy.LABELS.index(label)) for text, label in ROWS]
    corpus = Corpus(rows=shared + secrets, validation=[Row(f"valisecret {text}", 0) for text, _ in ROWS])
    stored = json.dumps(to_json([StableDefense(words=100).layer(corpus)]))
    assert "zorbex" in stored
    assert [word for word in ("quill", "48211", "valisecret") if word in stored] == []


@pytest.mark.parametrize("code", ["de", "ru", "ar"])
def test_other_alphabets_are_proven(code, tmp_path):
    rows, model = tongues.rows(code, 40), make_pipeline(TfidfVectorizer(), LogisticRegression(C=100))
    known = list(tongues.SENTENCES[code][1:])
    textspar.harden(model, rows, "stable:words=400", out=tmp_path / "m", language=code, keep=known)
    assert textspar.certify(tmp_path / "m", rows[:2])["certified_accuracy"][-1] == 1


def test_a_language_without_spaces_is_refused():
    with pytest.raises(textspar.TextsparError, match="Chinese"):
        StableDefense().layer(Corpus(language=languages.get("zh")))
