import csv
import gzip
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import ROOT

from textspar.studies import plan
from textspar.studies.gather import gather, rows_checksum
from textspar.studies.public_data import SETS


def zipped(name, text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(name, text)
    return packed.getvalue()


def tarred(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


HEAD = "text,label\n"
QUESTIONS = [f"why {number}?" for number in range(1002)]
TAKEAWAYS = [f"第{number}单" for number in range(2001)]
# For each set, downloads in their published form, and the files that they should give. None is checked on its own.
TOYS = {
    "sst2": (
        [zipped("SST-2/train.tsv", "sentence\tlabel\nso , dull \t0\n"), "1 a café\n", "0 flat .\n", "1 fun\n0 bad\n"],
        [
            f'{HEAD}"so , dull",negative',
            f"{HEAD}a café,positive",
            f"{HEAD}flat .,negative",
            f"{HEAD}fun,positive\nbad,negative",
        ],
    ),
    "agnews": (
        ['"2","Cup","We ""won"""\n', '"4","Chips","Small,\\fast"\n'],
        [f'{HEAD}"Cup We ""won""",Sports', f'{HEAD}"Chips Small,\\fast",Sci-Tech'],
    ),
    "imdb": (
        [
            tarred(
                {
                    "aclImdb/train/pos/0_9.txt": "Fine<br />",
                    "aclImdb/train/unsup/0_0.txt": "Unrated",
                    "aclImdb/train/urls_pos.txt": "no review",
                    "aclImdb/test/neg/0_2.txt": "Poor",
                }
            )
        ],
        [f"{HEAD}Fine<br />,positive", f"{HEAD}Poor,negative"],
    ),
    "yahoo": (
        [
            tarred(
                {
                    "yahoo_answers_csv/test.csv": "".join(
                        f'"3","{each}","more","answer"\n' for each in [*QUESTIONS, "why 0?", ""]
                    )
                }
            )
        ],
        [None, None],
    ),
    "olid": (
        ['one\u2028line \n"two \n', "0\n1\n", "a \n", "1\n", "b \n", "0\n"],
        [f'{HEAD}one\u2028line,not-offensive\n"""two",offensive', f"{HEAD}a,offensive", f"{HEAD}b,not-offensive"],
    ),
    "germeval2018": (
        ["@Jörg_1 Guten Tag\tOTHER\tOTHER\n", "Unsinn\tOFFENSE\tINSULT\r\n"],
        ["text,label,fine_label\n@user Guten Tag,other,other", "text,label,fine_label\nUnsinn,offense,insult"],
    ),
    "xlmt-sentiment": (
        ["mal", "0", "ya", "1", "جيد", "2", "سيء", "0"],
        [f"{HEAD}mal,negative", f"{HEAD}ya,neutral", f"{HEAD}جيد,positive", f"{HEAD}سيء,negative"],
    ),
    "waimai": (["label,review\n1,一般\n0,一般\n" + "".join(f"1,{each}\n" for each in TAKEAWAYS)], [None, None]),
    "glove": ([zipped("glove.6B.50d.txt", "the 0.1\n" * 100_000 + "rare 0.2\n")], [None]),
    "counterfitted": (['{"film": ["movie"]}'], ['{"film":["movie"]}']),
}


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.asked.append(self.path)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback with every toy at its source's path. The sets expect the toys' checksums."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        server.url, server.asked, server.files = f"http://127.0.0.1:{server.server_port}", [], {}
        for name, source in SETS.items():
            served, expected = TOYS[name]
            downloads = []
            for each, content in zip(source.downloads, served, strict=True):
                path, algorithm = tmp_path / "served" / each.url.partition("://")[2], each.checksum.partition(":")[0]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
                server.files.setdefault(name, []).append(path)
                checked = each.checked and 64
                found = algorithm and f"{algorithm}:{hashlib.new(algorithm, path.read_bytes()[:checked]).hexdigest()}"
                downloads.append(each._replace(checksum=found, checked=checked))
            files = {
                file: text and rows_checksum(file, text) for file, text in zip(source.files, expected, strict=True)
            }
            monkeypatch.setitem(SETS, name, source._replace(downloads=downloads, files=files))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def texts(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [row["text"] for row in csv.DictReader(file)]


def test_one_command_makes_every_file_and_a_second_downloads_nothing(mirror, tmp_path, cli):
    data, files = tmp_path / "data", [file for source in SETS.values() for file in source.files]
    status, out, _ = cli("gather", data, "--mirror", mirror.url, "--json")
    assert (status, [(each["file"], each["state"]) for each in json.loads(out)]) == (0, [(f, "made") for f in files])
    assert {path.relative_to(data).as_posix() for path in data.rglob("*") if path.is_file()} == set(files)
    for name, rows, tested in (("yahoo", QUESTIONS, 1000), ("waimai", TAKEAWAYS, 2000)):
        train, test = (texts(data / name / f"{split}.csv.gz") for split in ("train", "test"))
        assert (sorted(train + test), len(test)) == (sorted(rows), tested)
    assert gzip.decompress((data / "glove/glove.6B.50d.top100k.txt.gz").read_bytes()) == b"the 0.1\n" * 100_000
    mirror.asked.clear()
    status, out, _ = cli("gather", data, "--mirror", mirror.url)
    assert (status, out.count(": present."), mirror.asked) == (0, len(files), [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("imdb", b"other bytes", "is not the published file: its sha256"),
        ("yahoo", b"other bytes", "is not the published file: its md5"),
        ("olid", b"one line for two labels", "does not have its published form"),
        ("germeval2018", b"<html>Sign in</html>", "does not have its published form"),
        ("germeval2018", None, "answered 404"),
    ],
)
def test_a_bad_download_makes_no_file_and_stops_no_other_set(name, content, cause, mirror, tmp_path, cli):
    served = mirror.files[name][0]
    served.write_bytes(content) if content else served.unlink()
    status, out, _ = cli("gather", tmp_path / "data", name, "agnews", "--mirror", mirror.url, "--json")
    assert status == 3
    assert [cause in each["note"] for each in json.loads(out)] == [True] * len(SETS[name].files) + [False] * 2
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["agnews"]


def test_other_rows_are_set_aside_and_no_file_is_replaced(mirror, tmp_path):
    mine = tmp_path / "data/olid/test.csv.gz"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    mirror.files["olid"][1].write_text("1\n1\n")
    states = {each.file: each.state for each in gather(tmp_path / "data", ["olid"], mirror.url)}
    assert states == {"olid/train.csv.gz": "failed", "olid/validation.csv.gz": "made", "olid/test.csv.gz": "failed"}
    assert (mine.read_text(), mine.with_name("train.csv.gz").exists()) == ("mine", False)
    assert len(texts(mine.with_name("train.csv.gz.unchecked"))) == 2


def test_a_wrong_name_is_refused_before_any_download(mirror, tmp_path, cli):
    status, _, error = cli("gather", tmp_path / "data", "sst2", "imbd", "--mirror", mirror.url)
    assert (status, "Did you mean 'imdb'" in error, mirror.asked) == (2, True, [])


def test_every_file_of_the_studies_is_gathered_and_has_a_checksum():
    cells = [cell for file in (ROOT / "studies/cpu").iterdir() for cell in plan.read(file, None).cells]
    named = {cell.source[part] for cell in cells for part in ("train", "test")}
    specs = (str(each) for cell in cells for each in (*cell.training.values(), *cell.defenses, *cell.attacks))
    named |= {spec.partition("{data}/")[2] for spec in specs if "{data}" in spec}
    assert named <= {file for source in SETS.values() for file in source.files}
    for source in SETS.values():
        assert all(source.files.values()) or all(each.checksum for each in source.downloads)


@pytest.mark.skipif("TEXTSPAR_TEST_DATA" not in os.environ, reason="needs the public data in TEXTSPAR_TEST_DATA")
def test_the_checksums_are_those_of_the_real_rows(monkeypatch):
    monkeypatch.delattr("httpx.stream")
    data = Path(os.environ["TEXTSPAR_TEST_DATA"])
    whole = [name for name, source in SETS.items() if all((data / file).exists() for file in source.files)]
    assert whole
    assert {each.state for each in gather(data, whole)} == {"present"}
