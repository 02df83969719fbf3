"""An audit's summary, computed from its results alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from statistics import fmean
from typing import get_args

from rapidfuzz.distance import Levenshtein

from textspar.records.result import Result, Status
from textspar.records.run import (
    About,
    Accuracies,
    AttackFigures,
    CurvePoint,
    Evasion,
    Figures,
    Filter,
    Flagging,
    MultiLabel,
    Notice,
    Outcome,
    Run,
    RunVerdict,
    Summary,
    honest_rows,
)
from textspar.reports.stats import Share, mean, record
from textspar.reports.verdict import SURVIVED, by_row, is_clean, of_class, outcome, survived, unattacked, verdict

FORMAT = 1  # of summary.json
_MANY_FALSE_POSITIVES = 0.1


def _accuracies(rows: Sequence[Sequence[Result]]) -> Accuracies:
    clean, attacked = Share.of(map(is_clean, rows)), Share.of(map(survived, rows))
    return record(Accuracies, examples=len(rows), clean_accuracy=clean, accuracy_under_attack=attacked)


def _curve(rows: Sequence[Sequence[Result]]) -> list[float]:
    """Accuracy when only the successes with at most 0, 1, 2, ... edits count."""
    needed = Counter(
        min((len(result.edits) for result in row if result.status not in SURVIVED), default=-1) for row in rows
    )
    lost = accumulate(needed[edits] for edits in range(max(needed, default=-1) + 1 or bool(rows)))
    return [1 - count / len(rows) for count in lost]


def _attack(results: list[Result], seconds: float) -> AttackFigures:
    rows = [[result] for result in results]
    attacked = [result for result in results if result.status in ("fooled", *SURVIVED)]
    fooled = [result for result in attacked if result.status == "fooled"]
    changed = [(len(result.edits) - len(result.padding())) / max(result.words, 1) for result in fooled]
    distances = [sum(Levenshtein.distance(edit["old"], edit["new"]) for edit in result.edits) for result in fooled]
    entry = record(
        AttackFigures,
        **_accuracies(rows),
        success_rate=Share(len(fooled), len(attacked)),
        mean_queries=mean([result.queries for result in attacked]),
        words_changed=mean(changed, most=1),
        characters_changed=mean(distances).value,
        seconds=round(seconds, 3),
        curve=_curve(rows),
        counts={status: sum(result.status == status for result in results) for status in get_args(Status)},
    )
    if any(result.estimates for result in attacked):
        entry |= record(
            AttackFigures,
            mean_estimates=mean([result.estimates for result in attacked]),
            mean_queries_without_weights=mean([result.queries + result.estimates for result in attacked]),
        )
    added = [result.words_added() for result in fooled]
    if any(added):
        entry |= record(AttackFigures, words_added=mean(added))
    valid = Share.of(result.valid for result in fooled if result.valid is not None)
    if valid.total:
        entry |= record(AttackFigures, valid_share=valid)
    replayed = sum(result.stop == "success:replay" for result in fooled)
    if replayed:
        entry["found_without_layers"] = replayed
    return entry


def _flagging(measured: Flagging, results: Sequence[Result]) -> Flagging:
    def caught(results: Sequence[Result]) -> Share:
        return Share.of(survived([each for each in row if not each.flagged]) for row in by_row(results).values())

    names = dict.fromkeys(result.attack for result in results)
    attacks = {name: caught([each for each in results if each.attack == name]).value for name in names}
    return measured | record(Flagging, right_or_flagged=caught(results), attacks=attacks)


def _outcomes(results: Sequence[Result], about: About) -> dict[Outcome, int]:
    counts = Counter(outcome(row, about) for row in by_row(results).values())
    return {name: counts[name] for name in get_args(Outcome)}


def _evaded(results: Sequence[Result], about: About) -> Share:
    """A row on which the model failed has not evaded it."""
    return Share.of(not survived(row) for row in by_row(results).values() if outcome(row, about) != "error")


def _filter(measured: Filter, results: Sequence[Result], figures: Figures) -> Filter:
    rows = list(by_row(results).values())

    def is_caught(row: Sequence[Result], point: CurvePoint) -> bool:
        if point["attacked"]:
            return is_clean(row)
        return any((each.clean_confidence or 0) >= (point["threshold"] or 0) for each in row)

    def with_recalls(point: CurvePoint) -> CurvePoint:
        caught = [row for row in rows if is_caught(row, point)]
        standing = None if unattacked(figures) else sum(map(survived, caught)) / len(rows)
        return point | {"recall": len(caught) / len(rows), "recall_under_attack": standing}

    entry = measured | record(Filter, evasion_rate=_evaded(results, figures))
    if "curve" in measured:
        entry["curve"] = list(map(with_recalls, measured["curve"])) if rows else []
    return entry


def _labels(measured: MultiLabel, results: Sequence[Result], about: About) -> MultiLabel:
    def evasion(own: Sequence[Result]) -> Evasion:
        return record(Evasion, evasion_rate=_evaded(own, about), outcomes=_outcomes(own, about))

    together = [each.of_all_labels() for each in results]
    return {
        **measured,
        "heads": {name: {**head, **evasion(of_class(results, name))} for name, head in measured["heads"].items()},
        "all_labels": evasion(list(filter(None, together))),
    }


def failed_rows(about: About, results: Sequence[Result]) -> tuple[int, int]:
    """On how many of the attacked rows the model failed, and on how many of the honest ones."""
    honest = honest_rows(about)
    return len({result.row for result in results if result.status == "error"}), honest.get("errors", 0) if honest else 0


def _errors(figures: Figures, results: Sequence[Result]) -> Iterator[Notice]:
    attacked, honest = failed_rows(figures, results)
    sentences = []
    if attacked:
        sentences.append(f"The model failed on {attacked} row(s), which count as not robust.")
    if honest:
        sentences.append(f"The model failed on {honest} honest row(s), so its false-positive rate may be higher.")
    if sentences:
        public = " ".join([*sentences, "The same command tries them again."])
        causes = [f"Row {result.row}: {result.stop}" for result in results if result.status == "error"]
        yield Notice(code="errors", message=" ".join([public, *causes[:1]]), public=public)


def _untested(figures: Figures, results: Sequence[Result], judged: RunVerdict) -> Iterator[Notice]:
    """What the run leaves open."""
    rows = list(by_row(results).values())
    endings = [(result, outcome([result], figures)) for result in results]
    untested = Counter(result.attack for result, ending in endings if ending == "untested" and result.stop != "budget")
    if untested and not unattacked(figures):
        each = ", ".join(f"{name} {count}" for name, count in untested.items())
        yield Notice(
            code="untested-rows",
            message=f"Rows for which an attack had no edit to try: {each}. They count as correct under it, but that "
            "is no evidence of robustness. Check that the attack suits the texts' language.",
        )
    starved = {result.row for result, ending in endings if ending == "untested" and result.stop == "budget"}
    if starved:
        yield Notice(
            code="budget-too-small",
            message=f"On {len(starved)} row(s) an attack's queries ran out before it had tried any edit, so they are "
            "not shown to hold. Raise --queries.",
        )
    truncated = len({result.row for result in results if result.truncated})
    if truncated:
        yield Notice(
            code="truncated-rows",
            message=f"{truncated / len(rows):.0%} of the rows ({truncated}) are longer than the model's window. Only "
            "the words that it reads were attacked; anyone can hide content in the rest. Classify long texts in parts.",
        )
    cut_short = {result.row for result, ending in endings if ending == "undecided"}
    if cut_short:
        yield Notice(
            code="budget-exhausted",
            message=f"The query budget ran out on {figures['outcomes']['undecided'] or len(cut_short)} row(s). They "
            "are undecided: accuracy under attack is overstated, and they count against a gate. Raise --queries, or "
            "pass --budget-is-threat-model if no attacker gets more.",
        )
    sampled = {each["label"]: each["rows"] for each in judged["classes"]}
    scarce = [f"{each['label']} {each['rows']}" for each in judged["classes"] if not each["enough_rows"]]
    if judged["classes"] and "filter" not in figures and figures["target"] is None:
        in_data = dict.fromkeys(figures["labels"][at] for at in figures.get("data_classes", {}).values())
        scarce += [f"{label} 0" for label in in_data if label not in sampled]
    if scarce and judged["kind"] == "holds":
        yield Notice(
            code="few-class-rows",
            message=f"The verdict leaves out the classes with too few rows: {', '.join(scarce)}. Raise -n, or audit "
            "each with --only-label.",
        )


def _misleading(figures: Figures, results: Sequence[Result]) -> Iterator[Notice]:
    """Why the figures may not mean what they seem to."""
    answered = [is_clean(row) for row in by_row(results).values() if any(each.clean_predicted for each in row)]
    clean, chance = fmean(answered or [1]), 1 / len(figures["labels"])
    if answered and clean < chance + 0.1 and not unattacked(figures) and not figures["partial"]:
        message = f"Clean accuracy is only {clean:.0%}, so the figures say little about attacks."
        if clean <= chance:
            message += " That is no better than chance: the labels may be crossed (see --label-map)."
        yield Notice(code="low-clean-accuracy", message=message)
    others = figures.get("filter")
    if others and (others["false_positive_rate"] or 0) > _MANY_FALSE_POSITIVES:
        yield Notice(
            code="false-positives",
            message=f"The model calls {others['false_positive_rate']:.0%} of the other rows {others['label']}. Any "
            "filter is hard to evade if it stops enough honest text.",
        )
    flag = figures.get("flag")
    if flag and (flag["honest_flag_rate"] or 0) > _MANY_FALSE_POSITIVES:
        yield Notice(
            code="honest-flags",
            message=f"The flag layer marks {flag['honest_flag_rate']:.0%} of the honest rows. Marking everything "
            'would catch every attack, so "right or flagged" says little. Set its threshold on rows like these.',
        )
    if figures["partial"]:
        yield Notice(
            code="partial",
            message="This run is unfinished. Easy rows finish first, so its figures are biased. Run its command again.",
        )


def _figures(run: Run, results: Sequence[Result]) -> Figures:
    rows, names, about = list(by_row(results).values()), list(run["identity"]["attacks"]), run["about"]
    classes = {label: list(by_row(of_class(results, label)).values()) for label in about["labels"]}
    figures: Figures = {
        "format": FORMAT,
        **_accuracies(rows),
        "seconds": round(sum(run["seconds"].values()), 3),
        "attacks": {
            name: _attack([r for r in results if r.attack == name], run["seconds"].get(name, 0)) for name in names
        },
        "curve": _curve(rows),
        "classes": {label: _accuracies(own) for label, own in classes.items() if own},
        "outcomes": _outcomes(results, about),
        "partial": len(results) < run["rows"] * len(names),
        **about,
        "usage": run["usage"],
    }
    if "filter" in about:
        figures["filter"] = _filter(about["filter"], results, figures)
    if "multi_label" in about:
        figures["multi_label"] = _labels(about["multi_label"], results, about)
    if "flag" in about:
        figures["flag"] = _flagging(about["flag"], results)
    if not names and "transfer" in about:
        transfer = about["transfer"]
        figures["examples"], figures["clean_accuracy"] = transfer["examples"], transfer["clean_accuracy"]
        figures["clean_accuracy_interval"] = transfer["clean_accuracy_interval"]
    return figures


def summarise(run: Run, results: Sequence[Result]) -> Summary:
    figures = _figures(run, results)
    judged = verdict(figures, results)
    warnings = [
        *run["warnings"],
        *_untested(figures, results, judged),
        *_errors(figures, results),
        *_misleading(figures, results),
    ]
    return {**figures, "gate_accuracy": judged["gate_accuracy"], "verdict": judged, "warnings": warnings}
