"""Reads a text: weighs each reading in its context, and chooses the best that do not overlap."""

import re
from collections.abc import Iterator

from textspar.layers.restore.channel import ODD
from textspar.layers.restore.chunks import Chunk, Chunks, Piece, Reading
from textspar.layers.restore.search import LONGEST
from textspar.layers.restore.words import COMMON, key, one_other_script

_SPACE = re.compile(r"([^\S\x1c-\x1f\x85]+)")
_TYPED = re.compile(r"[a-z' .]+")
_VOWELS = re.compile(r"(?<=.)[aeiou']|(.)(?=\1)")
_SEARCHED = 20_000  # characters of unknown words in one text; later ones are only looked up, which bounds the time
_NEIGHBOURS = 4  # chunks on each side that tell the language
_ABROAD = 10.0  # the further evidence needed among foreign words


class Passage:
    """A text as pieces, and every reading of them with its evidence."""

    def __init__(self, text: str, chunks: Chunks) -> None:
        self.words, self.lexicon, self.channel = chunks.words, chunks.lexicon, chunks.channel
        self.honest, self.doubting = chunks.honest, chunks.doubting
        self.pieces: list[Piece] = []
        self.chunks: list[tuple[int, Chunk]] = []  # each with the place of its first piece
        self._searched = 0
        seen: dict[str, Chunk] = {}
        for at, part in enumerate(_SPACE.split(text)):
            if at % 2:
                self.pieces.append(Piece(part))
            elif part:
                if (chunk := seen.get(part)) is None:
                    chunk = seen[part] = chunks.read(part, self._searched < _SEARCHED)
                    self._searched += 0 if chunk.plain else len(part)
                self.chunks.append((len(self.pieces), chunk))
                self.pieces += chunk.pieces
        self.readings = self._in_context([*self._within_chunks(), *self._joined(), *self._spelt_out()])

    def _abroad(self, number: int) -> tuple[int, int]:
        """How many of a chunk's neighbours are foreign, and how many English."""
        near = self.chunks[max(number - _NEIGHBOURS, 0) : number] + self.chunks[number + 1 : number + 1 + _NEIGHBOURS]
        return sum(chunk.foreign for _, chunk in near), sum(chunk.english for _, chunk in near)

    def _within_chunks(self) -> Iterator[Reading]:
        self.foreign: set[int] = set()  # the pieces that stand among foreign words
        mixed = sum(chunk.foreign for _, chunk in self.chunks) >= 2
        for number, (at, chunk) in enumerate(self.chunks):
            if not chunk.readings and chunk.english:
                continue
            foreign, english = self._abroad(number) if mixed or chunk.twins else (0, 0)
            if chunk.twins and (english < 2 or english <= 2 * foreign):
                continue
            if foreign >= 2 and foreign > english:
                self.foreign.update(range(at, at + len(chunk.pieces)))
            for start, end, text, evidence in chunk.readings:
                yield Reading(at + start, at + end, text, evidence)

    def _joined(self) -> Iterator[Reading]:
        """Words that were split, and letters that were set apart."""
        pieces, lexicon = self.pieces, self.lexicon
        places = [at for at, piece in enumerate(pieces) if piece.word]
        letters = [
            word if word.isascii() and word.isalpha() else self._letters(word)
            for word in (pieces[at].word for at in places)
        ]
        for first in range(len(places) - 1):
            joined, last = letters[first], first
            while (
                joined and last + 1 < len(places) and letters[last + 1] and lexicon.begins(joined + letters[last + 1])
            ):
                last += 1
                gap = pieces[places[last - 1] + 1 : places[last]]
                if len(gap) > 3 or any(piece.firm or "'" in piece.text for piece in gap):
                    break
                joined += letters[last]
                if joined in lexicon.costs:
                    yield from self._join(places[first], places[last] + 1, joined)

    def _letters(self, word: str) -> str:
        if len(word) > 2 * LONGEST or (len(word) > 1 and one_other_script(word)):
            return ""
        plain = self.channel.plain(word)
        letters = self.channel.letters(plain)
        return letters if len(letters) == len(plain) and plain.isascii() else ""

    def _join(self, start: int, end: int, joined: str) -> Iterator[Reading]:
        span = self.pieces[start:end]
        parts = [piece for piece in span if piece.word]
        singles = all(len(self.channel.plain(part.word)) == 1 for part in parts)
        written = "".join(part.text for part in parts)
        if not self.channel.reads("spacing" if singles else "splits") or any(part.firm for part in parts):
            return
        if not self.doubting and all(map(self._stands_alone, parts)):
            return
        if self.words.is_code(written):
            return
        if singles and len(parts) == 2 and (self.lexicon.costs[joined] > 8 or not self._single_beside(start, end)):
            return
        if one_other_script(written) or (singles and written.isdigit()):
            return
        if not singles and any(self.words.is_code(part.text) for part in parts):
            return
        gaps = "".join(piece.text if not piece.word else "\0" for piece in span).strip("\0").split("\0")
        cost = self.lexicon.costs[joined] + (0.5 if singles else 2) * len(gaps) + 6 * (len(set(gaps)) - 1)
        cost += 2 * sum(one != other for one, other in zip(joined, key(written), strict=False))
        yield Reading(start, end, self.words.styled_as(joined, written), self.honest(span) - cost)

    def _stands_alone(self, part: Piece) -> bool:
        if len(part.word) == 1:
            return part.word in "aià"
        return part.word in self.lexicon.known or (part.known and (part.cost < COMMON or len(part.word) > 3))

    def _single_beside(self, start: int, end: int) -> bool:
        near = self.pieces[max(start - 2, 0) : start] + self.pieces[end : end + 2]
        return any(len(piece.word) == 1 and piece.word not in "aiu" for piece in near)

    def _spelt_out(self) -> Iterator[Reading]:
        """Single characters with a space between, among which may be signs and slips."""
        runs: list[list[int]] = []
        for at, chunk in self.chunks if self.channel.reads("spacing") else ():
            if len(chunk.pieces[0].text) == 1 and not chunk.pieces[0].firm:
                if runs and runs[-1][-1] == at - 2 and self.pieces[at - 1].text == " ":
                    runs[-1].append(at)
                else:
                    runs.append([at])
        for run in runs:
            while run and self.pieces[run[-1]].text in ".,!?":
                run.pop()
            written = "".join([self.pieces[at].text for at in run])
            if not 3 <= len(run) <= LONGEST or 2 * sum(map(str.isalpha, written)) < len(run):
                continue
            if key(written) in self.lexicon.costs or one_other_script(written):
                continue
            self._searched += len(written)
            honest = sum(self.pieces[at].cost or 4 for at in run) - 2 * len(run)
            for cost, text in self.words.guesses(written, self._searched < _SEARCHED):
                if cost < self.words.honest(written):  # or else it is a rare word, spelt out as it is
                    yield Reading(run[0], run[-1] + 1, text, honest - cost)

    def _in_context(self, readings: list[Reading]) -> list[Reading]:
        """With the evidence of the words on each side, themselves taken at their likeliest."""
        gain = self.lexicon.gain
        ends = {}
        for start, end, text, evidence in sorted(readings, key=lambda reading: reading.evidence):
            if evidence > 6 and text:
                ends[start], ends[end - 1] = key(text).partition(" ")[0], key(text).rpartition(" ")[2]

        def beside(at: int) -> str:
            return ends.get(at, self.pieces[at].word) if 0 <= at < len(self.pieces) else ""

        weighed = []
        for start, end, text, evidence in readings:
            left, right = beside(start - 2), beside(end + 1)
            old = [left, *(piece.word for piece in self.pieces[start:end] if piece.word), right]
            new = key(text).split() or [""]
            evidence += gain(left, new[0]) + gain(new[-1], right) - sum(map(gain, old, old[1:]))
            if (start in self.foreign or end - 1 in self.foreign) and self._may_be_foreign(start, end):
                evidence -= _ABROAD
            weighed.append(Reading(start, end, text, evidence))
        return weighed

    def _may_be_foreign(self, start: int, end: int) -> bool:
        written = "".join(piece.text for piece in self.pieces[start:end])
        return all(
            self.channel.look(each).oddness < ODD and (each.isalpha() or each in " -'’") for each in key(written)
        )

    def _everyday(self, reading: Reading) -> float:
        """From 0 to 1, how like hasty honest typing a disguise is. Most so are goin, frm and a lost space."""
        written, word = self.written(reading.start, reading.end).lower(), reading.text.lower()
        if not _TYPED.fullmatch(written) or written == word or reading.end - reading.start > 3:
            return 0
        if len(written) >= len(word):
            return 0.125
        shorthand = len(word) < 7 and _VOWELS.sub("", written) == _VOWELS.sub("", word)
        return 1 if shorthand or word == f"{written}g" or (word.count(" ") == 1 and len(word) < 13) else 0.375

    def chosen(self, caution: float, slips: float) -> list[Reading]:
        """The readings, in order, with the most evidence in all beyond what each needs."""
        ending: dict[int, list[Reading]] = {}
        best = {(each.start, each.end): each for each in sorted(self.readings, key=lambda each: each.evidence)}
        for reading in best.values():
            if reading.evidence > caution and reading.evidence > caution + slips * self._everyday(reading):
                ending.setdefault(reading.end, []).append(reading)
        if not ending:
            return []
        totals, last = [0.0], dict[int, Reading]()
        for end in range(1, len(self.pieces) + 1):
            totals.append(totals[-1])
            for reading in ending.get(end, ()):
                if (total := totals[reading.start] + reading.evidence - caution) > totals[end]:
                    totals[end], last[end] = total, reading
        chosen, end = [], len(self.pieces)
        while end:
            if end in last:
                chosen.append(last[end])
            end = last[end].start if end in last else end - 1
        return chosen[::-1]

    def written(self, start: int, end: int) -> str:
        return "".join([piece.text for piece in self.pieces[start:end]])
