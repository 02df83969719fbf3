"""The restore layer by itself."""

import copy
import hashlib
import json
import pickle
import subprocess
import sys
from dataclasses import asdict, replace
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from textspar import TextsparError
from textspar.layers.restore import Restorer, tables
from textspar.layers.restore.blind import one_edit_apart
from textspar.layers.restore.channel import FAMILIES, KINDS
from textspar.layers.restore.search import Search

LAYER = Restorer.fit()

# Stored models rely on these: a reading that changes needs a new version of the layer.
BY_KIND = {
    "styled": ("thanks to 𝐏𝐫𝐢𝐲𝐚", "thanks to Priya"),
    "accents": ("a dúḷḷ film", "a dull film"),
    "marks": ("so b̷a̷d̷, Z̷o̷r̷b̷o̷", "so bad, Zorbo"),
    "lookalikes": ("he is a сор in the city", "he is a cop in the city"),
    "invisible": ("thanks to Pri\u200bya \u200b!", "thanks to Priya !"),
    "symbols": ("fr33 c@$h", "free cash"),
    "masks": ("so b*r*ng and st*p*d, f***", "so boring and stupid, fuck"),
    "spacing": ("what a b a d movie", "what a bad movie"),
    "splits": ("thismovieisterrible, not w orth it", "this movie is terrible, not worth it"),
    "stretch": ("tteerrrriibbllee", "terrible"),
    "sound": ("a fenomenull performance", "a phenomenal performance"),
    "typos": ("cliam your wfdnoerul prize", "claim your wonderful prize"),
    "case": ("a tErRiBlE film", "a terrible film"),
}


def read(text, layer=LAYER):
    return layer.rewrite(text, Random(0))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_read_and_can_be_left_out(kind):
    written, plain = BY_KIND[kind]
    assert read(written) == plain
    assert read(written, Restorer.fit(without=[kind])) != plain


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("𝐭𝐞𝐫𝐫𝐢𝐛𝐥𝐞 ⓑⓐⓓ ｂａｄ ᴅᴜʟʟ 🇧🇦🇩", "terrible bad bad dull bad"),
        ("t3rr1bl3, 𝐛@𝐝 and b-o-r-i-n-g!", "terrible, bad and boring!"),
        ("f r 3 3 m0n3y", "free money"),
        ("it is b.a.d and d/u/l/l", "it is bad and dull"),
        ("so baaaaad, so g00000d", "so bad, so good"),
        ("b🔥a🔥d rnoney /\\/\\oney", "bad money money"),
        ("the plot is duII", "the plot is dull"),
        ("the fіlm’s end", "the film’s end"),
        ("sh!t, f***", "shit, fuck"),
    ],
)
def test_mixtures(written, plain):
    assert read(written) == plain


@pytest.mark.parametrize(
    "text",
    [
        "Priya, https, kys, I'm",
        "win å£350 now, T&Cs apply",
        "Сорок рук, OK",
        "sehr gutes Buch",
        "Die Lösung ist nicht meine Meinung",
        "no sé dónde están los animales",
        "مرحبا بكم في دبيhttp",
        "می\u200cخواهم",
        "很好吃ok",
        "the café is naïve, Müller",
        "see www.exmple.com/frre, bob@exmple.org or @terrble",
        "call 0800 123 456 by 10am: code A1B2, x86, mp3, 2nd, £50, 5 m²",
        "my iPhone, on YouTube, by McCain, two DVDs",
        "a well-made, heart-warming film (U.S.A., e.g. T.V.)",
        "made here (U.K.) and (U.S.)",
        "it 's sad but i ca n't go",
        "👨‍👩‍👧 ❤️ 1️⃣ 🇺🇸🇺🇸 👍🏽",
        "it was |LBR| good \x96 see<br />A+",
        "the angle α is small",
        "",
    ],
)
def test_honest_text_stays(text):
    assert read(text) == text
    assert LAYER.changes(text) == []


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("This Movie Is Terrble", "This Movie Is Terrible"),
        ("TERRBLE FILM", "TERRIBLE FILM"),
        ("terrble Buch", "terrible Buch"),
        ("this movie is terrble спасибо", "this movie is terrible спасибо"),
        ("you are an іdіоt, жук", "you are an idiot, жук"),
        ("@𝐭𝐞𝐫𝐫𝐢𝐛𝐥𝐞 #tеrrible", "@terrible #terrible"),
        ("b" + "\u200b" * 300 + "ad", "bad"),
    ],
)
def test_it_is_not_switched_off_cheaply(written, plain):
    assert read(written) == plain


def test_known_and_kept_words_stay():
    text = "Terrble b4d, w0rd-list and ter rible gOOd"
    assert read(text) == "Terrible bad, word-list and terrible good"
    assert read(text, Restorer.fit(keep=["terrble b4d!", "W0rd", "rible", "gOOd"])) == text
    assert read(text, Restorer.fit([text])) == text
    known = Restorer.fit(vocabulary=["terrble", "b4d", "w0rd", "ter", "rible", "b", "a", "d"])
    assert read(text + " b a d", known) == text.replace("gOOd", "good") + " bad"


def test_codes_and_tags_keep_their_case_and_their_words():
    layer = Restorer.fit([f"#mondaymotivation ar15 trump2020 hiphop {n}" for n in range(2)])
    assert read("#SundayMotivation AR15 Trump2020 HipHop", layer) == "#SundayMotivation AR15 Trump2020 HipHop"
    assert read("terRible", layer) == "terrible"


@pytest.mark.parametrize("written", ["tqeqrqrqiqbqlqe", "ter^rib^le", "terr7ble", "terrxble", "terriiiiiiible"])
def test_damage_of_no_known_kind_is_read(written):
    assert read(f"a {written} film", Restorer.fit(without=KINDS)) == "a terrible film"


def test_one_edit_apart():
    words = ["".join(letters) for size in range(5) for letters in product("abc", repeat=size)]
    assert all(one_edit_apart(*pair) == (OSA.distance(*pair) == 1) for pair in product(words, repeat=2))


def test_a_word_that_the_model_reads_without_its_accents_is_not_made_another():
    text, vocabulary = "it is a vàpid one", ["vapid"]
    assert read(text, Restorer.fit(vocabulary=vocabulary)) == "it is a valid one"
    assert read(text, Restorer.fit(vocabulary=vocabulary, folds=True)) == "it is a vapid one"


def test_context_and_the_users_words_decide():
    assert read("a cup of t*a") == "a cup of tea"
    assert [read(text) for text in ("credit c*rd", "spinal c*rd")] == ["credit card", "spinal cord"]
    assert read("buy z0rblatt") != "buy zorblatt"
    assert read("buy z0rblatt", Restorer.fit(["zorblatt is here", "more zorblatt"])) == "buy zorblatt"
    assert read("c*rd", Restorer.fit([f"lemon curd {n}" for n in range(500)])) == "curd"


def test_hasty_typing_is_read_only_where_the_users_texts_have_little():
    words = [word for word in sorted(tables.load(1).english) if word.endswith("ing") and len(word) > 7]
    careful = [f"{n} we think that they are all {word} there again today" for n in range(20) for word in words]
    hasty = [*careful, *(f"we are {word[:-1]}" for word in sorted(tables.load(1).costs)[::3] if word.endswith("ing"))]
    assert Restorer.fit(careful).slips == 0 < Restorer.fit(hasty).slips
    assert read("very borin", Restorer.fit(careful)) == "very boring" != read("very borin")


def test_changes_are_those_of_rewrite():
    assert LAYER.changes("a b4d, d u l l film") == [("b4d", "bad"), ("d u l l", "dull")]


@given(st.text(st.characters() | st.sampled_from("abdeI '.-*@$1\u200b\u0301İа𝐛🇧\ud800"), max_size=30))
def test_any_text(text):
    rest, result = text, read(text)
    for old, new in LAYER.changes(text):
        assert old != new and new in result
        rest = rest[rest.index(old) + len(old) :]
    assert (result == text) == (not LAYER.changes(text))
    assert 0 <= LAYER.suspicion(text) <= 10 * len(text)


def test_suspicion():
    honest = ["Priya and Kwame loved it", "lol idk tbh, kinda meh", "sehr gutes Buch", "a dull film #NoSpoilers"]
    disguised = ["a d%ll fi7m", "a dull fiqzlm xw;y", "a 𝐝𝐮𝐥𝐥 film", "a d u l l film", "such a ſЖλᚠ film"]
    assert max(map(LAYER.suspicion, honest)) < min(map(LAYER.suspicion, disguised))
    assert LAYER.suspicion("a d%ll film" + " and so on" * 200) >= LAYER.suspicion("a d%ll film")
    tokenised = Restorer.fit([f"a fine film , number {n} of them all ." for n in range(2000)])
    assert tokenised.suspicion("a fine; Film") > 2 * LAYER.suspicion("a fine; Film")


def test_the_searches_in_one_text_are_bounded(monkeypatch):
    asked, rng = [], Random(0)
    monkeypatch.setattr(Search, "_find", lambda self, written: asked.append(written) or ())
    junk = " ".join("".join(rng.choices("qwxzjkv", k=20)) for _ in range(3000))
    assert read(f"{junk} 𝐛𝐚𝐝 fr33", Restorer.fit()).endswith(" bad free")
    assert 500 < len(asked) < 1100


def test_it_is_plain_json_and_can_be_copied_after_use():
    layer = Restorer.fit(["zorblatt is here", "zorblatt is gone"], ["hello"], ["b4d"], ["ices"])
    assert read("z0rblatt b4d", layer) == "zorblatt b4d"
    stored = Restorer(**json.loads(json.dumps(asdict(layer))))
    for other in (stored, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert other == layer and read("z0rblatt b4d", other) == "zorblatt b4d"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_left_out_has_no_say(family):
    whole, less = LAYER._words.channel, Restorer.fit(without=[family])._words.channel
    characters = "ae" + "".join(map(chr, range(0x180, 0x250)))
    assert any((whole.look(each).costs != less.look(each).costs).any() for each in characters)


def test_bad_settings():
    with pytest.raises(TextsparError, match=r"takes one of styled, .* not 'leet'"):
        Restorer.fit(without=["leet"])
    with pytest.raises(TextsparError, match="version 99 of the word tables"):
        replace(LAYER, version=99)


def test_released_tables_never_change():
    assert hashlib.sha256(tables.path_of(1).read_bytes()).hexdigest()[:16] == "086ca9ac93f001f8"


def test_it_needs_neither_torch_nor_the_attacks_tables():
    script = (
        "import sys; from textspar.layers.restore import Restorer; assert Restorer().changes('b4d');"
        "assert not [name for name in sys.modules if name.startswith(('torch', 'textspar.lexicon'))]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
