"""Finds the words that a run of characters may stand for: a quick shortlist, then each word's exact cost."""

import re
from bisect import bisect_left
from functools import lru_cache
from math import lgamma

import numpy as np

from textspar.layers.restore.blind import ANY_SIGN, one_edit_apart, same_edit
from textspar.layers.restore.channel import ANY_EDIT, SOUNDS, Channel
from textspar.layers.restore.lexicon import Lexicon
from textspar.layers.restore.tables import ALPHABET, CODES

LONGEST = 22
_SHORTLIST, _BEST = 64, 4
_PLAIN = re.compile(rf"[a-z']{{1,{LONGEST}}}")
_REPEAT = re.compile(r"(.)\1+")
_SIZE = len(ALPHABET)
_SOUND = np.array([ALPHABET.index(next((g[0] for g in SOUNDS if each in g), each)) for each in ALPHABET])
_FEATURES = 256
FIRST_LETTER = 1.5  # people seldom change it

Found = tuple[tuple[float, str], ...]


def _features(codes: np.ndarray) -> np.ndarray:
    """Letters, pairs of letters and pairs of sounds, for words in columns with an edge at each end. 0 is none."""
    one, other = codes[:-1], codes[1:]
    pairs = np.where(one == other, 0, _SIZE + (one * 29 + other * 12) % 151)
    one, other = _SOUND[one], _SOUND[other]
    sounds = np.where(one == other, 0, _SIZE + 151 + (one * 17 + other * 5) % 73)
    return np.concatenate([codes, pairs, sounds])


class Search:
    def __init__(self, lexicon: Lexicon, channel: Channel) -> None:
        self.channel = channel
        spelt = {word: channel.plain(word) for word in lexicon.ordered}
        self.words = sorted((word for word in spelt if _PLAIN.fullmatch(spelt[word])), key=lambda w: len(spelt[w]))
        lengths = [len(spelt[word]) for word in self.words]
        self.starts = [bisect_left(lengths, length) for length in range(LONGEST + 2)]
        self.lengths = np.array(lengths)
        self.costs = np.array([lexicon.costs[word] for word in self.words], np.float32)
        padded = "".join([f" {spelt[word]:{LONGEST + 1}}" for word in self.words]).encode().translate(CODES)
        self.codes = np.frombuffer(padded, np.uint8).reshape(-1, LONGEST + 2).T.copy()
        self.has = np.zeros((_FEATURES, len(self.words)), np.uint8)
        for length in range(1, LONGEST + 1):
            alike = np.arange(self.starts[length], self.starts[length + 1])
            self.has[_features(self.codes[: length + 2, alike].astype(np.int16)), alike] = 1
        self.has[0] = 0
        self.handicap = (3 * self.has.sum(0, np.int16) + 3 * self.costs).astype(np.int16)
        self.find = lru_cache(50_000)(self._find)

    def _between(self, shortest: int, longest: int) -> slice:
        return slice(self.starts[min(max(shortest, 1), LONGEST)], self.starts[min(longest, LONGEST) + 1])

    def _sharing_most(self, letters: str, longest: int) -> np.ndarray:
        span = self._between(len(_REPEAT.sub(r"\1", letters)) - 3, longest)
        codes = np.frombuffer(f" {letters} ".encode().translate(CODES), np.uint8).astype(np.int16)
        shared = np.zeros(span.stop - span.start, np.uint8)
        for feature in [*set(_features(codes).tolist()), *set(codes.tolist())]:  # letters count twice
            shared += self.has[feature, span]
        return span.start + _least(self.handicap[span] - shared * np.int16(7), _SHORTLIST, 50)

    def _letter_for_letter(self, replaced: np.ndarray) -> np.ndarray:
        span = self._between(len(replaced), len(replaced))
        costs = self.costs[span].copy()
        for row, codes in zip(replaced, self.codes[1:, span], strict=False):
            costs += row.take(codes)
        return span.start + _least(costs, _BEST, 6)

    def _edit_costs(self, written: str, replaced: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """A weighted edit distance to all the chosen words at once. Rows are net of the cost of dropping letters."""
        channel, lengths = self.channel, self.lengths[chosen]
        codes = self.codes[: lengths.max() + 1, chosen].astype(np.intp)
        drops = channel.dropped[codes[:-1], codes[1:]]
        matches = replaced.take(codes[1:], axis=1)
        swaps = matches[1:, :-1] + matches[:-1, 1:] + (channel.swap - drops[:-1] - drops[1:])
        matches -= drops
        row = earlier = np.zeros(codes.shape, np.float32)
        for at, (before, character) in enumerate(zip(f" {written}", written, strict=False)):
            new = row + self._added(before, character)
            np.minimum(new[1:], row[:-1] + matches[at], out=new[1:])
            if at:
                np.minimum(new[2:], earlier[:-2] + swaps[at - 1], out=new[2:])
            earlier, row = row, np.minimum.accumulate(new, out=new)
        each = np.arange(len(chosen))
        return row[lengths, each] + drops.cumsum(0)[lengths - 1, each]

    def _added(self, before: str, character: str) -> float:
        if character.isascii():
            return float(self.channel.added[ord(before) if before.isascii() else 0, ord(character)])
        return ANY_EDIT if character.isalnum() else float(self.channel.added[0, ord(".")])

    def _find(self, written: str) -> Found:
        """The likeliest words, each with its own cost plus that of being written so. ASCII must be in lower case."""
        replaced = np.array([self.channel.look(character).costs for character in written])
        for at in range(1, len(written) - 1) if len(written) > 3 else ():
            if written[at].isascii() and written[at] not in ALPHABET:
                replaced[at] = np.minimum(replaced[at], ANY_SIGN)
        letters = self.channel.letters(written)
        if 2 * sum(not each.isascii() and not self.channel.look(each).letter for each in written) > len(written):
            return ()  # most of it suggests no letter, so any word would do
        lists = [self._sharing_most(letters, len(written) + 3)] if letters else []
        if not _PLAIN.fullmatch(written) and len(written) <= LONGEST:
            lists.append(self._letter_for_letter(replaced))
        chosen = np.concatenate(lists) if lists else np.zeros(0, np.intp)
        if not len(chosen):
            return ()
        edits = self._edit_costs(written, replaced, chosen)
        found = {}
        legible = 8 + sum(
            1.5 if character in ALPHABET else 5 for character in written
        )  # beyond it, nobody sees the word
        inside = sorted(written) if self.channel.reads("typos") and len(written) > 4 else None
        for number, cost, edit in zip(chosen.tolist(), self.costs[chosen].tolist(), edits.tolist(), strict=True):
            word = self.words[number]
            if word[0] == written[0] and word[-1] == written[-1] and sorted(word) == inside:  # shuffled within its ends
                edit = min(edit, 3 + round(6 * lgamma(len(word) - 1)) / 8)
            if len(word) > 3 and edit > same_edit(1) and one_edit_apart(written, word):
                edit = same_edit(1)
            if edit <= legible:
                found[word] = cost + edit + FIRST_LETTER * (written[0] in ALPHABET and word[0] != written[0])
        return tuple(sorted((cost, word) for word, cost in found.items())[:_BEST])


def _least(values: np.ndarray, count: int, reach: float) -> np.ndarray:
    """The places of the smallest values within reach of the very smallest. Ties go to the earlier."""
    near = np.flatnonzero(values <= values.min() + reach) if len(values) else np.zeros(0, np.intp)
    return near[values[near].argsort(kind="stable")[:count]]
