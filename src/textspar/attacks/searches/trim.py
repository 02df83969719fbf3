"""Undoes the edits that a success does not need, with one query for each edit."""

import math
from contextlib import suppress

from textspar.attacks.trial import Fooled, Trial
from textspar.engine.goal import BudgetSpent
from textspar.engine.scheduler import Steps

_MOST_QUERIES = 48  # with more edits than this, they are undone in groups
_CLAIMED = 3  # of the smaller texts, should the exact model or the constraints refuse the smallest


def trim(trial: Trial, success: Fooled) -> Steps[Fooled]:
    """Only the text that is left at the end goes to the exact model."""
    text, smaller = success.text, []
    positions = list(text.edits)
    size = math.ceil(len(positions) / _MOST_QUERIES)
    with suppress(BudgetSpent):
        for start in range(0, len(positions), size):
            undone = positions[start : start + size]
            if fewer := {at: word for at, word in text.edits.items() if at not in undone}:
                scores = yield from trial.goal.scores([text.with_edits(fewer).input])
                if trial.goal.margins(scores)[0] > 0:
                    text = text.with_edits(fewer)
                    smaller.append(text)
    for text in smaller[::-1][:_CLAIMED]:
        if (yield from trial.accepts(text)) and (verdict := (yield from trial.goal.confirm(text.input))):
            return Fooled(text, verdict)
    return success
