"""Finds the listed words that some characters may stand for, the likeliest first."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from math import inf

from textspar.layers.multilingual.letters import ANY, Letters
from textspar.layers.multilingual.lexicon import Lexicon
from textspar.layers.restore.channel import SOUNDS

_DROPPED, _ADDED, _SWAPPED, _REPLACED, _REPEATED = 4.0, 5.5, 4.0, 6.5, 1.0
_NEAR_MISS, _DOUBLED = 4.5, 3.0
_AT_THE_START = 2.5  # people seldom change the first letter
_SPELT_OTHERWISE, _SHORT_VOWEL = 0.75, 1.5
_STEPS, _BEST, _NEAR = 400, 3, 3.0

Step = tuple[int, str, float, bool]  # how many characters are read, as which letters, at what cost, and if by a slip


class Search:
    def __init__(
        self, lexicon: Lexicon, letters: Letters, spellings: Mapping[str, Sequence[str]], keyboard: Mapping[str, str]
    ) -> None:
        self.lexicon, self.letters = lexicon, letters
        self.spellings = spellings if letters.reads("sound") else {}
        self.near = dict(keyboard)  # the letters that are easily written for each
        for group in (*SOUNDS, "bvw") if letters.reads("sound") else ():
            self.near |= {letter: self.near.get(letter, "") + group for letter in group}

    def _steps(self, written: str, at: int, start: str, may_slip: bool) -> Iterator[Step]:
        following, rest = self.lexicon.following.get(start, {}), written[at:]
        slip = _AT_THE_START * (not at)
        if may_slip:
            yield from ((0, letter, _DROPPED + slip, True) for letter in following)
        if not rest:
            return
        for meant, cost in self.letters.options(rest[0]).items():
            yield from ((1, letter, cost, False) for letter in following) if meant == ANY else [(1, meant, cost, False)]
        for size in (1, 2):
            yield from ((size, each, _SPELT_OTHERWISE, False) for each in self.spellings.get(rest[:size].lower(), ()))
        if self.spellings and self.letters.script != "LATIN" and rest[0] in "aeiou":
            yield 1, "", _SHORT_VOWEL, False
        if at and rest[0] == written[at - 1] and rest[0] * 3 in written and self.letters.reads("stretch"):
            yield 1, "", _REPEATED, False
        if may_slip:
            yield 1, "", _DOUBLED if rest[0].lower() == start[-1:] else _ADDED + slip, True
            yield 2, rest[1::-1].casefold(), _SWAPPED + slip, True
            near = self.near.get(rest[0].lower(), "")
            yield from ((1, letter, (_NEAR_MISS if letter in near else _REPLACED) + slip, True) for letter in following)

    def _least_cost(self, character: str) -> float:
        return min(self.letters.least_cost(character), _SPELT_OTHERWISE if character.lower() in self.spellings else inf)

    def find(self, written: str, limit: float) -> list[tuple[float, str]]:
        """Each word with its cost plus that of being written so, if the sum is under the limit. One slip at most."""
        following, costs = self.lexicon.following, self.lexicon.costs
        slips = len(written) > 2 and self.letters.reads("typos")
        ahead = [*accumulate(map(self._least_cost, reversed(written)), initial=0.0)][::-1]
        # Each entry starts with the least that it can cost in the end. A finished word has read one more than all.
        waiting, seen, found = [(0.0, 0.0, 0, "", slips)], set[tuple[int, str, bool]](), list[tuple[float, str]]()
        while waiting and len(seen) < _STEPS and len(found) < _BEST:
            least, spent, at, start, may_slip = heapq.heappop(waiting)
            if least >= limit:
                break
            if (at, start, may_slip) in seen:
                continue
            seen.add((at, start, may_slip))
            if at > len(written):
                found.append((least, start))
                limit = min(limit, least + _NEAR)
                continue
            if at == len(written) and start in costs:
                heapq.heappush(waiting, (spent + costs[start], spent, at + 1, start, False))
            for size, letters, cost, slipped in self._steps(written, at, start, may_slip):
                longer = start + letters
                word = following.get(longer[:-1], {}).get(longer[-1]) if longer else 0.0
                if word is None or at + size > len(written):
                    continue
                if (least := spent + cost + word + ahead[at + size]) < limit:
                    heapq.heappush(waiting, (least, spent + cost, at + size, longer, may_slip and not slipped))
        return found
