"""A study's tables, from its cells' result files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median, stdev
from typing import Any, NamedTuple

from textspar.jobs.studies.comparison import (
    SUITE,
    WORST,
    Place,
    Results,
    against_baseline,
    grouped,
    hidden_limit,
    unsettled,
)
from textspar.jobs.studies.plan import Plan
from textspar.records.study import SURVIVED, AttackResult
from textspar.reports import wording


class Table(NamedTuple):
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]


def spread(values: Iterable[float | None], scale: float = 100, digits: int = 1) -> str:
    """The mean, and with several seeds their standard deviation."""
    known = [scale * value for value in values if value is not None]
    if not known:
        return "–"
    return f"{fmean(known):.{digits}f}" + (f" ± {stdev(known):.{digits}f}" if len(known) > 1 else "")


def published_for(plan: Plan, place: Place) -> tuple[dict[str, Any], str]:
    entry = next((each for each in plan.published if (each["data"], each["model"], each["defense"]) == place), {})
    comparable = next(cell.source.get("comparable", True) for cell in plan.cells if cell.data == place[0])
    return entry, "" if comparable else " (not comparable)"


def _by_length(entries: Sequence[AttackResult]) -> list[str]:
    rows = [
        (int(words), status)
        for e in entries
        for words, status in zip(e["words"].split(), e["statuses"], strict=True)
        if status in "f" + SURVIVED
    ]
    middle = median(words for words, _ in rows) if rows else 0
    halves = ([status == "f" for words, status in rows if (words > middle) == longer] for longer in (False, True))
    return [f"{middle:g}", *(spread([fmean(half)] if half else []) for half in halves)]


def build(plan: Plan, results: Results) -> list[Table]:
    groups, where = grouped(results), ["data", "model", "defense"]
    clean = Table(
        "clean",
        "Clean test metrics (%)",
        [*where, "seeds", "accuracy", "AUROC", "weighted F1", "training s", "published"],
        [],
    )
    attacked = Table(
        "attacks", "Under attack (%). The difference is from the baseline, with a paired 95% interval",
        [*where, "attack", "accuracy", "success rate", "queries", "difference", "adjusted p", "reading", "unsettled",
         "published"], [],
    )  # fmt: skip
    readings = Table(
        "replay",
        "Accuracy (%) under direct attack, and on the baseline's examples (transfer, not robustness)",
        [*where, "attack", "direct", "replayed"],
        [],
    )
    oracle = Table(
        "oracles",
        "Accuracy (%) on the baseline's examples with words masked by an oracle",
        [*where, "attack", "changed words", "unchanged words"],
        [],
    )
    lengths = Table(
        "length",
        "Success rate (%) by text length",
        [*where, "attack", "median words", "shorter half", "longer half"],
        [],
    )
    vat = Table("vat", "VAT's generation", [*where, "examples", "seconds"], [])
    tests = against_baseline(plan, results)
    gains: dict[tuple[str, ...], list[float]] = defaultdict(list)
    costs: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for place, cells in groups.items():
        base, (published, mark) = groups.get((place[0], place[1], plan.baseline), []), published_for(plan, place)

        def beside(value: float | None, mark: str = mark) -> str:
            return "–" if value is None else f"{100 * value:.1f}{mark}"

        metrics = map(spread, zip(*((c["accuracy"], c["auroc"], c["weighted_f1"]) for c in cells), strict=True))
        clean.rows.append(
            [
                *place,
                str(len(cells)),
                *metrics,
                spread((c["training_seconds"] for c in cells), 1, 0),
                beside(published.get("clean_accuracy")),
            ]
        )
        if cells[0]["vat_seconds"] is not None:
            vat.rows.append(
                [
                    *place,
                    spread((c["vat_examples"] for c in cells), 1, 0),
                    spread((c["vat_seconds"] for c in cells), 1, 0),
                ]
            )
        for attack in dict.fromkeys(name for cell in cells for name in cell["attacks"]):
            entries, theirs = (
                [cell["attacks"][attack] for cell in side if attack in cell["attacks"]] for side in (cells, base)
            )
            test, word = tests.get((place, attack), (None, ""))
            attacked.rows.append(
                [
                    *place,
                    attack,
                    spread(e["accuracy_under_attack"] for e in entries),
                    spread(e.get("success_rate") for e in entries),
                    spread((e.get("mean_queries") for e in entries), 1, 0),
                    *((wording.difference(test), f"{test['adjusted_p_value']:.2g}", word) if test else "–––"),
                    "not recorded" if hidden_limit(plan, cells) else spread(map(unsettled, entries)),
                    beside(published.get("accuracy_under_attack", {}).get(attack.partition(":")[0])),
                ]
            )
            if attack in (SUITE, WORST):
                continue
            lengths.rows.append([*place, attack, *_by_length(entries)])
            if test:
                gains[place].append(test["difference"])
                costs[place[1], attack, place[2]].append(
                    fmean(e["mean_queries"] or 0 for e in entries) - fmean(e["mean_queries"] or 0 for e in theirs)
                )
            if entries[0]["replay"] is not None:
                readings.rows.append(
                    [*place, attack, spread(e["direct"] for e in entries), spread(e["replay"] for e in entries)]
                )
            if entries[0]["oracles"]:
                oracle.rows.append(
                    [
                        *place,
                        attack,
                        *(spread((e["oracles"] or {})[key] for e in entries) for key in ("upper", "lower")),
                    ]
                )
    mean_gains = Table(
        "accuracy-change",
        "Change in accuracy under attack, averaged over attacks (points)",
        [*where, "change"],
        [[*key, f"{100 * fmean(v):+.1f}"] for key, v in gains.items()],
    )
    mean_costs = Table(
        "query-change",
        "Change in queries, averaged over data sets",
        ["model", "attack", "defense", "change"],
        [[*key, f"{fmean(v):+.1f}"] for key, v in costs.items()],
    )
    return [table for table in (clean, attacked, readings, oracle, mean_gains, mean_costs, vat, lengths) if table.rows]
