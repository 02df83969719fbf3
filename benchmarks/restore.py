"""Measure restore and flag: what they read, what they change in honest text, and what they cost.

usage: python benchmarks/restore.py DATA_FOLDER [PART ...] [--choosing]
needs: the extra `languages`, and Django, whose translations are honest text in many languages

Writes the named parts, or else all, to benchmarks/results/restore.json. With --choosing it measures on training rows
and tuning sentences only, and writes nothing: use that to choose settings.
"""

import argparse
import csv
import gzip
import itertools
import json
import re
import string
import time
import tracemalloc
from collections import defaultdict
from dataclasses import replace
from importlib import resources
from pathlib import Path
from random import Random
from statistics import fmean

from rapidfuzz.distance import LCSseq

from textspar.layers.restore.channel import FAMILIES
from textspar.layers.restore.writing import foreign_cost
from textspar.lexicon import characters, languages
from textspar.lexicon.disguises import disguised
from textspar.training.corpus import Corpus, Row
from textspar.training.defenses.flag import fitted_flag
from textspar.training.defenses.restore import Restore

# The language, the honest class, the file to fit on and the most rows from it, then the same to measure on.
SETS = {
    "SMS": ("en", "ham", "", 4000, "", 2000),
    "OLID": ("en", "not-offensive", "olid/train", 12_000, "olid/test", 1000),
    "Mail": ("en", "ham", "spamassassin/train", 2700, "spamassassin/test", 1200),
    "SST-2": ("en", None, "sst2/train-sentences", 7000, "sst2/test", 2000),
    "IMDb": ("en", None, "imdb/train", 3600, "imdb/test", 300),
    "German": ("de", None, "germeval2018/train", 3600, "germeval2018/test", 900),
    "Spanish": ("es", None, "xlmt-sentiment/es-train", 3600, "xlmt-sentiment/es-test", 900),
    "Arabic": ("ar", None, "xlmt-sentiment/ar-train", 3600, "xlmt-sentiment/ar-test", 900),
    "Chinese": ("zh", None, "waimai/train", 3600, "waimai/test", 900),
}
TRANSLATED = ("ko", "ja", "ru", "tr", "fi", "hi", "he", "vi", "fr", "pl")
# For each way of writing, the knowledge that is left out of the layer when it is tested.
UNSEEN = {"styled": "styled", "spaced": "spacing", "split": "spacing+splits", "joined": "spacing+splits"}
# Look-alikes in scripts that neither Unicode's confusables nor Ad-Word may speak for: only their glyphs are left.
BY_GLYPH = "lookalikes+accents+styled"
COPIES = itertools.count(1)


def rows(folder, name):
    with gzip.open(folder / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as file:
        return shuffled(list(csv.DictReader(file)))


def shuffled(values):
    return Random(0).sample(values, len(values))


def split(folder, name, choosing):
    """Labelled texts to fit on, and other labelled texts to measure on."""
    _, _, train, most_fitted, test, most = SETS[name]
    if name == "SMS":
        with (folder / "sms-spam/spam.csv").open(encoding="latin-1", newline="") as file:
            messages = shuffled(list({row["v2"]: row["v1"] for row in csv.DictReader(file)}.items()))
        fitting, held = messages[:most_fitted], messages[most_fitted:]
    else:
        fitting = [(row["text"], row["label"]) for row in rows(folder, train)[:most_fitted]]
        seen = {text for text, _ in fitting}
        held = [(row["text"], row["label"]) for row in rows(folder, test) if row["text"] not in seen][:most]
    part = min(most, len(fitting) // 4)
    return (fitting[part:], fitting[:part]) if choosing else (fitting, held)


def honest_of(name, labelled):
    return [text for text, label in labelled if SETS[name][1] in (None, label)]


def fitted(labelled=(), language="en", without=""):
    classes = sorted({label for _, label in labelled})
    examples = [Row(text, classes.index(label)) for text, label in labelled]
    return Restore(without=without).layer(Corpus(rows=examples, language=languages.get(language)))


def read(layer, text):
    return layer.rewrite(text, None)


def hard(folder, choosing):
    """The share of model-written hard honest sentences that change at all, without data."""
    with Path(__file__).with_name(f"hard-honest-{'tuning' if choosing else 'test'}.tsv").open(encoding="utf-8") as file:
        sentences = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    layer, found = fitted(), defaultdict(list)
    for row in sentences:
        found[row["kind"]].append(read(layer, row["text"]) != row["text"])
    found["all"] = [each for own in found.values() for each in own]
    return {kind: {"sentences": len(own), "changed": fmean(own)} for kind, own in found.items()}


def adword(folder, choosing):
    """Words are read alone and without data, and compared in lower case."""
    words, whole, found = rows(folder, f"disguises/adword-{'train' if choosing else 'validation'}"), fitted(), {}
    for family in FAMILIES:
        own = [row for row in words if row["source"] == family][: 500 if choosing else None]
        found[family] = {"no_layer": fmean(row["word"].lower() == row["original_word"].lower() for row in own)}
        for way, layer in (("restore", whole), ("left_out", fitted(without=family))):
            found[family][way] = fmean(read(layer, row["word"]).lower() == row["original_word"].lower() for row in own)
    return found | {"mean": {way: fmean(each[way] for each in found.values()) for way in found[family]}}


def noisyhate(folder, choosing):
    """Of the texts whose disguise is more than case, the share that read as their plain forms do."""
    if choosing:  # it has no training rows
        return {}
    pairs = [(row["original_text"], row["text"]) for row in rows(folder, "disguises/noisyhate")]
    pairs = [pair for pair in pairs if pair[0].lower() != pair[1].lower()]
    layer = fitted(split(folder, "OLID", False)[0])
    return {
        "texts": len(pairs),
        "restore": fmean(len({read(layer, text).lower() for text in pair}) == 1 for pair in pairs),
    }


def changed(layer, texts, code):
    """A word is whatever stands between spaces, or else what a segmenter finds. Even a correction counts."""
    language = languages.get(code)
    words_of = (lambda text: language.text(text).words) if language.unspaced else str.split
    pairs = [(words_of(text), words_of(read(layer, text))) for text in texts]
    return 1 - sum(LCSseq.similarity(old, new) for old, new in pairs) / sum(len(old) for old, _ in pairs)


def honest(folder, choosing):
    found = {}
    for name, (language, *_) in SETS.items():
        fitting, held = split(folder, name, choosing)
        texts = honest_of(name, held)
        layers = {"fitted": fitted(fitting, language), "no_data": fitted((), language)}
        found[name] = {"texts": len(texts)} | {way: changed(layer, texts, language) for way, layer in layers.items()}
    return found


def translations(folder, choosing):
    """The same on Django's messages, as its volunteers translated them: two thirds to fit on, and one to measure on."""
    found = {}
    for code in TRANSLATED:
        texts = set()
        for path in sorted(Path(str(resources.files("django"))).glob(f"**/locale/{code}/LC_MESSAGES/*.po")):
            joined = path.read_text(encoding="utf-8").replace('"\n"', "")
            texts.update(re.findall(r'^msgstr\S* "(.+)"$', joined, re.M)[1:])
        texts = shuffled(sorted(texts))
        fitting, held = [(text, "") for text in texts[len(texts) // 3 :]], texts[: len(texts) // 3]
        layers = {"fitted": fitted(fitting, code), "no_data": fitted((), code)}
        name = languages.get(code).name
        found[name] = {"texts": len(held)} | {way: changed(layer, held, code) for way, layer in layers.items()}
    return found


def blocked(folder, choosing):
    """Honest rows that a TF-IDF filter passes as written and blocks as read. Each row is held out in one of 3 folds."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    found = {}
    for name in ("SMS", "OLID", "Mail"):
        fitting, held = split(folder, name, choosing)
        labelled, counts = fitting + held, defaultdict(int)
        for fold in range(3):
            training = [row for at, row in enumerate(labelled) if at % 3 != fold]
            model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, class_weight="balanced"))
            model.fit(*zip(*training, strict=True))
            texts = honest_of(name, labelled[fold::3])
            counts["honest"] += len(texts)
            passed = [text for text, label in zip(texts, model.predict(texts), strict=True) if label == SETS[name][1]]
            for way, layer in (("fitted", fitted(training)), ("no_data", fitted())):
                counts[way] += int((model.predict([read(layer, text) for text in passed]) != SETS[name][1]).sum())
        found[name] = dict(counts) | {
            f"{way}_per_1000": 1000 * counts[way] / counts["honest"] for way in ("fitted", "no_data")
        }
    return found


def disguises_of(text, at, language, rng):
    """By family, the text with one word disguised."""
    word = text[at]
    found = {each.family: each for each in disguised(word, rng, draws=30, language=language)}
    if typos := list(language.typos(word).values()):
        found["typos"] = rng.choice(rng.choice(typos))
    if twins := characters.disguises(word, language.look_alikes):
        found["unicode"] = rng.choice(twins)
    texts = {family: text.replace(at, each).render() for family, each in found.items()}
    end = text.spans[at][1]
    if re.match(r" [^\W\d]", text.source[end:]) and not language.unspaced:
        texts["joined"] = text.source[:end] + text.source[end + 1 :]
    return texts


def read_back(layer, texts, language="en", only=None):
    """With one usual word of each text disguised, by family, the share of texts that read as they do without."""
    language, rng, same = languages.get(language), Random(0), defaultdict(list)
    for text in map(language.text, texts):
        usual = [at for at, word in enumerate(text.words) if language.is_word(word) and word.isalpha()]
        own = [at for at in usual if not set(text[at].lower()).isdisjoint(language.alphabet)]
        if places := [at for at in own if text[at].lower() not in language.stop_words]:
            plain = read(layer, text.source).casefold()
            for family, written in disguises_of(text, rng.choice(places), language, rng).items():
                if only in (None, family):
                    same[family].append(read(layer, written).casefold() == plain)
    return {family: fmean(each) for family, each in same.items() if len(each) >= 20}


def families(folder, choosing):
    found = defaultdict(dict)
    for name in ("SST-2", "SMS", "German", "Spanish", "Arabic", "Chinese"):
        fitting, held = split(folder, name, choosing)
        texts = [text for text, _ in held[:300]]
        for family, share in read_back(fitted(fitting, SETS[name][0]), texts, SETS[name][0]).items():
            found[family][name] = share
    return dict(sorted(found.items()))


def unseen(folder, choosing):
    """Disguised words of film reviews that are restored by a layer that knows nothing of their kind."""
    fitting, held = split(folder, "SST-2", choosing)
    texts = [text for text, _ in held[:300]]
    found = defaultdict(dict)
    for way, layer in (("fitted", fitted(fitting)), ("no_data", fitted())):
        for family, without in UNSEEN.items():
            found[family][way] = read_back(replace(layer, without=without.split("+")), texts, only=family)[family]
    words = rows(folder, f"disguises/adword-{'train' if choosing else 'validation'}")
    twins, layer = (
        [row for row in words if row["source"] in ("ices", "legit_extended")][:2000],
        fitted(without=BY_GLYPH),
    )
    share = fmean(read(layer, row["word"]).lower() == row["original_word"].lower() for row in twins)
    return {**found, "look-alikes": {"no_data": share}}


def with_empty_caches(layer):
    """Equal layers share a reader, so this one differs from all others: by spaces, which part no words."""
    layer = replace(layer, known=layer.known + " " * next(COPIES))
    foreign_cost.cache_clear()
    read(layer, "it has lodaed")
    return layer


def seconds(layer, texts):
    """Process CPU time for texts that are read for the first time, once the tables and their indexes are there."""
    layer = with_empty_caches(layer)
    start = time.process_time()
    for text in texts:
        read(layer, text)
    return time.process_time() - start


def timed(folder, choosing):
    found = {}
    for name in ("SMS", "OLID", "SST-2"):
        fitting, held = split(folder, name, choosing)
        texts = honest_of(name, held)
        milliseconds = 1000 * seconds(fitted(fitting), texts) / len(texts)
        found[name] = {"words": fmean(len(text.split()) for text in texts), "milliseconds": milliseconds}
    return found


def costly(folder, choosing):
    """Texts of the greatest length allowed, made to be slow, beside ordinary ones."""
    rng, size, layer = Random(0), 20_000 if choosing else 100_000, fitted()

    def letters(count, alphabet=string.ascii_lowercase):
        return "".join(rng.choices(alphabet, k=count))

    pieces = {
        "signs": lambda: "$" + "-".join(f"${letters(2)}!" for _ in range(4)) + " ",
        "short words": lambda: letters(4) + " ",
        "long words": lambda: letters(9) + " ",
        "near misses": lambda: (
            rng.choice(["car", "pin", "bat", "lo", "re", "ma", "so"]) + letters(2) + letters(1, "0135") + " "
        ),
        "hyphens": lambda: f"{letters(4)}-{letters(1)} ",
        "single letters": lambda: letters(1, "etaoinsr") + " ",
        "digits": lambda: letters(5, "etnsr01345") + " ",
        "masks": lambda: letters(6, "etaoins***"),
        "look-alikes": lambda: letters(5, [chr(code) for code in range(0x100, 0x530)]) + " ",
        "invisible": lambda: letters(3, "ab\u200b\u202e\u2066\U000e0061\u0301"),
    }
    ordinary = {
        name: " ".join(honest_of(name, split(folder, name, choosing)[0]))[:size] for name in ("SMS", "Mail", "IMDb")
    }
    texts = ordinary | {name: "".join(piece() for _ in range(size // 2))[:size] for name, piece in pieces.items()}
    times = {name: seconds(layer, [text]) for name, text in texts.items()}
    usual, worst = fmean(times[name] for name in ordinary), max(times.values())
    return {"characters": size, "seconds": times, "ordinary": usual, "costliest": worst, "ratio": worst / usual}


def memory(folder, choosing):
    """Megabytes that the layer holds on to after ever more messages: of emoji, then of the chunks that it keeps."""
    rng, layer, found = Random(0), with_empty_caches(fitted()), {}
    tracemalloc.start()
    for _ in range(1000):
        read(layer, "".join(chr(rng.randrange(0x1F600, 0x1F64F)) for _ in range(150)))
    found["after_1000_of_emoji"] = tracemalloc.get_traced_memory()[0] / 1e6
    for _ in range(25_000):
        read(layer, "/".join(rng.choices(["the", "and", "for", "you", "was", "not"], k=8)))
    found["most_with_full_cache"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return found


def flagged(folder, choosing):
    """At a rate of 2%, set on other rows: the share marked of honest texts, alone and joined, and of disguised ones."""
    found, english = {}, languages.get("en")
    for name in ("SMS", "OLID", "SST-2"):
        fitting, held = split(folder, name, choosing)
        part, texts, rng = len(fitting) // 4, honest_of(name, held), Random(0)
        flag = fitted_flag(fitted(fitting[part:]), honest_of(name, fitting[:part]), 0.02)

        def damaged(text, rng=rng):
            text = english.text(text)
            places = [at for at, word in enumerate(text.words) if len(word) > 3 and word.isalpha()]
            edits = {at: next(disguised(text[at], rng), text[at]) for at in rng.sample(places, min(2, len(places)))}
            return text.with_edits(edits).render()

        found[name] = {
            "single": fmean(map(flag.flags, texts)),
            "ten_joined": fmean(flag.flags(" ".join(rng.sample(texts, 10))) for _ in range(500)),
            "two_words_disguised": fmean(flag.flags(damaged(text)) for text in texts[:500]),
        }
    return found


PARTS = {
    each.__name__: each
    for each in (
        hard,
        adword,
        noisyhate,
        honest,
        translations,
        blocked,
        families,
        unseen,
        timed,
        costly,
        memory,
        flagged,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--choosing", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part named {min(unknown)}")
    for part in arguments.parts or PARTS:
        figures = PARTS[part](arguments.folder, arguments.choosing)
        if arguments.choosing:
            print(part, json.dumps(figures))
        else:
            from saving import save

            save("restore", part, figures)
