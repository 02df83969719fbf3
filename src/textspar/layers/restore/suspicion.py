"""The evidence that a text is disguised, whether or not it can be read."""

from collections.abc import Mapping
from functools import lru_cache
from math import exp, log, log1p

import regex

from textspar.layers.restore.reader import Passage

_CLASSES = [
    (regex.compile(pattern), name)
    for pattern, name in (
        (r"\p{Ll}+", "a"), (r"\p{Lu}{2,}", "AA"), (r"(?<!A)\p{Lu}(?!A)", "A"), (r"\p{Lo}+", "o"), (r"\p{N}+", "0"),
        (r"[\p{So}\p{Sk}][\p{So}\p{Sk}\u200d\ufe0f]*", "☺"), (r"(\W)\1+", r"\1\1"),
    )
]  # fmt: skip


@lru_cache(50_000)
def shape(chunk: str) -> str:
    """A chunk's case and signs, without its words: `Don't!` has the shape `Aa'a!`."""
    for pattern, name in _CLASSES:
        chunk = pattern.sub(name, chunk)
    return chunk[:12]


def suspicion(passage: Passage, shapes: Mapping[str, int]) -> float:
    """Each chunk adds the softened log-odds that it is disguised. Plain words add nothing, so padding hides nothing."""
    evidence = [-9.0] * len(passage.pieces)
    for start, end, _, each in passage.readings:
        evidence[start:end] = [max(each, old) for old in evidence[start:end]]
    total = sum(shapes.values())
    score = 0.0
    for at, chunk in passage.chunks:
        end = at + len(chunk.pieces)
        odds = max(evidence[at:end])
        if total:
            rarity = log(total / (shapes.get(shape(passage.written(at, end)[:60]), 0) + 0.5))
            odds += max(rarity - 6, 0)
        if at not in passage.foreign:
            odds += min(max(0, *(piece.cost - 12 for piece in chunk.pieces)), 10) / 4  # a strange word, read or not
        if chunk.pieces[0].text in ("#", "@"):  # tags and handles are strange by nature
            odds -= 6
        score += log1p(exp((min(odds, 20) - 6) / 2))
    return score
