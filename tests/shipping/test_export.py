"""An exported package answers as its model does, or is not written."""

import ast
import email
import json
import pickle
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path
from random import Random
from unittest.mock import Mock

import joblib
import numpy as np
import onnx
import pandas as pd
import pytest
import tongues
import torch
import transformers
from packaging.requirements import Requirement
from packaging.version import Version
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from support import FIXTURES, ROWS, TOY, sentence, write_csv

import textspar
from textspar import TextsparError
from textspar.layers.registry import LAYERS
from textspar.layers.restore import Restorer
from textspar.shipping import networks, package, requirements

TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
TRIALS = [*TEXTS[:4], "a gr3at st0ry", "the film was tеrrrible", "b\u200bad m e a l", "", " ".join(TEXTS[:9])]
TEXT_LAYERS = ["flag:rate=0.05", "restore", "normalize", "sem", "backstop"]


def assert_same(shipped, original, texts=TRIALS):
    assert np.allclose(shipped.predict_proba(texts, seed=3), original.predict_proba(texts, seed=3), atol=1e-4)
    assert shipped.predict(texts, seed=3) == original.predict(texts, seed=3)
    assert shipped.read(texts) == original.read(texts)
    assert shipped.flagged(texts) == original.flagged(texts)
    assert shipped.labels == original.labels


def required(result):
    return {each.partition("=")[0].rstrip(">") for each in result["requirements"]}


@pytest.mark.parametrize("name", ["transformer", "cnn", "bilstm"])
def test_folders_of_the_first_release(name, ship):
    """Between them, they have normalize, spelling, mi4d, sem, ranmask and safer."""
    result, shipped = ship(FIXTURES / "format-1" / name)
    assert required(result) == {"numpy", "regex", "onnxruntime", "tokenizers"}
    (tokenizers,) = [Requirement(each) for each in result["requirements"] if each.startswith("tokenizers")]
    installed = Version(version("tokenizers"))
    assert (installed in tokenizers.specifier, f"{installed.major + 1}.0" in tokenizers.specifier) == (True, False)
    assert_same(shipped, textspar.load(FIXTURES / "format-1" / name))
    expected = json.loads((FIXTURES / "format-1/expected.json").read_bytes())
    assert np.allclose(shipped.predict_proba(expected["texts"], seed=0), expected[name], atol=1e-4)


def test_a_transformer_behind_every_kind_of_layer(trained, ship, tmp_path):
    layers = [*TEXT_LAYERS, "mi4d:when=test,position=random"]
    textspar.harden(trained, ROWS, [*layers, "ranmask:draws=3"], out=tmp_path / "a", epochs=1, only_label="positive")
    result, shipped = ship(tmp_path / "a")
    others = ("stable", "safer", "spelling", "passages", "windows", "head-windows")
    assert result["layers"] == [kind for kind in LAYERS if kind not in others]
    assert_same(shipped, textspar.load(tmp_path / "a"))
    assert_same(shipped, textspar.load(tmp_path / "a"), [("a gr3at film", "a dull st0ry")])


@pytest.mark.parametrize(("kind", "layer"), [("distilbert", "normalize"), ("roberta", "mi4d:when=test,token=pad")])
def test_other_architectures(kind, layer, tiny, ship, tmp_path):
    textspar.harden(tiny[kind], ROWS[:40], layer, out=tmp_path / "a", epochs=3, learning_rate=1e-2)
    assert_same(ship(tmp_path / "a")[1], textspar.load(tmp_path / "a"))


def test_a_scikit_learn_model_behind_layers(fitted, ship, tmp_path):
    textspar.harden(fitted, ROWS, TEXT_LAYERS, out=tmp_path / "a", only_label="positive")
    result, shipped = ship(tmp_path / "a", data=ROWS[:20], n=20)
    assert required(result) == {"numpy", "regex", "scikit-learn", "scipy"}
    assert result["check"]["texts"] > 40
    assert_same(shipped, textspar.load(tmp_path / "a"))
    assert shipped.flagged(["the film was good", "th3 f1lm w4s t3rr1ble"]) == [False, True]
    assert pickle.loads(pickle.dumps(shipped)).predict(["it was terr1ble"]) == ["negative"]

    script = tmp_path / "shipped.py"
    script.write_text(f"import {result['name']}\nmodel = {result['name']}.load()\n")
    ours, theirs = (
        textspar.audit(model, ROWS[:6], "deepwordbug", queries=30).results
        for model in (tmp_path / "a", f"{script}:model")
    )
    assert [(row.status, row.adversarial) for row in ours] == [(row.status, row.adversarial) for row in theirs]
    assert len(ours) == 6

    for bad, cause in [("one text", "list of texts"), ([None], "Input 0 is not a text"), (["a" * 100_001], "100,000")]:
        with pytest.raises(Exception, match=cause):
            shipped.predict(bad)
    assert shipped.predict([]) == []
    assert shipped.predict(["great \ud83d"]) == ["positive"]


def test_a_tuned_threshold_a_frame_and_a_layer_step(ship):
    texts = make_pipeline(textspar.LayerTransformer(), TfidfVectorizer())
    last = FixedThresholdClassifier(LogisticRegression(C=10), threshold=0.999, response_method="predict_proba")
    model = make_pipeline(make_column_transformer((texts, "body")), last).fit(pd.DataFrame({"body": TEXTS}), LABELS)
    result, shipped = ship(model)
    assert "pandas" in required(result)
    assert_same(shipped, textspar.load(model))
    assert shipped.predict(["gr3at"]) == ["negative"]
    assert shipped.predict_proba(["gr3at"])[0, 1] > 0.8


def own_model(folder, body, before=""):
    """A `file.py:name` whose preprocessor has this body."""
    (folder / "mine.py").write_text(
        "from pathlib import Path\n"
        "from sklearn.feature_extraction.text import TfidfVectorizer\n"
        "from sklearn.naive_bayes import MultinomialNB\n"
        "from sklearn.pipeline import make_pipeline\n"
        f"{before}\ndef clean(text):\n    {body}\n"
        "model = make_pipeline(TfidfVectorizer(preprocessor=clean), MultinomialNB())\n"
        "model.fit(['great', 'awful'], ['good', 'bad'])\n"
        "model.source = Path(__file__).parent\n"
    )
    return f"{folder / 'mine.py'}:model"


def contents(result):
    with zipfile.ZipFile(result["wheel"]) as wheel:
        return b"".join(map(wheel.read, wheel.namelist()))


def test_the_users_own_code_goes_into_the_wheel_with_its_imports_and_without_its_paths(ship, tmp_path):
    (tmp_path / "marks.txt").write_text("#")
    before = "MARK = Path(__file__).with_name('marks.txt').read_text()"
    result, shipped = ship(own_model(tmp_path, "import yaml; return text.replace(MARK, '')", before))
    assert shipped.predict(["gr#eat", "aw#ful"]) == ["good", "bad"]
    assert "PyYAML" in required(result)
    for path in (tmp_path.parent, Path(textspar.__file__).parent, sys.prefix):
        assert str(path).encode() not in contents(result)


@pytest.mark.parametrize("path", ["{!r}", "bytes.fromhex({hex!r})"])
def test_a_model_that_reads_a_file_is_refused(path, tmp_path):
    (file := tmp_path / "marks.txt").write_text("#")
    body = f"return text.replace(open({path.format(str(file), hex=bytes(file).hex())}).read(), '')"
    with pytest.raises(TextsparError, match=r"marks\.txt.*Read such a file once"):
        textspar.export(own_model(tmp_path, body), name="reads", out=tmp_path / "dist")
    assert not list((tmp_path / "dist").iterdir())


def test_what_a_killed_export_left_is_removed(fitted, tmp_path):
    (tmp_path / ".export-abc/root").mkdir(parents=True)
    (tmp_path / ".export-abc/draft").write_text("half")
    result = textspar.export(fitted, name="again", out=tmp_path)
    assert list(tmp_path.iterdir()) == [Path(result["wheel"])]


def test_a_wheel_needs_the_python_that_its_requirements_do(monkeypatch):
    def needing(python):
        metadata = email.message_from_string(f"Requires-Python: {python}" if python else "")
        monkeypatch.setattr(requirements, "_with_dependencies", lambda _: [Mock(metadata=metadata)])
        return requirements.python_for(["numpy"], has_bytecode=False)

    with monkeypatch.context() as patch:
        patch.setattr(requirements, "sys", Mock(version_info=Mock(minor=14)))
        assert list(map(needing, [">=3.9", ">=3.12,<4", ">=3.14", None])) == [">=3.11", ">=3.12", ">=3.14", ">=3.11"]


def test_a_model_in_16_bits_is_exported_in_32(trained, ship):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(trained, dtype=torch.bfloat16)
    pair = model, transformers.AutoTokenizer.from_pretrained(trained)
    result, shipped = ship(pair)
    assert model.dtype == torch.bfloat16
    assert_same(shipped, textspar.load((model.float(), pair[1])))
    assert sys.prefix.encode() not in contents(result)


def test_a_layer_that_is_added_reads_the_language_of_the_data(fitted, ship):
    german = ["Der Zug war wieder zu spät, aber das Personal war sehr nett und hat uns geholfen."] * 3
    result, shipped = ship(fitted, layers=["restore"], data=german)
    assert shipped.read(["das ist schr3cklich"]) == ["das ist schrecklich"]
    assert result["layers"] == [each.kind for each in textspar.load(fitted, layers=["restore"], language="de").layers]


def test_a_given_threshold_decides_in_the_package_and_in_its_audit(fitted, ship):
    result, shipped = ship(fitted, only_label="negative", threshold=0.01)
    expected = np.where(fitted.predict_proba(TEXTS)[:, 0] >= 0.01, "negative", "positive").tolist()
    assert shipped.predict(TEXTS) == textspar.load(shipped).predict(TEXTS) == expected != fitted.predict(TEXTS).tolist()
    assert result["thresholds"] == {"label": 0, "probability": 0.01}


def test_a_threshold_for_a_false_positive_rate(fitted, ship, cli, tmp_path):
    rng = Random(1)
    rows = [(sentence(rng, label, 9), label) for label in ["negative", "positive"] * 900]
    result, shipped = ship(fitted, only_label="positive", at_false_positives=0.1, data=rows[:1200])
    (point,) = result["operating_points"]
    assert 0.04 < point["false_positives"] / point["honest_rows"] < 0.16
    assert 150 < point["honest_rows"] < 250
    assert 0.05 < shipped.predict([text for text, _ in rows[1200::2]]).count("positive") / 300 < 0.15
    joblib.dump(fitted, tmp_path / "m.joblib")
    flags = ["--allow-pickle", "--name", "cut", "-n", "2", "--only-label", "positive", "--at-false-positives", "0.1"]
    data = write_csv(tmp_path / "a.csv", rows[:90])
    status, shown, _ = cli("export", tmp_path / "m.joblib", *flags, "--data", data, "--out", tmp_path)
    assert (status, "threshold for positive" in shown) == (0, True)


def test_an_old_layers_rare_words_stay_out_of_the_wheel(fitted, ship):
    old = Restorer(counts={"film": 9, "zebrahunter": 1, "07700900123": 5}, version=1)
    result, _ = ship(textspar.load(fitted, layers=[old]))
    assert "rare-words" in [each["code"] for each in result["warnings"]]
    assert [word in contents(result) for word in (b'"film"', b"zebrahunter", b"07700900123")] == [True, False, False]


def test_a_step_that_needs_torch_is_refused(fitted, tmp_path):
    fitted[0].encoder = torch.nn.Linear(1, 1)
    with pytest.raises(TextsparError, match="runs on PyTorch"):
        textspar.export(fitted, name="heavy", out=tmp_path)


def test_int8_is_smaller_and_nearly_the_same(trained, ship):
    (exact, _), (small, shipped) = ship(trained), ship(trained, int8=True, data=ROWS, n=30)
    graphs = [onnx.load(ship.site / each["name"] / "model/model.onnx").graph for each in (exact, small)]
    sizes = [sum(onnx.numpy_helper.to_array(each).nbytes for each in graph.initializer) for graph in graphs]
    assert sizes[1] < 0.5 * sizes[0]
    assert exact["check"]["largest_difference"] < 1e-5 < small["check"]["largest_difference"]
    assert np.abs(shipped.predict_proba(TEXTS) - textspar.load(trained).predict_proba(TEXTS)).mean() < 0.02


def _drop_layers(folder):
    about = json.loads((folder / "model.json").read_bytes())
    (folder / "model.json").write_text(json.dumps(about | {"layers": []}))


def _change_weights(folder):
    model = pickle.loads((folder / "estimator.pkl").read_bytes())
    model[-1].coef_ *= 1.1
    (folder / "estimator.pkl").write_bytes(pickle.dumps(model))


def _add_thresholds(folder):
    with (folder.parent / "_textspar/shipping/runtime.py").open("a") as file:
        file.write("from ..core.decision import Threshold\nstored_rule = lambda _: Threshold(0, 0.999)\n")


def _need_torch(folder):
    with (folder.parent / "__init__.py").open("a") as file:
        file.write("import torch\n")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (_drop_layers, "layers read differently"),
        (_change_weights, "a probability differs"),
        (_add_thresholds, "decides by another rule"),
        (_need_torch, "does not run on its own.*No module named 'torch'"),
    ],
)
def test_a_package_that_differs_is_not_written(damage, cause, fitted, tmp_path, monkeypatch):
    def damaged(model, release, int8, root, lay_out=package.lay_out):
        needed = lay_out(model, release, int8, root)
        damage(root / release.name / "model")
        return needed

    monkeypatch.setattr(package, "lay_out", damaged)
    with pytest.raises(TextsparError, match=cause):
        textspar.export(textspar.load(fitted, layers=["normalize"]), name="wrong", out=tmp_path, data=ROWS[:10])
    assert not list(tmp_path.iterdir())


def test_int8_that_changes_too_much_is_refused(trained, tiny, tmp_path, monkeypatch):
    other = textspar.load(tiny["bert"]).inner.network
    monkeypatch.setattr(networks, "_quantise", lambda source, target: networks._trace(other, False, target))
    with pytest.raises(TextsparError, match=r"does not match the model.*without --int8"):
        textspar.export(trained, name="wrong", out=tmp_path, data=ROWS[:10], int8=True)
    assert not list(tmp_path.iterdir())


def test_the_command_and_its_wheel(fitted, tmp_path, cli):
    joblib.dump(fitted, file := tmp_path / "filter.joblib")
    data = write_csv(tmp_path / "a.csv", ROWS[:5])
    command = ["export", file, "--allow-pickle", "--name", "My-Filter", "--out", tmp_path / "dist", "--data", data]
    command += ["--layer", "normalize"]
    status, shown, errors = cli(*command)
    assert status == 0, errors
    assert all(word in shown for word in ("normalize", "latency", "installed", "python -m My_Filter"))
    wheel = tmp_path / "dist/my_filter-1.0.0-py3-none-any.whl"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-compile", "--target"]
    subprocess.run([*pip, tmp_path / "site", wheel], check=True)
    for name in ("layers/pipeline.py", "layers/restore/reader.py"):
        copy, own = tmp_path / "site/My_Filter/_textspar" / name, Path(textspar.__file__).parent / name
        ours, theirs = ([ast.dump(node) for node in _but_imports(path)] for path in (own, copy))
        assert ours == theirs != []
    with zipfile.ZipFile(wheel) as archive:
        assert "My_Filter/_textspar/layers/restore/tables/NOTICE" in archive.namelist()

    before = wheel.read_bytes()
    joblib.dump(fitted.fit(TEXTS[:50], LABELS[:50]), file)
    status, _, errors = cli(*command)
    assert (status, "--version" in errors, wheel.read_bytes()) == (2, True, before)


def _but_imports(path):
    return [node for node in ast.parse(path.read_bytes()).body if not isinstance(node, ast.ImportFrom)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "my filter"}, "a name that Python can import"),
        ({"name": "../up"}, "a name that Python can import"),
        ({"name": "email"}, "has a module of that name"),
        ({"name": "sklearn"}, "has a module of that name"),
        ({"only_label": "positive"}, "needs --threshold"),
        ({"threshold": 0.1, "at_false_positives": 0.1}, "not both"),
        ({"at_false_positives": 0.1, "data": ROWS}, "needs --only-label"),
        ({"at_false_positives": 0.1, "only_label": "positive"}, "needs labelled rows"),
        ({"at_false_positives": 0.001, "only_label": "positive", "data": ROWS}, "needs 1,000 rows"),
        ({"version": "new"}, "--version must be"),
        ({"int8": True}, "--int8 is for networks"),
        ({"model": TOY}, "cannot be exported"),
        ({"out": __file__}, "is a file"),
    ],
)
def test_bad_input_is_refused(options, cause, fitted, tmp_path):
    with pytest.raises(TextsparError, match=cause):
        textspar.export(**{"model": fitted, "name": "fine", "out": tmp_path} | options)
    assert not list(tmp_path.iterdir())


def test_a_model_of_another_language_ships_with_its_word_list(ship, tmp_path):
    textspar.harden("cnn", tongues.rows("zh", 80), ["restore", "flag"], vectors="learned", epochs=1, out=tmp_path / "m")
    result, shipped = ship(tmp_path / "m")
    assert required(result) == {"numpy", "regex", "onnxruntime", "tokenizers"}
    assert shipped.read(["米飯很難吃"]) == ["米饭很难吃"]
