"""`augment`: a training file enlarged with altered copies of its rows."""

import csv
import io
import json
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from random import Random
from typing import Any, Unpack

import numpy as np
import regex

from textspar import files, specs
from textspar.attacks import recipes
from textspar.attacks.base import Attack
from textspar.attacks.trial import Surroundings, Trial
from textspar.data import examples
from textspar.data.examples import DataOptions
from textspar.defenses.base import Defense
from textspar.defenses.typo_noise import TypoNoise
from textspar.defenses.wladl import WLADL
from textspar.engine import scheduler
from textspar.engine.goal import Goal
from textspar.engine.helpers import Helpers
from textspar.engine.victim import Victim
from textspar.lexicon.links import LINK
from textspar.models.function import FunctionClassifier
from textspar.seeding import rng_for, seed_for
from textspar.specs import require
from textspar.text import Input, Text, fields_of

_TRANSFORMS = {"wladl": WLADL, "typo-noise": TypoNoise}
Patterns = Sequence[regex.Pattern[str]]


def _by_transform(defense: Defense, text: str, rng: Random, protect: Patterns) -> str:
    """What is protected, with the words that it touches, hides meanwhile behind a character that is in no word."""
    kept = {at for pattern in protect for match in pattern.finditer(text) for at in range(*match.span())}
    if not kept:
        return defense.alter(text, rng)
    kept.update(at for span in Text(text).spans if not kept.isdisjoint(range(*span)) for at in range(*span))
    cover = next(chr(code) for code in count(0xF0000) if chr(code) not in text)  # private use
    altered = defense.alter("".join(cover if at in kept else each for at, each in enumerate(text)), rng)
    hidden = (text[at] for at in sorted(kept))
    return "".join(next(hidden) if each == cover else each for each in altered)


def _by_candidates(attack: Attack, values: list[Input], share: float, seed: int, protect: Patterns) -> list[Input]:
    """Random edits that the attack would allow. No model is asked."""
    victim = Victim(FunctionClassifier(np.asarray, ["0", "1"], "auto", "", 1))
    surroundings = Surroundings(Helpers(), protect)

    def alter(number: int) -> scheduler.Steps[tuple[int, Input]]:
        text, rng = Text(values[number]), rng_for(seed, number)
        trial = Trial(attack, text, Goal(victim, 0, None, None, rng), seed_for(seed, number), surroundings)
        trial.cap = min(trial.cap, max(1, int(share * len(text))))
        for position in rng.sample(trial.positions, len(trial.positions)):
            if words := list((yield from trial.options(text, position))):
                changed = text.replace(position, rng.choice(words))
                text = changed if (yield from trial.accepts(changed)) else text
        return number, text.input

    return [value for _, value in sorted(scheduler.run(map(alter, range(len(values)))))]


def augment(
    data: Any,
    method: str | Attack = "wladl",
    *,
    out: str | os.PathLike[str],
    copies: int = 1,
    share: float = 0.1,
    seed: int = 0,
    protect: str | Sequence[str] | None = (),
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """Write each row followed by its distinct altered copies. `method` is wladl, typo-noise, or an attack.

    Links, addresses and whatever the regular expressions in `protect` match stay as they are.
    """
    for key in options.keys() - DataOptions.__annotations__.keys():
        raise specs.unknown("option", key, DataOptions.__annotations__)
    patterns = [LINK, *specs.patterns(protect or (), "--protect")]
    out = Path(out)
    require(out.suffix in (".csv", ".tsv", ".jsonl"), f"--out should end in .csv, .tsv or .jsonl, not be {out}.")
    require(not out.exists(), f"{out} exists already. Choose another --out; nothing was changed.")
    require(copies >= 1 and 0 < share <= 1, "--copies must be 1 or more, and --share between 0 and 1.")
    table = examples.read(data, options)
    values = [example.input for example in table.examples for _ in range(copies)]
    if isinstance(method, str) and method.partition(":")[0] in _TRANSFORMS:
        defense, rng = specs.build(method, _TRANSFORMS, Defense, "method"), rng_for(seed)
        altered = [tuple(_by_transform(defense, text, rng, patterns) for text in fields_of(value)) for value in values]
    else:
        attacks = recipes.resolve(method)
        require(len(attacks) == 1, "Choose one threat model to augment with: synonyms, typos or unicode.")
        altered = [fields_of(value) for value in _by_candidates(attacks[0], values, share, seed, patterns)]
    header = [*(table.fields if len(table.fields) > 1 else ["text"]), *["label"] * bool(table.classes)]
    rows = [
        [*texts, example.label][: len(header)]
        for at, example in enumerate(table.examples)
        for texts in dict.fromkeys([fields_of(example.input), *altered[at * copies : (at + 1) * copies]])
        if all(map(str.strip, texts))
    ]
    content = io.StringIO()  # a training file, so texts are exact, with no guard for spreadsheets
    if out.suffix == ".jsonl":
        content.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
    else:
        csv.writer(content, delimiter="," if out.suffix == ".csv" else "\t").writerows([header, *rows])
    files.write_atomically(out, content.getvalue())
    return {"original": len(table.examples), "added": len(rows) - len(table.examples), "warnings": table.warnings}
