"""Cuts a chunk, which is whatever stands between spaces, into pieces, and finds the readings that it allows alone."""

import re
from collections.abc import Iterator
from functools import lru_cache
from math import inf
from typing import NamedTuple

import regex

from textspar.layers.restore.channel import ODD
from textspar.layers.restore.words import COMMON, SURE, Guess, Words, key, one_other_script

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
_FLAG = r"\p{Regional_Indicator}"  # two in a row are drawn as a flag
_START = rf"(?:[\p{{L}}\p{{N}}\p{{Alphabetic}}⒜-⒵--[{_UNSPACED}\p{{DI}}]]|(?<!{_FLAG}){_FLAG}(?!{_FLAG}))"
_HIDDEN = r"[\p{DI}\p{Cf}\p{Cc}--[\s\x80-\x9f]]"  # the last are mostly quotes and dashes, wrongly decoded
_RUN = rf"{_START}(?:{_START}|\p{{M}}|{_HIDDEN})*+"
WORD = regex.compile(rf"(?:(?<![^\x20-\x7e]){_HIDDEN}{{1,40}}+)?{_RUN}(?:['’]{_RUN})*+", regex.V1)
LINK = (
    r"(?:https?://|www\.)\S+|[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})*\.[a-z]{2,}"
    r"|(?:[a-z\d-]{1,64}\.){1,6}(?:com|org|net|edu|gov|info|biz|io|co|uk|ly|tv|html?|php|pdf|jpg|png|txt|exe)\b(?:/\S*)?"
)
LOOSE_CLITIC = re.compile(r"(?<!\S)(?:['’](?:s|d|ll|re|ve|m)|n't)\b")  # as in tokenised text: it 's, ca n't
_PIECE = regex.compile(
    rf"(?P<fixed>(?ai:{LINK})|&#?\w{{2,8}};|</?br/?>?|/>|</?[a-z]{{1,6}}>|\\n|.\ufe0f?\u20e3|{LOOSE_CLITIC.pattern}"
    r"|[£€]\d[\d,.]*\d)"
    rf"|(?P<word>{WORD.pattern})|(?P<pause>\.{{2,}}|-{{2,}}|[:;]-?[()]|{_FLAG}+|[{_UNSPACED}…—，。]+)"
    rf"|.(?:\p{{M}}|\p{{Emoji_Modifier}}|{_HIDDEN})*+",
    regex.V1 | regex.S,
)
_USUAL_WORD = re.compile(r"[A-Za-z][a-z]+")
_CLITIC = re.compile(r"['’](?:s|d|ll|re|ve|m)$", re.I)
_FLAGS = regex.compile(f"{_FLAG}+")
_INITIALS = re.compile(r"[^\W\d](?:[./&][^\W\d])+(?:(?<=&[A-Z])s)?")
_PICTURE = regex.compile(r"[\p{Extended_Pictographic}\p{P}°]")
_TICK = re.compile(r"[`´‘]|\\'")
_STRAY = regex.compile(rf"{_HIDDEN}+", regex.V1)
_JOINERS = {"-": 3.0, "/": 4.0, ".": 5.0, ",": 5.0, "&": 5.0, "'": 5.0, "’": 5.0, "_": 6.0, ":": 6.0}
_OPENERS, _CLOSERS = "\"'“‘«([¿¡*_#£€-.", "\"'”’»)].,!?:;*_%-"
_AT_AN_EDGE = {"$": 9.0, "@": 7.0}
_SPELLING = "$@!|+€£¥§¡*("  # may stand for a letter even at the edge of a known word
_WORTH_KEEPING = -6.0  # context cannot save a reading with less evidence


class Piece(NamedTuple):
    text: str
    word: str = ""  # as it is looked up; nothing for spaces, signs and links
    cost: float = 0
    firm: bool = False  # nothing may rewrite it, alone or with its neighbours
    known: bool = False  # nothing may rewrite it alone, or together with other known words only


class Reading(NamedTuple):
    start: int  # counted in pieces
    end: int
    text: str
    evidence: float  # the logarithm of how much likelier it is than what is written


class Chunk(NamedTuple):
    pieces: tuple[Piece, ...]
    readings: tuple[Reading, ...] = ()
    plain: bool = True  # one known word, or nothing to search for
    english: bool = False
    foreign: bool = False  # letters only, and neither English nor like it
    twins: bool = False  # wholly in another script, yet it looks like an English word


class Chunks:
    """With `doubting`, even known words get readings, if they are rare: that is for suspicion, not for rewriting."""

    def __init__(self, words: Words, keep: set[str], doubting: bool) -> None:
        self.words, self.lexicon, self.channel = words, words.lexicon, words.channel
        self.keep, self.doubting = keep, doubting
        self._cached = lru_cache(50_000)(self._read)

    def read(self, chunk: str, searching: bool) -> Chunk:
        return self._cached(chunk, searching) if len(chunk) <= 150 else self._read(chunk, False)

    def _word(self, text: str) -> Piece:
        word = key(text)
        cost = self.words.honest(text)
        known = word in self.lexicon.known or word in self.lexicon.costs
        return Piece(text, word, cost, word in self.keep, cost < COMMON if self.doubting and known else known)

    def _pieces(self, chunk: str) -> list[Piece]:
        pieces = []
        matches = list(_PIECE.finditer(chunk))
        places = [at for at, match in enumerate(matches) if match.lastgroup == "word"] or [0]
        for at, match in enumerate(matches):
            text = match[0]
            if match.lastgroup == "word":
                piece, clitic = self._word(text), _CLITIC.search(text)
                if clitic and not piece.known:
                    pieces += [self._word(text[: clitic.start()]), Piece(clitic[0], "", 3)]
                else:
                    pieces.append(piece)
            elif match.lastgroup:
                pieces.append(Piece(text, firm=True))
            elif places[0] < at < places[-1]:
                pieces.append(Piece(text, "", _JOINERS.get(text, 8)))
            else:
                usual = text in (_OPENERS if at < places[0] else _CLOSERS) or not text.isascii()
                usual |= text == chunk[0] == chunk[-1]  # a pair, as in |this|
                pieces.append(Piece(text, "", _AT_AN_EDGE.get(text, 2 if usual else 7)))
        return pieces

    def _read(self, chunk: str, searching: bool) -> Chunk:
        if _USUAL_WORD.fullmatch(chunk) and chunk.lower() in self.lexicon.tables.english:
            piece = self._word(chunk)
            if piece.known:
                return Chunk((piece,), english=True)
        pieces = self._pieces(chunk)
        places = [at for at, piece in enumerate(pieces) if piece.word]
        readings = list(self._strays(pieces))
        if not places:
            return Chunk(tuple(pieces), tuple(readings))
        first, last = places[0], places[-1]
        core = "".join(piece.text for piece in pieces[first : last + 1])
        if first < last and (key(core) in self.keep or key(core) in self.lexicon.known):
            pieces[first : last + 1], places = [self._word(core)._replace(firm=True)], [first]
        if one_other_script(core):
            plain = self.channel.plain(core)
            if len(places) > 1 or pieces[first].known or self.lexicon.costs.get(plain.lower(), inf) > 13:
                return Chunk(tuple(pieces), foreign=True)
            if len(core) == 1 and "Ͱ" <= core <= "Ͽ":  # α and ι are symbols
                return Chunk(tuple(pieces))
            return Chunk(tuple(pieces), (Reading(first, first + 1, plain, SURE),), twins=True)
        for at in places:
            readings += self._alone(pieces, at, searching)
        for start, end in _groups(pieces) if len(pieces) > 1 else ():
            readings += self._together(pieces, start, end, searching)
        best = max((reading.evidence for reading in readings), default=-inf)
        general, tagged = self.lexicon.tables, pieces[0].text in "@#"
        english = not tagged and any(pieces[at].word in general.english for at in places)
        foreign = not tagged and core.isalpha() and len(core) > 3 and key(core) not in general.costs and best < 7
        foreign |= len(core) > 1 and key(core) in general.foreign
        kept = tuple(reading for reading in readings if reading.evidence > _WORTH_KEEPING)
        return Chunk(tuple(pieces), kept, len(pieces) < 3 and pieces[first].known, english, foreign)

    def _strays(self, pieces: list[Piece]) -> Iterator[Reading]:
        """Invisible characters beside ASCII signs, where they join nothing, and words spelt in the letters of flags."""
        for at, piece in enumerate(pieces):
            if len(piece.text) > 2 and _FLAGS.fullmatch(piece.text):
                plain = self.channel.plain(piece.text).lower()
                if self.lexicon.costs.get(plain, inf) < 14:
                    yield Reading(at, at + 1, plain, SURE)
            if not piece.word and not piece.firm and not piece.text.isascii() and self.channel.reads("invisible"):
                seen = _STRAY.sub("", piece.text)
                if seen.isascii():
                    yield Reading(at, at + 1, seen, SURE)

    def _alone(self, pieces: list[Piece], at: int, searching: bool) -> Iterator[Reading]:
        piece, sign = pieces[at], pieces[0].text if at == 1 else ""
        if piece.firm or one_other_script(piece.text):
            return
        if sign != "@" and piece.word in self.lexicon.costs and self.words.odd_case(piece.text):
            turns = len(re.findall("[a-z][A-Z]|[A-Z]{2}[a-z]", piece.text))
            yield Reading(at, at + 1, piece.word, min(16 + 2 * turns - self.lexicon.costs[piece.word] / 2, SURE))
        if piece.known or self.words.is_code(piece.text):
            return
        if len(piece.word) == 1 and self.channel.look(piece.word).oddness < ODD:  # à and ü are words
            return
        guesses = self.words.unmasked(piece.text)
        if len(piece.word) > 1 and sign != "@" and not self.words.is_phrase(piece.text):
            guesses += self.words.guesses(piece.text, searching)
        if searching and sign not in ("#", "@"):
            guesses += self.words.parted(piece.text)
        own = self.words.as_the_model_knows_it(piece.text)
        for cost, text in guesses:
            if own in ("", key(text)):
                yield Reading(at, at + 1, text, piece.cost - cost - 4 * (sign == "#"))

    def _together(self, pieces: list[Piece], start: int, end: int, searching: bool) -> Iterator[Reading]:
        """Words and the signs among and around them, read as one word."""
        places = [at for at in range(start, end) if pieces[at].word]
        if any(len(pieces[at].word) > 2 and one_other_script(pieces[at].text) for at in places):
            return
        if not any(character.isalpha() for at in places for character in self.channel.plain(pieces[at].text)):
            return
        first, last = places[0], places[-1] + 1
        if _INITIALS.fullmatch("".join(piece.text for piece in pieces[first:last])):
            return
        settled = all(pieces[at].known and len(pieces[at].word) > 2 for at in places)
        settled &= all(pieces[at].word or pieces[at].text in "-/,&" for at in range(first, last))
        left, right = first, last
        while left > max(start, first - 4) and self._may_spell(pieces[left - 1]):
            left -= 1
        while right < min(end, last + 6) and self._may_spell(pieces[right]):
            right += 1
        for one, other in dict.fromkeys([(first, last), (left, last), (first, right), (left, right)]):
            written = "".join(piece.text for piece in pieces[one:other])
            if other - one == 1 or (settled and (one, other) == (first, last)):
                continue
            honest = self.honest(pieces[one:other])
            exact = settled or written[0] == "@" or (len(places) == 1 and pieces[first].known and "*" not in written)
            guesses: list[Guess] = self.words.guesses(written, searching and not exact)
            for cost, text in guesses:
                if len(places) > 1 or len(text) > len(pieces[first].text):  # signs at an edge are never just dropped
                    yield Reading(one, other, text, honest - cost)

    def _may_spell(self, sign: Piece) -> bool:
        drawn = not sign.text.isascii() and len(sign.text) == 1 and self.channel.look(sign.text).letter
        return sign.cost > 3 or sign.text in _SPELLING or bool(drawn and not _PICTURE.match(sign.text))

    def honest(self, span: list[Piece]) -> float:
        """The cost of several pieces as honest writing: as they are, as initials, or as one listed word."""
        written = "".join([piece.text for piece in span])
        cost = min(sum(piece.cost for piece in span), self.lexicon.listed(key(_TICK.sub("'", written))))
        return min(cost, 5 + 2.5 * len(written)) if len(written) < 7 and _INITIALS.fullmatch(written) else cost


def _groups(pieces: list[Piece]) -> Iterator[tuple[int, int]]:
    """The stretches between links, pauses and kept words, and then the parts of each between hyphens and slashes."""
    seen = set()
    for dividers in ((), ("-", "/", ",")):
        start = 0
        for at, piece in enumerate([*pieces, Piece("", firm=True)]):
            if piece.firm or piece.text in dividers or _CLITIC.fullmatch(piece.text):
                if 1 < at - start <= 60 and (start, at) not in seen:
                    seen.add((start, at))
                    yield start, at
                start = at + 1
