"""One timed textspar run; speed.py starts it and reads the JSON it prints."""

import json
import sys
import time
from dataclasses import replace

from cases import DISTILBERT, cheap_model, read_job, report

import textspar


def main(job, rows):
    cheap = job["model"] == "cheap"
    model = textspar.load(
        cheap_model(job["folder"]) if cheap else DISTILBERT, precision="exact" if job["tool"] == "exact" else "fast"
    )
    backend, forwarded = model.backend(), []
    if job.get("limit"):
        runner = model.fast
        model.fast = replace(runner)
        model.fast._run = lambda batch, *rest: forwarded.extend(batch) or runner._run(batch, *rest)
    start = time.perf_counter()
    summary = textspar.audit(model, rows, job["attack"], n="all", progress=False).summary
    seconds = time.perf_counter() - start
    usage = {
        key: sum(each.get(key, 0) for each in summary["usage"].values())
        for key in ("forward_tokens", "exact_tokens", "helper_seconds", "victim_seconds")
    }
    more = {
        "backend": backend,
        **usage,
        "by_attack": {name: each["accuracy_under_attack"] for name, each in summary["attacks"].items()},
    }
    if forwarded:  # the limit: the back end alone on the distinct sequences, all known in advance
        distinct = sorted(set(forwarded), key=lambda row: (len(row.ids), row))
        timed = [
            row for at, row in enumerate(distinct) if len(distinct) < 2000 or at // 100 % 5 == 2
        ]  # a fifth, in whole runs
        start = time.perf_counter()
        runner(timed)
        more["untimed"] = time.perf_counter() - start
        more["limit"] = more["untimed"] * sum(len(row.ids) for row in distinct) / sum(len(row.ids) for row in timed)
    queries = sum(each["mean_queries"] for each in summary["attacks"].values())
    report(seconds, summary["accuracy_under_attack"], queries, usage["forward_tokens"] + usage["exact_tokens"], **more)


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    main(job, read_job(job))
