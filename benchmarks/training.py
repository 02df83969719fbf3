"""Undefended test accuracy, the cost of WLADL, MI4D and the default defense, and how fast VAT makes examples.

usage: python benchmarks/training.py DATA_FOLDER MODELS_FOLDER [accuracy] [epochs] [default] [vat]
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import textspar
from textspar.data import examples
from textspar.training.defenses import adversarial
from textspar.training.defenses.base import Row, Training
from textspar.training.metrics import evaluate

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SST2 = "sst2/train-sentences.csv.gz"
MODELS = {
    "agnews-cnn": ("cnn", "agnews/train.csv.gz", {}),
    "agnews-bilstm": ("bilstm", "agnews/train.csv.gz", {}),
    "sst2-cnn": ("cnn", SST2, {}),
    "sst2-bilstm": ("bilstm", SST2, {}),
    "imdb-cnn": ("cnn", "imdb/train.csv.gz", {"epochs": 1}),
    "imdb-bilstm": ("bilstm", "imdb/train.csv.gz", {"epochs": 1}),
    "sst2-distilroberta": ("distilbert/distilroberta-base", SST2, {"epochs": 1}),
}


def trained(folder, out, name):
    model, data, options = MODELS[name]
    return textspar.harden(model, folder / data, "none", out=out / name, progress=False, **options)


def accuracy(folder, out):
    for name in MODELS:
        seconds, model = trained(folder, out, name)["seconds"], textspar.load(out / name)
        rows = examples.read(folder / name.split("-")[0] / "test.csv.gz", {}).examples
        figures = evaluate(model, [row.input for row in rows], [model.labels.index(row.label) for row in rows])
        print(
            name, f"{seconds:.0f} s", *(f"{key} {value:.3f}" for key, value in figures.items()), sep=" | ", flush=True
        )


def epoch_seconds(model, data, defenses, **options):
    with tempfile.TemporaryDirectory() as scratch:
        result = textspar.harden(model, data, defenses, out=f"{scratch}/m", progress=False, **options)
    return [epoch["seconds"] for epoch in result["history"]]


def epochs(folder, out):
    for model, data, rows, defenses in (
        (MINILM, SST2, 500, ("wladl", "mi4d")),
        ("cnn", "agnews/train.csv.gz", 5000, ("wladl",)),
    ):
        seconds = {defense: [] for defense in ("none", *defenses)}
        for _ in range(2):
            for defense, times in seconds.items():
                times.append(epoch_seconds(model, folder / data, defense, n=rows, epochs=1)[0])
        print(
            model,
            *(f"{each} {median(seconds[each]) / median(seconds['none']):.2f} x" for each in defenses),
            sep=" | ",
            flush=True,
        )


def default(folder, out):
    """Whole runs, as in studies/cpu/default-defense.toml: the first epoch also pays for each word's candidates."""
    for data in (SST2, "agnews/train.csv.gz"):
        plain, hardened = (
            sum(epoch_seconds(MINILM, folder / data, defenses, n=3000, epochs=2, max_length=64))
            for defenses in ("none", None)
        )
        print(f"{data} | none {plain:.0f} s | default {hardened / plain:.2f} x", flush=True)


def vat(folder, out):
    data, glove = folder / "agnews/train.csv.gz", str(folder / "glove/glove.6B.50d.top100k.txt.gz")
    trained(folder, out, "agnews-bilstm")
    textspar.harden(
        "bilstm", data, "none", out=out / "agnews-bilstm-paper", preset="wladl-paper", vectors=glove, progress=False
    )
    for name in ("agnews-bilstm", "agnews-bilstm-paper"):
        network = textspar.load(out / name).inner.network
        rows = [Row(row.input, network.labels.index(row.label)) for row in examples.read(data, {}).examples]
        made = adversarial.successes(Training(network, rows), "pwws", round(adversarial.VAT.share * len(rows)))
        print(f"{name} | {len(made['rows']) / made['seconds']:.1f} successes a second", flush=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (accuracy, epochs, default, vat)}
    for name in sys.argv[3:] or jobs:
        jobs[name](Path(sys.argv[1]), Path(sys.argv[2]))
