"""People's own models."""

import json
import shutil

import joblib
import numpy as np
import pytest
import toy
import transformers
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support import ROWS

import textspar
from textspar import TextsparError

TEXTS, CLASSES = (list(column) for column in zip(*ROWS, strict=True))
EXPECTED = [toy.label(text) for text in TEXTS]


@pytest.mark.parametrize("last", [LogisticRegression(), LinearSVC()])
def test_scikit_learn(last, tmp_path):
    pipeline = make_pipeline(CountVectorizer(), last).fit(TEXTS, CLASSES)
    assert textspar.load(pipeline).predict(TEXTS) == list(pipeline.predict(TEXTS))
    joblib.dump(pipeline, tmp_path / "m.joblib")
    with pytest.raises(TextsparError, match="--allow-pickle"):
        textspar.load(tmp_path / "m.joblib")
    assert (
        textspar.audit(tmp_path / "m.joblib", ROWS, "deepwordbug", n=10, allow_pickle=True).accuracy_under_attack < 0.9
    )


def test_hugging_face_objects(trained):
    pipeline = transformers.pipeline("text-classification", trained)
    expected = [answer["label"] for answer in pipeline(TEXTS)]
    assert (
        textspar.load(pipeline).predict(TEXTS)
        == textspar.load((pipeline.model, pipeline.tokenizer)).predict(TEXTS)
        == expected
    )


def test_a_single_logit(tiny):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        tiny["bert"], num_labels=1, id2label={0: "x"}, ignore_mismatched_sizes=True
    ).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny["bert"])
    expected = model(**tokenizer("good film", return_tensors="pt")).logits.sigmoid().item()
    assert textspar.load((model, tokenizer), labels="ham,spam").predict_proba(["good film"])[0, 1] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("function", "scores"),
    [
        (lambda texts: toy.model(texts).tolist(), None),
        (lambda texts: toy.model(texts)[:, 1], None),
        (lambda texts: toy.logits(texts)[:, 1:], "logits"),
        (lambda texts: [toy.label(text) for text in texts], None),
        (lambda texts: toy.model(texts).argmax(1), None),
        (lambda texts: [toy.margin(text) > 0 for text in texts], None),
        (lambda texts: [{"label": toy.LABELS[row.argmax()], "score": row.max()} for row in toy.model(texts)], None),
    ],
)
def test_the_forms_in_which_a_function_may_answer(function, scores):
    assert textspar.load(function, labels=toy.LABELS, scores=scores).predict(TEXTS) == EXPECTED


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: toy.model(texts)[:-1], "for each of the"),
        (lambda texts: np.ones((len(texts), 3)) / 3, "row of 2 scores"),
        (lambda texts: toy.model(texts) * np.nan, "NaN"),
        (lambda texts: toy.logits(texts), "--scores logits"),
        (lambda texts: np.full((len(texts), 2), 0.9), "multi-label"),
        (lambda texts: ["maybe"] * len(texts), "expected one of"),
        (lambda texts: None, "NoneType"),
        (lambda texts: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_says_what_was_expected(function, message):
    with pytest.raises(TextsparError, match=message):
        textspar.audit(function, ROWS, "pwws", labels=toy.LABELS)


def test_models_without_one_class_are_refused(tiny, tmp_path):
    for pipeline, targets, reason in (
        (make_pipeline(CountVectorizer(), Ridge()), range(len(TEXTS)), "regressor"),
        (
            make_pipeline(CountVectorizer(), OneVsRestClassifier(LinearSVC())),
            np.eye(2, dtype=int)[[0, 1] * 80],
            "multi-label",
        ),
    ):
        with pytest.raises(TextsparError, match=reason):
            textspar.load(pipeline.fit(TEXTS, targets))
    config = shutil.copytree(tiny["bert"], tmp_path / "m") / "config.json"
    for problem, reason in (("multi_label_classification", "multi-label"), ("regression", "regression")):
        config.write_text(json.dumps(json.loads(config.read_text()) | {"problem_type": problem}))
        with pytest.raises(TextsparError, match=reason):
            textspar.load(tmp_path / "m")
    with pytest.raises(TextsparError, match="no trained classification head"):
        textspar.load(tiny["masked"])


def test_a_models_own_code_does_not_run_unasked(tiny, tmp_path):
    folder = shutil.copytree(tiny["bert"], tmp_path / "m")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": auto}))
    with pytest.raises(TextsparError, match="--trust-remote-code"):
        textspar.load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_function_that_runs_out_of_memory_gets_smaller_batches():
    def model(texts):
        if len(texts) > 20:
            raise MemoryError
        return toy.model(texts)

    assert textspar.load(model, labels=toy.LABELS).predict(TEXTS) == EXPECTED


def test_layers_wrap_any_model():
    model = textspar.load(toy.model, layers=["spelling", "normalize", "sem"])
    assert np.array_equal(model.predict_proba(["a wоnderfl fi\u200blm"]), model.predict_proba(["a wonderful film"]))
    with pytest.raises(TextsparError, match="needs training"):
        textspar.load(toy.model, layers=["wladl"])


def test_textattack_objects():
    class ModelWrapper:
        model = None

        def __call__(self, texts):
            return toy.logits(texts)

    class Dataset:
        input_columns = ("text",)

        def __len__(self):
            return 10

        def __getitem__(self, index):
            return {"text": TEXTS[index]}, toy.LABELS.index(EXPECTED[index])

    theirs, ours = (
        textspar.audit(ModelWrapper(), Dataset(), "pwws"),
        textspar.audit(toy.model, list(zip(TEXTS[:10], EXPECTED, strict=False)), "pwws"),
    )
    assert [result.adversarial for result in theirs.results] == [result.adversarial for result in ours.results]


def test_one_class_at_a_threshold():
    chances = toy.model(TEXTS)[:, 1]
    audit = textspar.audit(toy.model, ROWS, "pwws", only_label="positive", threshold=0.2)
    assert {result.label for result in audit.results} == {"positive"}
    assert audit.summary["filter"]["false_positive_rate"] == np.mean(chances[::2] >= 0.2) > np.mean(chances[::2] >= 0.5)
    assert audit.summary["filter"]["evasion_rate"] == pytest.approx(1 - audit.accuracy_under_attack)
    assert toy.model([result.adversarial for result in audit.results if result.adversarial])[:, 1].max() < 0.2


def test_evasion_appends_words_when_disguises_do_not_do():
    def model(texts):
        return np.array(
            [[0.0, 2.5 - sum(word in text.split() for word in ("thanks", "lunch", "mum"))] for text in texts]
        )

    result = textspar.attack(model, "WIN cash now!", "evasion", scores="logits")
    assert result.adversarial == "WIN cash now! thanks lunch mum"
