"""A study's cells, grouped and set against the baseline by the comparison that runs use."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from textspar.records.run import Outcome
from textspar.records.study import LETTERS, SURVIVED, AttackResult, CellResult, errors
from textspar.reports.compare import CLEAN, FALSE_POSITIVES, WORST, Contest, Difference, false_positives, judge
from textspar.studies.plan import StudyPlan

Results = Sequence[CellResult]
Place = tuple[str, str, str]  # data, model, defense
SUITE = "whole suite"
_THREATS = {"synonyms", "rewording", "typos", "unicode", "disguises", "padding", "combined"}  # of any version
_OUTCOMES: dict[str, Outcome] = {letter: outcome for outcome, letter in LETTERS.items()}


def _ran_suite(cell: CellResult) -> bool:
    names = cell["attacks"].keys()
    return names >= {"typos", "unicode"} and bool(names & {"synonyms", "rewording"})


def _worst(entries: Sequence[AttackResult]) -> AttackResult:
    columns = zip(*(entry["statuses"] for entry in entries), strict=True)
    statuses = "".join(min(column, key=list(_OUTCOMES).index) for column in columns)
    worst = AttackResult(statuses=statuses, accuracy_under_attack=fmean(letter in SURVIVED for letter in statuses))
    if "classes" in entries[0]:
        worst["classes"] = entries[0]["classes"]
    return worst


def grouped(results: Results) -> dict[Place, list[CellResult]]:
    """The seeds of each place, with the worst case over all a cell's attacks, and over the suite if that is fewer."""
    groups: dict[Place, list[CellResult]] = defaultdict(list)
    for result in results:
        own = result["attacks"]
        attacks = dict(own)
        if _ran_suite(result) and not own.keys() <= _THREATS:
            attacks[SUITE] = _worst([entry for name, entry in own.items() if name in _THREATS])
        if len(own) > 1:
            attacks[WORST] = _worst(list(own.values()))
        groups[result["data"], result["model"], result["defense"]].append({**result, "attacks": attacks})
    fields = list(dict.fromkeys(place[:2] for place in groups))
    return dict(sorted(groups.items(), key=lambda group: fields.index(group[0][:2])))


def figures_of(cells: Results) -> list[str]:
    """The attacks and worst cases that any of these cells has."""
    return list(dict.fromkeys(name for cell in cells for name in cell["attacks"]))


def entry_of(cell: CellResult, figure: str) -> AttackResult | None:
    """Where a cell ran the suite alone, that is its worst case."""
    only_suite = figure == SUITE and SUITE not in cell["attacks"] and _ran_suite(cell)
    return cell["attacks"].get(WORST if only_suite else figure)


def attacks_met(cell: CellResult, figure: str) -> frozenset[str]:
    """The attacks that count in a cell's figure, with the version of those in the suite."""
    names = {figure}
    if figure in (WORST, SUITE):
        names = cell["attacks"].keys() & _THREATS if figure == SUITE else cell["attacks"].keys() - {WORST, SUITE}
    version = cell["suite_version"]
    return frozenset(f"{name} (version {version})" if name in _THREATS else name for name in names)


def met_alike(cells: Results, figure: str) -> bool:
    """Whether the cells that have this figure all met the same attacks in it."""
    return len({attacks_met(cell, figure) for cell in cells if entry_of(cell, figure)}) < 2


def _contest(own: Results, base: Results, figure: str) -> Contest | None:
    """None if the two have this figure for no seed in common."""

    def by_seed(cells: Results) -> dict[int, list[Outcome]]:
        entries = {cell["seed"]: entry_of(cell, figure) for cell in cells}
        return {seed: [_OUTCOMES[each] for each in entry["statuses"]] for seed, entry in entries.items() if entry}

    before, after, cells = by_seed(base), by_seed(own), [*own, *base]
    seeds = [(before[seed], after[seed]) for seed in before if seed in after]
    return Contest(seeds, met_alike(cells, figure) and not any(map(errors, cells))) if seeds else None


def _filter_contests(own: Results, base: Results) -> dict[str, Contest]:
    """For filters: the false positives, and the recall on unedited texts, which fewer of them may cost."""

    def unedited(cell: CellResult) -> list[Outcome]:
        statuses = next(iter(cell["attacks"].values()))["statuses"]
        return ["misclassified" if _OUTCOMES[letter] == "misclassified" else "held" for letter in statuses]

    counted = [cell for cell in (*base, *own) if false_positive_rates([cell])]
    first = {cell["seed"]: cell for cell in base if cell in counted}
    pairs = [(first[cell["seed"]], cell) for cell in own if cell in counted and cell["seed"] in first]
    if not pairs:
        return {}
    comparable = not any(map(errors, counted))
    return {
        CLEAN: Contest([(unedited(one), unedited(other)) for one, other in pairs], comparable),
        FALSE_POSITIVES: false_positives([(one["filter"], other["filter"]) for one, other in pairs], comparable),
    }


def _contests(own: Results, base: Results) -> dict[str, Contest]:
    attacked = {figure: _contest(own, base, figure) for figure in figures_of(own)}
    return {figure: contest for figure, contest in attacked.items() if contest} | _filter_contests(own, base)


def false_positive_rates(cells: Results) -> list[float]:
    """Of those cells that audited a filter on honest rows."""
    rates = [cell["filter"]["false_positive_rate"] for cell in cells if "filter" in cell]
    return [rate for rate in rates if rate is not None]


def recall(cell: CellResult) -> float:
    """Of a filter: the share of the attacked rows that it stops as they are."""
    return next(iter(cell["attacks"].values())).get("clean_accuracy") or 0.0


def unsettled(entry: AttackResult) -> float:
    """The share of rows that ran out of queries, could not be tested, or ended in errors."""
    return fmean(letter in "bue" for letter in entry["statuses"])


def hidden_limit(plan: StudyPlan, cells: Results) -> int | None:
    """A place's limit on queries, if one of its results does not say which rows reached it."""
    limit: int | None = plan.auditing_of(cells[0]["data"], cells[0]["model"]).get("queries")
    return None if all(cell["counts_undecided"] for cell in cells) else limit


def against_baseline(plan: StudyPlan, results: Results) -> dict[tuple[Place, str], tuple[Difference, str]]:
    """For each place and figure, the test and its word in a table. Those of a data set and model are read together."""
    groups, found = grouped(results), {}
    for data, model in dict.fromkeys(place[:2] for place in groups):
        base = groups.get((data, model, plan.baseline), [])
        contests = {
            place[2]: _contests(cells, base)
            for place, cells in groups.items()
            if place[:2] == (data, model) and cells is not base
        }
        for defense, tests in judge(contests).items():
            limit = hidden_limit(plan, groups[data, model, defense])
            for figure, test in tests.items():
                word = f"better within {limit} queries" if limit and test["reading"] == "better" else test["reading"]
                found[(data, model, defense), figure] = test, word
    return found
