"""An audit's summary, computed from its results alone."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import cast, get_args

from rapidfuzz.distance import Levenshtein

from textspar.records.result import Result
from textspar.records.run import (
    About,
    Accuracies,
    AttackFigures,
    Evasion,
    Figures,
    Flagging,
    Interval,
    Notice,
    Outcome,
    Run,
    Summary,
)
from textspar.reports import multilabel, stats
from textspar.reports.verdict import by_row, is_clean, outcome, survived, unattacked, verdict

FORMAT = 1  # of summary.json, which has only ever gained keys
STATUSES = ("fooled", "held", "misclassified", "untested", "error")
SURVIVED = ("held", "untested")
_MANY_FALSE_POSITIVES = 0.1


def _accuracies(rows: Sequence[Sequence[Result]]) -> Accuracies:
    clean, attacked = stats.share(list(map(is_clean, rows))), stats.share(list(map(survived, rows)))
    return Accuracies(
        examples=len(rows),
        clean_accuracy=clean[0],
        clean_accuracy_interval=clean[1],
        accuracy_under_attack=attacked[0],
        accuracy_under_attack_interval=attacked[1],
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


def _attack(results: list[Result], seconds: float) -> AttackFigures:
    rows = [[result] for result in results]
    attacked = [result for result in results if result.status in ("fooled", *SURVIVED)]
    fooled = [result for result in attacked if result.status == "fooled"]
    distances = [sum(Levenshtein.distance(edit["old"], edit["new"]) for edit in result.edits) for result in fooled]
    success = stats.share([result.status == "fooled" for result in attacked])
    queries = stats.mean([result.queries for result in attacked])
    changed = stats.mean([len(result.edits) / max(result.words, 1) for result in fooled])
    entry: AttackFigures = {
        **cast(AttackFigures, _accuracies(rows)),
        "success_rate": success[0],
        "success_rate_interval": success[1],
        "mean_queries": queries[0],
        "mean_queries_interval": queries[1],
        "words_changed": changed[0],
        "words_changed_interval": changed[1],
        "characters_changed": stats.mean(distances)[0],
        "seconds": round(seconds, 3),
        "curve": _curve(rows),
        "counts": {status: sum(result.status == status for result in results) for status in STATUSES},
    }
    if checked := [result.valid for result in fooled if result.valid is not None]:
        entry["valid_share"], entry["valid_share_interval"] = stats.share(checked)
    if replayed := sum(result.stop == "success:replay" for result in fooled):
        entry["found_without_layers"] = replayed
    return entry


def _flagging(measured: Flagging, results: Sequence[Result]) -> Flagging:
    def caught(results: Sequence[Result]) -> tuple[float | None, Interval]:
        return stats.share([survived([each for each in row if not each.flagged]) for row in by_row(results).values()])

    share, interval = caught(results)
    names = dict.fromkeys(result.attack for result in results)
    attacks = {name: caught([each for each in results if each.attack == name])[0] for name in names}
    return {**measured, "right_or_flagged": share, "right_or_flagged_interval": interval, "attacks": attacks}


def _evasion(results: Sequence[Result], about: About) -> Evasion:
    rows = list(by_row(results).values())
    outcomes = Counter(outcome(row, about) for row in rows)
    rate, interval = stats.share([not survived(row) for row in rows if outcome(row, about) != "error"])
    counts = {name: outcomes[name] for name in get_args(Outcome)}
    return Evasion(evasion_rate=rate, evasion_rate_interval=interval, outcomes=counts)


def _add_heads(figures: Figures, results: Sequence[Result]) -> None:
    measured = figures["multi_label"]
    own = {name: multilabel.of_label(results, name) for name in measured["heads"]}
    figures["classes"] = {name: _accuracies(list(by_row(each).values())) for name, each in own.items() if each}
    figures["multi_label"] = {
        **measured,
        "heads": {name: {**head, **_evasion(own[name], figures)} for name, head in measured["heads"].items()},
        "all_labels": _evasion(multilabel.of_all_labels(results), figures),
    }


def _warnings(figures: Figures, results: Sequence[Result]) -> list[Notice]:
    rows = list(by_row(results).values())

    def rows_where(test: Callable[[Result], bool]) -> int:
        return sum(any(map(test, row)) for row in rows)

    found = {}
    untested = Counter(result.attack for result in results if result.status == "untested")
    if untested and not unattacked(figures):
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
    if count := figures["outcomes"]["undecided"] or (
        0 if figures["settings"].get("budget_is_threat_model") else rows_where(lambda result: result.stop == "budget")
    ):
        found["budget-exhausted"] = (
            f"The query budget ran out on {count} row(s). They are undecided: accuracy under attack is overstated, and "
            "they count against a gate. Raise --queries, or pass --budget-is-threat-model if no attacker gets more."
        )
    if errors := [result for result in results if result.status == "error"]:
        found["errors"] = (
            f"The model failed on {rows_where(lambda result: result.status == 'error')} row(s), which count as not "
            f"robust. Row {errors[0].row}: {errors[0].stop} The same command tries them again."
        )
    answered, chance = (
        [is_clean(row) for row in rows if any(each.clean_predicted for each in row)],
        1 / len(figures["labels"]),
    )
    if answered and (clean := sum(answered) / len(answered)) < chance + 0.1 and not unattacked(figures):
        crossed = " That is no better than chance: the labels may be crossed (see --label-map)." * (clean <= chance)
        found["low-clean-accuracy"] = (
            f"Clean accuracy is only {clean:.0%}, so the figures say little about attacks.{crossed}"
        )
    if (others := figures.get("filter")) and (rate := others["false_positive_rate"] or 0) > _MANY_FALSE_POSITIVES:
        found["false-positives"] = (
            f"The model calls {rate:.0%} of the other rows {others['label']}. Any filter is hard to evade if it stops "
            "enough honest text."
        )
    if (flag := figures.get("flag")) and (rate := flag["honest_flag_rate"] or 0) > _MANY_FALSE_POSITIVES:
        found["honest-flags"] = (
            f"The flag layer marks {rate:.0%} of the honest rows. Marking everything would catch every attack, so "
            '"right or flagged" says little. Set its threshold on rows like these.'
        )
    if figures["partial"]:
        found["partial"] = (
            "This run is unfinished. Easy rows finish first, so its figures are biased. Run its command again."
        )
    return [Notice(code=code, message=message) for code, message in found.items()]


def _figures(run: Run, results: Sequence[Result]) -> Figures:
    rows, names, about = list(by_row(results).values()), list(run["identity"]["attacks"]), run["about"]
    classes = {label: [row for row in rows if row[0].label == label] for label in about["labels"]}
    outcomes = Counter(outcome(row, about) for row in rows)
    figures: Figures = {
        "format": FORMAT,
        **_accuracies(rows),
        "seconds": round(sum(run["seconds"].values()), 3),
        "attacks": {
            name: _attack([r for r in results if r.attack == name], run["seconds"].get(name, 0)) for name in names
        },
        "curve": _curve(rows),
        "classes": {label: _accuracies(own) for label, own in classes.items() if own},
        "outcomes": {name: outcomes[name] for name in get_args(Outcome)},
        "partial": len(results) < run["rows"] * len(names),
        **about,
        "usage": run["usage"],
    }
    if "filter" in about:  # a row on which the model failed has not evaded it
        evaded = stats.share([not survived(row) for row in rows if outcome(row, about) != "error"])
        figures["filter"] = {**about["filter"], "evasion_rate": evaded[0], "evasion_rate_interval": evaded[1]}
    if "multi_label" in about:
        _add_heads(figures, results)
    if "flag" in about:
        figures["flag"] = _flagging(about["flag"], results)
    if not names and (transfer := about.get("transfer")):
        figures["examples"], figures["clean_accuracy"] = transfer["examples"], transfer["clean_accuracy"]
        figures["clean_accuracy_interval"] = transfer["clean_accuracy_interval"]
    return figures


def summarise(run: Run, results: Sequence[Result]) -> Summary:
    figures = _figures(run, results)
    judged, warnings = verdict(figures, results), run["warnings"] + _warnings(figures, results)
    return {**figures, "gate_accuracy": judged["gate_accuracy"], "verdict": judged, "warnings": warnings}
