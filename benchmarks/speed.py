"""Measures the search against its targets. Each case is saved as it ends, and the ratios are printed last.

usage: python benchmarks/speed.py DATA_FOLDER PEER_ENVIRONMENT [--quick] [CASE[=ROWS] ...]

With no case named, all run. `--quick` takes fewer rows and leaves out the slowest cases.
"""

import argparse
import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import scaling
import suite
from cases import HERE, SST2, read_job, timed
from saving import FOLDER, save

RELEASE = "70d1715"
THREATS = ["synonyms", "typos", "unicode"]
IMDB = {"model": "distilbert", "file": "imdb/test.csv.gz", "words": (180, 220)}
CHEAP = SST2 | {"model": "cheap"}


def against_the_release(job, peer):
    job = job | {"tool": "textspar", "attack": THREATS}
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "-C", HERE.parent, "archive", RELEASE, "src"])
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        now, then = timed(job, peer), timed(job, peer, Path(old) / "src")
    return {
        "seconds": now["seconds"],
        "other_seconds": then["seconds"],
        "ratio": then["seconds"] / now["seconds"],
        "successes": now["successes"],
        "other_successes": then["successes"],
        "backend": now["backend"],
    }


def against_textattack(job, peer):
    """Our time is that at which we have as many successes as TextAttack has at its end."""
    job = job | {"attack": "pwws"}
    ours, theirs = timed(job | {"tool": "spar"}, peer), timed(job | {"tool": "tuned"}, peer)
    wanted = theirs["successes"]
    seconds = ours["moments"][wanted - 1] if 0 < wanted <= len(ours["moments"]) else None
    return {
        "seconds": seconds,
        "whole_seconds": ours["seconds"],
        "other_seconds": theirs["seconds"],
        "ratio": seconds and theirs["seconds"] / seconds,
        "successes": len(ours["moments"]),
        "other_successes": wanted,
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
    "release-sentences": (against_the_release, SST2, 200, 30),
    "pwws-sentences": (against_textattack, SST2, 200, 30),
    **_for_each_threat("spar", suite.by_spar, SST2, {"typos": 200}),
    "long-texts": (long_texts, {}, 1, 1),
    **_for_each_threat("cheap-black-box", suite.as_a_black_box, CHEAP, {"typos": 200, "unicode": 200}),
    "release-reviews": (against_the_release, IMDB, 15, 1),
    "pwws-reviews": (against_textattack, IMDB, 15, 1),
    **_for_each_threat("black-box", suite.as_a_black_box, SST2, {"typos": 20}),
    **_for_each_threat("others", suite.by_others, SST2, {}),
}


def ratios(saved):
    """From the saved cases: what was measured, on how many rows, the figure and its target."""
    for texts, faster, sooner in (("sentences", "3", "10 (25 with VNNI)"), ("reviews", "8", "50")):
        if case := saved.get(f"release-{texts}"):
            rows, now, then = case["rows"], case["successes"], case["other_successes"]
            yield f"Times as fast as {RELEASE}, on {texts}", rows, f"{case['ratio']:.1f}", faster
            for threat in THREATS:
                target = "none" if threat == "synonyms" else "no fewer"
                title = f"Successes against {RELEASE}'s, on {texts}, `{threat}`"
                yield title, rows, f"{now[threat]} against {then[threat]}", target
        if case := saved.get(f"pwws-{texts}"):
            found = f"successes: {case['successes']} against {case['other_successes']}"
            figure = f"{case['ratio']:.1f} ({found})" if case["ratio"] else f"none ({found})"
            yield f"Times sooner at the successes of TextAttack's PWWS, on {texts}", case["rows"], figure, sooner
    for threat in THREATS:
        ours, others = saved.get(f"spar-{threat}"), saved.get(f"others-{threat}")
        if ours and others and (rows := ours["rows"]) == others["rows"]:
            best = max((name for name in suite.SEARCHES if name in others), key=others.get)
            figure = f"{ours['spar']} against {others[best]} ({best})"
            yield f"Successes against the best published search, `{threat}`", rows, figure, "no fewer"
            yield (
                f"Of exhaustive search at one edit, `{threat}`",
                rows,
                _of(ours["one_edit"], others["exhaustive"]),
                "98%",
            )
    for prefix, model in (("", "DistilBERT"), ("cheap-", "character model")):
        for threat in THREATS:
            if case := saved.get(f"{prefix}black-box-{threat}"):
                rows, on = case["rows"], f"{model}, `{threat}`"
                points = 100 * abs(case["rounded"] - case["scores"]) / rows
                figure = f"{points:.1f} ({case['rounded']} successes against {case['scores']})"
                yield f"Points moved by rounding, {on}", rows, figure, "2 at most"
                title = f"Found with labels alone in {suite.LABEL_QUERIES} queries, {on}"
                yield title, rows, _of(case["labels"], case["scores"]), "80%"
    if case := saved.get("long-texts"):
        short, long = (case[str(words)] for words in scaling.SIZES)
        for title, key in (("the time", "seconds"), ("the characters scored", "characters")):
            yield f"Times {title}, for ten times the words", 1, f"{long[key] / short[key]:.1f}", "15 at most"


def _of(part, whole):
    return f"{part / whole:.1%} ({part} of {whole})" if whole else f"{part} of 0"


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
        table = ratios(json.loads((FOLDER / "speed.json").read_bytes()))
        save(
            "speed", "targets", [dict(zip(("measure", "rows", "figure", "target"), row, strict=True)) for row in table]
        )


if __name__ == "__main__":
    main()
