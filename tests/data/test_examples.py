import gzip
import json
import re
import subprocess
import sys

import pytest
import toy
from support import write_csv

import textspar
from textspar import TextsparError
from textspar.data import labels
from textspar.data.examples import read

EXPECTED = [("a café, for £5", "pos"), ('two\nlines; "quoted"', "neg"), ("NA", "pos"), ("007", "neg")]
CLEAN = 'text,label\n"a café, for £5",pos\n"two\nlines; ""quoted""",neg\nNA,pos\n007,neg\n'
RECORDS = [{"text": text, "label": label} for text, label in EXPECTED]


def delimited(mark):
    return CLEAN.replace(",pos", f"{mark}pos").replace(",neg", f"{mark}neg").replace(",label", f"{mark}label")


def pairs(source, **options):
    return [(example.input, example.label) for example in read(source, options).examples]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN.encode()),
        ("zipped.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("semicolons.csv", delimited(";").encode()),
        ("hint.csv", ("sep=;\n" + delimited(";")).encode()),
        ("tabs.tsv", delimited("\t").encode()),
        ("bom.CSV", CLEAN.encode("utf-8-sig")),
        ("wide.txt", delimited("\t").encode("utf-16")),
        ("windows.csv", CLEAN.replace("\n", "\r\n").replace("two\r", "two").encode("cp1252")),
        ("gaps.csv", CLEAN.replace("NA,", "\n,\n  \nNA,").encode()),
        ("title.csv", ("Reviews, March\n\n" + CLEAN).encode()),
        ("cased.csv", CLEAN.replace("text,label", " Text ,LABEL").replace("NA,pos", "NA, Pos ").encode()),
        ("lines.jsonl", "\r\n\r\n".join(map(json.dumps, RECORDS)).encode()),
        ("list.json", json.dumps(RECORDS, indent=1).encode("utf-8-sig")),
        ("wrapped.json.gz", gzip.compress(json.dumps({"version": 1, "rows": RECORDS}).encode(), mtime=0)),
    ],
)
def test_a_file_as_people_save_it(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    data = read(tmp_path / name, {})
    assert [(example.input, example.label) for example in data.examples] == EXPECTED
    assert [example.row for example in data.examples] == [0, 1, 2, 3]
    titles = ["1 line(s) above the header were not read as data."] * (name in ("hint.csv", "title.csv"))
    assert [warning["message"] for warning in data.warnings] == titles


def test_frames_sheets_folders_and_data_sets(tmp_path):
    import datasets
    import pandas
    import polars

    frame = pandas.DataFrame(RECORDS)
    frame.to_parquet(tmp_path / "d.parquet")
    frame.to_excel(tmp_path / "d.xlsx", index=False, startrow=2)
    coded = datasets.Dataset.from_list(RECORDS).class_encode_column("label")
    for source in (EXPECTED, frame, polars.DataFrame(RECORDS), coded, tmp_path / "d.parquet", tmp_path / "d.xlsx"):
        assert pairs(source) == EXPECTED
    for number, (text, label) in enumerate(EXPECTED):
        (tmp_path / "folder" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "folder" / label / f"{number}.txt").write_text(text + "\n", encoding="utf-8")
    assert sorted(pairs(tmp_path / "folder")) == sorted(EXPECTED)


def test_hub_short_names_on_local_copies(tmp_path, monkeypatch):
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    copies = {
        "sst2": ("stanfordnlp/sst2", {"idx": [0], "sentence": ["a b c"], "label": ["x"]}),
        "agnews": ("fancyzhx/ag_news", {"text": ["a b c"], "label": ["x"]}),
        "imdb": ("stanfordnlp/imdb", {"text": ["a b c"], "label": ["x"]}),
        "yahoo": (
            "community-datasets/yahoo_answers_topics",
            {"topic": ["x"], "question_title": ["a"], "question_content": ["b"], "best_answer": ["c"]},
        ),
    }
    for short, (name, columns) in copies.items():
        (tmp_path / name).mkdir(parents=True)
        datasets.Dataset.from_dict(columns).class_encode_column("topic" if short == "yahoo" else "label").to_parquet(
            tmp_path / name / "test.parquet"
        )
        assert pairs(f"hf:{short}:test") == [("a b c", "x")]


def test_cells_are_read_as_typed(tmp_path):
    odd = ["NA", "null", "007", "1e5", "TRUE"]
    assert pairs(write_csv(tmp_path / "d.csv", zip(odd, odd, strict=True))) == list(zip(odd, odd, strict=True))
    (tmp_path / "d.jsonl").write_text('{"text": 1e5, "label": 1.50}\n')
    assert pairs(tmp_path / "d.jsonl") == [("1e5", "1.50")]


@pytest.mark.parametrize(
    "text",
    [
        "gооd fі\u200blm \u202eӏоvеӏу\x1b",
        "这家餐厅 ¤§¶",
        "¤§¶ \x1b\x02 ¤§¶ ©±¬",
        "gооd",
    ],  # the last two are valid Windows-1252 too
)
def test_disguised_utf8_is_not_taken_for_another_encoding(text, tmp_path):
    rows = [(text, "pos"), (text, "neg")]
    assert pairs(write_csv(tmp_path / "d.csv", rows)) == rows


def test_nothing_is_dropped_in_silence(tmp_path):
    (tmp_path / "d.csv").write_text("label,text\npos,good\n,no label\nneg,\nneg,bad,and spilt\n")
    data = read(tmp_path / "d.csv", {})
    assert [example.row for example in data.examples] == [0, 3]
    assert [(each["code"], each["message"][:4]) for each in data.warnings] == [
        ("skipped-rows", "2 ro"),
        ("spilled-cells", "In 1"),
    ]


def test_without_a_header_or_without_labels(tmp_path):
    (tmp_path / "d.csv").write_text("good film,positive\ndull film,negative\n")
    with pytest.raises(TextsparError, match="--no-header"):
        read(tmp_path / "d.csv", {})
    assert pairs(tmp_path / "d.csv", header=False) == [("good film", "positive"), ("dull film", "negative")]
    audit = textspar.audit(toy.model, ["good film", "dull film"], "pwws")
    assert [result.label for result in audit.results] == ["positive", "negative"]
    assert audit.summary["warnings"][0]["code"] == "no-labels"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", b"", "no rows"),
        ("d.csv", b"text,label\n", "no rows"),
        ("d.csv", b'text,label\n"open,pos\nnext,neg\n', "quotation mark"),
        ("d.csv", b"review,comment,label\na,b,c\n", "Several columns"),
        ("d.csv", bytes(range(256)), "--encoding"),
        ("d.csv.gz", gzip.compress(CLEAN.encode())[:-9], "Cannot read"),
        ("d.jsonl", b'{"text": "a"}\n{"text": \n', "line 2"),
        ("d.json", b"[" * 100_000, "nests deeper"),
        ("d.xlsx", b"plain", "Cannot read"),
        ("d.parquet", b"plain", "Cannot read"),
        ("d.doc", b"plain", "Cannot tell the format"),
        ("d.jsonl", json.dumps({"text": "a" * 100_001}).encode(), "limit is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TextsparError, match=message):
        read(tmp_path / name, {})


def test_a_huge_archive_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(b"a" * (1 << 24)) * 200)
    script = (
        "import resource, sys; from textspar.data.examples import read;"
        "resource.setrlimit(resource.RLIMIT_AS, (1 << 28, 1 << 28)); read(sys.argv[1], {})"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "d.csv.gz"], capture_output=True, text=True)
    assert "more than 512 MiB" in done.stderr


def test_a_missing_extra_names_its_install_command(monkeypatch, tmp_path):
    for module, source, extra in (
        ("openpyxl", "d.xlsx", "xlsx"),
        ("pyarrow.parquet", "d.parquet", "parquet"),
        ("datasets", "hf:sst2:test", "hub"),
    ):
        monkeypatch.setitem(sys.modules, module, None)
        monkeypatch.chdir(tmp_path)
        (tmp_path / source).touch()
        with pytest.raises(TextsparError, match=rf'pip install "\.\[{extra}\]"'):
            read(source, {})


def test_the_sms_file_as_it_is(data_dir):
    path = data_dir / "sms-spam/spam.csv"
    data = read(path, {"text": "v2", "label": "v1"})
    assert (len(data.examples), data.classes) == (5572, ["ham", "spam"])
    assert "£1.50" in data.examples[5].input
    assert data.warnings[0]["message"].startswith("In 50 row(s)")
    with pytest.raises(TextsparError, match=r"'v1', 'v2'.*--text COLUMN and --label"):
        read(path, {})


@pytest.mark.parametrize(
    ("classes", "names", "expected"),
    [
        (["positive", "Negative "], ["NEGATIVE", "POSITIVE"], [1, 0]),
        (["positive", "1", "0"], ["NEGATIVE", "POSITIVE"], [1, 1, 0]),
        (["pos", "neg"], ["NEGATIVE", "POSITIVE"], [1, 0]),
        (["1", "0.0"], ["LABEL_0", "LABEL_1"], [1, 0]),
        (["1", "2", "3"], ["a", "b", "c"], [0, 1, 2]),
        (["1", "2"], ["0", "1"], [0, 1]),
        (["1", "-1"], ["-1", "1"], [1, 0]),
        (["Sci-Tech"], ["World", "Sci/Tech"], [1]),
    ],
)
def test_labels_with_one_reading(classes, names, expected):
    matched = labels.match(classes, names)
    assert [matched[name] for name in classes] == expected


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (["ham", "spam"], ["LABEL_0", "LABEL_1"]),
        (["1", "2"], ["a", "b", "c"]),
        (["toxic", "toxic-free"], ["toxic", "clean"]),
        (["toxic", "toxicfree"], ["toxic", "clean"]),
        (["other", "SQL"], ["other", "SQL++"]),
    ],
)
def test_labels_with_several_readings(classes, names):
    with pytest.raises(TextsparError, match=f"{classes[1]}.*{re.escape(names[1])}.*--label-map"):
        labels.match(classes, names)
    assert labels.match(classes, names, {classes[0]: names[1], classes[1]: names[0]}) == {classes[0]: 1, classes[1]: 0}
