"""An audit's summary, computed from its results alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein

from textspar.attacks.outcome import Result
from textspar.auditing import stats

FORMAT = 1
STATUSES = ("fooled", "held", "misclassified", "untested", "error")
SURVIVED = ("held", "untested")


def figure(name: str, measured: tuple[float | None, list[float] | None]) -> dict[str, Any]:
    return {name: measured[0], f"{name}_interval": measured[1]}


def by_row(results: Sequence[Result]) -> dict[int, list[Result]]:
    rows = defaultdict(list)
    for result in results:
        rows[result.row].append(result)
    return dict(sorted(rows.items()))


def survived(row: Sequence[Result]) -> bool:
    return all(result.status in SURVIVED for result in row)


def proven(row: Sequence[Result]) -> bool:
    """It survived, and some attack really tested it."""
    return survived(row) and any(result.status == "held" for result in row)


def is_clean(row: Sequence[Result]) -> bool:
    return any(result.clean_predicted == result.label for result in row)


def _accuracies(rows: Sequence[Sequence[Result]]) -> dict[str, Any]:
    return (
        {"examples": len(rows)}
        | figure("clean_accuracy", stats.share([is_clean(row) for row in rows]))
        | figure("accuracy_under_attack", stats.share([survived(row) for row in rows]))
    )


def _curve(rows: Sequence[Sequence[Result]]) -> list[float]:
    """Accuracy when only the successes with at most 0, 1, 2, ... edits count."""
    needed = Counter(
        min((len(result.edits) for result in row if result.status not in SURVIVED), default=-1) for row in rows
    )
    return [
        1 - sum(needed[k] for k in range(edits + 1)) / len(rows)
        for edits in range(max(needed, default=-1) + 1 or bool(rows))
    ]


def _attack(results: list[Result], seconds: float) -> dict[str, Any]:
    rows = [[result] for result in results]
    attacked = [result for result in results if result.status in ("fooled", *SURVIVED)]
    fooled = [result for result in attacked if result.status == "fooled"]
    distances = [sum(Levenshtein.distance(edit["old"], edit["new"]) for edit in result.edits) for result in fooled]
    entry = (
        _accuracies(rows)
        | figure("success_rate", stats.share([result.status == "fooled" for result in attacked]))
        | figure("mean_queries", stats.mean([result.queries for result in attacked]))
        | figure("words_changed", stats.mean([len(result.edits) / max(result.words, 1) for result in fooled]))
        | {"characters_changed": stats.mean(distances)[0], "seconds": round(seconds, 3), "curve": _curve(rows)}
        | {"counts": {status: sum(result.status == status for result in results) for status in STATUSES}}
    )
    if checked := [result.valid for result in fooled if result.valid is not None]:
        entry |= figure("valid_share", stats.share(checked))
    if replayed := sum(result.stop == "success:replay" for result in fooled):
        entry["found_without_layers"] = replayed
    return entry


def _warnings(summary: dict[str, Any], results: Sequence[Result], classes: int) -> dict[str, str]:
    rows = list(by_row(results).values())

    def rows_where(test: Any) -> int:
        return sum(any(map(test, row)) for row in rows)

    found = {}
    if untested := Counter(result.attack for result in results if result.status == "untested"):
        each = ", ".join(f"{name} {count}" for name, count in untested.items())
        found["untested-rows"] = (
            f"Rows for which an attack had no edit to try: {each}. They count as correct under it, but that is no "
            "evidence of robustness. Check that the attack suits the texts' language."
        )
    if count := rows_where(lambda result: result.truncated):
        found["truncated-rows"] = (
            f"{count / len(rows):.0%} of the rows ({count}) are longer than the model's window. Only the words that it "
            "reads were attacked; anyone can hide content in the rest. Classify long texts in parts."
        )
    if count := rows_where(lambda result: result.stop == "budget"):
        found["budget-exhausted"] = (
            f"The query budget ran out on {count} row(s), so accuracy under attack is overstated. Raise --queries."
        )
    if errors := [result for result in results if result.status == "error"]:
        found["errors"] = (
            f"The model failed on {rows_where(lambda result: result.status == 'error')} row(s), which count as not "
            f"robust. Row {errors[0].row}: {errors[0].stop} The same command tries them again."
        )
    clean = summary["clean_accuracy"]
    if rows and clean < 1 / classes + 0.1:
        crossed = " That is no better than chance: the labels may be crossed (see --label-map)." * (
            clean <= 1 / classes
        )
        found["low-clean-accuracy"] = (
            f"Clean accuracy is only {clean:.0%}, so the figures say little about attacks.{crossed}"
        )
    return found


def summarise(run: dict[str, Any], results: Sequence[Result]) -> dict[str, Any]:
    """`run` is the content of run.json."""
    rows, names = list(by_row(results).values()), list(run["identity"]["attacks"])
    summary: dict[str, Any] = {"format": FORMAT, **_accuracies(rows), "seconds": round(sum(run["seconds"].values()), 3)}
    summary["attacks"] = {
        name: _attack([r for r in results if r.attack == name], run["seconds"].get(name, 0)) for name in names
    }
    summary["gate_accuracy"] = stats.share([proven(row) for row in rows])[0]
    summary["curve"] = _curve(rows)
    present = {row[0].label for row in rows}
    summary["classes"] = {
        label: _accuracies([row for row in rows if row[0].label == label])
        for label in run["about"]["labels"]
        if label in present
    }
    warnings = _warnings(summary, results, len(run["about"]["labels"]))
    summary["partial"] = len(results) < run["rows"] * len(names)
    if summary["partial"]:
        warnings["partial"] = (
            "This run is unfinished. Easy rows finish first, so its figures are biased. Run its command again."
        )
    summary |= run["about"] | {"usage": run["usage"]}
    if "filter" in summary:
        evaded = stats.share([not survived(row) for row in rows])
        summary["filter"] = summary["filter"] | figure("evasion_rate", evaded)
    if not names and "transfer" in summary:
        summary |= {key: summary["transfer"][key] for key in ("examples", "clean_accuracy", "clean_accuracy_interval")}
    summary["warnings"] = run["warnings"] + [{"code": code, "message": message} for code, message in warnings.items()]
    return summary
