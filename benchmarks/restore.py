"""Measure the restore layer: what it reads, what it changes in honest text, and what it finds suspicious.

usage: python benchmarks/restore.py DATA_FOLDER [--choosing]

Writes benchmarks/results/restore.json. With --choosing it measures on training rows only, and writes nothing: use that
to choose settings.
"""

import csv
import gzip
import json
import sys
import time
from pathlib import Path
from random import Random

import numpy as np

from textspar.layers.restore import Restorer
from textspar.layers.restore.channel import FAMILIES

RESULT = Path(__file__).parent / "results/restore.json"
RNG = Random(0)
FLAG_RATE = 0.02


def rows(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def shuffled(values):
    return Random(0).sample(values, len(values))


def percent(values):
    return round(100 * float(np.mean(values)), 2)


def corpora(folder, choosing):
    """For each set: texts to fit on, and other texts to measure on."""
    with (folder / "sms-spam/spam.csv").open(encoding="latin-1", newline="") as file:
        messages = shuffled(list({row["v2"]: row["v1"] for row in csv.DictReader(file)}.items()))
    fitted, held = (messages[:3000], messages[3000:4000]) if choosing else (messages[:4000], messages[4000:])
    yield "sms", [text for text, _ in fitted], [text for text, label in held if label == "ham"]
    for name, train, test, most in (
        ("olid", "olid/train", "olid/test", 1000),
        ("sst2", "sst2/train-sentences", "sst2/test", 2000),
        ("imdb", "imdb/train", "imdb/test", 300),
        ("german", "germeval2018/train", "germeval2018/test", 300),
        ("spanish", "xlmt-sentiment/es-train", "xlmt-sentiment/es-test", 300),
        ("arabic", "xlmt-sentiment/ar-train", "xlmt-sentiment/ar-test", 300),
        ("chinese", "waimai/train", "waimai/test", 300),
    ):
        fitted = shuffled([row["text"] for row in rows(folder / f"{train}.csv.gz")])[: 12 * most]
        if choosing:
            yield name, fitted[most:], fitted[:most]
        else:
            yield name, fitted, shuffled([row["text"] for row in rows(folder / f"{test}.csv.gz")])[:most]


def restored(layer, words):
    """Words are read alone, and compared in lower case."""
    return percent([layer.rewrite(row["word"], RNG).lower() == row["original_word"].lower() for row in words])


def adword(folder, choosing):
    words = shuffled(rows(folder / f"disguises/adword-{'train' if choosing else 'validation'}.csv.gz"))
    layer, result = Restorer.fit(), {}
    for family in FAMILIES:
        own = [row for row in words if row["source"] == family][: 500 if choosing else None]
        result[family] = {
            "words": len(own),
            "no_layer": percent([row["word"].lower() == row["original_word"].lower() for row in own]),
            "restored": restored(layer, own),
            "left_out": restored(Restorer.fit(without=[family]), own),
        }
    means = {
        key: round(np.mean([each[key] for each in result.values()]), 2) for key in ("no_layer", "restored", "left_out")
    }
    return {**result, "mean": means}


def honest(layer, texts):
    layer.rewrite("lodaed", RNG)
    start = time.process_time()
    changes = [layer.changes(text) for text in texts]
    spent = time.process_time() - start
    changed = sum(max(len(old.split()), 1) for each in changes for old, _ in each)
    return {
        "words_changed": round(100 * changed / sum(len(text.split()) for text in texts), 2),
        "texts_changed": percent([bool(each) for each in changes]),
        "cpu_ms_a_text": round(1000 * spent / len(texts), 2),
    }


def mangled(text, edits, alphabet, rng):
    """Charmer's edits, at random: a character of the data set is put in or in another's place, or one is dropped."""
    for _ in range(edits):
        at = rng.randrange(len(text) + 1)
        new, dropped = rng.choice([(rng.choice(alphabet), 0), (rng.choice(alphabet), 1), ("", 1)])
        text = text[:at] + new + text[at + dropped :]
    return text


def flagged(layer, fitted, texts):
    """The threshold is set on one half of the texts, and the rates are those of the other."""
    half, rng = len(texts) // 2, Random(0)
    threshold = np.quantile([layer.suspicion(text) for text in texts[:half]], 1 - FLAG_RATE)
    alphabet = sorted(character for character in set("".join(fitted)) if character.isascii())
    return {
        f"{edits}_edits": percent([layer.suspicion(mangled(t, edits, alphabet, rng)) > threshold for t in texts[half:]])
        for edits in (0, 1, 2, 4)
    }


def noisyhate(folder, layer):
    """Texts whose disguise is more than case, and how many of them read as their plain forms do."""
    pairs = [(row["original_text"], row["text"]) for row in rows(folder / "disguises/noisyhate.csv.gz")]
    pairs = [(plain, text) for plain, text in pairs if plain.lower() != text.lower()]
    same = [layer.rewrite(plain, RNG).lower() == layer.rewrite(text, RNG).lower() for plain, text in pairs]
    return {"texts": len(pairs), "read_as_plain": percent(same)}


def main(folder, choosing):
    result = {"adword": adword(folder, choosing), "honest": {}, "flagged": {}}
    for name, fitted, texts in corpora(folder, choosing):
        layer = Restorer.fit(fitted)
        result["honest"][name] = {
            "texts": len(texts),
            "fitted_on": len(fitted),
            "with_data": honest(layer, texts),
            "without_data": honest(Restorer.fit(), texts),
        }
        if name in ("sms", "olid", "sst2"):
            result["flagged"][name] = flagged(layer, fitted, texts)
        if name == "olid" and not choosing:
            result["noisyhate"] = noisyhate(folder, layer)
    print(json.dumps(result, indent=1))
    if not choosing:
        RESULT.parent.mkdir(exist_ok=True)
        RESULT.write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--choosing" in sys.argv)
