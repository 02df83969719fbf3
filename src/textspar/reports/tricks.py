"""The attacks and their families of edits in plain words, and which of them worked."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from textspar.core.text import fields_of
from textspar.records.result import Edit, Result
from textspar.records.run import AttackFigures, Summary
from textspar.reports.verdict import outcome

_SWAPS, _TYPOS = "Swapping words for similar ones", "Typos"
_ATTACKS = {
    "synonyms": "Swapping words for synonyms",
    "typos": _TYPOS,
    "unicode": "Look-alike and invisible characters",
    "disguises": "Disguised spellings",
    "padding": "Adding harmless text",
    "evasion": "Spammers' spellings and added words",
    "none": "No edit at all",
    "deepwordbug": _TYPOS,
    "charmer": "Changing single characters",
    "textbugger": "Typos, look-alikes and similar words",
    **dict.fromkeys(("textfooler", "pwws", "genetic", "alzantot", "faster-alzantot", "a2t"), _SWAPS),
    **dict.fromkeys(("bae", "bae-r", "bert-attack"), "Swapping words for others that fit"),
}
_FAMILIES = {
    "sound": "Spelling by sound",
    "masked": "Hidden vowels",
    "symbols": "Digits and symbols for letters",
    "stretched": "Repeated letters",
    "case": "Odd capitals",
    "accents": "Added accents",
    "styled": "Fancy typefaces",
    "marks": "Strokes and dots on letters",
    "spaced": "Spaced-out letters",
    "split": "Words split in two",
    "joined": "Words run together",
    "mixed": "Two disguises at once",
    "unaccented": "Accents dropped or written out",
    "latin": "Words in Latin letters",
    "traditional": "Traditional characters",
}
_NEXT_WORD = regex.compile(r"\S{1,30}")
_SHORT = 200  # characters of an example that is read at a glance


class Trick(NamedTuple):
    attack: str
    title: str
    figures: AttackFigures
    fooled: int
    tried: int  # rows that were right, and ended without an error
    unsettled: int  # of those, the rows that it could not test or that ran out of queries
    flagged: int  # of the fooled rows, those whose edited text a `flag` layer marks


class Family(NamedTuple):
    title: str
    rows: int  # with a success that used it
    example: Edit


class Word(NamedTuple):
    word: str
    times: int
    became: list[Edit]


def _recipe(attack: str) -> str:
    name, _, settings = attack.lower().partition(":")
    if name == "spar":
        return dict(each.partition("=")[::2] for each in settings.split(",")).get("threat", "synonyms")
    return name


def title(attack: str) -> str:
    """An attack of the user's own keeps its name."""
    return _ATTACKS.get(_recipe(attack), attack)


def family_title(edit: Edit) -> str:
    name = str(edit.get("family") or "")
    return _FAMILIES.get(name, name)


def is_padded(result: Result) -> bool:
    return any(not edit["old"] for edit in result.edits)


def is_reworded(result: Result) -> bool:
    return bool(result.edits) and title(result.attack).startswith("Swapping")


def is_misspelt(result: Result) -> bool:
    return not is_reworded(result) and any(edit["old"] for edit in result.edits)


def _whole_words(result: Result) -> Iterator[Edit]:
    """The edits. One that took the space after its word would look like no change, so it gets the next word too."""
    source = fields_of(result.original)[result.field]
    for edit in result.edits:
        joined = edit["old"] != edit["old"].rstrip() and _NEXT_WORD.match(source, edit["end"])
        yield {**edit, "old": edit["old"] + joined[0], "new": edit["new"] + joined[0]} if joined else edit


def ranked(summary: Summary, results: Sequence[Result]) -> list[Trick]:
    """The attack that fooled the model most often comes first."""
    counts, found = Counter((result.attack, outcome([result], summary)) for result in results), []
    flagged = Counter(result.attack for result in results if result.flagged)
    for name, entry in summary["attacks"].items():
        fooled, unsettled = counts[name, "fooled"], counts[name, "untested"] + counts[name, "undecided"]
        tried = fooled + unsettled + counts[name, "held"]
        found.append(Trick(name, title(name), entry, fooled, tried, unsettled, flagged[name]))
    return sorted(found, key=lambda trick: -trick.fooled)


def families(results: Sequence[Result]) -> list[Family]:
    """The most used first. A text with edits of two families counts for both."""
    rows = defaultdict(set)
    examples: dict[str, Edit] = {}
    for result in results:
        for edit in _whole_words(result):
            if edit["old"] and (name := family_title(edit)):
                rows[name].add(result.row)
                examples.setdefault(name, edit)
    return sorted((Family(name, len(rows[name]), examples[name]) for name in rows), key=lambda each: -each.rows)


def best_examples(results: Sequence[Result], attack: str, count: int = 3) -> list[Result]:
    """An attack's plainest successes: short ones, of its most used family, with few edits."""
    fooled = [result for result in results if result.attack == attack and result.status == "fooled"]
    most_used = [each.title for each in families(fooled)[:1]]

    def order(result: Result) -> tuple[bool, bool, bool, int]:
        of_family = any(family_title(edit) in most_used for edit in result.edits)
        return result.valid is False, len(str(result.adversarial)) > _SHORT, not of_family, len(result.edits)

    return sorted(fooled, key=order)[:count]


def exploited_words(results: Sequence[Result], count: int = 10) -> list[Word]:
    edits = defaultdict(list)
    for result in results:
        for edit, shown in zip(result.edits, _whole_words(result), strict=True):
            if word := edit["old"].strip().lower():
                edits[word].append(shown)
    return [
        Word(word, times, list({edit["new"]: edit for edit in edits[word]}.values())[:3])
        for word, times in Counter({word: len(own) for word, own in edits.items()}).most_common(count)
    ]
