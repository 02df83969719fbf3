"""The examples of a page, as plain data for its script, within a limit on their size."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple, TypedDict

from jinja2.utils import htmlsafe_json_dumps

from textspar.core.text import HIDDEN, fields_of, graphemes, visible
from textspar.records.result import Edit, Result
from textspar.records.run import Summary
from textspar.reports import tricks
from textspar.reports.lead import ENDINGS, RIGHT_AS_IT_IS, ending

MOST_BYTES = 4_000_000
Marked = list[str | tuple[str, str]]
"""A text in runs. A pair is ("hidden", a character that draws nothing) or ("odd", a letter that an edit brought in)."""


class Card(TypedDict):
    """One result."""

    outcome: str
    says: str
    parts: list[tuple[Marked] | tuple[Marked, Marked]]  # of the edited text: unchanged, or (old, new)
    before: list[Marked]  # the other texts of a pair
    after: list[Marked]


class Item(TypedDict):
    head: str
    keys: dict[str, str]  # its value for each filter
    cards: list[tuple[str, int]]  # a caption, and the number of the card


class Examples(TypedDict):
    cards: list[Card]
    items: list[Item]
    featured: list[list[Item]]  # for each run
    total: int  # of the items, with those that were left out


class Shown(NamedTuple):
    caption: str
    result: Result
    summary: Summary


class Entry(NamedTuple):
    keys: dict[str, str]
    shown: Sequence[Shown]


def marked(text: str, old: str | None = None) -> Marked:
    """Given the word that it replaces, letters that could pass for that word's own are marked too."""
    runs: Marked = []

    def odd(letter: str) -> bool:
        if not old or letter in old or letter.isspace():
            return False
        return not letter.isascii() or (letter.isalpha() and not any(map(str.isascii, old)))

    for index, part in enumerate(HIDDEN.split(text)):
        if index % 2:
            runs.append(("hidden", part))
        elif old:
            for is_odd, group in groupby(graphemes(part), odd):
                letters = list(group)
                runs += [("odd", letter) for letter in letters] if is_odd else ["".join(letters)]
        elif part:
            runs.append(part)
    return runs


def code(character: str) -> str:
    return f"U+{ord(character):04X}"


def odd_letters(edit: Edit) -> str:
    """The name of the first letter that only looks like another, for those who cannot hover over it."""
    letters = [run[1] for run in marked(edit["new"], edit["old"]) if not isinstance(run, str) and run[0] == "odd"]
    more = f" and {len(letters) - 1} more" if len(letters) > 1 else ""
    return " + ".join(unicodedata.name(each, "unnamed").lower() for each in letters[0]) + more if letters else ""


def _says(result: Result, ended: str) -> str:
    if ended == "fooled":
        used = dict.fromkeys(filter(None, map(tricks.family_title, result.edits)))
        how = ", ".join(used) or tricks.title(result.attack)
        doubt = " The edit may have changed the meaning." if result.valid is False else ""
        flag = {None: "", True: " The flag marks it.", False: " The flag misses it."}[result.flagged]
        return f"Fooled: the model now says {result.predicted}. {how}.{flag}{doubt}"
    if ended == "misclassified":
        return f"Wrong before any edit: the model says {result.predicted}."
    if ended == "error":
        return f"The model failed: {result.stop}"
    if ended == "held":
        return "Held: the attack found no edit that works."
    return "Right as it is." if ended == RIGHT_AS_IT_IS else f"No result: {ENDINGS[ended]}."


def _card(result: Result, summary: Summary) -> Card:
    fields, ended = fields_of(result.original), ending(result, summary)
    source, done = fields[result.field], 0
    parts: list[tuple[Marked] | tuple[Marked, Marked]] = []
    for edit in sorted(result.edits, key=lambda edit: (edit["start"], edit["end"])):
        parts += [(marked(source[done : edit["start"]]),), (marked(edit["old"]), marked(edit["new"], edit["old"]))]
        done = edit["end"]
    return Card(
        outcome=ended,
        says=visible(_says(result, ended)),
        parts=[*parts, (marked(source[done:]),)],
        before=[marked(text) for text in fields[: result.field]],
        after=[marked(text) for text in fields[result.field + 1 :]],
    )


def _size(value: object) -> int:
    return len(as_json(value)) + 1


def as_json(value: object) -> str:
    return htmlsafe_json_dumps(value, json.dumps, separators=(",", ":"))


def _in_turns(entries: Sequence[Entry]) -> Iterator[int]:
    """Each combination of the filters takes its turn, so that a rare one is never crowded out."""
    groups = defaultdict(list)
    for index, entry in enumerate(entries):
        groups[tuple(entry.keys.values())].append(index)
    return (index for turn in zip_longest(*groups.values()) for index in turn if index is not None)


class _Deck:
    """The cards so far. A result that several items show is stored once."""

    def __init__(self) -> None:
        self.cards: list[Card] = []
        self.numbers: dict[int, int] = {}
        self.room = MOST_BYTES

    def add(self, entry: Entry) -> Item | None:
        """None if it does not fit."""
        first = entry.shown[0].result
        if len(str(first.original)) > self.room or self.room < 1000:
            return None
        new = {id(r): _card(r, summary) for _, r, summary in entry.shown if id(r) not in self.numbers}
        numbers = {key: len(self.cards) + at for at, key in enumerate(new)}
        item = Item(
            head=visible(f"Row {first.row} · labelled {first.label} · {entry.keys['attack']}"),
            keys={name: visible(value) for name, value in entry.keys.items()},
            cards=[(visible(caption), self.numbers.get(id(r), numbers.get(id(r), 0))) for caption, r, _ in entry.shown],
        )
        size = _size([item, *new.values()])
        if size > min(self.room, MOST_BYTES // 10):
            return None
        self.room -= size
        self.cards += new.values()
        self.numbers |= numbers
        return item


def examples(entries: Sequence[Entry], featured: Iterable[Sequence[Entry]]) -> Examples:
    deck = _Deck()
    first = [[item for entry in own if (item := deck.add(entry))] for own in featured]
    items = {index: item for index in _in_turns(entries) if (item := deck.add(entries[index]))}
    return Examples(cards=deck.cards, items=[items[at] for at in sorted(items)], featured=first, total=len(entries))
