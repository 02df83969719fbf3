"""Words that share their usual sense, and the fixed phrases in which none can stand for another."""

import gzip
from functools import cache
from itertools import product

from textspar.core.text import Text
from textspar.lexicon import wordnet

_LONGEST_PHRASE = 4


def _lines(name: str) -> list[str]:
    return gzip.decompress((wordnet.TABLES / name).read_bytes()).decode().splitlines()


@cache
def _synonyms() -> dict[tuple[str, str], str]:
    return {(word, tag): names for word, tag, names in (line.split("\t") for line in _lines("synonyms.tsv.gz"))}


@cache
def _phrases() -> frozenset[str]:
    return frozenset(_lines("phrases.txt.gz"))


def synonyms(word: str, tag: str) -> list[str]:
    """For a word with this Penn Treebank tag, in lower case and in the same form."""
    return _synonyms().get((word.lower(), tag.replace("VBP", "VB")), "").split()


def in_phrase(text: Text, position: int) -> bool:
    """Whether the original's word is part of a phrase such as "special effects" or "gave up"."""

    def bases(word: str) -> set[str]:
        return {word.lower(), *(lemma for _, lemma in wordnet.lemmas(word))}

    for size in range(2, _LONGEST_PHRASE + 1):
        for start in range(max(0, position - size + 1), min(position, len(text) - size) + 1):
            first, *middle, last = text.words[start : start + size]
            spellings = product(bases(first), *([word.lower()] for word in middle), bases(last))
            if any(" ".join(words) in _phrases() for words in spellings):
                return True
    return False
