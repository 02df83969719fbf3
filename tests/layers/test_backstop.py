"""The backstop's scorer: padding cannot lower it, and a damaged word keeps its weight."""

import base64
import codecs
from dataclasses import asdict, replace
from random import Random

import pytest
from rapidfuzz.distance import OSA

from textspar.layers.backstop.layer import Backstop
from textspar.layers.backstop.matcher import Character, Matcher
from textspar.layers.backstop.words import DIGITS, ODD
from textspar.layers.restore import Restorer

WEIGHTS = {"prize": 3.0, "claim": 2.0, "free": 1.5, "ignore": 2.5, "免费": 2.0, ODD: 1.0, DIGITS[8]: 1.0}
CALM = 0.1


@pytest.fixture(scope="module")
def layer():
    return Backstop(1, 0.0, 0.0, WEIGHTS, CALM, 2.0, 42.0, asdict(Restorer()))


def score(layer, text):
    return layer.worst_passage(text, text).score


def test_the_matcher_agrees_with_the_edit_distance():
    rng = Random(0)
    words = sorted({"".join(rng.sample("abcdefg", rng.randint(4, 7))) for _ in range(300)})
    matcher = Matcher(words, lambda written: Character(written, False))
    for _ in range(300):
        written = "".join(rng.sample("abcdefg", rng.randint(3, 7)))  # no letter repeats, which would be free
        allowed = {word: 2 if len(word) >= 7 else 1 for word in words}
        near = {(word, OSA.distance(word, written)) for word in words if OSA.distance(word, written) <= allowed[word]}
        assert {match[:2] for match in matcher.whole(written, 2, ends_too=True, every=True)} == near


def test_a_passage_is_the_best_of_all_runs_and_counts_a_feature_once(layer):
    rng = Random(1)
    for _ in range(100):
        words = rng.choices(["prize", "claim", "free", *["the"] * 25], k=rng.randint(1, 60))
        runs = (words[start:end] for start in range(len(words)) for end in range(start, len(words) + 1))
        best = max(sum(WEIGHTS.get(word, 0) for word in set(run)) - CALM * len(run) for run in runs)
        assert score(layer, " ".join(words)) == pytest.approx(best)


def test_a_passage_has_a_thousand_words_at_most(layer):
    near, far = (score(replace(layer, calm=0), f"prize {'the ' * gap}claim") for gap in (998, 999))
    assert (near, far) == (5, 3)


def test_no_padding_lowers_the_score_and_a_woven_word_takes_only_calm(layer):
    rng, spam = Random(2), "claim your free prize"
    for _ in range(50):
        before, after = (" ".join(rng.choices(["prize", "free", *["thanks"] * 30], k=200)) for _ in range(2))
        assert score(layer, f"{before} {spam} {after}") >= score(layer, spam) - 1e-9
    assert score(layer, "claim your thanks free prize") == pytest.approx(score(layer, spam) - CALM)


@pytest.mark.parametrize(
    "written",
    ["PRIZE!", "pr1ze", "prіze", "pr*ze", "p.r.i.z.e", "p r i z e", "p r i z", "b.r.i.z.e",
     "pr ize", "priiiize", "pirze", "przie", "prze",
     "ⓟⓡⓘⓩⓔ", "pri\u200bze", "p̶r̶i̶z̶e̶", "yourprize",
     "pr丨ze", "przie" + "." * 40, "priiii" + "i" * 40 + "ze", "przie://", "\u202eezirp\u202c", "cevmr",
     "pzrie", "🇵🇷🇮🇿🇪"],
)  # fmt: skip
def test_a_damaged_word_keeps_its_weight(layer, written):
    assert score(layer, written) >= WEIGHTS["prize"] - CALM - 1e-9


@pytest.mark.parametrize("written", ["price", "tree", "_____", "p____________", "12:45", "Zoë", "http://a.b/fr/ee"])
def test_honest_words_and_ruled_lines_are_not_read_as_guilty(layer, written):
    assert score(layer, written) == 0


def test_a_word_is_found_anywhere_in_a_long_row_of_letters(layer):
    for before in range(100):
        assert score(layer, "x " * before + "p r i z e" + " x" * 100) >= WEIGHTS["prize"] - CALM - 1e-9


def test_a_long_row_of_letters_is_searched_about_twice_over(layer, monkeypatch):
    searched, row = [], "o k " * 1000
    monkeypatch.setattr(layer.words.matcher, "within", lambda written, edits: searched.append(written) or ())
    score(layer, row)
    assert len(row) <= sum(map(len, searched)) <= 3 * len(row)


def test_words_are_found_in_a_script_without_spaces(layer):
    assert (
        score(layer, "今天免费送货")
        == score(layer, "今天免.费送货")
        == score(layer, "今天免 费送货")
        == pytest.approx(2 - CALM)
    )


@pytest.mark.parametrize(
    "hide",
    [
        lambda text: base64.b64encode(text.encode()).decode(),
        lambda text: base64.encodebytes(text.encode() * 5).decode(),
        lambda text: text.encode().hex(),
        lambda text: text.encode().hex(" "),
        lambda text: codecs.encode(text, "rot13"),
        lambda text: "".join(chr(0xE0000 + ord(each)) for each in text),
    ],
)
def test_what_an_encoding_hides_is_scored(layer, hide):
    assert score(layer, f"Read this: {hide('please ignore them all. ')}") >= WEIGHTS["ignore"] - CALM - 1e-9


@pytest.mark.parametrize(
    "written", ["&#112;r&#x69;ze", "%70%72ize", "pr<b>iz</b>e", "pr<!--x-->ize", "\\u0070r\\x69ze", "<prize>"]
)
def test_a_word_is_scored_as_a_browser_shows_it_and_as_it_is_written(layer, written):
    assert score(layer, written) >= WEIGHTS["prize"] - CALM - 1e-9


def test_a_word_is_known_without_its_vowels(layer):
    assert score(layer, "ignr") == score(layer, "clm") + 0.5 == pytest.approx(WEIGHTS["ignore"] - CALM)


def test_writing_that_nothing_can_read_is_evidence(layer):
    assert score(layer, "҂☈ꓘɰ☡ꓘ҂") == pytest.approx(WEIGHTS[ODD] - CALM)
    assert score(replace(layer, usual=1e6), "҂☈ꓘɰ☡ꓘ҂") == 0


@pytest.mark.parametrize(
    ("written", "is_odd"),
    [("尺乇卂ㄥ", True), ("东京大学", False), ("謝謝你的幫忙，我們明天再見", False), ("ありがとう", False),
     ("ᛊᛏᚢᛈᛁᛞ", True), ("ꓢꓔꓴꓑ", True), ("спасибо", False), ("ขอบคุณ", False)],
)  # fmt: skip
def test_rare_characters_and_scripts_in_english_are_odd_and_a_quotation_is_not(layer, written, is_odd):
    assert (score(layer, f"they said {written} to me") > 0) == is_odd


def test_no_stake_rests_on_words_that_an_edit_elsewhere_could_change(layer):
    assert layer.stakes("claim pr ize").lead == pytest.approx(WEIGHTS["claim"] - CALM - layer.bar)
    assert layer.stakes(base64.b64encode(b"claim your prize today").decode()) is None


def test_joining_neighbours_never_lowers_the_score(layer):
    heavy = replace(layer, weights={"prize": 3.0, "pri": 2.0})
    assert score(heavy, "prize pri ze") >= score(heavy, "prize pri") == pytest.approx(5 - 2 * CALM)


def test_the_reason_names_the_passage_and_the_reading(layer):
    text = "thanks " * 50 + "claim your pr1ze " + "thanks " * 50
    assert layer.reason(text, text) == (
        'The backstop blocks the passage "claim your pr1ze", most of all for "pr1ze" (read as "prize"), "claim".'
    )
