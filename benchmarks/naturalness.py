"""How many successes of `synonyms` read naturally?

usage: python benchmarks/naturalness.py collect DATA_FOLDER [SOURCE ...] > successes.jsonl
       python benchmarks/naturalness.py count

`collect` attacks DistilBERT on rows that had no part in setting the threat model up, and prints each success for a
reader to judge. `count` totals the judgements in naturalness-labels.tsv, which a language model made. A success is
natural only if every one of its edits is grammatical and idiomatic where it stands, and keeps the meaning.
"""

import csv
import json
import sys
from pathlib import Path

import regex
from saving import save

import textspar
from textspar.data import examples
from textspar.reports import stats

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def sources(folder):
    def read(name):
        return [(row.input, row.label) for row in examples.read(folder / f"{name}.csv.gz", {}).examples]

    # One sentence of each review. It has no label of its own, so the model's prediction stands for one.
    reviews = (regex.split(r"(?<=[.!?])\s+|(?:<br />)+", text) for text, _ in read("imdb/test")[:1500])
    sentences = (next((each for each in parts[1:] if 8 <= len(each.split()) <= 25), None) for parts in reviews)
    return {
        "sst2-validation": read("sst2/validation")[:200],
        "sst2-test": read("sst2/test"),
        "imdb-sentences": list(filter(None, sentences)),
    }


def collect(folder, names):
    model = textspar.load(MODEL)
    for source, rows in sources(folder).items():
        for start in range(0, len(rows), 150) if source in (names or [source]) else ():
            for result in textspar.audit(model, rows[start : start + 150], "synonyms", n=None, progress=False).results:
                if result.adversarial:
                    line = {"source": source, "row": start + result.row, "original": result.original}
                    print(json.dumps(line | {"edits": result.edits}), flush=True)


def count():
    with Path(__file__).with_name("naturalness-labels.tsv").open(encoding="utf-8", newline="") as file:
        labels = list(csv.DictReader(file, delimiter="\t"))
    for source in ("all", "sst2", "imdb"):
        natural = [row["natural"] == "yes" for row in labels if source == "all" or row["source"].startswith(source)]
        share, interval = stats.share(natural)
        save(
            "naturalness",
            source,
            {"successes": len(natural), "natural": sum(natural), "share": share, "interval": interval},
        )


if __name__ == "__main__":
    collect(Path(sys.argv[2]), sys.argv[3:]) if sys.argv[1] == "collect" else count()
