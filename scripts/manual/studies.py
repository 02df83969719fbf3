"""Tables and figures from the studies of studies/cpu/, whose results are in studies/results/."""

import re
from functools import cache
from statistics import fmean

from manual.results import ROOT, markdown
from textspar.studies import comparison, folder, plan, report, tables

HERE = ROOT / "studies"
MARKS = {"better": " ▲", "worse": " ▼", "untested gain": " ◇"}


@cache
def load(name):
    """A study's plan, its results, and the cells without one. A result of other settings does not count."""
    study = plan.read(HERE / "cpu" / f"{name}.toml", None)
    return study, *folder.results(study, HERE / "results" / name)


def means(name):
    """Under DATA.MODEL.DEFENSE, the mean over seeds of `clean`, `suite` and the accuracy under each attack."""
    found = {}
    for place, cells in comparison.grouped(load(name)[1]).items():
        short = [attack.partition(":")[0] for attack in cells[0]["attacks"]]
        attacks = {
            name if short.count(name) == 1 else attack: attack  # two settings of one attack keep their whole names
            for name, attack in zip(short, cells[0]["attacks"], strict=True)
        }
        attacks["suite"] = named(cells, "suite")
        found[".".join(place)] = {"clean": fmean(each["accuracy"] for each in cells)} | {
            attack: fmean(each["attacks"][key]["accuracy_under_attack"] for each in cells)
            for attack, key in attacks.items()
            if all(key in each["attacks"] for each in cells)
        }
    return found


def chosen(study, attacks, data=None, models=None, defenses=None):
    """The cells of each place that these lists allow, and that met one of the attacks."""
    return {
        place: cells
        for place, cells in comparison.grouped(load(*study)[1]).items()
        if all(name in (allowed or place) for name, allowed in zip(place, (data, models, defenses), strict=True))
        and any(named(cells, attack) for attack in attacks)
    }


def by_place(header, rows):
    """Each row starts with a data set, a model and a defense. The first two are left out if they never vary."""
    same = [axis for axis in (0, 1) if len({row[axis] for row in rows}) == 1]
    header, *rows = (
        [cell for at, cell in enumerate(row) if at not in same]
        for row in (["Data", "Model", "Defense", *header], *rows)
    )
    return markdown(header, rows)


def figures(study, attacks, **narrowed):
    """Clean accuracy and accuracy under each attack, marked where it differs from the baseline's."""
    planned, results, _ = load(*study)
    tests, rows = comparison.against_baseline(planned, results), []
    for place, cells in chosen(study, attacks, **narrowed).items():
        published, _ = tables.published_for(planned, place)

        def beside(value):
            return "" if value is None else f" ({100 * value:.1f})"

        row = [*place, str(len(cells))]
        row.append(tables.spread(each["accuracy"] for each in cells) + beside(published.get("clean_accuracy")))
        for attack in attacks:
            name = named(cells, attack)
            _, word = tests.get((place, name), (None, ""))
            row.append(
                tables.spread(each["attacks"].get(name, {}).get("accuracy_under_attack") for each in cells)
                + MARKS.get(word, "")
                + beside(published.get("accuracy_under_attack", {}).get(attack) if name else None)
            )
        rows.append(row)
    return by_place(["Seeds", "Clean", *attacks], rows)


def named(cells, attack):
    """The attack's name in these cells, which may carry parameters or a file."""
    if attack == "suite" and comparison.SUITE not in cells[0]["attacks"]:
        return comparison.WORST if comparison.entry_of(cells[0], comparison.SUITE) else None
    return next((name for name in cells[0]["attacks"] if attack in re.split("[: ]", name)), None)


def readings(study, attacks, **narrowed):
    """Direct attack beside replay."""
    rows = [
        [*place, attack]
        + [tables.spread(each["attacks"][attack][key] for each in cells) for key in ("direct", "replay")]
        for place, cells in chosen(study, attacks, **narrowed).items()
        for attack in attacks
    ]
    return by_place(["Attack", "Direct", "Replayed"], rows)


def recalls(study, attacks, **narrowed):
    """Each class of the attacked rows, before and under one attack."""
    rows = [
        [*place, *row]
        for place, cells in chosen(study, attacks, **narrowed).items()
        for row in tables.recall_rows([each["attacks"][named(cells, *attacks)] for each in cells])
    ]
    return by_place(["Class", "Rows", "Recall, unedited", f"Under {attacks[0]}"], rows)


def oracles(study):
    """The baseline's own examples, with the changed words masked and with as many unchanged ones."""
    planned, results, _ = load(*study)
    (table,) = (each for each in tables.build(planned, results) if each.name == "oracles")
    rows = [row[3:] for row in table.rows]
    return markdown(["Attack", "Changed words masked", "Unchanged words masked"], rows)


def coverage(study):
    """How many of each study's cells have a result."""
    rows = [
        [f"[{name}](results/{name}/results.md)", str(len(results)), str(len(missing))]
        for name in study
        for _, results, missing in [load(name)]
    ]
    return markdown(["Study", "Cells run", "Left out"], rows)


def with_lists(make):
    """Its marker's words are key=value,value."""
    return lambda *words: make(**{key: value.split(",") for key, _, value in (word.partition("=") for word in words)})


TABLES = {make.__name__: with_lists(make) for make in (figures, readings, recalls, oracles, coverage)}


def rewrite_own_tables():
    for file in (HERE / "cpu").iterdir():
        study, results, missing = load(file.stem)
        report.write(study, HERE / "results" / file.stem, results, missing)
