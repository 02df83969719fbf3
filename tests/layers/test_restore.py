"""The restore layer by itself."""

import copy
import hashlib
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import pairwise
from random import Random

import pytest
import tongues
from hypothesis import given, settings
from hypothesis import strategies as st

from textspar import TextsparError
from textspar.layers.registry import from_json, shareable, to_json
from textspar.layers.restore import Restorer, tables
from textspar.layers.restore.layer import NEVER
from textspar.lexicon import languages
from textspar.training.corpus import Corpus
from textspar.training.defenses.restore import Restore

LAYER = Restorer()


@cache
def for_language(code):
    return Restore().layer(Corpus(language=languages.get(code)))


def read(text, layer=LAYER):
    return layer.rewrite(text, Random(0))


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("thanks to 𝐏𝐫𝐢𝐲𝐚", "thanks to Priya"),
        ("𝐭𝐞𝐫𝐫𝐢𝐛𝐥𝐞 ⓑⓐⓓ ｂａｄ ᴅᴜʟʟ", "terrible bad bad dull"),
        ("a dúḷḷ film", "a dull film"),
        ("so b̷a̷d̷, Z̷o̷r̷b̷o̷", "so bad, Zorbo"),
        ("you are an іdіоt, жук", "you are an idiot, жук"),
        ("the fіlm’s end", "the film’s end"),
        ("the plot is duII", "the plot is dull"),
        ("fr33 c@$h", "free cash"),
        ("n0w t0 cla1m", "now to claim"),
        ("t3rr1bl3, 𝐛@𝐝 and b-o-r-i-n-g!", "terrible, bad and boring!"),
        ("so b*r*ng and st*p*d, sh*t", "so boring and stupid, shit"),
        ("what a b a d movie", "what a bad movie"),
        ("f r 3 3 m0n3y", "free money"),
        ("b🔥a🔥d rnoney", "bad money"),
        ("thismovieisterrible, not w orth it", "this movie is terrible, not worth it"),
        ("so baaaaad, so g00000d, tteerrrriibbllee", "so bad, so good, terrible"),
        ("a tqeqrqrqiqbqlqe, ter^rib^le, terrxble film", "a terrible, terrible, terrible film"),
        ("a fenomenull performance", "a phenomenal performance"),
        ("cliam your wfdnoerul prize", "claim your wonderful prize"),
        ("a tErRiBlE film", "a terrible film"),
        ("TERRIBLLE FILM", "TERRIBLE FILM"),
        ("@𝐭𝐞𝐫𝐫𝐢𝐛𝐥𝐞 #tеrrible", "@terrible #terrible"),
        ("b" + "\u200b" * 300 + "ad", "bad"),
        ("a free \u202eezirp\u202c for you", "a free prize for you"),
    ],
)
def test_disguises_are_read(written, plain):
    assert read(written) == plain


@pytest.mark.parametrize(
    "text",
    [
        *("Please ask Ngọc Bích about the invoice", "Please ask Ana L. Smith", "Ask Tom B. Stone", "Łukasz Żółć wrote"),
        *("Part no. SH17 and bolt M8x1.25", "Audi A4s and RS6s", "it took 4m55s", "commit d3adb33f broke k8s"),
        *("add 1½ cups", "10⁶ cells", "use a 10 µF capacitor and 4.7 kΩ", "TNF-α and IFN-γ were measured"),
        *("set max_len=5", "run `chmod +x foo.sh`", 'then printf("%s")', '<div class="btn">&nbsp;ok</div>'),
        *("Options: a, s, s and d", "x + y = z, s = e * x", "Sizes S M L XL"),
        *("🇸🇪🇪🇸 kick off at nine", "games: 🇧🇪🇪🇷 tonight", "👨‍👩‍👧 ❤️ 1️⃣ 🇺🇸🇺🇸 👍🏽"),
        *("Příliš žluťoučký kůň", "The Russian word сор means litter", "no sé dónde están los animales"),
        *("مرحبا بكم في دبيhttp", "می\u200cخواهم", "很好吃ok", "the café is naïve, Müller"),
        *("cl41m.de/pr1ze", "5OO cash", "see www.exmple.com/frre, bob@exmple.org or @terrble"),
        "call 0800 123 456 by 10am: code A1B2, x86, mp3, 2nd, £50, 5 m²",
        "my iPhone, on YouTube, by McCain, two DVDs",
        "a well-made, heart-warming film (U.S.A., e.g. T.V.)",
        "it 's sad but i ca n't go",
        "",
    ],
)
def test_honest_text_stays(text):
    assert read(text) == text


@pytest.mark.parametrize(
    ("code", "written", "plain"),
    [
        ("de", "das ist schr3ckl1ch", "das ist schrecklich"),
        ("de", "das ist s.c.h.r.e.c.k.l.i.c.h", "das ist schrecklich"),
        ("de", "das ist schrekclich und 𝐬𝐜𝐡𝐥𝐞𝐜𝐡𝐭", "das ist schrecklich und schlecht"),
        ("de", "die Веԝеіѕе sind da", "die Beweise sind da"),
        ("zh", "米飯很難吃", "米饭很难吃"),
        ("zh", "这家的fuwu态度太差", "这家的服务态度太差"),
        ("zh", "服*务态\u200b度", "服务态度"),
        ("ru", "еда была yжacнaя", "еда была ужасная"),
        ("ar", "الطعام فظــيع", "الطعام فظيع"),
    ],
)
def test_disguises_are_read_in_other_languages(code, written, plain):
    assert read(written, for_language(code)) == plain


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("de", "sehr gutes Buch, die Donaudampfschifffahrt in der Straße"),
        ("de", "Die Tablette enthält 5 µg davon"),
        ("de", "Priya sagt: this is a wonderful thing, really. Siehe https://exampel.de/g00d um 20.10 Uhr"),
        ("de", "Er schrieb: Сорок рук и сорок ног, 这家餐厅很好吃"),
        ("ar", "اشتريت iPhone من Amazon شكراً"),
        ("ar", "بِسْمِ اللَّهِ الرَّحْمَنِ الرَّحِيمِ"),
        ("zh", "这家的pizza和coffee都很好，wifi也快"),
        ("ru", "Мой PR-менеджер уехал"),
        ("ko", "내일 학교에서 만나요. 오늘 너무 슬퍼요 ㅠㅠ 배송이 빠르고 품질도 좋습니다"),
    ],
)
def test_honest_text_stays_in_other_languages(code, text):
    assert read(text, for_language(code)) == text


def test_an_unchecked_language_starts_with_look_alikes_alone():
    layer = for_language("ru")
    assert layer.guesses == NEVER
    assert read("это ужасссссная еда", layer) == "это ужасссссная еда"
    assert read("это ужасссссная еда", replace(layer, guesses=0)) == "это ужасная еда"


def test_a_script_is_read_by_its_glyphs_alone():
    unlisted = Restorer(without=["lookalikes", "styled", "accents"])
    assert read("a tеггiblе 𝐛𝐨𝐫𝐢𝐧𝐠 film", unlisted) == "a terrible boring film"
    assert "boring" not in read("a 𝐛𝐨𝐫𝐢𝐧𝐠 film", replace(unlisted, without=[*unlisted.without, "glyphs"]))


def test_knowledge_that_is_left_out_has_no_say():
    def evidence(text, *without):
        return max(each.evidence for each in Restorer(without=list(without)).candidates(text))

    assert evidence("fr33dom", "symbols") < evidence("fr33dom")
    assert evidence("bicyory", "zeroe_typo") < evidence("bicyory")


def test_known_and_kept_words_stay():
    text = "Terriblle b4d, w0rd-list and ter rible gOOd"
    assert read(text) == "Terrible bad, word-list and terrible good"
    assert read(text, Restorer(keep=["terriblle", "b4d", "w0rd", "rible", "good"])) == text
    assert read("Terriblle b4d, b a d", Restorer(known="terriblle b4d")) == "Terriblle b4d, bad"
    assert read("米飯很難吃", replace(for_language("zh"), keep=["米飯"])) == "米飯很难吃"


def test_a_word_that_the_model_reads_without_its_accents_is_not_made_another():
    text = "it is a wondèrfu one"
    assert read(text, Restorer(known="wonderfu")) == "it is a wonderful one"
    assert read(text, Restorer(known="wonderfu", folds=True)) == "it is a wonderfu one"


def test_context_decides():
    assert [read(text) for text in ("credit c*rd", "spinal c*rd")] == ["credit card", "spinal cord"]
    assert {"card", "cord"} <= {each.text for each in LAYER.candidates("c*rd")}


def test_junk_does_not_switch_it_off():
    rng = Random(0)
    junk = " ".join("".join(rng.choices("qwxzjkv", k=20)) for _ in range(1200))
    for prefix in (junk, "q" + "\u200b" * 20_000, "x" * 30_000):
        assert read(f"{prefix} claxim your prixze").endswith(" claim your prize")


def test_it_keeps_nothing_of_long_chunks():
    long = "".join(chr(0x1F600 + at % 70) for at in range(150))
    read(f"short {long}")
    assert LAYER.reader._chunks.get("short") and not LAYER.reader._chunks.get(long)


def test_layers_share_a_reader_just_when_their_data_is_equal():
    layer = Restorer(counts={"zorblatt": 5})
    assert Restorer(counts={"zorblatt": 5}, slips=20, guarded_class=1).reader is layer.reader
    unseeing = replace(layer, without=["symbols"])
    assert unseeing.reader is not layer.reader and unseeing.reader.lexicon is layer.reader.lexicon
    assert (read("z0rblatt", layer), read("z0rblatt", Restorer())) == ("zorblatt", "z0rblatt")


def test_a_lone_weak_guess_is_not_sure_and_two_are():
    (weak,) = LAYER.readings("a b4d film")
    barely = replace(LAYER, caution=weak.evidence - 0.5)
    assert (read("a b4d film", barely), barely.rewrite_surely("a b4d film", None)) == ("a bad film", "a b4d film")
    twice = "a b4d film it is and was, a b4d film"
    assert barely.rewrite_surely(twice, None) == twice.replace("4", "a")


@pytest.mark.parametrize("code", ["en", "ar", "zh"])
@settings(max_examples=100, deadline=None)
@given(st.text(st.characters() | st.sampled_from("abdeIß '.-*@$1\u200b\u202e\u0301İа𝐛🇧حلـُ難吃ー\ud800"), max_size=40))
def test_any_text_can_be_read(code, text):
    layer = for_language(code)
    assert all(one.end <= other.start for one, other in pairwise(layer.readings(text)))
    assert all(old != new and new in read(text, layer) for old, new in layer.changes(text))
    assert layer.suspicion(text) >= 0


def test_suspicion():
    honest = ["Priya and Kwame loved it", "lol idk tbh, kinda meh", "sehr gutes Buch", "a dull film #NoSpoilers"]
    disguised = ["a d%ll fi7m", "a 𝐝𝐮𝐥𝐥 film", "a d u l l film", "such a ſЖλᚠ film", "a du\u200bll film"]
    assert max(map(LAYER.suspicion, honest)) < min(map(LAYER.suspicion, disguised))
    assert LAYER.suspicion("a d%ll film" + " and so on" * 200) >= LAYER.suspicion("a d%ll film")
    german = for_language("de")
    assert german.suspicion("das ist schr3ckl1ch") > german.suspicion(tongues.rows("de")[0][0]) + 2


def test_it_is_plain_json_and_can_be_copied_after_use():
    layer = Restorer(counts={"zorblatt": 5}, keep=["b4d"], without=["ices"])
    assert read("z0rblatt b4d", layer) == "zorblatt b4d"
    (stored,) = from_json(json.loads(json.dumps(to_json([layer]))), "model")
    for other in (stored, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert other == layer and read("z0rblatt b4d", other) == "zorblatt b4d"


def test_layers_of_version_1_open_with_their_words():
    english = {"version": 1, "caution": 5, "slips": 2, "counts": {"zorblatt": 4, "hunter2x": 1}, "keep": ["b4d"]}
    english |= {"shapes": {"Aa'a!": 2, "AA0": 1}, "known": "pa55word"}
    german = {"version": 1, "language": "de", "bands": [""] * 30 + ["schrecklich ist das"], "compounds": True}
    german |= {"caution": 7.0, "counts": {"Haus": 2, "haus": 1}}
    entries = [{"kind": "restore", **english}, {"kind": "multilingual-restore", **german}]
    first, second, flag = from_json([*entries, {"kind": "flag", "reader": german, "threshold": 3, "rate": 0.02}], "m")
    assert read("z0rblatt b4d hunter2x pa55word", first) == "zorblatt b4d hunter2x pa55word"
    assert (first.caution, first.slips, first.shape_counts) == (5, 2, {"A!": 2, "U2": 1})
    assert (second.caution + second.guesses, second.counts) == (7, {"haus": 3})
    assert read("das ist schr3ckl1ch", second) == "das ist schrecklich"
    assert flag.flags("das ist schr3ckl1ch") and not flag.flags("das ist schrecklich")
    shared = json.dumps(to_json(shareable([first])))
    assert "zorblatt" in shared and "hunter2x" not in shared and "pa55word" not in shared


def test_bad_settings():
    with pytest.raises(TextsparError, match=r"takes one of styled, .* not 'leet'"):
        Restorer(without=["leet"])
    with pytest.raises(TextsparError, match="version 99, from a newer textspar"):
        Restorer(version=99)


def test_the_words_that_stored_layers_rely_on_never_change():
    digest = hashlib.sha256(json.dumps(tables.english().costs).encode()).hexdigest()
    assert digest[:16] == "e27e4b359dace141"


def test_it_needs_neither_torch_nor_the_attacks_tables():
    script = (
        "import sys; from textspar.layers.restore import Restorer; assert Restorer().changes('b4d');"
        "assert not [name for name in sys.modules if name.startswith(('torch', 'textspar.lexicon'))]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
