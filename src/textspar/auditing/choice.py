"""The attacks that a user names, with fingerprints by which a run knows them again."""

from collections.abc import Sequence
from pathlib import Path

import regex

from textspar import specs
from textspar.attacks import recipes
from textspar.attacks.base import Attack
from textspar.auditing.setup import (
    resources,
)
from textspar.seeding import digest, file_digest
from textspar.specs import require

Attacks = str | Attack | Sequence[str | Attack] | None
Chosen = dict[str, tuple[Attack, str]]


def choose(attacks: str | Attack | Sequence[str | Attack]) -> Chosen:
    """By name, each attack and a fingerprint of its settings and of the files that it reads."""
    chosen: Chosen = {}
    for named in [attacks] if isinstance(attacks, str | Attack) else attacks:
        for attack in recipes.resolve(named):
            paths = [specs.user_file(named) if isinstance(named, str) else None, *map(Path, resources(attack).values())]
            contents = file_digest(*(path for path in paths if path and path.is_file()))
            fingerprint = digest(regex.sub(" at 0x[0-9a-fA-F]+", "", repr(attack)), sorted(attack.stop_words), contents)
            require(
                chosen.setdefault(attack.name, (attack, fingerprint))[1] == fingerprint,
                f"Two attacks are called '{attack.name}'.",
            )
    return chosen
