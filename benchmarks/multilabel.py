"""Trains and audits multi-label models on GoEmotions: python benchmarks/multilabel.py DATA [CASE ...]

Thresholds are tuned on the validation file, and the test file is audited. It takes about five minutes.
"""

import sys
import tempfile
from pathlib import Path

from saving import save
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import textspar

READ = {"label_separator": "|", "progress": False}
ATTACKS = ["typos", "disguises"]
CASES = ("linear", "cnn")


def train(case, data, out):
    options = {"out": out, "validation": data / "validation.csv.gz", **READ}
    if case == "cnn":
        return textspar.harden("cnn", data / "train.csv.gz", "none", vectors="learned", epochs=2, **options)
    linear = make_pipeline(TfidfVectorizer(min_df=2), OneVsRestClassifier(LogisticRegression(solver="liblinear")))
    return textspar.harden(linear, data / "train.csv.gz", "none", **options)


def measure(case, data, out):
    trained = train(case, data, out)
    run = textspar.audit(out, data / "test.csv.gz", ATTACKS, n=200, **READ)
    summary, several = run.summary, run.summary["multi_label"]
    right = summary["examples"] - summary["outcomes"]["misclassified"]
    keys = ("threshold", "evasion_rate", "false_positive_rate")
    heads = {
        name: {"rows": sum(head["outcomes"].values()), "missed": head["outcomes"]["misclassified"]}
        | {key: head[key] for key in keys}
        for name, head in several["heads"].items()
    }
    return {
        "validation_f1": trained["metrics"]["weighted_f1"],
        "rows": summary["examples"],
        "right": right,
        "lose_one": summary["outcomes"]["fooled"],
        "lose_all": several["all_labels"]["outcomes"]["fooled"],
        "with_several": len({each.row for each in run.results if len(each.held) > 1}),
        "any_false_label": several["any_label"]["false_positive_rate"],
        "commonest": dict(sorted(heads.items(), key=lambda pair: -pair[1]["rows"])[:6]),
        "warnings": [each["code"] for each in trained["warnings"] + summary["warnings"]],
    }


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            save("multilabel", name, measure(name, Path(sys.argv[1]) / "goemotions", Path(scratch) / "model"))
