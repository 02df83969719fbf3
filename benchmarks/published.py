"""The published recipes against TextAttack's: the same rows, model and threads, one process after the other.

usage: python benchmarks/published.py DATA_FOLDER PEER_ENVIRONMENT
"""

import sys
from pathlib import Path

from cases import SST2, timed
from saving import save

IMDB = {"model": "distilbert", "file": "imdb/test.csv.gz", "words": (0, 100)}
NEWS = {"model": "cheap", "file": "agnews/test.csv.gz"}
# By the part of textattack.json in which they are saved: TextAttack's setting, and the cases.
PARTS = {
    "tuned": (
        "tuned",
        {
            "PWWS on DistilBERT": SST2 | {"attack": "pwws", "rows": 200},
            "DeepWordBug on DistilBERT": SST2 | {"attack": "deepwordbug", "rows": 200},
            "PWWS on a TF-IDF model": NEWS | {"attack": "pwws", "rows": 200},
        },
    ),
    "reviews": (
        "tuned",
        {
            "PWWS on 2 reviews": IMDB | {"attack": "pwws", "rows": 2},
            "DeepWordBug on 3 reviews": IMDB | {"attack": "deepwordbug", "rows": 3},
        },
    ),
    "stock": (
        "stock",
        {
            "PWWS on 2 sentences": SST2 | {"attack": "pwws", "rows": 2},
            "DeepWordBug on 4 sentences": SST2 | {"attack": "deepwordbug", "rows": 4},
        },
    ),
}


def compared(job, tool, peer):
    ours = timed(job | {"tool": "textspar", "limit": job["model"] != "cheap"}, peer)
    theirs = timed(job | {"tool": tool}, peer)
    return {
        "seconds": round(ours["seconds"], 1),
        "peer_seconds": round(theirs["seconds"], 1),
        "ratio": round(theirs["seconds"] / ours["seconds"], 1),
        "times_the_limit": round(ours["seconds"] / ours["limit"], 2) if "limit" in ours else None,
        "peer_accuracy_under_attack": theirs["accuracy"],
        "peer_mean_queries": round(theirs["queries"], 1),
    }


if __name__ == "__main__":
    folder, peer = sys.argv[1], Path(sys.argv[2]).absolute()
    for part, (tool, jobs) in PARTS.items():
        save("textattack", part, {name: compared(job | {"folder": folder}, tool, peer) for name, job in jobs.items()})
