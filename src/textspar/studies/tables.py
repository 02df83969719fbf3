"""A study's tables, from its cells' result files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, median, stdev
from typing import Any, NamedTuple

from textspar.core.text import visible
from textspar.records.study import LETTERS, SURVIVED, AttackResult
from textspar.reports import wording
from textspar.reports.compare import FALSE_POSITIVES, WORST, Difference
from textspar.studies.comparison import (
    SUITE,
    Place,
    Results,
    against_baseline,
    false_positive_rates,
    figures_of,
    grouped,
    hidden_limit,
    recall,
    unsettled,
)
from textspar.studies.plan import StudyPlan

Tests = Mapping[tuple[Place, str], tuple[Difference, str]]
_SHEETS = {
    "clean": ("Clean test metrics (%)", "data|model|defense|seeds|accuracy|AUROC|weighted F1|training s|published"),
    "attacks": (
        "Under attack (%). The difference is from the baseline, with a paired 95% interval",
        "data|model|defense|attack|accuracy|success rate|queries|difference|adjusted p|reading|unsettled|published",
    ),
    "filter": (
        "Recall (%) beside false positives (%), on the audited rows. The reading is of the false positives",
        "data|model|defense|threshold|attack|recall unedited|recall under attack|false positives|reading",
    ),
    "classes": ("Each class on the test rows (%)", "data|model|defense|class|rows|recall|false positives"),
    "recall": (
        "Recall (%) of each class, on the attacked rows",
        "data|model|defense|attack|class|rows|unedited|under attack",
    ),
    "replay": (
        "Accuracy (%) under direct attack, and on the baseline's examples (transfer, not robustness)",
        "data|model|defense|attack|direct|replayed",
    ),
    "oracles": (
        "Accuracy (%) on the baseline's examples with words masked by an oracle",
        "data|model|defense|attack|changed words|unchanged words",
    ),
    "accuracy-change": (
        "Change in accuracy under attack (points), averaged over attacks. Compare only rows with the same attacks",
        "data|model|defense|change|attacks",
    ),
    "query-change": ("Change in queries, averaged over data sets", "model|attack|defense|change"),
    "vat": ("VAT's generation", "data|model|defense|examples|seconds"),
    "length": ("Success rate (%) by text length", "data|model|defense|attack|median words|shorter half|longer half"),
}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "–": "--"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


class Sheet(NamedTuple):
    """A table that is also saved as CSV and LaTeX."""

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


def published_for(plan: StudyPlan, place: Place) -> tuple[dict[str, Any], str]:
    entry = next((each for each in plan.published if (each["data"], each["model"], each["defense"]) == place), {})
    comparable = next(cell.source.get("comparable", True) for cell in plan.cells if cell.data == place[0])
    return entry, "" if comparable else " (not comparable)"


def _by_length(entries: Sequence[AttackResult]) -> list[str]:
    rows = [
        (int(words), status)
        for entry in entries
        for words, status in zip(entry["words"].split(), entry["statuses"], strict=True)
        if status in "f" + SURVIVED
    ]
    middle = median(words for words, _ in rows) if rows else 0
    halves = ([status == "f" for words, status in rows if (words > middle) == longer] for longer in (False, True))
    return [f"{middle:g}", *(spread([fmean(half)] if half else []) for half in halves)]


def _published(value: float | None, mark: str) -> str:
    return "–" if value is None else f"{100 * value:.1f}{mark}"


def _clean_row(plan: StudyPlan, place: Place, cells: Results) -> list[str]:
    published, mark = published_for(plan, place)
    return [
        str(len(cells)),
        spread(cell["accuracy"] for cell in cells),
        spread(cell["auroc"] for cell in cells),
        spread(cell["weighted_f1"] for cell in cells),
        spread((cell["training_seconds"] for cell in cells), 1, 0),
        _published(published.get("clean_accuracy"), mark),
    ]


def _entries(cells: Results, attack: str) -> list[AttackResult]:
    return [cell["attacks"][attack] for cell in cells if attack in cell["attacks"]]


def _attack_row(plan: StudyPlan, place: Place, cells: Results, attack: str, tests: Tests) -> list[str]:
    entries, (published, mark) = _entries(cells, attack), published_for(plan, place)
    against = ["–", "–", "–"]
    if (place, attack) in tests:
        test, word = tests[place, attack]
        against = [wording.difference(test), f"{test['adjusted_p_value']:.2g}", word]
    return [
        spread(entry["accuracy_under_attack"] for entry in entries),
        spread(entry.get("success_rate") for entry in entries),
        spread((entry.get("mean_queries") for entry in entries), 1, 0),
        *against,
        "not recorded" if hidden_limit(plan, cells) else spread(map(unsettled, entries)),
        _published(published.get("accuracy_under_attack", {}).get(attack.partition(":")[0]), mark),
    ]


def _mean_queries(cells: Results, attack: str) -> float:
    return fmean(entry["mean_queries"] or 0 for entry in _entries(cells, attack))


def _single_attack_rows(entries: Sequence[AttackResult]) -> Iterator[tuple[str, list[str]]]:
    yield "length", _by_length(entries)
    if entries[0]["replay"] is not None:
        yield "replay", [spread(each["direct"] for each in entries), spread(each["replay"] for each in entries)]
    if entries[0]["oracles"]:
        yield "oracles", [spread((each["oracles"] or {})[side] for each in entries) for side in ("upper", "lower")]


def _class_rows(cells: Results) -> Iterator[list[str]]:
    measured = [cell["classes"] for cell in cells if "classes" in cell]
    for name in measured[0] if measured else ():
        seeds = [each[name] for each in measured]
        recall, stopped = (each["recall"] for each in seeds), (each["false_positive_rate"] for each in seeds)
        yield [name, str(seeds[0]["rows"]), spread(recall), spread(stopped)]


def recall_rows(entries: Sequence[AttackResult]) -> Iterator[list[str]]:
    """For each class: its attacked rows, and the share of them that is right before the attack and after it."""
    seeds = defaultdict(list)
    for entry in entries:
        for name, places in entry.get("classes", {}).items():
            seeds[name].append([entry["statuses"][int(at)] for at in places.split()])
    for name, letters in seeds.items():
        unedited = spread(fmean(letter != LETTERS["misclassified"] for letter in each) for each in letters)
        attacked = spread(fmean(letter in SURVIVED for letter in each) for each in letters)
        yield [name, str(len(letters[0])), unedited, attacked]


def _filter_rows(place: Place, cells: Results, tests: Tests) -> Iterator[list[str]]:
    rates = false_positive_rates(cells)
    threshold = spread((cell.get("threshold") for cell in cells), 1, 3)
    word = tests[place, FALSE_POSITIVES][0]["reading"] if (place, FALSE_POSITIVES) in tests else "–"
    for figure in figures_of(cells) if rates else ():
        attacked = spread(entry["accuracy_under_attack"] for entry in _entries(cells, figure))
        yield [threshold, figure, spread(map(recall, cells)), attacked, spread(rates, digits=2), word]


def _rows(plan: StudyPlan, results: Results) -> Iterator[tuple[str, list[str]]]:
    """Each with the name of its table."""
    groups, tests = grouped(results), against_baseline(plan, results)
    costs = defaultdict(list)
    for place, cells in groups.items():
        yield "clean", [*place, *_clean_row(plan, place, cells)]
        yield from (("classes", [*place, *row]) for row in _class_rows(cells))
        yield from (("filter", [*place, *row]) for row in _filter_rows(place, cells, tests))
        if cells[0]["vat_seconds"] is not None:
            examples, seconds = [cell["vat_examples"] for cell in cells], [cell["vat_seconds"] for cell in cells]
            yield "vat", [*place, spread(examples, 1, 0), spread(seconds, 1, 0)]
        for figure in figures_of(cells):
            yield "attacks", [*place, figure, *_attack_row(plan, place, cells, figure, tests)]
            yield from (("recall", [*place, figure, *row]) for row in recall_rows(_entries(cells, figure)))
        attacks = [figure for figure in figures_of(cells) if figure not in (SUITE, WORST)]
        for attack in attacks:
            for name, row in _single_attack_rows(_entries(cells, attack)):
                yield name, [*place, attack, *row]
        compared = [attack for attack in attacks if (place, attack) in tests]
        if compared:
            gain = fmean(tests[place, attack][0]["difference"] for attack in compared)
            yield "accuracy-change", [*place, f"{100 * gain:+.1f}", ", ".join(compared)]
        for attack in compared:
            base = groups[place[0], place[1], plan.baseline]
            costs[place[1], attack, place[2]].append(_mean_queries(cells, attack) - _mean_queries(base, attack))
    for key, changes in costs.items():
        yield "query-change", [*key, f"{fmean(changes):+.1f}"]


def build(plan: StudyPlan, results: Results) -> list[Sheet]:
    """The tables that have any rows."""
    sheets = {name: Sheet(name, title, header.split("|"), []) for name, (title, header) in _SHEETS.items()}
    for name, row in _rows(plan, results):
        sheets[name].rows.append(row)
    return [sheet for sheet in sheets.values() if sheet.rows]


def latex(sheet: Sheet) -> str:
    head, *body = (
        " & ".join(visible(cell).translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in (sheet.header, *sheet.rows)
    )
    opening = rf"\begin{{tabular}}{{{'l' * len(sheet.header)}}}"
    return "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])
