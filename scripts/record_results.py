"""Prints a digest of every attack's results, and of a short training with every defense, on the tests' tiny models.

usage: python scripts/record_results.py > before.txt; change the code; run it again, and compare.

A change that is not meant to alter behaviour must leave every line as it was.
"""

import contextlib
import hashlib
import json
import sys
import tempfile
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import toy
from support import QUICK_DEFENSES, ROWS, make_transformer, quick_attacks

import textspar


def show(name, content):
    print(name, hashlib.sha256(content).hexdigest()[:16], flush=True)


def record(folder):
    tiny = {kind: str(make_transformer(kind, folder / kind)) for kind in ("bert", "masked", "gpt2")}
    options = {"epochs": 6, "learning_rate": 3e-3, "batch_size": 16, "progress": False}
    textspar.harden(tiny["bert"], ROWS, "none", out=folder / "trained", **options)
    for name, attack in {**quick_attacks(tiny), "typos": "typos"}.items():
        for kind, model in (("function", toy.model), ("bert", folder / "trained")):
            results = textspar.audit(model, ROWS, attack, n=8, progress=False).results
            show(f"{name} on {kind}", json.dumps([vars(result) for result in results]).encode())
    for name, defense in QUICK_DEFENSES.items():
        for kind, more in (("bert", {}), ("cnn", {"vectors": "learned"}))[: 1 if name == "mi4d" else 2]:
            out = folder / f"{kind}-{name}"
            textspar.harden(tiny.get(kind, kind), ROWS[:40], defense, out=out, epochs=2, progress=False, **more)
            layers = json.dumps(json.loads((out / "textspar.json").read_bytes())["layers"])
            answers = textspar.load(out).predict_proba([text for text, _ in ROWS[:8]], seed=0)
            show(f"{name} on {kind}", (out / "model.safetensors").read_bytes() + layers.encode() + answers.tobytes())


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record(Path("tiny"))  # a helper model's path is part of an attack's name, and so of its seed
