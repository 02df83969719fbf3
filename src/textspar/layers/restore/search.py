"""Finds the words that characters may stand for. Each search takes a bounded time for each character."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import inf, lgamma
from typing import Any, NamedTuple

import numpy as np

from textspar.layers.restore.channel import MASK, Channel, Look
from textspar.layers.restore.lexicon import LONGEST, Lexicon

_BEAM, _MARGIN = 12, 8.0  # the most walks, and the most that one may rank behind the best
_UNKNOWN = 5.0  # a letter of another script that stands for any letter at a higher cost is not tried so
_ANY_OF = 60  # an unknown character may stand for any next letter, if there are no more than so many
_ODD = 3.0  # about what an odd character costs, for comparing walks that began at different places
_DOUBLE = "\0"  # the trick of writing any letter twice
_DOUBLED, _DOUBLED_AGAIN, _AGAIN, _ANOTHER = 4.5, 0.8, 0.35, 2.0
# Chosen on tuning data. Edits seldom come with odd characters, and the spelling model, having learnt from the listed
# words, makes their near misses look too honest, unless those may be names or inflections.
_WITH_ODD, _LETTERS_ONLY = 1.0, -2.0
_ONE_EDIT = 4.0  # about the least that any costs, with the choice of its style
_MOST_LETTERS = 64
_SHORTLIST, _REACH = 16, 7
_UNSHARED, _RARITY = 0.3, 0.9  # what a word loses in the shortlist for its own features, and for its cost
_FEATURES = 509

Found = list[tuple[float, str]]
"""Words, each with its own cost plus that of its letters' being written so."""


class Stop(NamedTuple):
    """A place between tokens."""

    opens: bool  # whether a word may start here
    closes: bool  # and end here
    before: float  # the honest cost of all before it


def walk(written: str, stops: dict[int, Stop], lexicon: Lexicon, channel: Channel) -> dict[tuple[int, int], Found]:
    """A beam search through the starts of words, in which each character stands for a letter or for none.

    Args:
        written: A stretch of text, which may have signs and spaces.
        stops: By their places in it, where words may start and end.
        lexicon: The words.
        channel: What each character may stand for.

    Returns:
        The words that were found, by their start and end.
    """
    starts, next_letters, suggested = lexicon.starts, lexicon.next_letters, lexicon.suggested
    found: dict[tuple[int, int], Found] = {}
    # By place, the walks that have come so far: their rank, cost, start and letters, the tricks by which they dropped
    # characters, and whether they have just dropped a sign, which can be no end of a word.
    walks: dict[int, list[tuple[float, float, int, str, str, bool]]] = {}
    handicaps: dict[int, float] = {}
    odd = 0
    for at in range(len(written) + 1):
        beam, stop = walks.pop(at, []), stops.get(at)
        if len(beam) > 1:
            beam = sorted(beam)[:_BEAM]
        while len(beam) > 2 and beam[-1][0] > beam[0][0] + _MARGIN:
            beam.pop()
        if stop and stop.closes:
            for _, cost, start, word, dropped, trailing in beam:
                if word in suggested and not trailing and (len(word) > 1 or not dropped):
                    found.setdefault((start, at), []).append((cost + suggested[word], word))
        if at == len(written):
            break
        if stop and stop.opens:
            handicaps[at] = stop.before - _ODD * odd
            beam.append((0, 0, at, "", "", False))
        character = written[at]
        look = channel.look(character)
        odd += look.odd
        if not beam:
            continue
        # A letter of another script may stand for any letter. A sign does so only as a mask, and never at the start.
        other = look.other if look.other < (_UNKNOWN if character.isalpha() else MASK) else inf
        ways = [(at + 1, look.letters, other)]
        for spelling, letters in channel.spellings.get(character.lower(), ()):
            if written[at : at + len(spelling)].lower() == spelling:
                ways.append((at + len(spelling), letters, inf))
        for end, letters, other in ways:
            onward = walks.setdefault(end, [])
            for _, cost, start, word, dropped, _ in beam:
                rank, following = cost + handicaps[start], next_letters.get(word, "")
                any_letter = other < inf and len(following) <= _ANY_OF and (word or character.isalpha())
                for letter in following if any_letter else letters:
                    longer = word + letter
                    if longer in starts:
                        step = letters.get(letter, other)
                        onward.append((rank + step + starts[longer], cost + step, start, longer, dropped, False))
        repeated = character == written[at - 1] or written.count(character, max(at - 6, 0), at + 7) > 2
        if look.odd or (repeated and not lexicon.unspaced):
            trick = _DOUBLE if character == written[at - 1] and character.isalnum() else character
            for rank, cost, start, word, dropped, _ in beam:
                if word and at - start < 4 * LONGEST:
                    step = _dropping(look, trick, dropped, channel)
                    walks[at + 1].append((rank + step, cost + step, start, word, dropped + trick, at in stops))
    return found


def _dropping(look: Look, trick: str, earlier: str, channel: Channel) -> float:
    """The cost of a character's standing for nothing. Whoever disguises a word mostly has one trick."""
    if trick in earlier:
        return min(look.nothing, _DOUBLED_AGAIN if trick == _DOUBLE else _AGAIN)
    cost = min(look.nothing, _DOUBLED) if trick == _DOUBLE and channel.knows("stretch") else look.nothing
    return cost + _ANOTHER if earlier else cost


def _neighbours(one: Any, other: Any, apart: int) -> Any:
    """The feature of two letters, in either order. They are codes, or arrays of codes."""
    return _MOST_LETTERS + (one * other * 7 + (one + other) * 61 + 211 * apart) % (_FEATURES - _MOST_LETTERS)


class Nearest:
    """Finds words whose letters were replaced, dropped, added or moved: a quick shortlist, then each exact cost."""

    def __init__(self, lexicon: Lexicon, channel: Channel) -> None:
        self._lexicon, self._channel = lexicon, channel
        self._alphabet = " " + "".join(lexicon.letters)[: _MOST_LETTERS - 1]
        self._code_of = {letter: code for code, letter in enumerate(self._alphabet)}
        self._tables = channel.edit_tables(self._alphabet)
        self._words = sorted((word for word in lexicon.suggested if self._code_of.keys() >= set(word)), key=len)
        self._lengths = np.array([len(word) for word in self._words], np.intp)
        self._firsts = [bisect_left(self._lengths, length) for length in range(LONGEST + 2)]
        self._costs = np.array([lexicon.suggested[word] for word in self._words], np.float32)
        self._cheapest = [float(self._costs[first:].min(initial=inf)) for first in self._firsts]  # from each length up
        padded = "".join([f" {word:{LONGEST + 1}}" for word in self._words])
        coded = padded.translate(str.maketrans(self._code_of)).encode()
        self._codes = np.frombuffer(coded, np.uint8).reshape(-1, LONGEST + 2)
        # Which words have each feature: a letter, two neighbours, or two next neighbours. An edge counts as a letter.
        self._has = np.zeros((_FEATURES, len(self._words)), np.uint8)
        for length in range(1, LONGEST + 1):
            alike = np.arange(self._firsts[length], self._firsts[length + 1])
            codes = self._codes[alike, : length + 2].T.astype(np.intp)
            self._has[codes[1:-1], alike] = 4
            self._has[_neighbours(codes[:-1], codes[1:], 0), alike] = 2
            self._has[_neighbours(codes[:-2], codes[2:], 1), alike] = 2
        self._standing = (60 - _UNSHARED * self._has.sum(0) - _RARITY * self._costs).clip(0).astype(np.uint8)
        self._odd_row = lru_cache(1024)(self._row_of)

    def _shortlist(self, letters: list[int]) -> np.ndarray:
        """The words of about that length which share most with these letters, and are likeliest."""
        length, codes = len(letters), [0, *letters, 0]
        slack = 1 if length < 5 else 2
        span = slice(
            self._firsts[min(length - slack - length // 6, LONGEST)], self._firsts[min(length + slack, LONGEST) + 1]
        )
        features = {*letters, *(_neighbours(*pair, 0) for pair in pairwise(codes))}
        features.update(_neighbours(one, other, 1) for one, other in zip(codes, codes[2:], strict=False))
        scores, has = self._standing[span].copy(), self._has[:, span]
        for feature in features:
            scores += has[feature]
        near = np.flatnonzero(scores >= max(int(scores.max(initial=0)) - _REACH, 0))
        return span.start + near[scores[near].argsort(kind="stable")[-_SHORTLIST:]]

    def find(self, written: str, limit: float) -> Found:
        """The likeliest words for some characters, of which most are letters. Those above `limit` may be left out."""
        looks = [self._channel.look(character) for character in written]
        letters = [self._code_of[look.letter] for look in looks if look.letter in self._code_of]
        if not 3 <= len(letters) <= LONGEST + 2 or sum(look.plain.lower() in self._code_of for look in looks) < 3:
            return []
        signs = {look.plain for look in looks if not look.letter}
        tricks = _ANOTHER * max(len(signs) - 1, 0)
        odd = [look for look in looks if look.odd]
        if odd:
            tricks += _WITH_ODD
        elif not written.istitle() and self._lexicon.derived(written.lower()) == inf:
            tricks += _LETTERS_ONLY
        # What a word itself may cost at most. `walk` finds those that need no edit.
        room = limit - tricks - _ONE_EDIT - sum(min(each.nothing, each.other, *each.letters.values()) for each in odd)
        if room < self._cheapest[max(len(letters) - 2 - len(letters) // 6, 1)]:
            return []
        chosen = self._shortlist(letters)
        chosen = chosen[self._costs[chosen] <= room]
        if not len(chosen):
            return []
        costs = self._edit_costs(written, looks, chosen) + self._costs[chosen] + tricks
        found = [(cost, self._words[at]) for cost, at in zip(costs.tolist(), chosen.tolist(), strict=True)]
        return sorted([*found, *self._shuffled(written.lower(), chosen)])[:4]

    def _shuffled(self, written: str, chosen: np.ndarray) -> Iterator[tuple[float, str]]:
        """Words whose inner letters were written in any order."""
        for at in chosen.tolist() if len(written) > 4 else ():
            word = self._words[at]
            if word[0] == written[0] and word[-1] == written[-1] and sorted(word) == sorted(written):
                yield float(self._costs[at] + self._tables["shuffled"].min()) + lgamma(len(word) - 1) - 1, word

    def _row_of(self, character: str) -> np.ndarray:
        """The cost of an odd character's standing for each letter."""
        look = self._channel.look(character)
        return np.array([[look.letters.get(letter, look.other)] for letter in self._alphabet], np.float32)

    def _edit_costs(self, written: str, looks: Sequence[Look], chosen: np.ndarray) -> np.ndarray:
        """A weighted edit distance to all the chosen words in all styles at once, and for each word the least.

        The rows hold costs net of adding every written character and dropping every letter, so only matches count.
        """
        lengths, tables = self._lengths[chosen], self._tables
        codes = self._codes[chosen, : lengths.max() + 1].T.astype(np.intp)
        own = [0, *(0 if look.odd else self._code_of.get(look.letter, 0) for look in looks)]
        places = [0, *[1] * (len(looks) - 3), 2, 3]  # first, inner, last but one, last
        replaced, added = tables["replaced"][places, own[1:]], tables["added"][places, own[:-1], own[1:]]
        for at, look in enumerate(looks):
            if look.odd:
                replaced[at], added[at] = self._odd_row(written[at]), look.nothing
        dropped = tables["dropped"][codes[:-1], codes[1:]]
        matches = (replaced - added[:, None]).take(codes[1:], axis=1)
        matches -= dropped
        swaps = matches[1:, :-1] + matches[:-1, 1:]
        swaps += tables["swapped"]
        rows = np.zeros((len(looks) + 1, len(codes), *dropped.shape[1:]), np.float32)
        for at, match in enumerate(matches):
            row, new = rows[at], rows[at + 1]
            match += row[:-1]
            if at:
                swap, later = swaps[at - 1], match[1:]
                swap += rows[at - 1, :-2]
                np.minimum(later, swap, out=later)
            np.minimum(row[1:], match, out=new[1:])
            np.minimum.accumulate(new, out=new)
        totals = (rows[-1, 1:] + dropped.cumsum(0))[lengths - 1, np.arange(len(chosen))]
        return (totals + (added.sum(0) + tables["prior"])).min(1)
