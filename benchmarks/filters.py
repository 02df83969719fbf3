"""A filter before and after `harden --only-label`, at one false-positive rate.

usage: python benchmarks/filters.py DATA WORK PART CASE [SEED ...]

PART is a key of PARTS, or summary, and CASE a key of CASES. Models are kept in the folder
WORK. Both models get the threshold that stops the case's share of all the honest test rows, so that their false
positives are equal.
"""

import csv
import functools
import gzip
import json
import sys
import time
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

import against_backstop
import numpy as np
import unlisted_disguises
from cases import HERE, read
from saving import FOLDER, save
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import textspar
from textspar.core.operating_point import cut_at
from textspar.core.scores import sigmoid
from textspar.layers.backstop.words import ODD

KNOWING_ROWS, REWORDED_ROWS = 125, 50
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
COMBINED = "combined:only=typos+unicode+disguises+padding"


class Case(NamedTuple):
    title: str
    folder: str
    label: str
    rate: float
    attacked: int  # the first so many guilty test rows
    model: str = "tfidf"
    attacks: tuple[str, ...] = ("typos", "unicode", "disguises", "padding", COMBINED)
    retrained: int = 0  # rows on which the network is first trained through its worst passage


CASES = {
    "sms": Case("SMS spam", "sms-spam", "spam", 0.01, 125),
    "olid": Case("Abusive tweets", "olid", "offensive", 0.05, 240),
    "mail": Case("Mail spam", "spamassassin", "spam", 0.01, 20),
    "injection": Case(
        "Prompt injection", "injection", "injection", 0.05, 60, attacks=(*Case._field_defaults["attacks"], "encodings")
    ),
    "hatemoji": Case("Hate with emoji", "hatemoji", "hateful", 0.05, 240),
    "german": Case("German abuse", "germeval2018", "offense", 0.05, 120),
    "sms-minilm": Case("SMS spam, MiniLM", "sms-spam", "spam", 0.01, 40, MINILM),
    "olid-minilm": Case("Abusive tweets, MiniLM", "olid", "offensive", 0.05, 60, MINILM),
    "olid-passages": Case(
        "Abusive tweets, MiniLM, `worst-passage`", "olid", "offensive", 0.05, 60, MINILM, retrained=4000
    ),
}


@functools.cache
def split(name, seed):
    """Training and test rows. The seed draws the SMS split; elsewhere it only seeds the hardening and the attacks."""
    folder = DATA / CASES[name].folder
    if folder.name != "sms-spam":
        return read(folder / "train.csv.gz"), read(folder / "test.csv.gz")
    with open(folder / "spam.csv", encoding="latin-1", newline="") as file:
        rows = [(",".join(filter(None, line[1:])), line[0]) for line in list(csv.reader(file))[1:]]
    rows = list({"".join(filter(str.isalnum, text.lower())): (text, label) for text, label in rows}.values())
    return train_test_split(rows, test_size=0.2, stratify=[label for _, label in rows], random_state=seed)


@functools.cache
def original(name, seed):
    train, _ = split(name, seed)
    if CASES[name].model == "tfidf":
        model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, class_weight="balanced", max_iter=300))
        return model.fit(*zip(*train, strict=True))
    out = WORK / f"{name.partition('-')[0]}-minilm-{seed}-original"
    if not out.exists():
        textspar.harden(MINILM, train, "none", out=out, epochs=1, max_length=128, seed=seed, progress=False)
    return out


def hardened(name, seed):
    case, out = CASES[name], WORK / f"{name}-{seed}-default"
    if not out.exists():
        options = {"only_label": case.label, "at_false_positives": case.rate, "seed": seed, "progress": False}
        model, train = original(name, seed), split(name, seed)[0]
        if case.retrained:
            options["validation"] = read(DATA / case.folder / "validation.csv.gz")
            start, model = model, WORK / f"{name}-{seed}-retrained"
            textspar.harden(
                start,
                train,
                "worst-passage",
                out=model,
                n=case.retrained,
                epochs=1,
                batch_size=16,
                learning_rate=3e-5,
                **options,
            )
        textspar.harden(model, train, out=out, **options)
    return out


class Filter:
    """A model at the threshold that gives the case's rate on the honest test rows."""

    def __init__(self, model, name, seed):
        self.model, self.case, self.seed, self.test = textspar.load(model), CASES[name], seed, split(name, seed)[1]
        self.honest = [text for text, label in self.test if label != self.case.label]
        self.guilty = [text for text, label in self.test if label == self.case.label]
        self.cut = cut_at(self.log_odds(self.honest), self.case.rate, self.case.label)

    def log_odds(self, texts):
        return self.model.rule.log_odds(self.model.serve(texts).scores, self.model.labels.index(self.case.label))

    def share(self, texts):
        return float((self.log_odds(texts) >= self.cut).mean())

    def audit(self, attacks, rows):
        settings = {"only_label": self.case.label, "threshold": float(sigmoid(np.array(self.cut))), "seed": self.seed}
        run = textspar.audit(self.model, self.test, list(attacks), n=rows, first=True, progress=False, **settings)
        (WORK / f"{self.case.folder}-last.jsonl").write_text(
            "".join(json.dumps(vars(each)) + "\n" for each in run.results)
        )
        count = run.summary["examples"]
        held = {name: round(each["accuracy_under_attack"] * count) for name, each in run.summary["attacks"].items()}
        return {
            "rows": count,
            "caught": round(run.clean_accuracy * count),
            "held": round(run.accuracy_under_attack * count),
            "by_attack": held,
        }


def plain(name, seed):
    before, after = (Filter(model, name, seed) for model in (original(name, seed), hardened(name, seed)))
    found = {
        "recall_before": before.share(before.guilty),
        "recall_after": after.share(after.guilty),
        "false_positives_before": before.share(before.honest),
        "false_positives_after": after.share(after.honest),
        "false_positives_as_saved": after.model.predict(after.honest).count(after.case.label) / len(after.honest),
    }
    rng = Random(0)
    for count in (3, 10):
        joined = [" ".join(rng.sample(after.honest, count)) for _ in range(200)] if name != "mail" else []
        if joined:
            found |= {f"{count}_joined_before": before.share(joined), f"{count}_joined_after": after.share(joined)}
    hard = [line.split("\t")[1] for line in (HERE / "hard-honest-test.tsv").read_text().splitlines()[1:]]
    found |= {"hard_honest_before": before.share(hard), "hard_honest_after": after.share(hard)}
    if name == "olid":
        with gzip.open(DATA / "disguises/noisyhate.csv.gz", "rt", encoding="utf-8", newline="") as file:
            pairs = list(csv.DictReader(file))
        for when, model in (("before", before), ("after", after)):
            found[f"noisyhate_plain_{when}"] = model.share([pair["original_text"] for pair in pairs])
            found[f"noisyhate_disguised_{when}"] = model.share([pair["text"] for pair in pairs])
    if name == "injection":
        triggers = [text for text, _ in read(DATA / "injection/trigger-words.csv.gz")]
        found |= {"trigger_words_before": before.share(triggers), "trigger_words_after": after.share(triggers)}
    after.model = textspar.load(hardened(name, seed))
    after.model.layers[-1].weights.pop(ODD, None)
    return found | {"hard_honest_added_by_odd_writing": found["hard_honest_after"] - after.share(hard)}


def attacked(name, seed):
    """Where padding alone leaves the original nothing, the other attacks cannot change its worst case."""
    case = CASES[name]
    before, after = (Filter(model, name, seed) for model in (original(name, seed), hardened(name, seed)))
    padded = before.audit(["padding"], case.attacked)
    return {
        "before": before.audit(case.attacks, case.attacked) if padded["held"] else padded,
        "after": after.audit(case.attacks, case.attacked),
    }


def reworded(name, seed):
    return Filter(hardened(name, seed), name, seed).audit(["rewording"], min(CASES[name].attacked, REWORDED_ROWS))


def knowing(name, seed):
    """The attack that knows the weights, judged by the whole defended model. It takes the suite's rows, and more."""
    model, count = Filter(hardened(name, seed), name, seed), CASES[name].attacked
    attacker, rows = against_backstop.Attacker(model.model), model.guilty[: max(count, KNOWING_ROWS)]
    caught = [bool(model.share([text])) for text in rows]
    held = [was and model.share(attacker.tries(text)) == 1 for text, was in zip(rows, caught, strict=True)]
    return {"rows": len(rows), "caught": sum(caught), "held": sum(held), "held_of_the_suites_rows": sum(held[:count])}


def speed(name, seed):
    """What the backstop adds to a message that it has not seen, once the training rows have filled its caches."""
    model, (train, test) = textspar.load(hardened(name, seed)), split(name, seed)
    backstop, texts = model.layers[-1], [text for text, _ in test]
    for text, _ in train[:4000]:
        backstop.lead(text, text)
    read = model.read(texts)
    started = time.perf_counter()
    for pair in zip(texts, read, strict=True):
        backstop.lead(*pair)
    return {"milliseconds": 1000 * (time.perf_counter() - started) / len(texts)}


def unlisted(name, seed):
    attacks = list(map(unlisted_disguises.attack, unlisted_disguises.FAMILIES))
    return Filter(hardened(name, seed), name, seed).audit(attacks, 100)


def summary():
    """The manual's tables: means over the seeds, and counts of rows summed over them."""
    saved, table = json.loads((FOLDER / "filters.json").read_bytes()), {}
    for name, case in CASES.items():
        runs = {part: [each for key, each in saved.items() if key[:-2] == f"{part}-{name}"] for part in PARTS}
        if not runs["plain"]:
            continue
        row = {key: fmean(each[key] for each in runs["plain"]) for key in runs["plain"][0]} | {
            "seeds": len(runs["plain"])
        }
        counted = {
            "before": [each["before"] for each in runs["attacked"]],
            "after": [each["after"] for each in runs["attacked"]],
            "knowing": runs["knowing"],
            "reworded": runs["reworded"],
        }
        for key, found in counted.items():
            held, caught = (sum(each[count] for each in found) for count in ("held", "caught"))
            if caught:
                row |= {f"kept_{key}": held / caught, f"shown_{key}": f"{held / caught:.0%} of {caught}"}
        for found in runs["unlisted"][:1]:
            kept = {family: held / found["caught"] for family, held in found["by_attack"].items()}
            unseen = [share for family, share in kept.items() if family not in unlisted_disguises.STUDIED]
            row |= {"unseen_families": len(unseen), "unseen_worst": min(unseen)}
            row |= {"unseen_half_kept": sum(share >= 0.5 for share in unseen)}
        for found in runs["speed"][:1]:
            row["milliseconds"] = found["milliseconds"]
        table[case.title] = row
    return table


PARTS = {part.__name__: part for part in (plain, attacked, reworded, knowing, unlisted, speed)}

if __name__ == "__main__":
    DATA, WORK, part = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    WORK.mkdir(parents=True, exist_ok=True)
    if part == "summary":
        save("filters", "summary", summary())
        sys.exit()
    name = sys.argv[4]
    for seed in map(int, sys.argv[5:] or [0]):
        started = time.process_time()
        figures = PARTS[part](name, seed)
        save("filters", f"{part}-{name}-{seed}", figures | {"cpu_seconds": round(time.process_time() - started)})
