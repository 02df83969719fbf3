"""The manual says what the result files and the source say."""

import json
import sys
from pathlib import Path

import pytest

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
