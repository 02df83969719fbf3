"""`attack`: one text."""

from collections.abc import Sequence
from typing import Any, Unpack

from textspar.attacks.outcome import Result
from textspar.auditing.choice import Attacks, choose
from textspar.auditing.options import AuditSettings
from textspar.auditing.setup import (
    Row,
    Setup,
    alphabet,
    decisions,
)
from textspar.data import examples, labels
from textspar.loading import ModelOptions
from textspar.settings import split
from textspar.specs import require
from textspar.text import Input, fields_of


def attack(
    model: Any,
    text: Input,
    attack: Attacks = None,
    *,
    label: str | None = None,
    seed: int = 0,
    queries: int | None = None,
    target: str | None = None,
    threshold: float | None = None,
    protect: Sequence[str] = (),
    **options: Unpack[ModelOptions],
) -> Result:
    """Attack one text or pair, whose label is the model's own prediction unless given.

    Several attacks (by default the standard suite's three) run in turn, up to the first success.
    """
    chosen = choose(attack or "standard")
    require(
        isinstance(text, str | tuple) and all(part.strip() for part in fields_of(text)),
        "The text to attack is empty, or not a text.",
    )
    for part in fields_of(text):
        examples.check_text(part, "The text")
    given = {"seed": seed, "queries": queries, "target": target, "threshold": threshold, "protect": protect}
    setup = Setup(model, options, split(given, AuditSettings)[0], [text])
    setup.alphabet = alphabet([text, "abcdefghijklmnopqrstuvwxyz .,!?'-"])
    attacker = setup.attacker()
    names = attacker.victim.model.labels
    index = decisions(attacker.victim, seed, [(0, text)])[0] if label is None else labels.find(label, names, "--label")
    require(index != attacker.target, f"The text already has the target class, {target}.")
    results: list[Result] = []
    for each in chosen.values():
        results += setup.results(attacker, each.attack, [Row(0, text, index or 0)])
        if results[-1].status not in ("held", "untested"):
            return results[-1]
    return min(results, key=lambda result: result.status != "held")
