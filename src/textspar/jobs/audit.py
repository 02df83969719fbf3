"""`audit`."""

import json
import time
from functools import partial
from typing import Any

from textspar.attacks.choice import Attacks
from textspar.core import files, progress
from textspar.jobs.auditing import resume
from textspar.jobs.auditing.description import describe, helper_revisions, invocation
from textspar.jobs.auditing.execution import AttackRunner
from textspar.jobs.auditing.job import Job, read_job
from textspar.jobs.auditing.measurements import BEFORE_ATTACKS, TriedRemedy, measure
from textspar.jobs.auditing.plan import make_plan
from textspar.jobs.auditing.spending import PaidRunner
from textspar.jobs.load import opened
from textspar.jobs.report import save_reports
from textspar.records import run_folder
from textspar.reports import gates
from textspar.reports.audit import Audit
from textspar.settings.audit import AuditSettings, GateSettings
from textspar.settings.data import DataOptions
from textspar.settings.declaration import takes
from textspar.settings.model import ModelOptions


@takes(AuditSettings, GateSettings, DataOptions, ModelOptions)
def audit(model: Any, data: Any, attacks: Attacks = None, **options: Any) -> Audit:
    """Attack a model on a sample of labelled rows, and measure how its accuracy holds.

    Args:
        model: Anything that `load` opens.
        data: A file, a folder, `hf:NAME:SPLIT`, a list of (text, label), a data frame or a data set.
        attacks: Names such as "pwws:max_share=0.2", or `Attack` objects. Default: the standard suite.
            "none" scores every row as it is.

    Returns:
        The figures, and the result of each attack on each row. With `out` they are also saved, and the same call
        resumes a killed run. `passed` says whether every gate passed.

    Examples:
        >>> def spam(texts):
        ...     return [0.9 if "prize" in text else 0.1 for text in texts]
        >>> rows = [("claim your prize", "spam"), ("see you soon", "ham")]
        >>> audit = textspar.audit(spam, rows, ["typos"], labels="ham,spam")
        >>> audit.clean_accuracy, audit.accuracy_under_attack
        (1.0, 0.5)
    """
    started = time.perf_counter()
    job = read_job(model, data, attacks, options)
    loaded = opened(model, job.setup.options, job.settings.language)
    runner = PaidRunner(job, loaded) if job.pays_for(loaded) else AttackRunner(job, loaded)

    with runner.preparing() as victim, progress.waiting("Scoring unedited rows", job.settings.progress):
        plan = make_plan(job, victim)
        run = describe(plan, measure(plan, BEFORE_ATTACKS))
    run["about"]["invocation"] = invocation(plan, data, attacks)

    with run_folder.open_log(run, job.out, partial(resume.take_over, plan, run)) as log:
        run["seconds"].setdefault("", time.perf_counter() - started)
        runner.attack(plan, log)
        run["about"]["revisions"] = helper_revisions(job)  # the attacks may have fetched some
        run["about"] = {**run["about"], **measure(plan, [TriedRemedy(log)])}
        return _conclude(job, log)


def _conclude(job: Job, log: run_folder.Log) -> Audit:
    """Sum the run up, judge its gates, and save it."""
    log.tidy()
    result = Audit.of(log.run, log.results)
    judged = gates.judge(result, job.gates, job.baseline)
    if judged:
        result.summary["gates"] = log.run["about"]["gates"] = judged
        log.save_run()
    if job.out:
        files.write_atomically(job.out / "summary.json", json.dumps(result.summary, indent=2) + "\n")
        save_reports(result, job.out, job.baseline, job.settings.quote)
    return result
