"""`audit`."""

import json
import time
from functools import partial
from pathlib import Path
from typing import Any

from textspar.attacks import suite
from textspar.attacks.choice import Attacks, choose
from textspar.core import files
from textspar.core.specs import require
from textspar.data import examples
from textspar.data.examples import Data
from textspar.data.sampling import sample
from textspar.jobs.auditing import execution, resume
from textspar.jobs.auditing.plan import helper_revisions, plan
from textspar.jobs.auditing.setup import Setup, alphabet, field_index
from textspar.records import run_folder
from textspar.reports.audit import Audit
from textspar.reports.summary import summarise
from textspar.settings.audit import AuditSettings
from textspar.settings.data import DataOptions, LabelMap
from textspar.settings.declaration import split, takes
from textspar.settings.model import ModelOptions


@takes(AuditSettings, DataOptions, ModelOptions)
def audit(model: Any, data: Any, attacks: Attacks = None, **options: Any) -> Audit:
    """Attack a model on a sample of labelled rows, and measure how its accuracy holds.

    Args:
        model: Anything that `load` opens.
        data: A file, a folder, `hf:NAME:SPLIT`, a list of (text, label), a data frame or a data set.
        attacks: Names such as "pwws:max_share=0.2", or `Attack` objects. Default: the standard suite.

    Returns:
        The figures, and the result of each attack on each row. With `out` they are also saved, and the same call
        resumes a killed run.

    Examples:
        >>> def spam(texts):
        ...     return [0.9 if "prize" in text else 0.1 for text in texts]
        >>> rows = [("claim your prize", "spam"), ("see you soon", "ham")]
        >>> audit = textspar.audit(spam, rows, ["typos"], labels="ham,spam")
        >>> audit.clean_accuracy, audit.accuracy_under_attack
        (1.0, 0.5)
    """
    started = time.perf_counter()
    settings, data_options, model_options = split(options, AuditSettings, DataOptions, ModelOptions)
    out = None if settings.out is None else Path(settings.out)
    named = attacks or ([] if settings.replay else "standard")
    chosen = choose(named, _suite_version(out), settings.only_label is not None)
    table = examples.read(data, data_options)
    setup = _set_up(model, model_options, settings, table, data_options.get("label_map"))
    attacker = setup.attacker()
    rows, run = plan(setup, attacker, chosen, table)
    with (
        run_folder.open_log(run, out, partial(resume.take_over, run, setup, attacker.victim, chosen)) as log,
        execution.runner(setup, attacker, settings.ray) as run_attack,
    ):
        run["seconds"].setdefault("", time.perf_counter() - started)
        for each in chosen.values():
            execution.run(log, each.attack, rows, run_attack, attacker, settings.progress)
        run["about"]["revisions"] = helper_revisions(run["about"], settings)
        log.tidy()
        result = Audit(summarise(run, log.results), log.results)
        if out:
            _save(result, out)
    return result


def _suite_version(out: Path | None) -> int:
    """A stored run goes on with the version of the suite that it began with."""
    require(
        out is None or not files.holds_other_work(out, run_folder.RUN),
        f"{out} already holds other work. Choose another --out.",
    )
    return (
        run_folder.read(out)[0]["about"]["suite_version"]
        if out and (out / run_folder.RUN).exists()
        else suite.SUITE_VERSION
    )


def _set_up(model: Any, options: ModelOptions, settings: AuditSettings, table: Data, label_map: LabelMap) -> Setup:
    probes = [example.input for example in sample(table.examples, settings.n, settings.first, settings.seed)[:32]]
    letters = alphabet([example.input for example in table.examples[:2000]])
    return Setup(model, options, settings, probes, field_index(table, settings.edit), letters, table.classes, label_map)


def _save(result: Audit, out: Path) -> None:
    from textspar.reports import html

    files.write_atomically(out / "summary.json", json.dumps(result.summary, indent=2) + "\n")
    files.write_atomically(out / "report.html", html.page({str(out): result}))
