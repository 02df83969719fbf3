"""Parts of speech. A text is tagged once; a replacement fits when it can have the tag of the word it replaces."""

from functools import lru_cache

from textspar.lexicon import wordnet

_PARTS = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r"}


def part(tag: str) -> str:
    """A Penn Treebank tag as WordNet's n, v, a or r. Closed classes keep their own tag."""
    return _PARTS.get(tag[:2], tag)


@lru_cache(1024)
def tags(words: tuple[str, ...]) -> tuple[str, ...]:
    """Penn Treebank tags from Brill's lexicon and context rules, where the rules give a tag that the word can have."""
    from textblob.en import lexicon, parser

    usual = parser.find_tags(list(words))
    in_context = lexicon.context.apply([list(pair) for pair in usual])
    return tuple(
        new if part(new) in possible_parts(word) else old
        for (word, old), (_, new) in zip(usual, in_context, strict=True)
    )


@lru_cache(1 << 16)
def possible_parts(word: str) -> frozenset[str]:
    from textblob.en import parser

    return frozenset([part(parser.find_tags([word.lower()])[0][1]), *(kind for kind, _ in wordnet.lemmas(word))])
