"""Reads a whole text: each chunk, the runs of chunks that may be one word, and then every reading in its context."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from math import inf
from operator import itemgetter
from typing import NamedTuple

import regex

from textspar.core.cache import Cache
from textspar.core.text import UNSPACED
from textspar.layers.restore.channel import Channel
from textspar.layers.restore.lexicon import LONGEST, key
from textspar.layers.restore.search import Nearest
from textspar.layers.restore.stretch import Reading, Stretch
from textspar.layers.restore.writing import Token, Writing, foreign_cost

TERM = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\u200c]*(?:['’-][\p{L}\p{N}][\p{L}\p{N}\p{M}]*)*")
"""What is counted and known as one word."""

CHUNK = re.compile(r"\S+")
_CACHED, _LONGEST_CACHED, _FULLEST_CACHED = 10_000, 32, 8  # chunks; and in one, characters, and words and readings
_NEIGHBOURS = 3  # words on each side that make a reading's context
_BEYOND_DOUBT = 8.0  # the evidence of a reading that its neighbours take for granted
_IN_COMPANY = 1.5  # one disguise seldom comes alone
_MIXTURE = 2.5  # what a foreign word costs more for being spelt by one model of many languages


class Chunk(NamedTuple):
    """Whatever stands between spaces."""

    length: int
    words: list[Token]
    readings: list[Reading]
    letters: str  # the likeliest letter for each character that suggests one
    cost: float  # as honest writing
    settled: bool  # whether its words are too usual to be pieces of another


class Reader:
    """Reads texts in one language. It holds a bounded cache of small chunks, and no other state.

    Args:
        writing: The model of honest writing.
        channel: The channel of disguise.
        keep: Words that are never rewritten, alone or with their neighbours.
    """

    def __init__(self, writing: Writing, channel: Channel, keep: Collection[str]) -> None:
        self.writing, self.lexicon, self.channel = writing, writing.lexicon, channel
        spaced = rf"[\p{{L}}\p{{N}}--{UNSPACED.pattern}]"
        pattern = rf"(?<!{spaced})\L<words>(?!{spaced})"
        self._kept = regex.compile(pattern, regex.V1 | regex.IGNORECASE, words=keep) if keep else None
        self._chunks = Cache[str, Chunk](_CACHED)

    @cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self.lexicon, self.channel)

    def chunks(self, text: str) -> list[Chunk]:
        recent = self._chunks.new.get
        return [recent(each) or self._chunks.get(each) or self._read(each) for each in text.split()]

    def _read(self, text: str) -> Chunk:
        found = self._usual(text)
        if found is None:
            stretch = Stretch(text, self.writing, self.channel)
            letters = "".join([self.channel.look(each).letter for each in stretch.core[: 2 * LONGEST]])
            readings = stretch.readings(self._nearest)
            found = Chunk(len(text), stretch.words, readings, letters, stretch.cost, stretch.settled)
        if len(text) <= _LONGEST_CACHED and len(found.words) + len(found.readings) <= _FULLEST_CACHED:
            self._chunks[text] = found
        return found

    def _usual(self, text: str) -> Chunk | None:
        """A listed word with ordinary punctuation, which is most chunks, needs no search."""
        core = text.lstrip('"(“').rstrip('.,!?:;")”')
        if not (core[1:].islower() or core.isupper() or len(core) == 1) or not core.replace("'", "").isalpha():
            return None
        word = key(core)
        cost = self.lexicon.listed(word)
        if cost == inf:
            return None
        token = Token(text.index(core), core, "a", word, cost)
        return Chunk(len(text), [token], [], word, cost, self.lexicon.stands_alone(word, cost))

    def readings(self, text: str, chunks: Sequence[Chunk]) -> list[Reading]:
        """Every reading of a text, given its chunks, that has some evidence in its context. They may overlap."""
        links = list(self._linked(chunks))
        if not links and not any(chunk.readings for chunk in chunks):
            return []
        starts = [match.start() for match in CHUNK.finditer(text)]
        placed = list(zip(starts, chunks, strict=True))
        words = [(start + token.start, token) for start, chunk in placed for token in chunk.words]
        for first, last in links:
            linked = text[starts[first] : starts[last] + chunks[last].length]
            placed.append((starts[first], self._chunks.get(linked) or self._read(linked)))
        found = [
            Reading(start + reading.start, start + reading.end, *reading[2:])
            for start, chunk in placed
            for reading in chunk.readings
        ]
        if self._kept:
            kept = {at for match in self._kept.finditer(text.replace("’", "'")) for at in range(*match.span())}
            found = [reading for reading in found if kept.isdisjoint(range(reading.start, reading.end))]
        return list(self._in_context(found, words)) if found else []

    def _linked(self, chunks: Sequence[Chunk]) -> Iterator[tuple[int, int]]:
        """The first and last of each run of chunks that may be pieces of words."""
        starts, unspaced = self.lexicon.starts, self.lexicon.unspaced
        first = last = 0
        for at, (chunk, after) in enumerate(pairwise(chunks)):
            joined = chunk.letters + after.letters
            reach = self._reach(chunks, at) if len(joined) <= 2 or joined in starts or unspaced else at
            if reach > at > last:
                if last:
                    yield first, last
                first = at
            if reach > at:
                last = max(last, reach)
        if last:
            yield first, last

    def _reach(self, chunks: Sequence[Chunk], at: int) -> int:
        """The last chunk that may belong to one word with this one: as single letters do, or the parts of a word."""
        chunk, after, suggested = chunks[at], chunks[at + 1], self.lexicon.suggested
        singles = max(len(chunk.letters), len(after.letters)) <= 1 and max(chunk.length, after.length) <= 3
        touching = chunk.words[-1].word + after.words[0].word if chunk.words and after.words else ""
        reach = at + 1 if singles or (self.lexicon.unspaced and touching in suggested) else at
        joined, settled = chunk.letters, chunk.settled
        for end in range(at + 1, min(at + LONGEST, len(chunks))):
            joined, settled = joined + chunks[end].letters, settled and chunks[end].settled
            if not chunk.letters or not chunks[end].letters or joined not in self.lexicon.starts:
                break
            if joined in suggested and not settled:
                reach = end
        return reach

    def _in_context(self, readings: list[Reading], words: list[tuple[int, Token]]) -> Iterator[Reading]:
        """With the evidence of the words on each side: how well it fits them, and whether they are foreign."""
        places, written = [place for place, _ in words], [token.word for _, token in words]
        spans = [(bisect_left(places, each.start), bisect_left(places, each.end)) for each in readings]
        likeliest, gain = ["", *written, ""], self.lexicon.gain
        certain = [each for each in zip(readings, spans, strict=True) if each[0].evidence > _BEYOND_DOUBT]
        for reading, (first, end) in sorted(certain, key=lambda pair: pair[0].merit):
            if first < end:
                meant = key(reading.text).split() or [""]
                likeliest[first + 1], likeliest[end] = meant[0], meant[-1]

        def foreignness(at: int) -> float:
            """How much likelier a word is in another language."""
            return words[at][1].cost - foreign_cost(written[at]) + _MIXTURE

        for (first, end), rivals in groupby(zip(spans, readings, strict=True), itemgetter(0)):
            left, right, old = likeliest[first], likeliest[end + 1], written[first:end] or [""]
            near = [*range(max(first - _NEIGHBOURS, 0), first), *range(end, min(end + _NEIGHBOURS, len(written)))]
            honest = [at for at in near if likeliest[at + 1] == written[at]]
            alike = _IN_COMPANY * min(len(near) - len(honest), 2) - gain(left, old[0]) - gain(old[-1], right)
            within, foreign = sum(map(gain, old, old[1:])), foreignness(first) if end == first + 1 else 0
            for _, (start, stop, text, evidence, merit, haste, plain) in rivals:
                new = key(text).split() or [""]
                change = gain(left, new[0]) + gain(new[-1], right) + alike
                if foreign > 0 and evidence + change > 2:
                    abroad = sum([max(-3, min(foreignness(at), 4)) for at in honest if len(written[at]) < 12])
                    change -= max(0, min(abroad, foreign))
                merit += change - within
                yield Reading(start, stop, text, min(evidence + change, merit), merit, haste, plain)
