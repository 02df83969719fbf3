"""Four published attacks on DistilBERT, and the first 200 rows of SST-2's validation set.

usage: python benchmarks/attacks.py DATA_FOLDER
"""

import sys
from pathlib import Path

from saving import save

import textspar

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ATTACKS = ["deepwordbug", "pwws", "textfooler", "bert-attack"]
KEYS = ("clean_accuracy", "accuracy_under_attack", "success_rate", "mean_queries")

if __name__ == "__main__":
    found = textspar.audit(MODEL, Path(sys.argv[1]) / "sst2/validation.csv.gz", ATTACKS, first=True).summary["attacks"]
    save("attacks", "distilbert", {name: {key: found[name][key] for key in KEYS} for name in ATTACKS})
