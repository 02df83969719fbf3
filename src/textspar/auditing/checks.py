"""What an audit measures and warns of beside the attacks themselves."""

from collections.abc import Sequence
from typing import Any

from textspar.auditing import stats
from textspar.auditing.result import Audit
from textspar.auditing.setup import Row, decisions
from textspar.auditing.summary import figure
from textspar.engine.victim import DECISION_DRAWS, Victim
from textspar.specs import require


def model_warnings(victim: Victim, rows: Sequence[Row]) -> list[dict[str, str]]:
    found = {}
    if victim.random:
        rule = "its own vote" if victim.model.votes else f"the majority of {DECISION_DRAWS} answers"
        found["stochastic-model"] = (
            f"The model answers at random. Searches follow the mean of {victim.draws} draws; clean accuracy and "
            f"every success are decided by {rule} on fresh draws. An attacker who can simply retry will do better."
        )
    if victim.saturated:
        found["saturated-scores"] = (
            "The model's probabilities are all but 0 or 1, which stalls searches that follow them and can pass for "
            "robustness. These searches follow log-odds instead. "
            "If a function computes probabilities, have it return logits (--scores logits)."
        )
    if victim.flat or victim.model.votes:
        found["flat-scores"] = (
            "The model gives labels, votes or rounded probabilities, which tell a search little. "
            "The standard suite and "
            "spar adapt to that; the published attacks may not, so do not rely on their figures alone."
        )
    if seen := victim.model.trained_on([row.input for row in rows]):
        found["training-overlap"] = (
            f"{seen} of the {len(rows)} rows were in this model's training data, which flatters it. "
            "Audit rows that it has not seen."
        )
    return [{"code": code, "message": message} for code, message in found.items()]


def false_positives(victim: Victim, seed: int, others: Sequence[Row], label: int) -> dict[str, Any]:
    """How often rows of the other classes, unedited, are given the attacked class."""
    answers = decisions(victim, seed, [(row.number, row.input) for row in others])
    flags = [answer == label for answer in answers if answer is not None]
    return {"label": victim.model.labels[label], "other_examples": len(flags)} | figure(
        "false_positive_rate", stats.share(flags)
    )


def transfer(victim: Victim, seed: int, rows: Sequence[Row], source: Audit, name: str) -> dict[str, Any]:
    """Accuracy on another run's adversarial texts, and on the original where it found none."""
    ours = {(row.number, row.input): row.label for row in rows}
    shared = [result for result in source.results if (result.row, result.original) in ours]
    require(bool(shared), f"The run {name} has none of these rows, so its examples cannot be replayed on them.")

    def accuracy(results: Sequence[Any], edited: bool) -> tuple[float | None, list[float] | None]:
        answers = decisions(
            victim, seed, [(each.row, (edited and each.adversarial) or each.original) for each in results]
        )
        return stats.share(
            [answer == ours[each.row, each.original] for answer, each in zip(answers, results, strict=True)]
        )

    once = list({result.row: result for result in shared}.values())
    attacks = {
        attack: figure("accuracy", accuracy([each for each in shared if each.attack == attack], True))
        for attack in source.summary["attacks"]
    }
    return {"run": name, "examples": len(once), **figure("clean_accuracy", accuracy(once, False)), "attacks": attacks}
