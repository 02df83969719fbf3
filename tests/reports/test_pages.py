import shutil
from dataclasses import replace

import pytest
import toy
from support import HOSTILE, ROWS, labelled

import textspar
import textspar.parts
from textspar.reports import html, stats


def test_intervals_and_the_paired_test():
    assert stats.share([True] * 81 + [False] * 182)[1] == pytest.approx([0.2553, 0.3662], abs=1e-4)  # Newcombe 1998
    assert stats.mean([1, 2, 3])[1] == pytest.approx([-0.4841, 4.4841], abs=1e-4)
    test = stats.paired([0] * 9 + [1] * 11, [1] * 9 + [0] + [1] * 10)
    assert (test["difference"], test["p_value"]) == (0.4, pytest.approx(22 / 1024))
    assert 0 < test["low"] < 0.4 < test["high"]
    same = stats.paired([1, 0], [1, 0])
    assert same["low"] < 0 < same["high"]


def test_runs_are_compared_on_the_rows_that_they_share(cli, tmp_path):
    textspar.audit(toy.model, ROWS, "unicode", n=60, first=True, out=tmp_path / "a")
    textspar.audit(
        textspar.load(toy.model, layers=["normalize"]), ROWS, ["unicode", "pwws"], n=40, first=True, out=tmp_path / "b"
    )
    comparison = textspar.report(tmp_path / "a", tmp_path / "b")
    (tests,) = comparison["against_first"].values()
    assert (comparison["examples"], list(tests)) == (40, ["clean", "unicode", "worst case"])
    assert [test["reading"] for test in tests.values()] == ["inconclusive", "better", "better"]
    assert tests["clean"]["difference"] == 0 < tests["unicode"]["low"]
    assert cli("report", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "c.html")[0] == 0
    assert "<td>better" in (tmp_path / "c.html").read_text()
    with pytest.raises(textspar.TextsparError, match="no row in common"):
        textspar.report(tmp_path / "a", textspar.audit(toy.model, labelled("other film"), "unicode"))


def test_results_display_themselves_in_a_notebook():
    audit = textspar.audit(toy.model, labelled(*HOSTILE), "deepwordbug")
    assert audit._repr_html_().startswith("<iframe sandbox")
    assert "&lt;" in audit.results[0]._repr_html_()
    assert "<script" not in audit._repr_html_() + audit.results[0]._repr_html_()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    attack = textspar.Attack(
        "<b>hide</b>", lambda text, at, rng: ["g\u043e\u200bod"] * (text[at] == "good"), textspar.parts.Greedy()
    )
    audit = textspar.audit(toy.model, labelled(*HOSTILE, "good " + "x" * 300), [attack])
    fooled = replace(next(result for result in audit.results if result.adversarial), original="good filler", edits=[])
    audit.results += [replace(fooled, row=row) for row in range(6, 10_000)]
    (tmp_path / "report.html").write_text(html.page({"run": audit}), encoding="utf-8")
    with sync_playwright() as playwright:
        page, events = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
                viewport={"width": 360, "height": 700}
            ),
            [],
        )
        for event in ("dialog", "pageerror", "request"):
            page.on(event, lambda each: events.append(getattr(each, "url", each)))
        page.goto((tmp_path / "report.html").as_uri())
        page.select_option("#status", "all")
        assert (page.inner_text("#count"), page.locator("#examples p").count()) == ("10000 of 10000", 50)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert "g\u043e‹U+200B›od" in page.locator("#examples ins").all_inner_texts()
        assert {mark.get_attribute("title") for mark in page.locator("#examples u").all()} == {"U+043E"}
        page.click("#more")
        assert page.locator("#examples p").count() == 100
        page.fill("#search", "ALERT")
        assert "<script>alert(1)</script>" in page.inner_text("#examples")
        assert page.locator("#examples p").count() == 1
        assert "<b>hide</b>" in page.inner_text("table")
    assert events == [(tmp_path / "report.html").as_uri()]
