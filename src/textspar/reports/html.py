"""Self-contained pages. Templates escape everything, and the page's script sets only text."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import jinja2
from markupsafe import escape

from textspar.core.text import visible
from textspar.records.result import Result
from textspar.records.run import Summary
from textspar.reports import changes, examples, lead, multilabel, tricks, wording
from textspar.reports.advice import Step, advice
from textspar.reports.audit import Audit
from textspar.reports.compare import WORST, compare
from textspar.reports.examples import Entry, Shown
from textspar.reports.verdict import unattacked

_MOST_EDITS = 12  # on the curve's axis


class _Run(NamedTuple):
    name: str
    summary: Summary
    lead: lead.Lead
    flag: list[str]
    tricks: list[tricks.Trick]
    families: list[tricks.Family]
    words: list[tricks.Word]
    steps: list[Step]
    curves: dict[str, list[float]]
    featured: list[Entry]


class _Filter(NamedTuple):
    key: str
    label: str
    options: dict[str, str]  # from value to words; the first is chosen, and "" stands for any


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textspar.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"wording": wording, "lead": lead, "changes": changes, "examples": examples}
    environment.globals["multilabel"] = multilabel
    environment.tests["unattacked"] = unattacked
    environment.filters["shell"] = shlex.join
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def _curves(summary: Summary) -> dict[str, list[float]]:
    curves = {name: entry["curve"] for name, entry in summary["attacks"].items() if entry["curve"]}
    if len(curves) > 1:
        curves[WORST] = summary["curve"]
    length = min(max([0, *map(len, curves.values())]), _MOST_EDITS + 1)
    return {name: (curve + curve[-1:] * length)[:length] for name, curve in curves.items() if length > 1}


def _entry(result: Result, summary: Summary) -> Entry:
    keys = {"outcome": lead.ending(result, summary), "attack": result.attack, "class": result.label}
    if "flag" in summary:
        keys["flag"] = {None: "no edit worked", True: "marks the edit", False: "misses the edit"}[result.flagged]
    return Entry(keys, [Shown("", result, summary)])


def _run(name: str, audit: Audit) -> _Run:
    summary, results, ranked = audit.summary, audit.results, tricks.ranked(audit.summary, audit.results)
    best = tricks.best_examples(results, ranked[0].attack) if ranked else []
    return _Run(
        name,
        summary,
        lead.lead(summary, results),
        lead.flag_lines(summary, results),
        ranked,
        tricks.families(results),
        tricks.exploited_words(results),
        advice(summary, results),
        _curves(summary),
        [_entry(result, summary) for result in best],
    )


def _paired(audits: Mapping[str, Audit], compared: Sequence[changes.Changes]) -> Iterator[Entry]:
    first, base = next(iter(audits.items()))
    for each in compared:
        for figure, change, before, after in each.pairs:
            keys = {"change": change, "attack": changes.FIGURES.get(figure, figure), "class": before.label}
            shown = Shown(first, before, base.summary), Shown(each.name, after, audits[each.name].summary)
            yield Entry({**keys, "run": each.name}, shown)


def _filters(entries: Sequence[Entry]) -> Iterator[_Filter]:
    """Each offers only what there is. A filter with nothing to choose between is left out."""
    ordered = {"outcome": lead.ENDINGS.items(), "change": changes.CHANGES.items()}
    for key in entries[0].keys if entries else ():
        present = {entry.keys[key]: entry.keys[key] for entry in entries}
        if key in ordered:
            yield _Filter(key, key.title(), {**{k: words for k, words in ordered[key] if k in present}, "": "any"})
        elif len(present) > 1:
            # Rows that changed under each attack are there once more under all of them, so "any" would mislead.
            yield _Filter(key, key.title(), present if changes.FIGURES[WORST] in present else {"": "any", **present})


def page(audits: Mapping[str, Audit]) -> str:
    runs = [_run(name, audit) for name, audit in audits.items()]
    if len(runs) == 1:
        (audit,) = audits.values()
        entries = [_entry(result, audit.summary) for result in audit.results]
        template, values = "report.html", {}
    else:
        comparison = compare(audits)
        compared = list(changes.changes(audits, comparison))
        entries = list(_paired(audits, compared))
        template, values = "comparison.html", {"comparison": comparison, "compared": compared}
    shown = examples.examples(entries, [run.featured for run in runs])
    return render(template, runs=runs, shown=shown, filters=list(_filters(entries)), **values)


def framed(html: str) -> str:
    """A page inside a notebook, kept apart from the notebook's own styles and scripts."""
    return f'<iframe sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="{escape(html)}"></iframe>'
