"""What to do next, from a run's records alone. Each rule gives a step or none, and the most pressing come first."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from textspar.records.result import Result
from textspar.records.run import Remedy, Summary
from textspar.reports import commands, stats, tricks
from textspar.reports.commands import TRAINING_DATA, VALIDATION_DATA, Command
from textspar.reports.verdict import unattacked
from textspar.reports.wording import counted, rounded

_MOST_STEPS = 4
_WIDE = 0.25  # an interval that leaves too much open
_SUITE = {"synonyms", "typos", "unicode", "disguises"}


class Step(NamedTuple):
    title: str
    text: str
    commands: Sequence[Command] = ()


Results = Sequence[Result]


def _rows(results: Results, test: Callable[[Result], bool]) -> int:
    return len({result.row for result in results if result.status == "fooled" and test(result)})


def _has_layer(summary: Summary, kind: str) -> bool:
    return "invocation" in summary and kind in summary["invocation"]["layers"]


def _finish(summary: Summary, results: Results) -> Iterator[Step]:
    outcomes, again = summary["outcomes"], commands.audit(summary, commands.run_folder(summary))
    if summary["partial"]:
        yield Step("Finish the run", "The same command goes on from where it stopped.", again)
    elif failed := {result.row for result in results if result.status == "error"}:
        text = f"It failed on {counted(len(failed), 'row')}. Mend the cause; the same command then tries them again."
        yield Step("Find out why the model failed", text, again)
    if not summary["attacks"]:
        text = "Texts that were found against another model say little. An attacker would search against this one."
        command = commands.audit(summary, commands.run_folder(summary, "direct"), without=["replay"])
        yield Step("Attack this model itself", text, command)
    if outcomes["undecided"]:
        yield Step(
            "Allow more queries",
            f"The search was cut short on {counted(outcomes['undecided'], 'row')}. Audit without the limit, or add "
            "`--budget-is-threat-model` if no real attacker gets more tries.",
            commands.audit(summary, commands.run_folder(summary, "unlimited"), without=["queries", "total_queries"]),
        )
    if outcomes["untested"] and not unattacked(summary):
        yield Step(
            "Find attacks that reach every text",
            f"No attack could test {counted(outcomes['untested'], 'row')}. Check that the attacks suit their language, "
            "and that `--protect` leaves something to edit.",
        )


def _basics(summary: Summary, results: Results) -> Iterator[Step]:
    outcomes, codes = summary["outcomes"], {each["code"] for each in summary["warnings"]}
    if summary["partial"]:
        return
    if "low-clean-accuracy" in codes or (summary["verdict"]["doubt"] and summary["verdict"]["kind"] != "none"):
        yield Step(
            "Check the model on unedited texts first",
            "This run does not show that it tells the classes apart. Check that the data has rows of each class, and "
            "that their names match the model's (`--label-map`). If so, the model needs better training first.",
        )
    elif "false-positives" in codes:
        text = "A filter that stops much honest text is hard to fool and of little use. Try a higher `--threshold`."
        yield Step("Bring the false alarms down", text)
    elif outcomes["misclassified"] > outcomes["fooled"]:
        wrong = outcomes["misclassified"] + outcomes["fooled"]
        yield Step(
            "Start with the plain mistakes",
            f"{outcomes['misclassified']:,} of the {counted(wrong, 'wrong answer')} needed no edit, so no defense will "
            "mend them. Check those rows' labels, and train on more texts like them.",
        )


def _measured(remedy: Remedy) -> str:
    caught, spoiled = remedy["caught"], remedy["spoiled"]
    return (
        f"With `{remedy['layer']}` in front, {caught:,} of {counted(remedy['evasions'], 'misspelt version')} that "
        f"fooled it in this run {'is' if caught == 1 else 'are'} caught. The cost: {spoiled:,} of "
        f"{counted(remedy['honest'], 'right answer')} on unedited texts {'turns' if spoiled == 1 else 'turn'} wrong."
    )


def _spelling(summary: Summary, rows: int) -> Step:
    remedy = summary.get("remedy")
    if _has_layer(summary, "restore"):
        text = f"Changed spellings still fool it on {counted(rows, 'text')}, although `restore` is in front."
        return _training(summary, text, "typos")
    if remedy and remedy["caught"] * remedy["honest"] <= remedy["spoiled"] * remedy["evasions"]:
        return _training(summary, f"Repairing the spelling is not the answer here. {_measured(remedy)}", "typos")
    found = _measured(remedy) if remedy else "It was not tried in this run."
    text = (
        f"The `restore` layer undoes disguised spellings before the model reads a text, and needs no training. {found} "
        "An attacker will adapt, so audit again to confirm."
    )
    made = commands.with_layer(summary, "restore")
    how = 'In Python, audit `textspar.load(model, layers=["restore"])`.'
    keep = "If it helps, `textspar harden` with `--defense restore` saves the two together."
    if made and summary["invocation"]["kind"] != "other":
        text += f" {keep}"
    return Step("Repair the spelling in front of the model", text if made else f"{text} {how}", made)


def _training(summary: Summary, why: str, attack: str) -> Step:
    title, yours = "Train on edited texts", f"Put your training file for {TRAINING_DATA}, never the audited rows."
    if made := commands.harden(summary, "trained", TRAINING_DATA):
        return Step(title, f"{why} Training with defenses may help; it was not tried in this run. {yours}", made)
    text = f"{why} Training it again with edited copies of its rows may help; it was not tried in this run. {yours}"
    return Step(title, text, [["textspar", "augment", TRAINING_DATA, "--with", attack, "--out", "augmented.csv"]])


def _padding(summary: Summary, rows: int) -> Step:
    title = "Do not let added text outweigh the message"
    why = f"Added text fooled it on {counted(rows, 'text')}, and no repair of spelling removes that."
    guarded = f"windows:label={summary['filter']['label']}" if "filter" in summary else None
    made = commands.harden(summary, "windows", "--defense", guarded, "--validation", VALIDATION_DATA) if guarded else []
    if made and not _has_layer(summary, "windows"):
        text = (
            f"{why} The `windows` layer also scores each passage of a text on its own. It was not tried in this run, "
            f"and it can add false alarms. For {VALIDATION_DATA}, put a file of labelled texts that were neither "
            "trained on nor audited."
        )
        return Step(title, text, made)
    why += " The `windows` layer is in front already." * _has_layer(summary, "windows")
    return Step(title, f"{why} Train on rows that are padded in the same way and keep their label. That was not tried.")


def _defend(summary: Summary, results: Results) -> Iterator[Step]:
    """A step for each kind of trick that worked, the most successful first."""
    if summary["verdict"]["doubt"]:
        return
    misspelt, reworded, padded = (
        _rows(results, test) for test in (tricks.is_misspelt, tricks.is_reworded, tricks.is_padded)
    )
    why = f"Other words fool it on {counted(reworded, 'text')}, and no repair of spelling undoes that."
    steps = [
        (misspelt, _spelling(summary, misspelt)),
        (reworded, _training(summary, why, "wladl")),
        (padded, _padding(summary, padded)),
    ]
    found: dict[str, Step] = {}
    for rows, step in sorted(steps, key=lambda pair: -pair[0]):
        if rows:
            found.setdefault(step.title, step)
    yield from found.values()


def _widen(summary: Summary, results: Results) -> Iterator[Step]:
    outcomes, kind = summary["outcomes"], summary["verdict"]["kind"]
    if summary["verdict"]["doubt"] or not (settled := outcomes["fooled"] + outcomes["held"]):
        return
    low, high = stats.wilson(outcomes["fooled"], settled)
    if high - low > _WIDE:
        sampled = summary["examples"] == summary["settings"].get("n")
        yield Step(
            "Test more texts",
            f"With only {counted(settled, 'text')} to go on, the true share could be anywhere from {rounded(low)} to "
            f"{rounded(high)}. A few hundred give a much narrower range.",
            commands.audit(summary, commands.run_folder(summary, "more"), "-n", "500", without=["n"]) * sampled,
        )
    if kind == "holds" and not summary["attacks"].keys() >= _SUITE:
        command = commands.audit(summary, commands.run_folder(summary, "standard"), without=["attack"])
        yield Step("Try the other tricks", "It held against these attacks alone. Run the standard suite.", command)
    elif kind == "holds":
        level = math.floor(100 * stats.wilson(outcomes["held"], sum(outcomes.values()))[0]) / 100
        text = f"Run this whenever the model changes. It fails if under {level:.0%} of the rows are shown to hold."
        yield Step("Keep it that way", text, commands.audit(summary, None, "--fail-under", f"{level:g}"))


def _attack(summary: Summary, results: Results) -> Iterator[Step]:
    if unattacked(summary):
        text = "This run only scored the texts as they are. An attacker would edit them."
        command = commands.audit(summary, commands.run_folder(summary, "attacked"), without=["attack"])
        yield Step("Attack the model too", text, command)


def advice(summary: Summary, results: Results) -> list[Step]:
    rules = (_finish, _basics, _defend, _widen, _attack)
    return [step for rule in rules for step in rule(summary, results)][:_MOST_STEPS]
