"""`harden --only-label` puts a backstop beside any kind of model, and the two make one decision."""

import json
import subprocess
import sys
import zipfile
from random import Random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import textspar
from textspar.layers.published import RandomMasks
from textspar.training.sharing import ByClass, shared_bars

CALM = ["see", "you", "at", "lunch", "tomorrow", "thanks", "mum", "home", "later", "dinner", "sorry", "the", "garden"]
GUILTY = ["prize", "claim", "winner", "urgent", "voucher", "bonus", "jackpot", "unsubscribe"]
SPAM = "claim the urgent jackpot voucher"
PADDED = f"{SPAM} {' '.join(CALM * 12)}"
DISGUISED = f"cl4im the u r g e n t jakcpot vouch*r {' '.join(CALM * 12)}"


def rows(count, seed):
    rng, found = Random(seed), []
    for at in range(count):
        is_spam = at % 4 == 0
        guilty = rng.sample(GUILTY, rng.randint(2, 4) if is_spam else int(rng.random() < 0.1))
        words = [*rng.choices(CALM, k=rng.randint(5, 9)), *guilty]
        found.append((" ".join(rng.sample(words, len(words))), "spam" if is_spam else "ham"))
    return found


TRAIN, TEST = rows(800, 0), rows(1200, 1)


@pytest.fixture(scope="module")
def original():
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(*zip(*TRAIN, strict=True))


def harden(model, out, data=TRAIN, **options):
    return textspar.harden(model, data, out=out, only_label="spam", progress=False, **options)


@pytest.fixture(scope="module")
def folder(original, tmp_path_factory):
    out = tmp_path_factory.mktemp("filter") / "model"
    harden(original, out, at_false_positives=0.03)
    return out


def blocked(model, label):
    return np.mean(np.array(model.predict([text for text, truth in TEST if truth == label])) == "spam")


def test_the_default_catches_what_padding_and_disguises_get_past_the_model(original, folder):
    model = textspar.load(folder)
    assert [layer.kind for layer in model.layers] == ["restore", "backstop"]
    assert original.predict([SPAM, PADDED, DISGUISED]).tolist() == ["spam", "ham", "ham"]
    assert model.predict([SPAM, PADDED, DISGUISED, " ".join(CALM * 12)]) == ["spam", "spam", "spam", "ham"]
    assert (model.predict_proba([PADDED, "see you"])[:, 1] > 0.5).tolist() == [True, False]


def test_the_two_share_one_rate_and_keep_plain_recall(original, folder):
    model = textspar.load(folder)
    assert 0 < blocked(model, "ham") < 0.05
    assert blocked(model, "spam") >= blocked(original, "spam") - 0.01


def test_an_audit_needs_no_special_case(original, folder):
    settings = {"attacks": "padding", "only_label": "spam", "n": 10, "progress": False}
    before, after = (textspar.audit(model, TEST, **settings) for model in (original, folder))
    assert (before.accuracy_under_attack, after.accuracy_under_attack) == (0, 1)
    assert all("The backstop blocks" in result.reason for result in after.results)


def test_rows_that_the_original_has_seen_flatter_neither_side(tmp_path):
    marked = [(f"{text} id{at}", "spam" if at % 7 == 0 else label) for at, (text, label) in enumerate(TRAIN)]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=1e4)).fit(*zip(*marked, strict=True))
    result = harden(model, tmp_path / "m", marked, defenses="normalize")
    found = result["comparison"]
    assert (found["basis"], result["best_epoch"], result["metrics"]["accuracy"]) == ("stand-in", None, 1)
    assert found["original"] == found["result"]
    assert found["result"]["accuracy"] < 0.95


def test_the_page_says_why_an_honest_text_is_blocked(folder, tmp_path):
    rows = [(SPAM, "spam"), ("claim your bonus voucher at lunch", "ham"), ("see you at lunch", "ham")]
    textspar.audit(folder, rows, "none", only_label="spam", out=tmp_path, progress=False)
    audit, shown = textspar.Audit.open(tmp_path), 'blocks the passage \\"claim your bonus voucher'
    assert list(audit.reasons) == list(audit.false_positives) == [1]
    assert shown in (tmp_path / "report.html").read_text()
    assert "bonus" not in (tmp_path / "summary.md").read_text() + (tmp_path / "summary.json").read_text()


def test_a_vote_beside_a_backstop_is_not_certified(folder):
    model = textspar.load(folder)
    with pytest.raises(textspar.TextsparError, match="beside a backstop"):
        textspar.certify(model.with_layers([RandomMasks(10, 0.85, "_", "vote"), model.layers[-1]]), TEST)


def test_predict_says_which_passage_and_reading_caused_a_block(folder):
    caught, passed = textspar.predict(folder, [DISGUISED, "see you at lunch"])
    assert "lunch" not in caught["reason"]
    assert "voucher" in caught["reason"]
    assert "reason" not in passed


def test_the_wheel_decides_alike_without_torch(folder, tmp_path):
    wheel = textspar.export(folder, name="with_backstop", out=tmp_path)["wheel"]
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    texts = [PADDED, DISGUISED, "see you at lunch"]
    script = (
        f"import sys, json, with_backstop; found = with_backstop.load().predict({texts!r}); "
        "print(json.dumps([found, 'torch' in sys.modules, 'textspar' in sys.modules]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site")
    assert json.loads(printed) == [["spam", "spam", "ham"], False, False]


def test_beside_a_function_it_is_saved_alone(original, tmp_path):
    def model(texts):
        return original.predict(texts).tolist()

    model.labels = ["ham", "spam"]
    harden(model, tmp_path / "layers", validation=TEST)
    assert textspar.load(model, layers=[tmp_path / "layers"]).predict([DISGUISED, "see you"]) == ["spam", "ham"]


def test_it_guards_one_label_of_several(tmp_path):
    texts = [text for text, _ in TRAIN]
    table = np.array([["lunch" in text, label == "spam"] for text, label in TRAIN], int)
    model = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression(C=10))).fit(texts, table)
    data = [
        (text, [name for name, has in zip(("food", "spam"), row, strict=True) if has])
        for text, row in zip(texts, table, strict=True)
    ]
    harden(model, tmp_path / "m", data, labels="food,spam")
    hardened, plain = textspar.load(tmp_path / "m"), textspar.load(model, labels="food,spam")
    assert ["spam" in found for found in hardened.predict([PADDED, "see you"])] == [True, False]
    assert "spam" not in plain.predict([PADDED])[0]
    np.testing.assert_allclose(hardened.predict_proba(texts[:9])[:, 0], plain.predict_proba(texts[:9])[:, 0])


def test_it_learns_from_a_network_too(tmp_path):
    harden("cnn", tmp_path / "m", vectors="learned", epochs=3, at_false_positives=0.05)
    harden(tmp_path / "m", tmp_path / "plain", defenses="backstop:teacher=0", at_false_positives=0.05)
    taught, untaught = (textspar.load(tmp_path / name) for name in ("m", "plain"))
    assert taught.predict([DISGUISED]) == ["spam"]
    assert taught.layers[-1].weights != untaught.layers[-1].weights


def test_a_network_trained_through_its_worst_passage_withstands_padding(tmp_path):
    options = {"vectors": "learned", "epochs": 3, "batch_size": 8}
    harden("cnn", tmp_path / "m", defenses="worst-passage:words=8", **options)
    model, calm = textspar.load(tmp_path / "m"), " ".join(CALM * 200)  # far beyond what the network reads at once
    padded = [f"{calm} {SPAM}", f"{calm} {SPAM} {calm}", calm]
    assert model.predict(padded) == ["spam", "spam", "ham"]
    assert model.without_layers().predict(padded[:1]) == ["ham"]
    assert blocked(model, "ham") < 0.1 < 0.75 < blocked(model, "spam")

    three = [(text, "other" if at % 5 == 1 else label) for at, (text, label) in enumerate(TRAIN)]
    with pytest.raises(textspar.TextsparError, match="two classes"):
        harden("cnn", tmp_path / "three", three, defenses="worst-passage", **options)


def test_it_stores_no_word_of_few_rows(original, tmp_path):
    harden(original, tmp_path / "m", [*TRAIN, *[("claim zebrapassword 4111111111111111 prize", "spam")] * 4])
    stored = (tmp_path / "m" / "textspar.json").read_text()
    assert "jackpot" in stored
    assert "zebrapassword" not in stored
    assert "4111" not in stored.partition('"layers"')[2].replace(".4111", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only_label": None, "defenses": "backstop"}, "Name it with --only-label"),
        ({"data": TRAIN[:50]}, "needs 20 rows"),
        ({"at_false_positives": 0.0001}, "needs 15,000"),
    ],
)
def test_what_it_lacks_is_named(original, tmp_path, options, message):
    with pytest.raises(textspar.TextsparError, match=message):
        textspar.harden(original, **{"data": TRAIN, "only_label": "spam", "out": tmp_path / "m"} | options)


def test_a_weak_backstop_gets_less_of_the_rate():
    rng, guilty = np.random.default_rng(0), np.arange(20_000) % 4 == 0
    model = rng.normal(size=len(guilty)) + 3 * guilty

    def share_of(backstop):
        own = ByClass.of(backstop, guilty)
        bar, model_bar = shared_bars(own, own, ByClass.of(model, guilty), 0.05)
        assert ((backstop > bar) | (model > model_bar))[~guilty].mean() == pytest.approx(0.05, abs=0.001)
        return (backstop > bar)[~guilty].mean() / 0.05

    useless, weaker, better = (share_of(rng.normal(size=len(guilty)) + gap * guilty) for gap in (0, 2, 4))
    assert useless < 0.15 < weaker < 0.75 < better
