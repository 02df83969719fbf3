"""Reads damage of no known kind. Whoever disguises a word mostly has one trick, so a repeated edit costs little."""

from collections.abc import Iterator
from math import inf

from textspar.layers.restore.lexicon import Lexicon

ANY_SIGN = 6.0  # the cost of a digit or sign inside a word, for a letter that it does not suggest
_FIRST, _AGAIN = 6.5, 0.5
_SHORTEST = 3  # letters of a word that is read so
_MOST_WAYS = 64


def same_edit(times: int) -> float:
    """The cost of making one edit, whatever it is, so many times in a stretch of text."""
    return _FIRST + _AGAIN * (times - 1)


def one_edit_apart(one: str, other: str) -> bool:
    """By a character added, dropped or replaced, or by two swapped. An exported layer has no library for this."""
    if one == other or abs(len(one) - len(other)) > 1:
        return False
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one == other[1::-1] + other[2:]


def _some_dropped(written: str, intruder: str, lexicon: Lexicon) -> set[str]:
    """With one or all of its places emptied, or any others where that leads to a word that may be suggested."""
    first, *parts = written.split(intruder)
    ways = {first}
    for part in parts:
        ways = {longer for way in ways for longer in (way + part, way + intruder + part) if lexicon.begins(longer)}
        if len(ways) > _MOST_WAYS:
            return set()
    return ways | {first + "".join(parts)} | set(_one_run_cut(written, intruder))


def _one_run_cut(written: str, intruder: str) -> Iterator[str]:
    for start in (at for at, each in enumerate(written) if each == intruder and written[at - 1 : at] != intruder):
        rest = written[start:].lstrip(intruder)
        yield from (written[:start] + intruder * kept + rest for kept in range(3))


def intruded(written: str, lexicon: Lexicon) -> Iterator[tuple[float, str]]:
    """The listed words that are left when one character, of any kind, is taken out in some of its places."""
    for intruder in dict.fromkeys(written):
        if intruder in "-'" and written.count(intruder) == 1:  # honest words have one
            continue
        for word in sorted(_some_dropped(written, intruder, lexicon)):
            if _SHORTEST <= len(word) < len(written) and (cost := lexicon.listed(word)) < inf:
                yield cost + same_edit(len(written) - len(word)), word
