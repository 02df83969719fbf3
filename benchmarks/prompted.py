"""A small instruction model on SST-2's validation rows, with and without restore: prompted.py DATA [ROWS]."""

import sys
from pathlib import Path

from saving import save

import textspar

MODEL = Path(__file__).parent.parent / "examples/prompted.toml"
ATTACKS, QUERIES = ["disguises", "typos"], 40


def measure(data, rows, layers):
    audit = textspar.audit(MODEL, data, ATTACKS, n=rows, queries=QUERIES, layers=layers, progress=False)
    figures = {"clean": audit.clean_accuracy}
    for name, attack in audit.summary["attacks"].items():
        figures[name] = attack["accuracy_under_attack"]
        figures[f"{name}_interval"] = attack["accuracy_under_attack_interval"]
    return figures


if __name__ == "__main__":
    data, rows = Path(sys.argv[1]) / "sst2/validation.csv.gz", int(sys.argv[2]) if sys.argv[2:] else 20
    models = {"As it is": measure(data, rows, []), "Behind restore": measure(data, rows, ["restore"])}
    save("prompted", "sst2", {"rows": rows, "queries": QUERIES, "models": models})
