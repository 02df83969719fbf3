"""Nothing that is made to be shared holds text that few rows have, or a path of this machine."""

import gzip
import io
import json
import shutil
import zipfile
from functools import cache
from pathlib import Path

import joblib
import pytest
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import FIXTURES, ROWS, write_csv

import textspar
from textspar.core.privacy import training_key

SECRETS = {
    "training": [
        "zqpasswordxv",
        "4111222233334444",
        "quxname@mailbox.example",
        "07700900461",
        "MyVaultKeyZq",
        "xq-sesame",
    ],
    "validation": ["vqheldsecret", "gr3atzq", "5500111122223333"],
    "test": ["tqdiagnosis", "07700900999"],
}
RARE_WORD = "physician"  # it has synonyms, so `sem` and `safer` would make an entry for it


def planted(part, rows):
    """Each secret is in a message of each class that was sent three times, with small changes."""
    return rows + [
        (f"{start} my {word} code is {secret} for the house today", label)
        for secret in SECRETS[part] + ([RARE_WORD] if part == "training" else [])
        for word, label in [("good", "positive") if len(secret) % 2 else ("bad", "negative")]
        for start in (("so", "So,", "hi so") if part != "training" or secret == RARE_WORD else ("so",))
    ]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("privatehome")
    parts = {"training": ROWS[:100], "validation": ROWS[100:130], "test": ROWS[130:136]}
    for part, rows in parts.items():
        write_csv(home / f"{part}.csv", planted(part, rows))
    (home / "near.json").write_text(json.dumps({RARE_WORD: ["film"], "good": ["great"]}))
    return home


def contents(name, content):
    """The file, and all that it holds if it is an archive."""
    yield name, content
    if content.startswith(b"\x1f\x8b"):
        yield from contents(name, gzip.decompress(content))
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for inner in archive.namelist():
                yield from contents(f"{name}/{inner}", archive.read(inner))


@cache
def _found_in(content, wanted):
    """In any case. The wheels have most of their files in common."""
    lower = content.lower()
    return [each for each in wanted if each.lower().encode() in lower]


def leaks(paths, home, more=()):
    keys = [training_key(text) for text, _ in ROWS[:130]]
    wanted = [*(each for secrets in SECRETS.values() for each in secrets), home.name, *keys, *more]
    files = [each for path in paths for each in (path.rglob("*") if path.is_dir() else [path]) if each.is_file()]
    assert files
    return {
        (name, found)
        for path in files
        for name, content in contents(path.name, path.read_bytes())
        for found in _found_in(content, tuple(wanted))
    }


def fitted(vectorizer):
    return make_pipeline(vectorizer, LogisticRegression(C=10)).fit(*zip(*planted("training", ROWS[:100]), strict=True))


def harden(model, home, out, defenses=None, **options):
    return textspar.harden(
        model, home / "training.csv", defenses, out=out, validation=home / "validation.csv", **options
    )


def test_the_search_finds_a_secret_inside_an_archive(home, tmp_path):
    harden(fitted(TfidfVectorizer()), home, tmp_path / "m", "none")
    assert ("estimator.skops/schema.json", "zqpasswordxv") in leaks([tmp_path / "m"], home)


@pytest.mark.parametrize("vectorizer", [HashingVectorizer(n_features=4096), TfidfVectorizer(min_df=2)], ids=repr)
def test_the_folder_the_wheel_and_what_ci_posts(vectorizer, home, tmp_path):
    joblib.dump(fitted(vectorizer), home / "filter.joblib")
    model, defenses = tmp_path / "model", ["restore", "flag", "garble", "backstop"]
    result = harden(home / "filter.joblib", home, model, defenses, allow_pickle=True, only_label="negative")
    assert result["best_epoch"] and result["base"] == str(home / "filter.joblib")
    textspar.export(model, out=tmp_path / "dist", name="private_filter", data=home / "test.csv")
    textspar.audit(model, home / "test.csv", ["typos", "padding"], only_label="negative", out=tmp_path / "run")
    assert leaks([model, tmp_path / "dist"], home) == set()
    for posted in ("summary.md", "junit.xml"):  # they name the data file as the command did
        assert {found for _, found in leaks([tmp_path / "run" / posted], home)} <= {home.name}


@pytest.mark.parametrize("kind", ["cnn", "bert"])
def test_a_networks_folder(kind, tiny, home, tmp_path):
    model = shutil.copytree(tiny[kind], home / kind) if kind in tiny else kind
    options = {} if kind in tiny else {"vectors": "learned"}
    harden(model, home, tmp_path / "m", ["restore", "weak-spots:synonyms=0"], epochs=1, **options)
    assert leaks([tmp_path / "m"], home) == set()


@pytest.mark.parametrize("name", ["sem", "safer"])
def test_tables_of_synonyms(name, home, tmp_path):
    harden(
        fitted(HashingVectorizer(n_features=512)),
        home,
        tmp_path / "m",
        f"{name}:vectors={home / 'near.json'}",
        epochs=1,
    )
    assert leaks([tmp_path / "m"], home, [RARE_WORD]) == set()


def test_a_pickle_of_the_owners_code_names_no_folder(home, tmp_path):
    (home / "mine.py").write_text(
        "from sklearn.feature_extraction.text import HashingVectorizer\n"
        "from sklearn.linear_model import LogisticRegression\n"
        "from sklearn.pipeline import make_pipeline\n"
        "def clean(text):\n    return ' '.join(word for word in text.split())\n"
        "model = make_pipeline(HashingVectorizer(preprocessor=clean, n_features=512), LogisticRegression())\n"
    )
    assert "estimator.pkl" in harden(f"{home / 'mine.py'}:model", home, tmp_path / "m", "none")["checksums"]
    assert leaks([tmp_path / "m"], home) == set()


def test_only_the_owners_machine_knows_the_rows_wherever_the_folder_moves(home, tmp_path, monkeypatch):
    harden(fitted(HashingVectorizer(n_features=512)), home, tmp_path / "m", "normalize")
    moved, texts = shutil.move(tmp_path / "m", tmp_path / "moved"), [text for text, _ in ROWS[95:135]]
    assert textspar.load(moved).trained_on(texts) == 35
    monkeypatch.setenv("TEXTSPAR_CACHE", str(tmp_path / "another machine"))
    assert textspar.load(moved).trained_on(texts) == 0


def test_an_old_folder_still_knows_its_rows_and_does_not_pass_them_on(home, tmp_path):
    old = shutil.copytree(FIXTURES / "format-1/cnn", home / "old")
    (old / "training-rows.txt").write_text(f"{training_key(ROWS[0][0])}\n")
    description = json.loads((old / "textspar.json").read_bytes())
    counts = {"film": 40, "zqpasswordxv": 1, "07700900461": 9}
    description["layers"] = [
        {"kind": "restore", "version": 1, "counts": counts, "pairs": {"film zqpasswordxv": 2}, "known": "xq-sesame"}
    ]
    description["defenses"] = [f"sem:vectors={home / 'near.json'}"]
    Path(old / "textspar.json").write_text(json.dumps(description))
    textspar.harden(old, None, "normalize", out=tmp_path / "new")
    textspar.export(old, out=tmp_path / "dist", name="old_filter")
    assert [textspar.load(each).trained_on([ROWS[0][0]]) for each in (old, tmp_path / "new")] == [1, 1]
    assert leaks([tmp_path / "new", tmp_path / "dist"], home) == set()
