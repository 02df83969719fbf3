"""Measure the validity check against people's judgements, and show where the similarity thresholds come from.

usage: python benchmarks/validity.py DATA_FOLDER [check] [similarity]
"""

import csv
import gzip
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import regex
from saving import save

from textspar.attacks import validity
from textspar.attacks.constraints import SENTENCE_ENCODER
from textspar.core.text import Text
from textspar.engine import scheduler
from textspar.engine.helpers import Helpers


def rows(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def short_flips(pairs):
    """Sentences of the label-reversing pairs that differ in one or two substituted words."""
    for pair in pairs:
        old, new = (regex.split(r"(?<=[.!?])\s+|(?:<br />)+", text) for text in pair)
        for before, after in zip(old, new, strict=True) if len(old) == len(new) else ():
            one, other = Text(before.lower()).words, Text(after.lower()).words
            if len(one) == len(other) and 1 <= sum(a != b for a, b in zip(one, other, strict=True)) <= 2:
                yield before, after


def load(folder):
    ratings = defaultdict(list)
    for row in rows(folder / "validity/morris2020-meaning.csv.gz"):
        ratings[row["original_text"], row["adversarial_text"]].append(float(row["rating"]))
    flips = [(r["original_text"], r["revised_text"]) for r in rows(folder / "validity/kaushik2020-label-flips.csv.gz")]
    return {
        "rated 4 or more": [pair for pair, marks in ratings.items() if np.mean(marks) >= 4],
        "label reversed": flips,
        "label reversed, one or two words": list(short_flips(flips)),
    }


def window_cosines(helpers, pairs):
    """For each substituted word, the cosine of its 15-word window before and after that one edit."""
    texts = []
    for original, changed in pairs:
        old, new = Text(original), Text(changed)
        for start, end, new_start, new_end in validity.changes(old, new):
            if end - start == new_end - new_start == 1:
                texts += [word.join(old.around(start, 15)) for word in (old[start], new[new_start])]
    vectors = np.array(scheduler.run_one(helpers.ask("SentenceEncoder", SENTENCE_ENCODER, texts)))
    return (vectors[::2] * vectors[1::2]).sum(1)


def check(helpers, sets):
    figures = {}
    for name, pairs in sets.items():
        # The threshold was chosen on the even pairs.
        even, odd = (list(scheduler.run(validity.check(helpers, *p) for p in pairs[start::2])) for start in (0, 1))
        figures[name] = {"pairs": len(pairs), "accepted": np.mean(even + odd), "accepted_held_out": np.mean(odd)}
    return figures


def similarity(helpers, sets):
    """Of the edits that people rated as keeping the meaning, the share that each threshold lets through."""
    cosines = window_cosines(helpers, sets["rated 4 or more"])
    return {"edits": len(cosines), "passed": {floor: np.mean(cosines >= floor) for floor in (0.75, 0.85, 0.88)}}


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (check, similarity)}
    for name in sys.argv[2:] or jobs:
        save("validity", name, jobs[name](Helpers(), load(Path(sys.argv[1]))))
