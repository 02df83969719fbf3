"""The standard suite, and the attacks that a name stands for."""

from dataclasses import replace

from textspar.attacks.base import Attack
from textspar.attacks.recipes import ALIASES, RECIPES, Threat, spar
from textspar.core import specs

SUITE_VERSION = 1  # raise it with any change that can move a figure of the standard suite


def standard(version: int = SUITE_VERSION) -> list[Attack]:
    """The suite: the threat models synonyms, typos and unicode, each on at most 15% of the words."""
    threats: tuple[Threat, ...] = ("synonyms", "typos", "unicode")
    return [replace(spar(threat), name=threat, version=version) for threat in threats]


def resolve(named: str | Attack, version: int = SUITE_VERSION) -> list[Attack]:
    """The attacks that a name stands for. Each is called what the user wrote, so two settings of one stay apart."""
    if isinstance(named, Attack):
        return [named]
    specs.require(isinstance(named, str), f"An attack is a name or a textspar.Attack, not {type(named).__name__}.")
    suite = {"standard": standard(version), **{attack.name: [attack] for attack in standard(version)}}
    if (name := named.partition(":")[0].lower()) in suite:
        specs.require(":" not in named, f"'{name}' has no settings, so that its figures compare. To vary it, use spar.")
        return suite[name]
    if not specs.user_file(named) and name not in RECIPES | ALIASES:
        raise specs.unknown("attack", name, [*suite, *RECIPES])
    attack = specs.build(named, RECIPES | ALIASES, Attack, "attack")
    return [attack if specs.user_file(named) and named.count(":") == 1 else replace(attack, name=named)]
