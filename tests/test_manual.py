"""The manual says what the result files and the source say."""

import doctest
import json
import re
import sys
from pathlib import Path

import pytest

import textspar
import textspar.parts
from textspar.cli.command import COMMANDS

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))

import fill_docs
from manual import results


@pytest.mark.parametrize("path", fill_docs.PAGES, ids=lambda path: path.name)
def test_the_page_is_current(path):
    page = path.read_text(encoding="utf-8")
    emptied = fill_docs.MARKED.sub(r"<!-- \1 --><!-- end -->", page)
    assert fill_docs.filled(emptied) == page, "Run make figures."


@pytest.fixture
def measured(tmp_path, monkeypatch):
    rows = {"a|b": {"share": 0.915, "ends": [0.8, 0.95]}, "p1=0.2": {"share": 0.5}}
    (tmp_path / "x.json").write_text(json.dumps({"rows": rows, "count": 2180}))
    monkeypatch.setattr(results, "FOLDER", tmp_path)


@pytest.mark.parametrize(
    ("marker", "shown"),
    [
        ("value x:count ,", "2,180"),
        ("value x:rows.p1=0.2.share .0%", "50%"),
        ("value x:rows.p1=0.2.share minus=x:rows.a|b.share +.1p", "−41.5"),
        ("value x:count over=x:rows.p1=0.2.share .0f", "4360"),
        (
            'table x:rows Name=@ "Its share=share:.1%" Ends=ends:.0p',
            "\n| Name | Its share | Ends |\n| --- | --- | --- |\n| a\\|b | 91.5% | 80–95 |\n| p1=0.2 | 50.0% | – |\n\n",
        ),
    ],
)
def test_a_marker_is_filled_from_its_file(measured, marker, shown):
    assert (
        fill_docs.filled(f"It is <!-- {marker} -->old<!-- end -->.") == f"It is <!-- {marker} -->{shown}<!-- end -->."
    )


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("a <!-- value x:cuont --><!-- end -->", "no 'cuont'"),
        ("a <!-- value y:count --><!-- end -->", "y.json"),
        ("a <!-- value x:rows --><!-- end -->", "no single figure"),
        ("<!-- table x:rows A=shaer --><!-- end -->", "no 'shaer'"),
        ("a\n<!-- value x:count --><!-- end -->", "start a line"),
        ("a <!-- value x:count --> prose <!-- value x:count --><!-- end -->", "followed by"),
    ],
)
def test_a_wrong_marker_is_refused(measured, page, cause):
    with pytest.raises(ValueError, match=cause):
        fill_docs.filled(page)


@pytest.mark.parametrize(
    "path", [path for path in fill_docs.PAGES if "```pycon" in path.read_text(encoding="utf-8")], ids=lambda p: p.name
)
def test_the_examples_print_what_the_page_shows(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testfile(str(path), module_relative=False, encoding="utf-8")
    assert failed == 0 < tried


def test_the_reference_has_every_flag_and_public_name(cli, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 300)
    flags, names = ((results.ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("flags.md", "python.md"))
    sections = dict(section.split("\n", 1) for section in flags.split("\n## ")[1:])
    assert sections.keys() == COMMANDS.keys()
    for command, section in sections.items():
        shown, listed = (set(re.findall(r"--[a-z-]+", text)) for text in (cli(command, "--help")[1], section))
        assert shown - listed == {"--help"}
    assert re.findall(r"^\| \[`(\w+)`\]", names, re.M) == [*textspar.__all__, *textspar.parts.__all__]
