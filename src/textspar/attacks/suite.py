"""The standard suite, and the attacks that a name stands for."""

from collections.abc import Callable
from dataclasses import replace

from textspar.attacks.base import Attack, Candidates
from textspar.attacks.candidates.characters import Disguises, Typos
from textspar.attacks.candidates.disguises import LegibleDisguises, chosen_families
from textspar.attacks.candidates.natural import Apart, FitsSentence, Synonyms
from textspar.attacks.candidates.union import Union
from textspar.attacks.constraints import FitsArticle
from textspar.attacks.recipes import ALIASES, RECIPES, Threat, spar
from textspar.attacks.searches.padding import Padding
from textspar.attacks.searches.sieve import Sieve
from textspar.attacks.validity import KeepsFacts, Valid
from textspar.core import specs
from textspar.lexicon.words import FUNCTION_WORDS

SUITE_VERSION = 2  # raise it with any change that can move a figure of the standard suite
_SEARCH = Sieve()
_MAX_SHARE = 0.15
_FIRST_THREATS: tuple[Threat, ...] = ("synonyms", "typos", "unicode")


def _threat(name: str, candidates: Candidates, max_share: float = _MAX_SHARE) -> Attack:
    return Attack(name, candidates, _SEARCH, (), max_share, stop_words=frozenset(), prune=True, version=SUITE_VERSION)


def synonyms() -> Attack:
    """Synonyms that keep the meaning and read naturally."""
    checks = FitsArticle(), KeepsFacts(), Apart(), FitsSentence(), Valid()
    return replace(_threat("synonyms", Synonyms()), constraints=checks, stop_words=FUNCTION_WORDS)


def typos() -> Attack:
    """One slip inside a word."""
    return _threat("typos", Typos())


def unicode() -> Attack:
    """Look-alike letters and invisible characters."""
    return _threat("unicode", Disguises())


def disguises(only: str | None = None, without: str | None = None, max_share: float = _MAX_SHARE) -> Attack:
    """Words that a person still reads. only=styled+spaced and without=sound choose among the families."""
    return _threat("disguises", LegibleDisguises(chosen_families(only, without)), max_share)


def padding(max_words: int = Padding.max_words) -> Attack:
    """Harmless words or sentences before or after the text. Needs --only-label."""
    return Attack("padding", Union(()), Padding(max_words), max_share=0, version=SUITE_VERSION)


THREATS: dict[str, Callable[..., Attack]] = {
    make.__name__: make for make in (synonyms, typos, unicode, disguises, padding)
}


def pads(attack: Attack) -> bool:
    return isinstance(attack.search, Padding)


def _first_search(attack: Attack) -> Attack:
    """With the search as it was in version 1."""
    return replace(attack, search=attack.search.measured) if isinstance(attack.search, Sieve) else attack


def standard(version: int = SUITE_VERSION) -> list[Attack]:
    """The suite: synonyms, typos, unicode, disguises, and with --only-label padding. Version 1 has the first three."""
    specs.require(version in (1, SUITE_VERSION), f"The standard suite has versions 1 and 2, not {version}.")
    if version == 1:
        return [replace(_first_search(spar(threat)), name=threat, version=1) for threat in _FIRST_THREATS]
    return [make() for make in THREATS.values()]


def resolve(named: str | Attack, version: int = SUITE_VERSION, only_label: bool = False) -> list[Attack]:
    """The attacks that a name stands for. Each is called what the user wrote, so two settings of one stay apart."""
    if isinstance(named, Attack):
        return [named]
    specs.require(isinstance(named, str), f"An attack is a name or a textspar.Attack, not {type(named).__name__}.")
    name, _, written = named.lower().partition(":")
    if name == "standard":
        given = {"version": str(version)} | specs.parse_pairs(written, named)
        specs.require(len(given) == 1, "'standard' has no settings but its version, so that its figures compare.")
        return [attack for attack in specs.call(standard, name, given) if only_label or not pads(attack)]
    if name in _FIRST_THREATS:
        specs.require(":" not in named, f"'{name}' has no settings, so that its figures compare. To vary it, use spar.")
        return [attack for attack in standard(version) if attack.name == name]
    if not specs.user_file(named) and name not in THREATS | RECIPES | ALIASES:
        raise specs.unknown("attack", name, ["standard", *THREATS, *RECIPES])
    attack = specs.build(named, THREATS | RECIPES | ALIASES, Attack, "attack")
    if name == "spar":
        attack = _first_search(attack) if version == 1 else replace(attack, version=version)
    specs.require(
        only_label or not pads(attack),
        "padding runs only in an audit with --only-label, which names the class to escape, such as spam: the rows of "
        "the other classes supply the harmless text. Elsewhere, added text could change what the right answer is.",
    )
    return [attack if specs.user_file(named) and named.count(":") == 1 else replace(attack, name=named)]
