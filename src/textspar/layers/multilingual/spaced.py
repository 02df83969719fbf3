"""Reads a language that puts spaces between its words."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import inf, log
from typing import NamedTuple

import regex

from textspar.core.text import match_case
from textspar.layers.multilingual.letters import bare, script
from textspar.layers.multilingual.lexicon import Reading, key
from textspar.layers.multilingual.search import Search
from textspar.layers.restore.chunks import LINK
from textspar.layers.restore.tables import Tables

_LETTER = r"[\p{L}\p{N}\p{Alphabetic}--[\p{Han}\p{Hiragana}\p{Katakana}]]"
_GLUED = (
    r"(?<=[\p{Arabic}\p{Hebrew}\u064b-\u0652])[a-zA-Z]{3}|(?<=[a-zA-Z]{3})[\p{Arabic}\p{Hebrew}]"  # two words, not one
)
_RUN = rf"{_LETTER}(?:(?!{_GLUED}){_LETTER}|[\p{{M}}\p{{Cf}}--[\u2066-\u2069]])*+"
_TOKEN = regex.compile(
    rf"(?:(?ai:{LINK})|(?<![^\s\p{{P}}\p{{Cf}}])[@#]\w+|&#?\w{{2,8}};)(*SKIP)(*FAIL)"
    rf"|(?:(?<!\S)[$!](?={_LETTER}))?{_RUN}(?:[-*_#@$!|.·'’+]{{1,2}}{_RUN})*+(?:[$@](?!\S))?",
    regex.V1,
)
_PARTS = regex.compile(r"[-.·'’_|!+]+")
_VOWEL_MARK = re.compile("[\u064b-\u0652\u05b0-\u05bc]")
_SET_APART = re.compile(r"[^\W_]\W?([\W_])(?:[^\W_]\1)+[^\W_]+")
_CODE = re.compile(r"\d+[^\W\d]{0,2}|.*\d{3}.*|\d+[-.]\w{2,}|\w\.\w")
_LONGEST = 60  # characters of a word
_COMMON = 11.0
_ODD = 5.0  # the further cost, in an honest word, of characters from outside its alphabet
_AFFIX = 11.0  # that of a letter or two at one end of a listed word
_BORROWED = 4.0  # that of an English word, over its cost in English
_ABROAD = 12.0  # the further evidence needed among foreign words
_TWIN = 14.0  # a word that is wholly in look-alikes is read only as one that costs less
_SAME_WORD = 3.0  # favours a reading that only puts accents back
_WORTH_KEEPING = -3.0
_SEARCHED = 2000  # unknown words of one text, which bounds the time


class Token(NamedTuple):
    """A word as it is written, weighed alone."""

    word: str  # as it is looked up
    cost: float  # as honest writing
    known: bool  # nothing may rewrite it alone
    odd: bool  # it has characters that no honest word of any one language has together
    readings: tuple[tuple[str, float], ...] = ()  # with their evidence


class SpacedReader:
    def __init__(self, search: Search, english: Tables, pairs: Mapping[str, int], keep: set[str], compounds: bool):
        self.search, self.lexicon, self.letters = search, search.lexicon, search.letters
        self.english, self.pairs, self.keep, self.compounds = english, pairs, keep, compounds
        self._written_out = {
            letter: form for form, letters in search.spellings.items() for letter in letters if bare(letter).isascii()
        }
        self._token = lru_cache(50_000)(self._weighed)

    def _honest(self, word: str) -> float:
        """The cost of someone's writing this word and meaning it."""
        listed = min(self.lexicon.listed(word), self.english.costs.get(word, inf) + _BORROWED)
        if listed < _COMMON or word.isdigit():
            return min(listed, 8 + len(word))
        if len(parts := _PARTS.split(word)) > 1:
            return min(listed, sum(self._honest(part) for part in parts if part) + 4 * (len(parts) - 1))
        built = min((cost + 1 for cost, *halves in self._halves(word) if self._is_compound(*halves)), default=inf)
        stems = (word[:-1], word[:-2], word[1:], word[2:])
        built = min(built, _AFFIX + min((max(self.lexicon.listed(s), 10) for s in stems if len(s) > 3), default=inf))
        return min(listed, built, 19 if self.english.has(word) else inf, self.lexicon.spelt(word))

    def _halves(self, word: str) -> Iterator[tuple[float, str, str]]:
        costs = self.lexicon.costs
        for one, other in ((word[:at], word[at:]) for at in range(1, len(word))):
            if one in costs and other in costs:
                yield costs[one] + costs[other], one, other

    def _is_compound(self, one: str, other: str) -> bool:
        return self.compounds and min(len(one), len(other)) > 3 and min(map(self.lexicon.listed, (one, other))) > 6.5

    def _is_odd(self, written: str) -> bool:
        inner = unicodedata.normalize("NFC", _PARTS.sub("", written))
        if inner != unicodedata.normalize("NFKC", inner) or any(map(self.letters.is_unseen, inner)):
            return True
        if any(not each.isalpha() and each not in self.lexicon.letters for each in key(inner)):
            return any(script(each) == self.letters.script for each in inner)
        borrowed = self.letters.script != "LATIN" and not self.letters.own.issuperset(key(inner))
        return len(scripts := set(map(script, inner))) > 1 or (borrowed and scripts == {self.letters.script})

    def _weighed(self, written: str, searching: bool) -> Token:
        word = key(written)
        if len(written) > _LONGEST or _CODE.fullmatch(written) or word in self.keep:
            return Token("", 8, True, False)
        cost, odd = self._honest(word), self._is_odd(written)
        if word in self.lexicon.known or cost < _COMMON:
            return Token(word, cost, True, False, self._recased(written, word))
        foreign = not odd and not any(script(each) == self.letters.script for each in word)
        if foreign and len(word) > 2 and self.lexicon.listed(key(plain := self._plain(written))) < _TWIN:
            return Token(word, cost, False, False, ((plain, _ABROAD),))
        if not searching or len(word) < 2 or (foreign and not (word.isascii() and self.search.spellings)):
            return Token(word, cost, False, odd)
        odd |= foreign and any(map(str.isdigit, word))
        cost = min(cost, 8 + 3 * len(word)) if foreign else cost + _ODD * odd
        found = self.search.find(unicodedata.normalize("NFC", written), cost - _WORTH_KEEPING)
        if (apart := _SET_APART.fullmatch(written)) and self.letters.reads("spacing"):
            found += [(each + 3, meant) for each, meant in self.search.find(written.replace(apart[1], ""), cost)]
        if self.letters.reads("splits"):
            halves = (each for each in self._halves(word) if not self._is_compound(*each[1:]))
            found += [(both + 3, f"{one} {other}") for both, one, other in sorted(halves)[:1]]
        readings = [
            (self._as_written(meant, written), cost - each + _SAME_WORD * (word in self._unaccented(meant)))
            for each, meant in found
            if meant != word
        ]
        if odd and (plain := self._plain(written)) != written:  # it may be a name, which no list has
            readings.append((plain, cost - self._honest(key(plain)) + 2))
        return Token(word, cost, False, odd, (*readings, *self._recased(written, word)))

    def _unaccented(self, word: str) -> tuple[str, str]:
        """With its accents dropped, and with them written out."""
        return "".join(map(bare, word)), "".join(self._written_out.get(each, each) for each in word)

    def _recased(self, written: str, word: str) -> tuple[tuple[str, float], ...]:
        """Odd case, as in gUtEs, is taken off a listed word unless the user's texts write it so."""
        usual = written[1:] in (written[1:].lower(), written[1:].upper()) and not written[:2].swapcase().istitle()
        if usual or not written.isalpha() or len(written) < 3 or not self.letters.reads("case"):
            return ()
        if (
            self.lexicon.listed(word) == inf
            or word[0] not in self.letters.own
            or self.lexicon.usual.get(word) == written
        ):
            return ()
        return ((self.lexicon.usual.get(word, written.lower()), 20 - self.lexicon.listed(word)),)

    def _plain(self, written: str) -> str:
        """Each character from outside the alphabet in its likeliest plain form, where it has a sure one."""

        def plain(character: str) -> str:
            options = {each: cost for each, cost in self.letters.options(character).items() if 0 < cost <= 1}
            sure = sorted((each for each in options if set(each) <= self.lexicon.letters), key=options.__getitem__)
            return sure[0] if sure else character

        found = "".join(map(plain, composed := unicodedata.normalize("NFC", written)))
        return written if found == composed else match_case(found.lower(), unicodedata.normalize("NFKC", written))

    def _as_written(self, meant: str, written: str) -> str:
        """In the case of what was written, and in the spelling that case folding hides."""
        words = [self.lexicon.usual.get(word, re.sub("σ$", "ς", word)).lower() for word in meant.split()]
        words = [word.replace("ss", "ß") for word in words] if "ß" in written else words
        return match_case(" ".join(words), unicodedata.normalize("NFKC", written))

    def _gain(self, one: str, other: str) -> float:
        """How much less the second word costs after the first, in the user's texts."""
        count, counts = self.pairs.get(f"{one} {other}", 0), self.lexicon.counts
        return min(max(log((count - 1) * self.lexicon.total / counts[one] / counts[other]), 0), 5) if count > 1 else 0

    def _tokens(self, text: str) -> list[tuple[int, int, Token]]:
        found, unknown = [], 0
        for match in _TOKEN.finditer(text):
            found.append((*match.span(), token := self._token(match[0], unknown < _SEARCHED)))
            unknown += not token.known
        return found

    def strange(self, text: str) -> int:
        """How many words look disguised, whether or not they can be read."""
        return sum(token.odd for *_, token in self._tokens(text))

    def readings(self, text: str) -> Iterator[Reading]:
        tokens = self._tokens(text)
        for at, (start, end, token) in enumerate(tokens):
            left, right = (tokens[each][2].word if 0 <= each < len(tokens) else "" for each in (at - 1, at + 1))
            for meant, evidence in () if token.readings and self._vocalised(text, tokens, at) else token.readings:
                first, *_ = words = key(meant).split() or [""]
                evidence += self._gain(left, first) + self._gain(words[-1], right)
                if self._may_be_foreign(token) and self._abroad([each[2] for each in tokens[max(at - 3, 0) : at + 4]]):
                    evidence -= _ABROAD
                yield Reading(start, end, meant, evidence, token.odd)
            yield from self._joined(text, tokens, at)

    def _vocalised(self, text: str, tokens: list[tuple[int, int, Token]], at: int) -> bool:
        """Whether it stands in a passage that writes its vowel marks, as a quotation from scripture does."""
        marked = [bool(_VOWEL_MARK.search(text, start, end)) for start, end, _ in tokens[max(at - 2, 0) : at + 3]]
        return sum(marked) >= min(4, max(len(marked), 3))

    def _may_be_foreign(self, token: Token) -> bool:
        return not token.odd or (token.word.isalpha() and set(map(script, token.word)) == {self.letters.script})

    def _abroad(self, near: list[Token]) -> bool:
        """Whether few of these words are usual in the language, or more are usual in English."""
        costs = [(self.lexicon.costs.get(each.word, inf), self.english.costs.get(each.word, inf)) for each in near]
        own = sum(cost < min(english + 2, _COMMON) for cost, english in costs)
        return len(near) > 2 and (4 * own < len(near) - 1 or own < sum(english + 2 < cost for cost, english in costs))

    def _joined(self, text: str, tokens: list[tuple[int, int, Token]], first: int) -> Iterator[Reading]:
        """Words that were split, and letters that were set apart."""
        start, end, token = tokens[first]
        joined, parts = token.word, [token]
        for left, right, token in tokens[first + 1 : first + 25]:
            if text[end:left] != " " or not joined or not token.word or joined not in self.lexicon.following:
                return
            joined, end = joined + token.word, right
            parts.append(token)
            singles = len(joined) == len(parts) > 2
            sound = all(part.known and (part.cost < _COMMON - 1 or len(part.word) > 3) for part in parts)
            if joined in self.lexicon.costs and (singles or not sound):
                cost = self.lexicon.costs[joined] + (0.5 if singles else 2) * (len(parts) - 1)
                if self.letters.reads("spacing" if singles else "splits"):
                    meant = self._as_written(joined, text[start:end].replace(" ", ""))
                    yield Reading(start, end, meant, sum(part.cost for part in parts) - cost)
