"""A run for a CI system: Markdown for a pull request, and JUnit XML."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import regex

from textspar.core.text import fields_of, visible
from textspar.records.result import Result
from textspar.reports import wording
from textspar.reports.audit import Audit
from textspar.reports.verdict import unattacked

_SHOWN_ROWS, _LONGEST = 5, 200
_MARKUP = regex.compile(r"[\\`*_\[\]<>|&~$#]")
_LINKS = regex.compile(r"\S*(?:@|://|www\.|#\d)\S*", regex.I)  # GitHub acts on these even when they are escaped


def _line(text: str) -> str:
    return regex.sub(r"\s+", " ", visible(text)).strip()


def _code(text: str) -> str:
    """A code span for a table's cell. Nothing in one is markup, a link or a mention."""
    text = _line(text)
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]} […]"
    fence = "`" * (1 + max(map(len, regex.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}".replace("|", "\\|")


def _prose(text: str) -> str:
    parts = regex.split(f"({_LINKS.pattern})", _line(text), flags=regex.I)
    return "".join(_code(part) if at % 2 else _MARKUP.sub(r"\\\g<0>", part) for at, part in enumerate(parts))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _figures(audit: Audit) -> str:
    summary, attacked = audit.summary, not unattacked(audit.summary)
    figures = [("Clean accuracy", wording.with_interval(summary, "clean_accuracy"))]
    figures += [("Accuracy under attack", wording.with_interval(summary, "accuracy_under_attack"))] * attacked
    if "filter" in summary:
        figures.append(("False positives", wording.with_interval(summary["filter"], "false_positive_rate")))
    if flag := summary.get("flag"):
        figures += [("Right or flagged under attack", wording.with_interval(flag, "right_or_flagged"))] * attacked
        figures.append(("Honest texts flagged", wording.with_interval(flag, "honest_flag_rate")))
    return _table(["Figure", "Value", "95% interval"], [[name, *shown] for name, shown in figures if shown[1]])


def markdown(audit: Audit, lost: Sequence[Result] = ()) -> str:
    """`lost` are the rows that were right in a baseline."""
    summary, gates = audit.summary, audit.summary.get("gates", [])
    failed = sum(not gate["passed"] for gate in gates)
    state = (
        f"{failed} of {len(gates)} checks failed" if failed else "every check passed" if gates else "no gate was set"
    )
    parts = [
        f"### textspar: {state}",
        f"Model {_code(summary['model'])} on {summary['examples']} rows of {_code(summary['data'])}.",
        _prose(summary["verdict"]["text"]),
        _figures(audit),
    ]
    if gates:
        rows = [[_prose(g["name"]), "passed" if g["passed"] else "**failed**", _prose(g["message"])] for g in gates]
        parts.append(_table(["Check", "Result", "Why"], rows))
    if lost:
        rows = [
            [str(each.row), _prose(each.attack if each.adversarial else "no edit"), _prose(str(each.predicted)),
             _code(" ‖ ".join(fields_of(each.adversarial or each.original)))]
            for each in lost[:_SHOWN_ROWS]
        ]  # fmt: skip
        parts.append(f"{len(lost)} row(s) that the baseline got right are now wrong. The first {len(rows)}:")
        parts.append(_table(["Row", "Attack", "Answer", "Text"], rows))
    parts += [f"Warning: {_prose(warning['message'])}" for warning in summary["warnings"]]
    return "\n\n".join(parts) + "\n"


def _xml(text: str) -> str:
    return regex.sub("[\ufffe\uffff]", "\ufffd", visible(text))


def junit(audit: Audit) -> str:
    """A test case for each gate. Rows that ended in errors add one, since they fail the command too."""
    summary, gates = audit.summary, audit.summary.get("gates", [])
    cases = [(gate["name"], "system-out" if gate["passed"] else "failure", gate["message"]) for gate in gates]
    cases = cases or [("gates", "skipped", f"No gate was set. {summary['verdict']['text']}")]
    cases += [("every row answered", "error", w["message"]) for w in summary["warnings"] if w["code"] == "errors"]
    kinds = [kind for _, kind, _ in cases]
    counts = {"tests": len(cases), "skipped": kinds.count("skipped"), "time": summary["seconds"]}
    counts |= {"failures": kinds.count("failure"), "errors": kinds.count("error")}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()})
    suite.set("name", _xml(f"textspar audit of {summary['model']}"))
    for name, kind, message in cases:
        case = SubElement(suite, "testcase", classname="textspar", name=_xml(name))
        SubElement(case, kind, {} if kind == "system-out" else {"message": _xml(message)}).text = _xml(message)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
