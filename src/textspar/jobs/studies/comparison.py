"""Each defense of a study against its baseline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from textspar.jobs.studies.plan import Plan
from textspar.records.study import LETTERS, SURVIVED, AttackResult, CellResult, errors
from textspar.reports import stats
from textspar.reports.verdict import reading

Results = Sequence[CellResult]
Place = tuple[str, str, str]  # data, model, defense
SUITE, WORST = "whole suite", "worst case"
_FIRST_THREATS = {"synonyms", "typos", "unicode"}
_THREATS = {*_FIRST_THREATS, "disguises", "padding"}


def _worst(entries: Iterable[AttackResult]) -> AttackResult:
    columns = zip(*(entry["statuses"] for entry in entries), strict=True)
    statuses = "".join(min(column, key=list(LETTERS.values()).index) for column in columns)
    return AttackResult(statuses=statuses, accuracy_under_attack=fmean(letter in SURVIVED for letter in statuses))


def grouped(results: Results) -> dict[Place, list[CellResult]]:
    """The seeds of each place, with the worst case over all a cell's attacks, and over the suite if that is fewer."""
    groups: dict[Place, list[CellResult]] = defaultdict(list)
    for result in results:
        own = result["attacks"]
        attacks = dict(own)
        if own.keys() >= _FIRST_THREATS and not own.keys() <= _THREATS:
            attacks[SUITE] = _worst(entry for name, entry in own.items() if name in _THREATS)
        if len(own) > 1:
            attacks[WORST] = _worst(own.values())
        groups[result["data"], result["model"], result["defense"]].append({**result, "attacks": attacks})
    return groups


def entry_of(cell: CellResult, attack: str) -> AttackResult | None:
    """Where a cell ran the suite alone, that is its worst case."""
    only_suite = attack == SUITE and SUITE not in cell["attacks"] and cell["attacks"].keys() >= _FIRST_THREATS
    return cell["attacks"].get(WORST if only_suite else attack)


def _tests(own: Results, base: Results, attack: str) -> list[stats.Paired]:
    """Paired over rows, each averaged over the seeds that both have; then with rows that were not tested as lost."""
    before, after = (
        {cell["seed"]: entry["statuses"] for cell in side if (entry := entry_of(cell, attack))} for side in (base, own)
    )
    if not (seeds := before.keys() & after.keys()):
        return []
    rows = list(zip(*(zip(before[seed], after[seed], strict=True) for seed in seeds), strict=True))
    stood = [fmean(old in SURVIVED for old, _ in row) for row in rows]
    stands = [fmean(new in SURVIVED for _, new in row) for row in rows]
    proven = [fmean(new == "h" or (new in SURVIVED and old in SURVIVED) for old, new in row) for row in rows]
    return [stats.paired(stood, stands), stats.paired(stood, proven)]


def _comparable(own: Results, base: Results, attack: str) -> bool:
    cells = [*own, *base]
    same_attacks = attack != WORST or len({frozenset(cell["attacks"]) for cell in cells}) == 1
    versioned = [cell for cell in cells if attack in (*_THREATS, SUITE, WORST) and _THREATS & cell["attacks"].keys()]
    return (
        same_attacks and len({cell.get("suite_version", 1) for cell in versioned}) < 2 and not any(map(errors, cells))
    )


def unsettled(entry: AttackResult) -> float:
    """The share of rows that ran out of queries, could not be tested, or ended in errors."""
    return fmean(letter in "bue" for letter in entry["statuses"])


def hidden_limit(plan: Plan, cells: Results) -> int | None:
    """A place's limit on queries, if a result of an earlier release does not say which rows reached it."""
    place = cells[0]["data"], cells[0]["model"]
    limit: int | None = next(cell.auditing.get("queries") for cell in plan.cells if (cell.data, cell.model) == place)
    return None if all("notices" in cell for cell in cells) else limit


def against_baseline(plan: Plan, results: Results) -> dict[tuple[Place, str], tuple[stats.Paired, str]]:
    """For each place and attack, the test and its reading. Those of a data set and model are adjusted together."""
    groups, found = grouped(results), {}
    for data, model in dict.fromkeys(place[:2] for place in groups):
        base = groups.get((data, model, plan.baseline), [])
        tests = {
            (place, attack): pair
            for place, cells in groups.items()
            if place[:2] == (data, model) and cells is not base
            for attack in dict.fromkeys(name for cell in cells for name in cell["attacks"])
            if (pair := _tests(cells, base, attack))
        }
        for side in (0, 1):
            stats.adjust([pair[side] for pair in tests.values()])
        for (place, attack), pair in tests.items():
            word = reading(*pair, comparable=_comparable(groups[place], base, attack))
            limit = word == "better" and hidden_limit(plan, groups[place])
            found[place, attack] = pair[0], f"better within {limit} queries" if limit else word
    return found
