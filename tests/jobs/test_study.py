import gzip
import json
import shutil
from statistics import fmean

import pytest
from support import ROOT, ROWS, write_csv

import textspar
from textspar.reports import markdown
from textspar.reports.document import Document, Section, Table
from textspar.studies import folder, plan, tables
from textspar.studies.comparison import grouped

STUDY = """
attacks = ["deepwordbug"]
seeds = [0, 1]
replay = true
oracles = true
published = [{{ data = "toy", model = "bert", defense = "none", accuracy_under_attack = {{ deepwordbug = 0.17 }} }}]
[training]
epochs = 1
[auditing]
n = 20
[data.toy]
train = "reviews.csv"
test = "reviews.csv"
comparable = false
[models]
bert = "{model}"
[defenses]
none = "none"
test-only = "mi4d:when=test"
own = "own.py:Broken"
"""
OWN = "import textspar\nclass Own(textspar.Defense):\n    def alter(self, text, rng):\n        return text\n"


def test_a_study(trained, reviews, tmp_path, cli):
    (tmp_path / "own.py").write_text(
        "import textspar\nclass Broken(textspar.Defense):\n    def alter(self, text, rng):\n        return 1 / 0\n"
    )
    (tmp_path / "s.toml").write_text(STUDY.format(model=trained))
    command = (
        "study",
        tmp_path / "s.toml",
        "--data-dir",
        reviews.removesuffix("reviews.csv"),
        "--out",
        tmp_path / "out",
    )
    assert "6 cells to run" in cli(*command, "--dry-run")[1]
    assert not (tmp_path / "out").exists()
    status, out, _ = cli(*command, "--json")
    result = json.loads(out)
    assert (status, list(result["failed"])) == (3, ["toy_bert_own_0", "toy_bert_own_1"])
    made = {table["name"]: table["rows"] for table in result["tables"]}
    accuracies = {
        defense: fmean(
            textspar.Audit.open(run).accuracy_under_attack
            for run in (tmp_path / "out/work").glob(f"*_{defense}_*/deepwordbug*")
        )
        for defense in ("none", "test-only")
    }
    none, masked = made["attacks"]
    assert none[4].startswith(f"{100 * accuracies['none']:.1f} ±")
    assert none[-1] == "17.0 (not comparable)"
    assert masked[7].startswith(f"{100 * (accuracies['test-only'] - accuracies['none']):+.1f} (")
    assert [len(made[name]) for name in ("replay", "oracles", "length")] == [1, 1, 2]
    assert "toy_bert_own_0" in (tmp_path / "out/report.html").read_text()
    assert "2 cells to run, 4 finished" in cli(*command, "--dry-run")[1]


@pytest.fixture
def editable(trained, reviews, tmp_path):
    """A study of a baseline and one defense, both the user's own, and a function that runs it and names what ran."""
    shutil.copy(reviews, tmp_path)
    text = STUDY.format(model=trained).replace("[0, 1]", "[0]").replace('test-only = "mi4d:when=test"', "")
    (tmp_path / "s.toml").write_text(text.replace('none = "none"', 'none = "base.py:Own"').replace("Broken", "Own"))
    for name in ("base.py", "own.py"):
        (tmp_path / name).write_text(OWN)

    def run():
        todo = textspar.study(tmp_path / "s.toml", out=tmp_path / "out", dry_run=True)["estimates"]
        result = textspar.study(tmp_path / "s.toml", out=tmp_path / "out", progress=False)
        replayed = any(table["name"] == "replay" for table in result["tables"])
        return [each["cell"].split("_")[2] for each in todo], list(result["failed"]), replayed

    return run


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_changed_cell_runs_again_and_its_earlier_work_is_kept(editable, tmp_path):
    assert editable() == (["none", "own"], [], True)
    before = (tmp_path / "out/results/toy_bert_own_0.json").read_bytes()
    edit(tmp_path / "own.py", "return text", "return text.upper()")
    assert editable() == (["own"], [], True)
    (kept,) = (tmp_path / "out/earlier").iterdir()
    assert (kept / "result.json").read_bytes() == before
    assert textspar.load(kept / "work/model").labels
    edit(tmp_path / "base.py", "return text", "return text.upper()")
    assert editable() == (["none", "own"], [], True)
    edit(tmp_path / "s.toml", "epochs = 1", "epochs = 2")
    assert editable() == (["none", "own"], [], True)
    edit(tmp_path / "reviews.csv", " the ", " a ")
    assert editable() == (["none", "own"], [], True)
    assert editable() == ([], [], True)


def test_another_test_file_is_audited_on_the_same_models(editable, tmp_path):
    shutil.copy(tmp_path / "reviews.csv", tmp_path / "held.csv")
    edit(tmp_path / "s.toml", 'test = "reviews.csv"', 'test = "held.csv"')
    editable()
    weights = tmp_path / "out/work/toy_bert_own_0/model/model.safetensors"
    written = weights.stat().st_mtime_ns
    edit(tmp_path / "held.csv", " the ", " a ")
    assert editable() == (["none", "own"], [], True)
    assert weights.stat().st_mtime_ns == written
    assert len(list((tmp_path / "out/earlier").glob("*/result.json"))) == 2


def test_replay_follows_a_baseline_that_failed_or_was_deleted(editable, tmp_path):
    edit(tmp_path / "base.py", "return text", "return 1 / 0")
    assert editable() == (["none", "own"], ["toy_bert_none_0"], False)
    (tmp_path / "base.py").write_text(OWN)
    assert editable() == (["none", "own"], [], True)
    shutil.rmtree(tmp_path / "out/work")
    assert editable() == ([], [], True)
    (tmp_path / "out/results/toy_bert_own_0.json").unlink()
    assert editable() == (["none", "own"], [], True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs", "epoch", "Did you mean 'epochs'"),
        ("[0, 1]", '[0, "1"]', r"seeds\[1\] must be a whole number"),
        ('test = "reviews.csv"', "", "needs the key 'data.toy.test'"),
        ("comparable", "compareable", "Did you mean 'comparable'"),
        ("[models]", "[models", "Cannot read"),
        ("when=test", "when=never", "never"),
    ],
)
def test_a_bad_study_names_the_cause(old, new, message, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY.format(model="cnn").replace(old, new).replace('own = "own.py:Broken"', ""))
    with pytest.raises(textspar.TextsparError, match=message):
        textspar.study(tmp_path / "s.toml", dry_run=True)


@pytest.mark.parametrize(
    "file", sorted((ROOT / "studies").glob("**/*.toml")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_the_shipped_studies_are_well_formed(file, tmp_path):
    read = plan.read(file, tmp_path)
    (tmp_path / "counterfitted").mkdir()
    (tmp_path / "counterfitted/neighbors.json.gz").write_bytes(gzip.compress(b"{}"))
    plan.check(read, read.cells)
    places = {(cell.data, cell.model, cell.defense) for cell in read.cells}
    assert all((data, model, read.baseline) in places for data, model, _ in places)
    assert all((entry["data"], entry["model"], entry["defense"]) in places for entry in read.published)


def test_tables_escape_their_cells():
    sheet = tables.Sheet("t", "T", ["a"], [["50% of x_1 | \\y"]])
    assert r"50\% of x\_1 | \textbackslash{}y" in tables.latex(sheet)
    document = Document("study", "T", [Section("", [Table(sheet.header, sheet.rows)])])
    assert r"x\_1 \| \\y" in markdown.render(document)


def test_filters_are_compared_at_one_rate_of_false_positives(trained, reviews, tmp_path):
    (tmp_path / "s.toml").write_text(
        f'attacks = ["unicode"]\ntraining.epochs = 1\nmodels.bert = "{trained}"\n'
        'auditing = { n = 10, only_label = "negative", at_false_positives = 0.25 }\n'
        f'defenses = {{ none = "none", own = "wladl" }}\n[data.toy]\ntrain = "{reviews}"\ntest = "{reviews}"'
    )
    result = textspar.study(tmp_path / "s.toml", out=tmp_path / "out", progress=False)
    assert not result["failed"]
    made = {
        each["name"]: [dict(zip(each["header"], row, strict=True)) for row in each["rows"]] for each in result["tables"]
    }
    cells = [json.loads(path.read_text()) for path in sorted((tmp_path / "out/results").iterdir())]
    assert cells[0]["threshold"] != cells[1]["threshold"]
    assert [row["reading"] for row in made["filter"]] == ["–", "inconclusive"]
    stopped = [*made["filter"], *(row for row in made["classes"] if row["class"] == "negative")]
    assert all(0 < float(row["false positives"]) <= 25 for row in stopped)
    assert "set to stop 25% of honest rows" in (tmp_path / "out/results.md").read_text()


@pytest.mark.parametrize("table", ["read", "training"])
def test_clean_metrics_follow_the_label_map(trained, tmp_path, table):
    write_csv(tmp_path / "rows.csv", [(text, int(label == "negative")) for text, label in ROWS])
    (tmp_path / "s.toml").write_text(
        f'attacks = ["unicode"]\ntraining.epochs = 1\nauditing.n = 10\nmodels.bert = "{trained}"\n'
        f'defenses.none = "none"\n[data.toy]\ntrain = "rows.csv"\ntest = "rows.csv"\n'
        f'{table}.label_map = "0=positive,1=negative"'
    )
    assert not textspar.study(tmp_path / "s.toml", out=tmp_path / "out", progress=False)["failed"]
    path = tmp_path / "out/results/toy_bert_none_0.json"
    result = json.loads(path.read_text())
    assert min(result["accuracy"], result["attacks"]["unicode"]["clean_accuracy"]) > 0.7
    path.write_text(json.dumps(result | {"format": 1, "accuracy": 0.0}))
    textspar.study(tmp_path / "s.toml", out=tmp_path / "out", progress=False)
    assert json.loads(path.read_text())["accuracy"] == result["accuracy"]


def test_a_study_keeps_its_audits_warnings_and_errors(reviews, tmp_path, monkeypatch):
    from textspar.models.adapters.neural import NeuralClassifier

    (tmp_path / "s.toml").write_text(
        f'attacks = ["deepwordbug", "pwws"]\n[training]\nvectors = "learned"\nepochs = 4\n[auditing]\nn = 20\n'
        f'queries = 8\n[data.toy]\ntrain = "{reviews}"\ntest = "{reviews}"\n[models]\ncnn = "cnn"\n'
        '[defenses]\nnone = "none"\n'
    )
    with monkeypatch.context() as patch:
        patch.setattr(NeuralClassifier, "approximate_scores", lambda *_: 1 / 0)
        result = textspar.study(tmp_path / "s.toml", out=tmp_path / "out", progress=False)
    assert "ZeroDivisionError" in result["failed"]["toy_cnn_none_0"]
    result = textspar.study(tmp_path / "s.toml", out=tmp_path / "out", progress=False)
    assert not result["failed"]
    for where in (" ".join(result["warnings"]), (tmp_path / "out/results.md").read_text()):
        assert "The query budget ran out" in where
        assert "training-overlap" in where


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "studies/cpu").iterdir()))
def test_the_stored_cells_give_the_stored_tables(name):
    planned, out = plan.read(ROOT / "studies/cpu" / f"{name}.toml", None), ROOT / "studies/results" / name
    stored = (out / "results.md").read_text(encoding="utf-8").replace("\\", "")
    sheets = tables.build(planned, folder.results(planned, out)[0])
    assert len(sheets) > 2
    for row in (row[:4] if sheet.name == "accuracy-change" else row for sheet in sheets for row in sheet.rows):
        assert f"| {' | '.join(row)} |" in stored


@pytest.mark.parametrize("name", ["default-defense", "mi4d", "wladl"])
def test_the_worst_case_exceeds_no_attack_of_its_row(name):
    results = [json.loads(path.read_text()) for path in (ROOT / "studies/results" / name / "results").iterdir()]
    several = [cell["attacks"] for cells in grouped(results).values() for cell in cells if len(cell["attacks"]) > 1]
    assert several
    for attacks in several:
        assert attacks["worst case"]["accuracy_under_attack"] == min(
            e["accuracy_under_attack"] for e in attacks.values()
        )


def test_the_stored_cells_are_whole_and_those_that_hide_undecided_rows_are_named():
    for file in (ROOT / "studies/cpu").iterdir():
        out = ROOT / "studies/results" / file.stem
        planned = plan.read(file, None)
        results, missing = folder.results(planned, out)
        assert (missing, len(results)) == ([], len(list((out / "results").iterdir())))
        assert all(each["counts_undecided"] or each["defense"].partition("=")[0] in planned.notes for each in results)


def test_a_model_is_trained_once_for_the_cells_and_studies_that_share_it(reviews, tmp_path, monkeypatch):
    from textspar.training.loop import Loop

    trainings, train = [], Loop.train
    monkeypatch.setattr(Loop, "train", lambda loop: trainings.append(loop) or train(loop))
    source = f'train = "{reviews}", test = "{reviews}"'

    def run(name, training, more=""):
        (tmp_path / f"{name}.toml").write_text(
            f'attacks = "unicode"\nauditing.n = 4\nmodels.cnn = "cnn"\ndefenses.none = "none"\n{more}\n'
            f"training = {{ {training} }}\ndata.{name} = {{ {source} }}"
        )
        options = {"file": tmp_path / f"{name}.toml", "out": tmp_path / "runs" / name, "progress": False}
        expected = sum(each["training_seconds"] > 0 for each in textspar.study(**options, dry_run=True)["estimates"])
        trainings.clear()
        assert not textspar.study(**options)["failed"]
        return expected, len(trainings)

    usual = 'epochs = 1, vectors = "learned"'
    assert run("first", usual, f"data.capped = {{ {source}, auditing.queries = 9 }}") == (1, 1)
    assert run("second", 'vectors = "learned", epochs = 1', "seeds = [0, 1]") == (1, 1)
    shutil.rmtree(tmp_path / "runs/first")
    weights = tmp_path / "runs/second/work/second_cnn_none_0/model/model.safetensors"
    assert textspar.load(weights.parent).labels
    weights.write_bytes(b"damaged")
    assert run("third", usual)[1] == 1
    assert run("longer", usual.replace("1", "2")) == (1, 1)


def test_recall_is_given_for_each_class_of_the_attacked_rows(trained, reviews, tmp_path):
    (tmp_path / "s.toml").write_text(
        f'attacks = "deepwordbug"\ntraining.epochs = 1\nauditing.n = 15\nmodels.bert = "{trained}"\n'
        f'defenses.none = "none"\ndata.toy = {{ train = "{reviews}", test = "{reviews}" }}\n'
        "grid = [{ oracles = true }]"
    )
    result = textspar.study(tmp_path / "s.toml", out=tmp_path / "out", progress=False)
    made = {table["name"]: table["rows"] for table in result["tables"]}
    (run,) = map(textspar.Audit.open, (tmp_path / "out/work").glob("*/deepwordbug*"))
    for *_, name, count, unedited, attacked in made["recall"]:
        rows = [each for each in run.results if each.label == name]
        right = fmean(each.clean_predicted == name for each in rows)
        fooled = fmean(each.status == "fooled" for each in rows)
        assert (count, unedited, attacked) == (str(len(rows)), f"{100 * right:.1f}", f"{100 * (right - fooled):.1f}")
    assert [row[4] for row in made["recall"]] == ["negative", "positive"]
    assert "oracles" in made
