"""textspar against TextAttack: the same rows, model and threads, one process after the other.

usage: python benchmarks/speed.py DATA_FOLDER PEER_ENVIRONMENT [CASE ...]

Seconds are those of attacking, with the model loaded; `process` adds imports and loading.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
SST2 = {"model": "distilbert", "file": "sst2/validation.csv.gz", "rows": 200}
IMDB = {"model": "distilbert", "file": "imdb/test.csv.gz", "longest": 100}
BOTH = ("textspar", "tuned", "exact")
# Each case's settings, and the tools that run it. Ratios are to the first.
CASES = {
    "sst2-deepwordbug": (SST2 | {"attack": "deepwordbug", "limit": True}, BOTH),
    "sst2-pwws": (SST2 | {"attack": "pwws", "limit": True}, BOTH),
    "imdb-deepwordbug": (IMDB | {"attack": "deepwordbug", "rows": 3, "limit": True}, BOTH),
    "imdb-pwws": (IMDB | {"attack": "pwws", "rows": 2, "limit": True}, BOTH),
    "stock-deepwordbug": (SST2 | {"attack": "deepwordbug", "rows": 4}, ("textspar", "stock")),
    "stock-pwws": (SST2 | {"attack": "pwws", "rows": 2}, ("textspar", "stock")),
    "cheap-pwws": (
        {"model": "cheap", "file": "agnews/test.csv.gz", "rows": 200, "attack": "pwws"},
        ("textspar", "tuned"),
    ),
    "textfooler": (SST2 | {"attack": "textfooler"}, ("textspar",)),
    "bert-attack": (SST2 | {"attack": "bert-attack"}, ("textspar",)),
    "standard": (SST2 | {"attack": "standard"}, ("textspar",)),
    "memory-200": (SST2 | {"attack": "deepwordbug", "file": "sst2/train.csv.gz"}, ("textspar",)),
    "memory-2000": (SST2 | {"attack": "deepwordbug", "file": "sst2/train.csv.gz", "rows": 2000}, ("textspar",)),
}


def run(job, peer):
    threads = str(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())
    environment = os.environ | {
        "OMP_NUM_THREADS": threads,
        "TA_CACHE_DIR": str(peer / "cache"),
        "NLTK_DATA": str(peer / "nltk_data"),
    }
    command = (
        [peer / "bin/python", HERE / "peer.py"]
        if job["tool"] in ("tuned", "stock")
        else [sys.executable, HERE / "ours.py"]
    )
    start = time.perf_counter()
    done = subprocess.run([*command, json.dumps(job)], env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    figures = json.loads(done.stdout.splitlines()[-1])
    return figures | {"process": time.perf_counter() - start - figures.get("untimed", 0)}


def main(folder, peer, names):
    print(
        "| case | tool | seconds | ratio | process | queries | tokens | peak GB | under attack | notes |\n"
        + "| --- " * 10
        + "|"
    )
    for name in names or CASES:
        settings, tools = CASES[name]
        ours = None
        for tool in tools:
            got = run(
                settings | {"tool": tool, "folder": folder, "limit": tool == "textspar" and settings.get("limit")}, peer
            )
            ours, notes = ours or got, [got.get("backend", "")]
            if "limit" in got:
                notes.append(f"{got['seconds'] / got['limit']:.2f} x the limit")
            if got.get("helper_seconds"):
                notes.append(f"helpers {got['helper_seconds']:.0f} s, victim {got['victim_seconds']:.0f} s")
            if len(got.get("by_attack", ())) > 1:
                notes.append(str(got["by_attack"]))
            cells = (
                f"{name} | {tool} | {got['seconds']:.1f} | {got['seconds'] / ours['seconds']:.1f} | "
                f"{got['process']:.0f} | "
                f"{got['queries']:.1f} | {got['tokens']:,} | {got['memory']:.2f} | {got['accuracy']:.3f}"
            )
            print(f"| {cells} | {', '.join(notes)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute(), sys.argv[3:])
