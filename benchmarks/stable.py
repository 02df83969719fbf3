"""What `stable` proves on SST-2, what it costs, and how much of the synonym attacks `sem` covers.

usage: python benchmarks/stable.py DATA_FOLDER WORK_FOLDER [PART ...]

Models and audits are kept in WORK_FOLDER, so a second run trains nothing. The parts:

minilm   MiniLM with `restore`, `stable` and `weak-spots`, with three seeds, on test rows.
default  TF-IDF and MiniLM without `stable` and with it, on validation rows.
sem      The share of each table's swaps that `sem` undoes, and the accuracy that is then proven.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean, median

from restore import rows
from saving import save
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import textspar
from textspar.attacks import suite
from textspar.attacks.proof import Prover
from textspar.core.text import Text
from textspar.engine.victim import Victim

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
STABLE = {"tfidf": ["restore", "stable"], "minilm": ["restore", "stable", "weak-spots"]}
SUITE = ["typos", "unicode", "disguises", "combined:without=rewording"]


def trained(data, work, model, name, defenses, seed=0):
    out, options = work / f"{model}-{name}-{seed}", {"seed": seed, "language": "en", "progress": False}
    start = make_pipeline(TfidfVectorizer(), LogisticRegression(C=5, max_iter=300))
    if model == "minilm":
        start, options = MINILM, options | {"epochs": 2, "max_length": 64}
    train, validation = data / "sst2/train-sentences.csv.gz", data / "sst2/validation.csv.gz"
    textspar.harden(start, train, defenses, validation=validation, out=out, **options)
    return out


def audited(folder, file, n, seed=0):
    out = folder.with_name(f"{folder.name}-{file.name.partition('.')[0]}-{n}")
    summary = textspar.audit(folder, file, SUITE, n=n, seed=seed, out=out, language="en", progress=False).summary
    figures = {name.partition(":")[0]: each["accuracy_under_attack"] for name, each in summary["attacks"].items()}
    by_class = {name: each["accuracy_under_attack"] for name, each in summary["classes"].items()}
    proven = {"proven_on_these": summary["proven"]["accuracy"]} if "proven" in summary else {}
    return {"attacked_rows": n, **figures, **proven, "worst_case": summary["accuracy_under_attack"], **by_class}


def accuracy(folder, labelled):
    answers = textspar.load(folder).predict([row["text"] for row in labelled])
    return fmean(answer == row["label"] for answer, row in zip(answers, labelled, strict=True))


def proven(data, folder, split, n, seed=0):
    """Clean accuracy is on all rows of the split."""
    kept = folder.with_name(f"{folder.name}-{split}-proof.json")
    if not kept.exists():
        file = data / f"sst2/{split}.csv.gz"
        proof = textspar.certify(folder, file, n=n, seed=seed, max_readings=1000, language="en", progress=False)
        figures = {
            "clean": accuracy(folder, rows(data, f"sst2/{split}")),
            "proven_rows": n,
            "clean_on_those": proof["clean_accuracy"],
            "proven": proof["certified_accuracy"][-1],
            "too_many_readings": proof["abstained"] / n,
            "median_readings": median(row["readings"] for row in proof["rows"]),
        }
        kept.write_text(json.dumps(figures))
    return json.loads(kept.read_text())


def minilm(data, work, proven_rows=400, attacked_rows=50):
    """Each seed draws its own rows."""
    folders = {seed: trained(data, work, "minilm", "stable", STABLE["minilm"], seed) for seed in range(3)}
    seeds = {f"seed {seed}": proven(data, folder, "test", proven_rows, seed) for seed, folder in folders.items()}
    for seed, folder in folders.items():
        figures = seeds[f"seed {seed}"]
        figures["validation"] = json.loads((folder / "textspar.json").read_bytes())["metrics"]["accuracy"]
        figures |= audited(folder, data / "sst2/test.csv.gz", attacked_rows, seed)
    return seeds | {"mean": {key: fmean(each[key] for each in seeds.values()) for key in seeds["seed 0"]}}


def compared(data, work, model, n):
    found = {}
    for name, defenses in (("default", None), ("stable", STABLE[model])):
        folder = trained(data, work, model, name, defenses)
        figures = audited(folder, data / "sst2/validation.csv.gz", n)
        found[name] = {"clean": accuracy(folder, rows(data, "sst2/validation")), **figures}
    return found


def default(data, work):
    return {model: compared(data, work, model, n=100) for model in STABLE}


def sem(data, work, n=100):
    """A swap is undone if the layer reads the synonym as it reads the word."""
    table, test = data / "counterfitted/neighbors.json.gz", data / "sst2/test.csv.gz"
    attacks = {"wordnet": "pwws", "counterfitted": f"genetic:vectors={table}"}
    texts, found = [Text(row["text"]) for row in rows(data, "sst2/test")[:n]], {}
    for name, defense in (("own", "sem"), ("counterfitted", f"sem:vectors={table}")):
        model = textspar.load(trained(data, work, "tfidf", f"sem-{name}", defense))
        (layer,), found[name] = model.layers, {"rows": n}
        for threat, attack in attacks.items():
            prover = Prover(Victim(model), *suite.resolve(attack), max_readings=0)
            swaps = [(text[at], new) for text in texts for at, words in prover.options(text).items() for new in words]
            proof = textspar.certify(model, test, attack=attack, n=n, max_readings=1000, progress=False)
            found[name][threat] = {
                "undone": fmean(layer.read(old) == layer.read(new) for old, new in swaps),
                "clean": proof["clean_accuracy"],
                "one_swap": proof["certified_accuracy"][1],
                "proven": proof["certified_accuracy"][-1],
                "too_many_readings": proof["abstained"] / n,
            }
    return found


PARTS = {part.__name__: part for part in (minilm, default, sem)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        save("stable", part, PARTS[part](arguments.data, arguments.work))
