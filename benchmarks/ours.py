"""One timed textspar run; `cases.timed` starts it and reads the JSON it prints."""

import json
import sys
import time
from dataclasses import replace

from cases import DISTILBERT, cheap_model, read_job, report

import textspar
from textspar.attacks import recipes
from textspar.parts import Sieve


def spar_with_the_candidates_of_pwws():
    return replace(recipes.pwws(), search=Sieve(), prune=True)


def main(job, rows):
    cheap = job["model"] == "cheap"
    model = textspar.load(
        cheap_model(job["folder"]) if cheap else DISTILBERT, precision="exact" if job["tool"] == "exact" else "fast"
    )
    backend, forwarded = model.inner.backend(), []
    attack = spar_with_the_candidates_of_pwws() if job["tool"] == "spar" else job["attack"]
    if not cheap:  # word lists are read, and helper models converted, before the clock starts
        textspar.audit(model, [("a good film", "positive"), ("a big mess", "negative")], attack, progress=False)
    if job.get("limit"):
        runner = model.inner.fast
        model.inner.fast = replace(runner)
        model.inner.fast._run = lambda batch, *rest: forwarded.extend(batch) or runner._run(batch, *rest)
    start = time.perf_counter()
    workers = {"workers": 1} if job.get("limit") else {}  # what a worker process forwards cannot be noted here
    audit = textspar.audit(model, rows, attack, n="all", progress=False, **workers)
    seconds, summary = time.perf_counter() - start, audit.summary
    usage = {
        key: sum(each.get(key, 0) for each in summary["usage"].values())
        for key in ("forward_tokens", "exact_tokens", "helper_seconds", "victim_seconds")
    }
    more = {
        "backend": backend,
        **usage,
        "successes": {
            name: sum(result.attack == name and result.status == "fooled" for result in audit.results)
            for name in summary["attacks"]
        },
    }
    if forwarded:  # the limit: the back end alone on the distinct sequences, all known in advance
        distinct = sorted(set(forwarded), key=lambda row: (len(row.ids), row))
        timed = [
            row for at, row in enumerate(distinct) if len(distinct) < 2000 or at // 100 % 5 == 2
        ]  # a fifth, in whole runs
        start = time.perf_counter()
        runner(timed)
        part = time.perf_counter() - start
        more["limit"] = part * sum(len(row.ids) for row in distinct) / sum(len(row.ids) for row in timed)
    queries = sum(each["mean_queries"] for each in summary["attacks"].values())
    report(seconds, summary["accuracy_under_attack"], queries, usage["forward_tokens"] + usage["exact_tokens"], **more)


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    main(job, read_job(job))
