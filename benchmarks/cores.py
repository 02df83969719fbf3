"""An attack in one process and on all cores: its time, its first result, and how near the bar's estimate comes.

usage: python benchmarks/cores.py NAME MODEL DATA ATTACK ROWS [ONLY_LABEL]

One process still has a thread on each core for a network. It runs second, so any cache is to its advantage.
"""

import sys
from time import monotonic
from unittest.mock import patch

from saving import save

import textspar
from textspar.core import progress
from textspar.engine.workers import cores
from textspar.jobs.auditing.execution import AttackRunner


def timed(model, data, attack, rows, label, workers):
    marks, estimates, count, run = {}, [], progress._TimeLeft.count, AttackRunner.attack

    def counted(time_left, steps):
        count(time_left, steps)
        left = rows - len(marks["log"].results)
        estimates.append((monotonic(), time_left.seconds(left), left))

    def attacked(runner, plan, log):
        marks.update(log=log, start=monotonic())
        run(runner, plan, log)

    began = monotonic()
    with patch.object(progress._TimeLeft, "count", counted), patch.object(AttackRunner, "attack", attacked):
        audit = textspar.audit(model, data, attack, n=rows, only_label=label, workers=workers, progress=False)
    end = estimates[-1][0]
    quarters = [next(each for each in estimates if each[2] <= rows * share) for share in (0.75, 0.5, 0.25)]
    return audit.results, {
        "seconds_before_the_attack": round(marks["start"] - began, 2),
        "seconds": round(end - marks["start"], 2),
        "seconds_to_first_result": round(estimates[0][0] - marks["start"], 2),
        "seconds_left_at_each_quarter": [{"said": said, "true": round(end - at, 1)} for at, said, _ in quarters],
    }


if __name__ == "__main__":
    name, model, data, attack, rows, *label = sys.argv[1:]
    case = model, data, attack, int(rows), label[0] if label else None
    results, several = timed(*case, workers=None)
    print(several, flush=True)
    expected, one = timed(*case, workers=1)
    found = {"attack": attack, "rows": int(rows), "cores": cores(), "all_cores": several, "one_process": one}
    found["speedup"] = round(one["seconds"] / several["seconds"], 2)
    found["rows_that_differ"] = sum(each != other for each, other in zip(results, expected, strict=True))
    save("cores", name, found)
