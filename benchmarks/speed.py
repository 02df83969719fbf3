"""Times the suite's search and counts its successes, beside other searches. Each case is saved as it ends.

usage: python benchmarks/speed.py DATA_FOLDER PEER_ENVIRONMENT [--quick] [CASE[=ROWS] ...]

With no case named, all run. `--quick` takes fewer rows and leaves out the slowest cases.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import scaling
import suite
from cases import SST2, cores, read_job, timed
from saving import FOLDER, save

THREATS = ["synonyms", "typos", "unicode"]
IMDB = {"model": "distilbert", "file": "imdb/test.csv.gz", "words": (180, 220)}
CHEAP = SST2 | {"model": "cheap"}


def against_textattack(job, peer):
    """The ratio is of the whole runs, and counts only if ours has as many successes."""
    job = job | {"attack": "pwws"}
    ours, theirs = timed(job | {"tool": "spar"}, peer), timed(job | {"tool": "tuned"}, peer)
    successes = ours["successes"]["pwws"]
    return {
        "cores": cores(),
        "seconds": ours["seconds"],
        "other_seconds": theirs["seconds"],
        "other_time": "at least" if job.get("bounded") else "measured",
        "ratio": theirs["seconds"] / ours["seconds"] if successes >= theirs["successes"] else None,
        "successes": successes,
        "other_successes": theirs["successes"],
    }


def counted(count, job, _):
    return count(suite.model_named(job["model"], job["folder"]), read_job(job), job["threat"])


def long_texts(job, _):
    return scaling.long_texts(job["folder"])


def _for_each_threat(name, count, job, quick):
    return {
        f"{name}-{threat}": (partial(counted, count), job | {"threat": threat}, 200, quick.get(threat, 0))
        for threat in THREATS
    }


# How each case is measured, on what, and its rows: in full, and with --quick.
CASES = {
    "pwws-sentences": (against_textattack, SST2, 200, 30),
    **_for_each_threat("spar", suite.by_spar, SST2, {"typos": 200}),
    "long-texts": (long_texts, {}, 1, 1),
    **_for_each_threat("cheap-black-box", suite.as_a_black_box, CHEAP, {"typos": 200, "unicode": 200}),
    "pwws-reviews": (against_textattack, IMDB | {"bounded": True}, 15, 1),
    **_for_each_threat("black-box", suite.as_a_black_box, SST2, {"typos": 20}),
    **_for_each_threat("others", suite.by_others, SST2, {}),
}


def searches(saved):
    """For each threat model that both sides ran on the same rows: our successes beside those of the other searches."""
    table = {}
    for threat in THREATS:
        ours, others = saved.get(f"spar-{threat}"), saved.get(f"others-{threat}")
        if ours and others and ours["rows"] == others["rows"]:
            best = max(others[name] for name in suite.SEARCHES if name in others)
            table[threat] = ours | {"best_published": best, "exhaustive": others["exhaustive"]}
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("peer", type=Path)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_intermixed_args()
    chosen = dict(each.partition("=")[::2] for each in arguments.cases or CASES)
    if unknown := chosen.keys() - CASES.keys():
        parser.error(f"there is no case {', '.join(unknown)}")
    try:
        for name, given in chosen.items():
            measure, job, full, quick = CASES[name]
            if rows := int(given or (quick if arguments.quick else full)):
                figures = measure(job | {"folder": arguments.data, "rows": rows}, arguments.peer.absolute())
                save("speed", name, {"rows": rows, **figures})
    finally:  # after Ctrl-C too
        save("speed", "searches", searches(json.loads((FOLDER / "speed.json").read_bytes())))


if __name__ == "__main__":
    main()
