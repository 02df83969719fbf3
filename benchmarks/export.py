"""Installs exported packages in fresh environments, and measures them: python benchmarks/export.py DATA [CASE ...]

It needs a package index.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from saving import FOLDER, save

import textspar

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ALONE = """
import importlib.util, sys, measured
assert not any(map(importlib.util.find_spec, ["torch", "transformers", "textspar"]))
print(measured.load().predict(sys.argv[1:])[0])
"""


def hardened(case, data, scratch):
    """The model behind `restore`, and the file of texts to check it on."""
    out = scratch / "model"
    if case == "scikit-learn":
        script = Path(__file__).parent.parent / "examples/train_spam_filter.py"
        subprocess.run([sys.executable, script.absolute(), data / "sms-spam/spam.csv"], cwd=scratch, check=True)
        textspar.harden(scratch / "filter.joblib", scratch / "train.csv", "restore", out=out, allow_pickle=True)
        return out, scratch / "test.csv"
    if case in ("cnn", "bilstm"):
        textspar.harden(case, data / "sst2/train-sentences.csv.gz", "restore", out=out, epochs=1, vectors="learned")
    else:
        textspar.harden(DISTILBERT, None, "restore", out=out)
    return out, data / "sst2/test.csv.gz"


def megabytes(folder):
    return sum(os.lstat(path).st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def measure(case, data, scratch):
    model, texts = hardened(case, data, scratch)
    found = textspar.export(model, name="measured", out=scratch, data=texts, int8=case.endswith("int8"))
    venv.create(env := scratch / "env", symlinks=True)  # without pip, which a deployed package does not need
    empty = megabytes(env)
    install = [sys.executable, "-m", "pip", "--python", env / "bin/python", "install", "-q"]
    subprocess.run([*install, f"{found['wheel']}[serve]"], check=True)
    size, text = megabytes(env) - empty, "a w0nderful pr1ze"
    answer = subprocess.check_output([env / "bin/python", "-I", "-c", ALONE, text], text=True).strip()
    assert [answer] == textspar.load(model).predict([text])
    return {
        "wheel_mb": found["wheel_bytes"] / 1e6,
        "installed_mb": size,
        "estimated_mb": found["installed_bytes"] / 1e6,
        **found["check"],
    }


if __name__ == "__main__":
    earlier = FOLDER / "export.json"
    packages = json.loads(earlier.read_bytes())["packages"] if earlier.exists() else {}
    for case in sys.argv[2:] or ["scikit-learn", "cnn", "bilstm", "distilbert", "distilbert-int8"]:
        with tempfile.TemporaryDirectory() as scratch:
            packages[case] = measure(case, Path(sys.argv[1]).absolute(), Path(scratch))
        save("export", "packages", packages)
