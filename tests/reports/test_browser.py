"""The pages in Chromium, as a person uses them."""

import json
import re
import shutil
from dataclasses import replace

import moods
import pytest
import toy
from support import HOSTILE, ROOT, ROWS, write_csv

import textspar
from textspar.jobs.report import document
from textspar.parts import Greedy
from textspar.reports import html
from textspar.studies import folder, plan, report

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
        (tmp_path / "page.html").write_text(source or html.render(document(audits)), encoding="utf-8")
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
    assert "<b>hide</b>" in page.inner_text("section:has(> h2:text('Each attack')) table")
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
    assert page.locator("section:has(> h2:text('exploited')) .became u").all_inner_texts() == ["\u0430"]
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
    bar = page.locator(".bar rect.bad").first  # a drawing: a background would be left out
    assert bar.bounding_box()["width"] > 50
    assert bar.evaluate("e => getComputedStyle(e).fill") == "rgb(192, 53, 43)"
    assert not page.is_visible("#filters")


SPAM = [(f"claim your prize {number}", "spam") for number in range(30)]
MESSAGES = [*SPAM, *((f"see you {'today' if n < 12 else 'soon'} {n}", "ham") for n in range(60))]
FILTER = {"labels": "ham,spam", "only_label": "spam"}


def spam(texts):
    return [0.9 if "prize" in text else 0.4 if "today" in text else 0.1 for text in texts]


def swapping(name, **edits):
    return textspar.Attack(name, lambda text, at, rng: edits.get(text[at], []), Greedy())


def words(page, selector="main"):
    return " ".join(page.locator(selector).first.inner_text().split())


def cards(page):
    return page.locator("#examples .card").evaluate_all("all => all.map(e => e.dataset.outcome)")


@pytest.mark.parametrize("eager", [{"threshold": 0.3}, {}], ids=["threshold", "model"])
def test_newly_blocked_honest_texts_are_counted_and_listed(show, eager):
    attack = swapping("leet", prize=["pr1ze"])
    model = spam if eager else lambda texts: [min(1.0, chance + 0.2) for chance in spam(texts)]
    before, after = (
        textspar.audit(spam, MESSAGES, attack, **FILTER),
        textspar.audit(model, MESSAGES, attack, **FILTER, **eager),
    )
    page = show(before=before, after=after)
    assert "more false positives (+20 points)" in words(page, ".verdict h2").lower()
    assert "12 rows got worse" in words(page, ".headline")
    assert "Honest texts newly blocked: 12" in words(page, ".headline")
    assert page.locator("#examples .original").all_inner_texts() == [text for text, _ in MESSAGES[30:42]]
    assert cards(page) == ["right", "false-positive"] * 12
    page = show(run=after)
    page.select_option("#outcome", "false-positive")
    assert len(cards(page)) == 12


def test_a_comparisons_headline_gives_each_gain_and_what_still_wins(show):
    def repaired(texts):
        return spam([text.replace("pr1ze", "prize") if text.endswith(tuple("02468")) else text for text in texts])

    attacks = [swapping("leet", prize=["pr1ze"]), swapping("reword", prize=["reward"])]
    before, after = (textspar.audit(model, MESSAGES, attacks, **FILTER) for model in (spam, repaired))
    page = show(before=before, after=after)
    assert words(page, ".verdict h2") == "Harder to fool by leet (+50 points); reword still wins"
    assert "0 rows got worse, and 15 got better" in words(page, ".headline")
    assert words(page, "#count").startswith("Showing 15 of 15 (change: got better")
    assert words(show(after=after, before=before), ".verdict h2") == "Easier to fool by leet (-50 points)"


def graded(texts, shift=0.0):
    """Higher for a higher number, and for a prize."""
    numbers = [int(re.sub(r"\D", "", text.split()[-1]) or 0) % 200 if text.split() else 0 for text in texts]
    return [shift + number / 500 + 0.3 * ("prize" in text) for text, number in zip(texts, numbers, strict=True)]


GRADED = [(f"claim your prize {5 * n}", "spam") for n in range(40)]
GRADED += [(f"see you {'very ' * (n % 40)}soon {n}", "ham") for n in range(200)]


def test_a_filters_page_plots_recall_against_false_positives(show):
    audit = textspar.audit(graded, GRADED, swapping("leet", prize=["pr1ze"]), at_false_positives=0.1, **FILTER)
    page = show(run=audit)
    figures = words(page, "section:has(> h2:text('Recall and false positives'))")
    assert f"Recall, unedited {audit.clean_accuracy:.1%}" in figures
    assert f"False positives {audit.summary['filter']['false_positive_rate']:.1%}" in figures
    assert "was set to stop 10% of honest rows" in figures
    plot = page.locator("section:has(> h2:text('Recall against'))")
    heights = [(190 - float(dot.get_attribute("cy"))) / 180 for dot in plot.locator("circle").all()]
    assert heights == pytest.approx([audit.clean_accuracy, audit.accuracy_under_attack], abs=0.01)
    assert "Only the dot was attacked. The dashed line is estimated" in " ".join(plot.inner_text().split())
    counts = page.locator("section:has(> h2:text('by length')) td:nth-of-type(1)").all_inner_texts()
    assert sum(int(each.split()[0]) for each in counts) == len(audit.false_positives) > 0


def test_at_one_rate_a_model_that_only_scores_higher_is_no_better(show):
    attack, models = swapping("leet", prize=["pr1ze"]), {"before": graded, "after": lambda texts: graded(texts, 0.25)}
    page = show(**{name: textspar.audit(model, GRADED, attack, **FILTER) for name, model in models.items()})
    assert words(page, ".verdict h2").startswith("A trade-off")
    assert "--at-false-positives" in words(page, ".verdict")
    options = {"at_false_positives": 0.1, **FILTER}
    page = show(**{name: textspar.audit(model, GRADED, attack, **options) for name, model in models.items()})
    assert words(page, ".verdict h2") == "No clear change under attack"
    assert "Each has its own threshold, set to stop 10% of honest rows" in words(page, ".verdict")
    assert page.locator("main > section .curve polyline").count() == 4


def test_a_card_says_why_the_backstop_blocks(show):
    audit = edited(["so good"], {"good": "g00d"})
    audit.results[0].reason = "It read “<b>good</b>”."
    assert words(show(run=audit), "#examples .reason") == "Unedited: It read “<b>good</b>”."


def test_a_count_leads_to_the_rows_of_its_own_run(show, pair):
    page = show(**pair, again=pair["before"])
    link = page.locator("section:has(> h2:text('Each figure of after')) tr:has-text('under unicode') a")
    link.click()
    assert f"of {link.inner_text().split()[2]} (change: got better; attack: unicode; run: after)" in words(
        page, "#count"
    )


def test_rows_that_change_without_attack_are_shown_as_they_are(show):
    def missing(number):
        return lambda texts: spam(["" if text.endswith(f"prize {number}") else text for text in texts])

    attack = swapping("leet", prize=["pr1ze"])
    before, after = (textspar.audit(missing(number), MESSAGES, attack, **FILTER) for number in (1, 2))
    page = show(before=before, after=after)
    assert "1 row got worse, and 1 got better" in words(page, ".headline")
    assert (words(page, "#examples .note").split()[1], cards(page)) == ("2", ["right", "misclassified"])
    page.select_option("#change", "won")
    page.select_option("#attack", "without attack")
    assert cards(page) == ["misclassified", "right"]
    assert not re.search("Fooled|Edited", words(page, "#examples"))


def test_a_label_leads_to_all_its_evasions(show):
    attack = swapping("own", awful=["awfu1"], dull=["du11"], great=["grand great"])
    audit = textspar.audit(moods.model, moods.ROWS[:60], attack, scores="sigmoid")
    page = show(run=audit)
    table = page.locator("section:has(> h2:text('Each label')) tbody")
    assert table.locator("a").all_inner_texts()[-1] == "joy"
    assert table.locator(".bar line").count() == 3
    assert page.locator("#class option").all_inner_texts() == ["any", "anger", "fear", "joy"]
    for label, word in (("anger", "awfu1"), ("fear", "du11")):
        table.get_by_text(label).click()
        while page.is_visible("#more"):
            page.click("#more")
        rows = [row for row, (_, labels) in enumerate(moods.ROWS[:60]) if label in labels]
        assert [int(head.split()[1]) for head in page.locator("#examples .example > .note").all_inner_texts()] == rows
        assert page.locator("#examples .edited mark").all_inner_texts() == [word] * len(rows)
        assert all(f"it loses the label {label}." in says for says in page.locator("#examples .says").all_inner_texts())


def test_a_budget_stands_beside_each_figure_and_card(show):
    options = {"queries": 8, "budget_is_threat_model": True, "n": 40}
    runs = {name: textspar.audit(toy.model, ROWS, "deepwordbug", **options) for name in ("before", "after")}
    page = show(run=runs["before"])
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert "ran to its end" not in words(page)
    for selector in (".headline", ".keys", "th:has-text('Success rate')", "th:has-text('Shown to hold')"):
        assert "within 8 queries" in words(page, selector)
    assert "Accuracy under attack within 8 queries" in words(page)
    for outcome in ("held", "fooled"):
        page.select_option("#outcome", outcome)
        assert {says.partition(":")[0] for says in page.locator("#examples .says").all_inner_texts()} == {
            f"{outcome.title()} within 8 queries"
        }
    assert "Right under all attacks within 8 queries" in words(show(**runs))


def test_a_hardened_model_is_not_told_to_harden_again(show, tmp_path, monkeypatch, cli):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    monkeypatch.chdir(tmp_path)
    write_csv("rows.csv", ROWS)
    textspar.harden(make_pipeline(CountVectorizer(), LogisticRegression()), "rows.csv", "wladl", out="hard")
    audit = textspar.audit("hard", "rows.csv", "pwws", n=40, out="run")
    assert audit.summary["outcomes"]["fooled"]
    page = show(run=audit)
    assert words(page, ".step h3") == "Compare it with the original"
    assert page.locator(".advice pre").all_inner_texts() == ["textspar report ORIGINAL_RUN run"]
    page = show(before=audit, after=audit)
    assert words(page, ".advice pre") == "textspar export hard --name my_model --out dist"


def test_an_unfinished_run_gives_the_command_that_resumes(show, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    write_csv("rows.csv", [("hello", "spam"), *MESSAGES])
    (tmp_path / "m.py").write_text("def f(texts): return [0.1 + 0.8 * ('prize' in text) for text in texts]")
    textspar.audit("m.py:f", "rows.csv", "typos", out="run", **FILTER)
    log = tmp_path / "run/results.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    assert json.loads(log.read_text())["status"] == "misclassified"
    page = show(run=textspar.Audit.open("run"))
    assert "crossed" not in words(page)
    assert page.locator(".step h3").all_inner_texts() == ["Finish the run"]
    assert cli(*words(page, ".advice pre").split()[1:])[0] == 0
    assert not textspar.Audit.open("run").summary["partial"]


@pytest.fixture(scope="module")
def study():
    planned = plan.read(ROOT / "studies/cpu/wladl.toml", None)
    return html.render(report.document(planned, *folder.results(planned, ROOT / "studies/results/wladl")))


def test_a_study_is_decided_by_the_hardest_attack_that_all_met(show, study):
    first, second = show(source=study).locator("section:has(.headline)").all()[:2]
    headline = " ".join(first.locator(".headline").inner_text().split())
    assert "is pwws, within 2,000 queries" in headline
    better = first.locator("tr:has([data-reading='better']) th").all_inner_texts()
    assert (
        better
        == re.split(", | and ", headline.rstrip(".").rpartition(": ")[2])
        == ["wladl+vat", "vat", "by-length", "wladl"]
    )
    assert "wladl is better under deepwordbug" in " ".join(second.inner_text().split())


def test_a_study_explains_its_readings_ranks_like_with_like_and_warns_once(show, study):
    page = show(source=study)
    assert "can be inconclusive although its interval leaves out zero" in words(page)
    page.click("summary:text('Each attack on its own')")
    worst = page.locator("details section:has(> h2:has-text('cnn on agnews: the worst case of'))")
    assert [sorted(each.locator("tbody th").all_inner_texts()) for each in worst.all()] == [
        ["none", "wladl"],
        ["p1=0.8", "vat", "wladl+vat"],
    ]
    for warning in ("had no edit to try", "The query budget ran out"):
        assert words(page).count(warning) == 1


@pytest.mark.parametrize(("sought", "hit"), [("don't", "Don’t"), ("CAFE", "café"), ("so g00d", "so g00d")])
def test_a_search_finds_what_a_keyboard_types_and_highlights_it(show, sought, hit):
    page = show(run=edited(["Don’t miss the café, so good", "a good film"], {"good": "g00d"}))
    page.fill("#search", sought)
    assert page.locator("#examples .example").count() == 1
    assert "".join(page.locator("#examples .edited .hit").all_inner_texts()) == hit
    assert page.locator("#examples .edited").text_content() == "Don’t miss the café, so g00d"
    page.fill("#search", "see you")
    assert "under other filters" in words(page, "#count")


def test_a_search_has_a_link_and_the_top_of_the_page_leads_to_it(show, pair):
    page = show(360, run=pair["before"])
    page.click("#jump")
    assert page.evaluate("document.activeElement.id") == "search"
    page.select_option("#attack", "deepwordbug")
    page.fill("#search", "film")
    other = page.context.new_page()
    other.goto(page.locator("#link").evaluate("e => e.href"))
    assert (other.input_value("#search"), other.inner_text("#examples")) == ("film", page.inner_text("#examples"))
    assert other.evaluate("scrollY") > 0


def test_the_search_works_in_a_notebooks_frame(show, pair):
    frame = show(source=pair["before"]._repr_html_()).frame_locator("iframe")
    frame.locator("#jump").click()
    frame.locator("#search").fill("film")
    assert set(frame.locator("#examples .hit").all_inner_texts()) == {"film"}


BROKEN = """(() => {
  const walk = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), broken = [];
  while (walk.nextNode()) {
    for (const { 0: word, index } of walk.currentNode.data.matchAll(/\\S+/g)) {
      const range = new Range();
      range.setStart(walk.currentNode, index);
      range.setEnd(walk.currentNode, index + word.length);
      const lines = new Set([...range.getClientRects()].map(box => Math.round(box.top)));
      if (lines.size > 1 && word.length < 30 && !walk.currentNode.parentElement.closest(".text")) broken.push(word);
    }
  }
  return broken;
})()"""


@pytest.mark.parametrize(("width", "media"), [(340, "screen"), (400, "screen"), (680, "print")])
def test_no_word_or_flag_is_broken_across_lines(show, pair, study, width, media):
    flags = {"queries": ["--queries", "80"], "budget_is_threat_model": ["--budget-is-threat-model"]}
    asked = {"kind": "estimator", "layers": [], "model": "my-model.joblib", "data": "d.csv", "flags": flags, "out": "r"}
    audit = replace(pair["before"], summary=pair["before"].summary | {"invocation": asked})
    for page in (show(width, run=audit), show(width, **pair), show(width, source=study)):
        page.emulate_media(media=media)
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.evaluate(BROKEN) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
