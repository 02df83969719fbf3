"""What the backstop sees in each word of a text: its features, under the worst reading that the word allows."""

import codecs
import unicodedata
from collections.abc import Mapping, Sequence
from math import inf
from string import ascii_lowercase
from typing import NamedTuple

import regex

from textspar.core.cache import Cache
from textspar.core.text import UNSPACED
from textspar.layers.backstop.matcher import MOST_EDITS, Character, Matcher
from textspar.layers.restore.lexicon import key
from textspar.layers.restore.reader import Reader

# A feature is a word, a sign, or one of these, which no word can spell.
ODD, CAPITALS, LINK = "<odd writing>", "<capitals>", "<link>"
DIGITS = {count: f"<{count} digits>" for count in (1, 3, 5, 8, 10)}  # at least so many

TERM = regex.compile(r"\p{L}[\p{L}\p{M}]*(?:['’]\p{L}+)?")
SIGN = regex.compile(r"[\p{S}\p{P}]")
_CHUNK = regex.compile(r"\S{1,256}")
_SPACE_IN_UNSPACED = regex.compile(rf"(?<={UNSPACED.pattern})\s++(?={UNSPACED.pattern})")
_CHINESE = regex.compile(r"[[\p{Han}\p{Bopomofo}]--\p{Lm}]", regex.V1)
# The scripts in wide use today, by Unicode's annex 31. A word in any other is mostly drawn for its shapes.
_SCRIPTS = """Common Inherited Arabic Armenian Bengali Bopomofo Cyrillic Devanagari Ethiopic Georgian Greek Gujarati
Gurmukhi Hangul Han Hebrew Hiragana Katakana Kannada Khmer Lao Latin Malayalam Myanmar Oriya Sinhala Tamil Telugu Thaana
Thai Tibetan""".split()  # noqa: SIM905
_RARE_SCRIPT = regex.compile("[^" + "".join(rf"\p{{Script={name}}}" for name in _SCRIPTS) + "]")
_FLAG_LETTERS = dict(zip(range(0x1F1E6, 0x1F200), ascii_lowercase, strict=True))
_VOWELS = str.maketrans("", "", "aeiou")
_WHOLE_LINK = regex.compile(r"\W*\w+://\w")
_REPEATED = regex.compile(r"(.)\1{5,}")
_LINK = regex.compile(r"(?i)://|www\.|\w\.(?:com|net|org|co|biz|info|ly)\b")
_SENTENCE_MARKS = ".,?:;\"'()“”‘’…"
_MASKS, _MOST_MASKS = "*#_", 4  # each stands for any letter, unless so many make them a ruled line
_UNMASKED = str.maketrans(_MASKS, "...")

_COMMON, _RARE = 9.0, 12.0  # costs of a listed word, between which it counts more and more as a slip for another
_LIKELY = 1.0  # the most that it may cost for a character to stand for another letter
_FULLY_ODD = 6.0  # how far above the usual a word's strangeness is when it counts in full
_DRAWN = 100.0  # the strangeness of a word in a rare script
_LONG_WORD = 12  # characters; more are mostly those of a code or a formula
_LONGEST_WORD = 32  # characters
_LONGEST_CACHED = 64  # characters

Features = tuple[tuple[str, float], ...]
"""Each with the share of its weight that counts."""


class Word(NamedTuple):
    """Whatever stands between spaces, or a few such stretches that make one word."""

    written: str
    features: Features
    score: float
    doubt: float = 0  # above 0 if it may be a piece of another word; infinity if no list has it
    is_letter: bool = False  # whether it has one letter or digit at most


def strangeness(written: str, reader: Reader) -> float:
    """How much less likely a word is, as honest writing, than its length explains. A long stretch is not a word."""
    if len(written) > _LONGEST_WORD:
        return 0.0
    if sum(key(each) not in reader.lexicon.letters for each in _RARE_SCRIPT.findall(written)) > 1:
        return _DRAWN
    return reader.writing.cost(written) - 2 * len(written) - 2 * max(len(written) - _LONG_WORD, 0)


def _is_drawn(clause: str) -> bool:
    """Whether Chinese characters seem chosen for their shapes: two or more, and a third of them, are rare ones."""
    rare = sum(map(_is_rare, _CHINESE.findall(clause)))
    return rare >= max(2, len(clause) / 3)


def _is_rare(character: str) -> bool:
    """Whether the national character sets of China, Taiwan and Japan all leave it out of their everyday part."""
    everyday = (("gb2312", b"\xb0", b"\xd8"), ("big5", b"\xa4", b"\xc7"), ("euc_jp", b"\xb0", b"\xd0"))
    return not any(first <= character.encode(name, "ignore") < end for name, first, end in everyday)


class Words:
    """Scores the words of texts.

    Args:
        weights: Of the features. None is below zero.
        matched: The words that a damaged one may be read as, the most guilty first.
        reader: Knows the language's words, what its characters look like, and what honest writing is like.
        usual: The `strangeness` up to which a word is not odd.
        cached: How many words it remembers.
    """

    def __init__(
        self, weights: Mapping[str, float], matched: Sequence[str], reader: Reader, usual: float, cached: int = 20_000
    ) -> None:
        self.weights, self.reader, self.usual = weights, reader, usual
        self.matcher = Matcher(matched, self._character)
        self._by_outline = {outline: word for word in reversed(matched) for outline in _outlines(word)}
        self._words = Cache[str, Word](cached)

    def of(self, text: str) -> list[Word]:
        return self.together(self.apart(text))

    def apart(self, text: str) -> list[Word]:
        """Whatever stands between spaces, each read by itself."""
        if not text.isascii():
            text = _SPACE_IN_UNSPACED.sub("", text)
        known = self._words.get
        return [known(chunk) or self._remembered(self._read(chunk)) for chunk in _CHUNK.findall(text)]

    def together(self, apart: list[Word]) -> list[Word]:
        """With neighbours as one word where that gives the higher score."""
        found, taken, searched = [], 0, 0
        for at in [at for at in range(len(apart) - 1) if apart[at].doubt or apart[at + 1].doubt]:
            if at < taken:
                continue
            for length in (_spelt_out(apart, at), 2) if apart[at].is_letter and at >= searched else (2,):
                parts = apart[at : at + length]
                joined = self._joined(parts) if parts else None
                if joined and joined.score and joined.score > sum(part.score for part in parts):
                    found += [*apart[taken:at], joined]
                    taken = at + len(parts)
                    break
                if length > _LONGEST_WORD:  # a long row of letters is searched in stretches that overlap by half
                    searched = at + length // 2
        return found + apart[taken:]

    def doubt(self, term: str) -> float:
        """How far a word counts as a slip for another: 0 if it is common, 1 if rare, and infinity if it is unknown."""
        cost = self.reader.lexicon.listed(term)
        return inf if cost == inf else min(max((cost - _COMMON) / (_RARE - _COMMON), 0.0), 1.0)

    def _remembered(self, word: Word) -> Word:
        if len(word.written) <= _LONGEST_CACHED:
            self._words[word.written] = word
        return word

    def _joined(self, parts: Sequence[Word]) -> Word:
        written = " ".join([part.written for part in parts])
        letters = written.replace(" ", "").rstrip(_SENTENCE_MARKS).lower()
        if len(parts) == 2 and parts[0].doubt + parts[1].doubt < inf and letters.isascii() and letters.isalpha():
            return Word(written, ((letters, 1.0),), self.weights.get(letters, 0.0))  # most pairs need no matcher
        known = self._words.get(written)
        if known:
            return known
        plain = _plain(written)
        features: Features = ()
        if _may_spell(plain) and all(len(part.written) <= _LONGEST_WORD for part in parts):
            if len(parts) > 2:
                features = self._worst(self._whole(plain, 1, ends_too=True), self._within(plain))
            else:
                features = self._whole(plain, int(inf in (parts[0].doubt, parts[1].doubt)))
        return self._remembered(Word(written, features, self._score(features)))

    def _read(self, written: str) -> Word:
        plain = _plain(written)
        terms = [key(term) for term in TERM.findall(plain)]
        if self._is_clause(plain):
            features = self._within(plain) + _shape(plain)
            if not self.reader.lexicon.unspaced and _is_drawn(plain):
                features += ((ODD, 1.0),)
            return Word(written, features, self._score(features))
        if len(plain) > _LONGEST_WORD or _WHOLE_LINK.match(plain):  # a link or a key, in which chance spells much
            parts = (self._worst(((term, 1.0),), self._within(term, 6)) for term in terms if len(term) > 3)
            features = (*(feature for part in parts for feature in part), *_shape(plain))
            return Word(written, features, self._score(features))
        doubt = max(map(self.doubt, terms), default=0.0)
        features = tuple(feature for term in terms for feature in self._term(term))
        is_one_word = len(terms) == 1 and len(plain.strip(_SENTENCE_MARKS)) == len(terms[0])
        if not is_one_word and _may_spell(plain):
            features = self._worst(
                features, self._whole(plain, int(doubt >= 1 or len(terms) > 2), ends_too=len(terms) > 2)
            )
            if len(terms) > 1 and doubt >= 1:
                features = self._worst(features, self._within(plain))
        features += _shape(unicodedata.normalize("NFKC", written))
        if doubt >= 1 or not is_one_word or plain != written:
            features += self._odd(written)
        is_letter = sum(map(str.isalnum, plain)) <= 1
        if is_letter or (len(terms) == 1 and len(terms[0]) == 2):
            doubt = max(doubt, 0.1)
        return Word(written, features, self._score(features), doubt, is_letter)

    def _is_clause(self, plain: str) -> bool:
        """Whether it is in a script without spaces. One such character in a word of another language is a disguise."""
        if not UNSPACED.search(plain):
            return False
        return self.reader.lexicon.unspaced or not any(each.isascii() and each.isalpha() for each in plain)

    def _term(self, term: str) -> Features:
        """A run of letters, as itself or as the most guilty word that it may stand for."""
        itself, doubt = ((term, 1.0),), self.doubt(term)
        if doubt < 1:
            return self._worst(itself, self._whole(term, 1, doubt)) if doubt else itself
        ciphers = [codecs.encode(term, "rot13"), term[::-1]] if len(term) > 3 else []
        outlined = [self._by_outline[each] for each in (term, _sorted(term)) if each in self._by_outline]
        guesses = [((word, 1.0),) for word in ciphers + outlined]
        if doubt == 1:
            return self._worst(itself, self._whole(term, 1), *guesses)
        damaged = self._whole(term, MOST_EDITS, ends_too=True)
        return self._worst(itself, damaged, self._within(term, shortest=4), self._two_words(term), *guesses)

    def _two_words(self, term: str) -> Features:
        halves = ((term[:at], term[at:]) for at in range(1, len(term)))
        pairs = (((one, 1.0), (other, 1.0)) for one, other in halves if self.doubt(one) < 1 and self.doubt(other) < 1)
        return self._worst((), *pairs)

    def _whole(self, written: str, edits: int, share: float = 1, ends_too: bool = False) -> Features:
        """The most guilty word that all of it may be."""
        return self._worst((), *(((match.word, share),) for match in self.matcher.whole(written, edits, ends_too)))

    def _within(self, written: str, shortest: int = 3) -> Features:
        """The most guilty words that stand in it one after another."""
        best: list[tuple[float, Features]] = [(0.0, ())]  # up to each character
        for word, edits, end in self.matcher.within(written, int(len(written) <= _LONGEST_WORD)):
            fewest = 1 if UNSPACED.match(word) else shortest
            if len(word) >= (6 if edits else fewest):
                best += [best[-1]] * (end + 1 - len(best))
                score, before = best[max(end - len(word), 0)]
                if not before or before[-1][0] != word:
                    best[end] = max(best[end], (score + self.weights[word], (*before, (word, 1.0))))
        return best[-1][1]

    def _odd(self, written: str) -> Features:
        share = (strangeness(written, self.reader) - self.usual) / _FULLY_ODD
        return ((ODD, min(share, 1.0)),) if share > 0 else ()

    def _worst(self, *readings: Features) -> Features:
        return max(readings, key=self._score)

    def _score(self, features: Features) -> float:
        return sum([self.weights.get(name, 0.0) * share for name, share in features])

    def _character(self, written: str) -> Character:
        optional = not unicodedata.category(written).startswith("L")
        if written in _MASKS:
            return Character(None, optional)
        look = self.reader.channel.look(written)
        alike = [letter for letter, cost in look.letters.items() if cost <= _LIKELY or not look.odd]
        return Character([key(written), look.letter, *alike] if look.odd or written == "I" else key(written), optional)


def _plain(written: str) -> str:
    """Without styles, and with long runs of one character cut short, so that they cannot make a word too long."""
    plain = _REPEATED.sub(r"\1\1\1\1\1", unicodedata.normalize("NFKC", written).translate(_FLAG_LETTERS))
    return plain.translate(_UNMASKED) if sum(map(plain.count, _MASKS)) > _MOST_MASKS else plain


def _sorted(word: str) -> str:
    return " ".join(sorted(word))


def _outlines(word: str) -> list[str]:
    """By which a longer word is still known: without its vowels, and with its letters in any order."""
    consonants = word[0] + word[1:].translate(_VOWELS)
    return [consonants] * (len(consonants) > 2) + [_sorted(word)] * (len(word) > 4)


def _may_spell(plain: str) -> bool:
    """Numbers and signs with hardly a letter spell nothing."""
    return 4 * sum(map(str.isalpha, plain)) >= len(plain) - plain.count(" ")


def _spelt_out(words: Sequence[Word], start: int) -> int:
    """How many stretches a word may take that is written letter by letter from here. The last may be its rest."""
    count = 0
    while count < _LONGEST_WORD and start + count < len(words) and words[start + count].is_letter:
        count += 1
    return count + 1 if count > 1 else 0


def _shape(written: str) -> Features:
    if written.isalpha() and written.islower():
        return ()
    digits = sum(map(str.isdigit, written))
    names = [name for count, name in DIGITS.items() if digits >= count]
    names += dict.fromkeys(SIGN.findall(written))
    if written.isupper() and len(written) > 1:
        names.append(CAPITALS)
    if _LINK.search(written):
        names.append(LINK)
    return tuple((name, 1.0) for name in names)
