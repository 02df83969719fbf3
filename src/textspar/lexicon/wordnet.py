"""WordNet 3.0 from the table in the wheel: lemmas, synonyms and antonyms of single words."""

import gzip
import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

TABLES = Path(__file__).parent / "tables"

# The regular endings of nouns, verbs and adjectives, as (inflected, base).
_ENDINGS = {
    "n": [("s", ""), ("ses", "s"), ("ves", "f"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"),
          ("men", "man"), ("ies", "y")],
    "v": [("s", ""), ("ies", "y"), ("es", "e"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")],
    "a": [("er", ""), ("est", ""), ("er", "e"), ("est", "e")],
    "r": [],
}  # fmt: skip


@cache
def _table() -> dict[str, Any]:
    return json.loads(gzip.decompress((TABLES / "wordnet.json.gz").read_bytes()))


@lru_cache(1 << 16)
def lemmas(word: str) -> tuple[tuple[str, str], ...]:
    """Every (part of speech, lemma) that the word may be a form of. Parts are n, v, a and r."""
    word, table = word.lower(), _table()
    found: list[tuple[str, str]] = []
    for part, endings in _ENDINGS.items():
        bases = table["irregular"][part].get(word) or [
            word.removesuffix(ending) + base for ending, base in endings if word.endswith(ending)
        ]
        found += [(part, base) for base in dict.fromkeys([word, *bases]) if base in table["senses"][part]]
    return tuple(found)


@lru_cache(1 << 16)
def synonyms(word: str) -> tuple[str, ...]:
    """The one-word names of all the word's synsets, in lower case and uninflected, without the word itself."""
    table = _table()
    names = (
        name
        for part, lemma in lemmas(word)
        for synset in table["senses"][part][lemma].split()
        for name in table["synsets"][int(synset)].lower().split()
    )
    return tuple(name for name in dict.fromkeys(names) if name != word.lower())


@lru_cache(1 << 16)
def _poles(word: str, kind: str) -> frozenset[str]:
    return frozenset(pole for _, lemma in lemmas(word) for pole in _table()[kind].get(lemma, "").split())


def are_antonyms(one: str, other: str) -> bool:
    """Whether some senses are opposed, directly or through adjective clusters, and the words share no side."""
    sides = _poles(other, "sides")
    return not sides.isdisjoint(_poles(one, "opposites")) and sides.isdisjoint(_poles(one, "sides"))


def same_lemma(one: str, other: str) -> bool:
    return not set(lemmas(one)).isdisjoint(lemmas(other))
