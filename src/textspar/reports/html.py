"""Self-contained pages. Templates escape everything, and the page's script sets only `textContent`."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2
from markupsafe import escape

from textspar.core.text import visible
from textspar.reports import wording
from textspar.reports.audit import Audit
from textspar.reports.compare import compare

_MOST_EDITS = 12  # on the curve's axis


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textspar.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.globals["wording"] = wording
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _curves(summary: Mapping[str, Any]) -> dict[str, list[float]]:
    curves = {name: entry["curve"] for name, entry in summary["attacks"].items() if entry["curve"]}
    if len(curves) > 1:
        curves["worst case"] = summary["curve"]
    length = min(max([2, *map(len, curves.values())]), _MOST_EDITS + 1)
    return {name: (curve + curve[-1:] * length)[:length] for name, curve in curves.items()}


def _run(name: str, audit: Audit) -> dict[str, Any]:
    edits = [edit for result in audit.results for edit in result.edits if edit["old"]]
    words = [
        (word, count, list(dict.fromkeys(edit["new"] for edit in edits if edit["old"].strip().lower() == word))[:4])
        for word, count in Counter(edit["old"].strip().lower() for edit in edits).most_common(12)
    ]
    return {"name": name, "summary": audit.summary, "curves": _curves(audit.summary), "words": words}


def page(audits: Mapping[str, Audit]) -> str:
    examples = [
        [
            result.status,
            visible(f"{name + ' · ' if len(audits) > 1 else ''}row {result.row} · {result.attack} · {result.label}")
            + visible(f" → {result.predicted}" if result.predicted not in (None, result.label) else ""),
            [text if kind == "same" else [kind, text] for kind, text in result.pieces()],
        ]
        for name, audit in audits.items()
        for result in audit.results
    ]
    runs = [_run(name, audit) for name, audit in audits.items()]
    return render("report.html", runs=runs, examples=examples, comparison=compare(audits) if len(audits) > 1 else None)


def framed(html: str) -> str:
    """A page inside a notebook, kept apart from the notebook's own styles and scripts."""
    return f'<iframe sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="{escape(html)}"></iframe>'
