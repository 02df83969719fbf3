"""Parts of speech. A text is tagged once; a replacement fits when it can have the tag of the word it replaces."""

from functools import lru_cache

from textspar.core.text import Text
from textspar.lexicon import wordnet

_PARTS = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r"}


def part(tag: str) -> str:
    """A Penn Treebank tag as WordNet's n, v, a or r. Closed classes keep their own tag."""
    return _PARTS.get(tag[:2], tag)


def tag(text: Text, position: int) -> str:
    """The original word's Penn Treebank tag: by Brill's context rules if it can have that tag, else its usual one."""
    if not text.tags:
        from textblob.en import lexicon, parser

        usual = parser.find_tags(text.words)
        in_context = lexicon.context.apply([list(pair) for pair in usual])
        for (word, old), (_, new) in zip(usual, in_context, strict=True):
            text.tags.append(new if part(new) in possible_parts(word) else old)
    return text.tags[position]


@lru_cache(1 << 16)
def possible_parts(word: str) -> frozenset[str]:
    from textblob.en import parser

    return frozenset([part(parser.find_tags([word.lower()])[0][1]), *(kind for kind, _ in wordnet.lemmas(word))])
