"""The pages in Chromium, as a person uses them."""

import shutil
from dataclasses import replace

import pytest
import toy
from support import HOSTILE, ROWS

import textspar
from textspar.parts import Greedy
from textspar.reports import html

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
FAMILY = "👨\u200d👩\u200d👧"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of some runs. It may raise no dialog and no error, and fetch nothing."""
    context, events = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []
    context.on("dialog", events.append)
    context.on("weberror", lambda each: events.append(each.error))
    context.on("request", lambda each: each.url.startswith(tmp_path.as_uri()) or events.append(each.url))

    def show(width=1100, source=None, **audits):
        (tmp_path / "page.html").write_text(source or html.page(audits), encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    context.close()
    assert not events


def edited(texts, edits, name="own"):
    """An audit in which every word of `edits` must be replaced."""

    def model(texts):
        return [0.1 + min(0.8, sum(0.45 + 0.01 * len(word) for word in edits if word in text)) for text in texts]

    attack = textspar.Attack(name, lambda text, at, rng: [edits[text[at]]] if text[at] in edits else [], Greedy())
    return textspar.audit(model, [*((text, "1") for text in texts), ("see you", "0")], [attack])


@pytest.fixture(scope="module")
def pair():
    plain = textspar.audit(toy.model, ROWS, ["unicode", "deepwordbug"], n=40)
    repaired = textspar.audit(textspar.load(toy.model, layers=["normalize"]), ROWS, ["unicode", "deepwordbug"], n=40)
    return {"before": plain, "after": repaired}


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def test_users_text_stays_text(show):
    page = show(360, run=edited(HOSTILE, {"good": "g\u043e\u200bod"}, "<b>hide</b>"))
    assert "<b>hide</b>" in page.inner_text("table")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.fill("#search", "ALERT")
    assert page.locator("#examples .original").all_inner_texts() == ["<script>alert(1)</script> good"]


@pytest.mark.parametrize(
    ("text", "new"),
    [
        ("a fine family film", "Lamily"),
        (f"a  {FAMILY}\tfamily\nfilm ", "f\u0430\u200bm\ufe0fi\u3164ly"),
        ("filler " * 80 + "family" + " more" * 90, "fam\u202eily"),
    ],
    ids=["plain", "invisible", "folded"],
)
def test_an_edited_text_is_copied_exactly(show, text, new):
    page = show(run=edited([text], {"family": new}))
    page.click("#examples .copy")
    page.wait_for_selector("#examples .copy:text('Copied')")
    assert clipboard(page) == text.replace("family", new)
    page.evaluate("navigator.clipboard.writeText('')")
    page.locator("#examples .edited").select_text()
    page.keyboard.press("ControlOrMeta+C")
    assert clipboard(page) == text.replace("family", new)


def test_what_cannot_be_seen_is_marked_and_emoji_stay_whole(show):
    page = show(run=edited([f"a {FAMILY} ❤\ufe0f family"], {"family": "f\u0430\u200bm\ufe0fi\u3164ly"}))
    line = page.locator("#examples .edited")
    assert line.locator(".hidden").evaluate_all("all => all.map(e => e.dataset.code)") == ["U+200B", "U+FE0F", "U+3164"]
    assert all(each.bounding_box()["width"] > 20 for each in line.locator(".hidden").all())
    assert line.evaluate("e => e.firstChild.data") == f"a {FAMILY} ❤\ufe0f "
    assert page.locator(".became u").all_inner_texts() == ["\u0430"]
    assert "cyrillic small letter a" in page.inner_text(".became")


LEFTS = """(line, words) => words.map(word => {
  const walk = document.createTreeWalker(line, NodeFilter.SHOW_TEXT), range = new Range();
  while (!walk.nextNode().data.includes(word));
  range.setStart(walk.currentNode, walk.currentNode.data.indexOf(word));
  range.setEnd(walk.currentNode, range.startOffset + word.length);
  return range.getBoundingClientRect().left;
})"""


@pytest.mark.parametrize(
    ("text", "edits", "order"),
    [
        ("הסרט הזה נפלא ממש מרגש היום", {"נפלא": "נ0לא", "מרגש": "מרx\u200bש"}, "הסרט הזה לא ממש מר היום"),
        ("هذا الفيلم رائع جميل اليوم", {"رائع": "ra2e", "جميل": "jamil"}, "هذا الفيلم 2 j اليوم"),
        ("@dan הסרט הזה נפלא היום", {"נפלא": "נפ\u202dלא"}, "dan הסרט הזה נפ היום"),
    ],
    ids=["hebrew", "arabic", "latin-first"],
)
def test_right_to_left_words_keep_their_places(show, text, edits, order):
    page = show(run=edited([text], edits))
    for line, words in ((".original", text.lstrip("@").split()), (".edited", order.split())):
        lefts = page.locator(f"#examples {line}").evaluate(LEFTS, words)
        assert lefts == sorted(set(lefts), reverse=True)


def test_search_reads_all_of_a_text_and_nothing_else(show):
    long = "filler " * 40 + "needle " + "filler " * 40 + "good"
    page = show(run=edited([long, "a deep good film", "so good"], {"good": "g00d"}, "deepwordbug"))
    for sought, count in (("deep", 1), ("g00d", 3), ("labelled", 0), ("needle", 1)):
        page.fill("#search", sought)
        assert page.locator("#examples .example").count() == count
    assert not page.locator("#examples .fold").count()


def test_back_restores_the_list_with_its_filters(show, pair, tmp_path):
    page = show(run=pair["before"])
    page.select_option("#attack", "deepwordbug")
    page.fill("#search", "film")
    shown = page.inner_text("#examples")
    (tmp_path / "other.html").write_text("elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert (page.input_value("#attack"), page.input_value("#search")) == ("deepwordbug", "film")
    assert page.inner_text("#examples") == shown != ""


def test_show_more_moves_the_focus_to_the_first_new_example(show):
    audit = edited(["so good"], {"good": "g00d"})
    audit.results += [replace(audit.results[0], row=row) for row in range(2, 31)]
    page = show(run=audit)
    page.focus("#more")
    page.keyboard.press("Enter")
    assert (page.locator("#examples .example").count(), page.is_visible("#more")) == (30, False)
    assert page.evaluate("document.activeElement === document.querySelectorAll('#examples .example')[20]")


def test_a_comparison_is_filtered_by_change_attack_and_class(show, pair):
    page = show(**pair)
    before, after = ({r.row: r for r in audit.results if r.attack == "unicode"} for audit in pair.values())
    won = [row for row, r in before.items() if (r.label, r.status, after[row].status) == ("positive", "fooled", "held")]
    for name, value in (("change", "won"), ("attack", "unicode"), ("class", "positive")):
        page.select_option(f"#{name}", value)
    heads = page.locator("#examples .example > .note").all_inner_texts()
    assert [int(head.split()[1]) for head in heads] == sorted(won) != []
    cards = page.locator("#examples .example").first.locator(".card")
    assert cards.evaluate_all("all => all.map(e => e.dataset.outcome)") == ["fooled", "held"]
    assert page.title() == "textspar: after against before"


OUTSIDE = """[...document.querySelectorAll('td, th, .reading, pre, .text')].filter(each =>
  each.getBoundingClientRect().right > document.documentElement.clientWidth + 1).map(each => each.textContent)"""


def test_nothing_is_off_a_phones_screen(show, pair):
    for audits in ({"run": pair["before"]}, pair):
        page = show(340, **audits)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate(OUTSIDE) == []
    assert page.locator(".reading").first.bounding_box()["y"] < 800


def test_print_opens_everything_and_keeps_the_bars(show, pair):
    page = show(680, **pair)  # A4 less the margins
    page.evaluate(
        "addEventListener('beforeprint', () => closedInPrint = document.querySelector('details:not([open])'))"
    )
    assert page.pdf(format="A4", print_background=False).startswith(b"%PDF")
    assert page.evaluate("[closedInPrint, document.querySelector('details[open]')]") == [None, None]
    page.emulate_media(media="print", color_scheme="dark")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(OUTSIDE) == []
    bar = page.locator(".bar rect.fooled").first  # a drawing: a background would be left out
    assert bar.bounding_box()["width"] > 50
    assert bar.evaluate("e => getComputedStyle(e).fill") == "rgb(192, 53, 43)"
    assert not page.is_visible("#filters")
