"""Reads one word: its cost as honest writing, and the other things that it may be."""

import re
import unicodedata
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import NamedTuple

import regex

from textspar.core.text import match_case
from textspar.layers.restore.blind import intruded
from textspar.layers.restore.channel import ODD, Channel
from textspar.layers.restore.lexicon import Lexicon
from textspar.layers.restore.search import FIRST_LETTER, LONGEST, Search

COMMON = 11.0  # a word that costs less is never doubted
SURE = 20.0  # the evidence of a reading that needs no weighing
_AS_SPELT = 3.0  # favours the plain form of a rare word over a common word that is spelt otherwise
_LONGEST_RUN = 120
_NUMBER = re.compile(r"\d+(?:[a-z]|st|nd|rd|th|[ap]m|[kmgt]b|[ckm]m|hrs?|yrs?|mins?|ish|'s)?|\d+x\d+", re.I)
_LEET_NUMBER = re.compile(r"[1-9][0134]+[dlnrt]")  # 600d, 54d
_CODE = re.compile(r"(\d)(?!\1{3})\d{3}|^[A-Z]\d\d?[A-Z]\d")
_STRETCH = re.compile(r"([^\W_])\1{2,}")
_REPEAT = re.compile(r"(.)(?=\1)")
_MASK = re.compile(r"(?<=.)[*#$%@&!]")
# What people mask is mostly swearing: f*** is not "feel".
_OATHS = (
    "ass", "asshole", "assholes", "bastard", "bitch", "bitches", "bullshit", "crap", "damn", "dick", "fuck", "fucked",
    "fucker", "fucking", "piss", "pissed", "shit", "shitty",
)  # fmt: skip
_ACCENT = regex.compile(r"\p{Mn}")
_DIGITS = re.compile(r"\d+")
_USUAL_CASE = re.compile(r"(?:Ma?c|[OD]')?[A-Z]?[a-z']*|[A-Z']+(?:s|'[a-z]+)?|[A-Z]{2,3}(?:ed|ing)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]+(?:[A-Z]|$))")
_LATIN = regex.compile(r"[\p{Latin}\p{Common}--\p{DI}--[\p{N}\p{P}\p{Lm}]]", regex.V1)
_UNLIKE_LATIN = regex.compile(r"\p{Arabic}{3}|\p{Hebrew}{3}|\p{Devanagari}{3}|\p{Bengali}{3}|\p{Thai}{4}")
_LETTER = regex.compile(r"[\p{L}--\p{Lm}]", regex.V1)


class Guess(NamedTuple):
    cost: float
    text: str


def _composed(word: str) -> str:
    """Composing takes quadratic time on a long heap of marks, and no word is that long."""
    return unicodedata.normalize("NFC", word) if len(word) < 500 else word


def key(word: str) -> str:
    """The form in which a word is looked up."""
    return word.lower() if word.isascii() else _composed(word).lower().replace("’", "'")


def one_other_script(word: str) -> bool:
    """Whether a word is in one script that is not Latin, or has a stretch of a script with no likeness to it."""
    if word.isascii() or _LATIN.search(word):
        return bool(_UNLIKE_LATIN.search(word))
    return len({unicodedata.name(letter, "").partition(" ")[0] for letter in _LETTER.findall(word)}) == 1


def folded(word: str) -> str:
    """As an uncased BERT reads it: in lower case, without accents and marks."""
    return _ACCENT.sub("", unicodedata.normalize("NFD", word)).lower()


class Words:
    def __init__(self, lexicon: Lexicon, channel: Channel, folds: bool = False) -> None:
        self.lexicon, self.channel, self.folds = lexicon, channel, folds

    @cached_property
    def search(self) -> Search:
        return Search(self.lexicon, self.channel)

    def honest(self, word: str) -> float:
        """The cost of someone's writing this word and meaning it."""
        lower = key(word)
        if _NUMBER.fullmatch(lower):
            return 6 + min(len(lower), 4)
        if (listed := self.lexicon.listed(lower)) < 14:
            return listed
        if one_other_script(word):
            return 12
        looks = [self.channel.look(character) for character in _composed(word).replace("’", "'")]
        letters = "".join([look.plain if look.plain.isascii() else look.letter or "e" for look in looks]).lower()
        parts = [part for part in _DIGITS.split(letters) if part]
        oddness = sum(look.oddness for look in looks)
        cost = sum(min(inf if oddness else self.lexicon.listed(part), self.lexicon.spelt(part)) for part in parts)
        cost += sum(5 + len(digits) for digits in _DIGITS.findall(letters))
        return min(listed, cost + oddness, self.lexicon.derived(lower))

    def as_the_model_knows_it(self, word: str) -> str:
        """The known word that a model which drops accents and marks makes of this one, or else nothing."""
        if not self.folds or word.isascii() or len(word) > _LONGEST_RUN:
            return ""
        plain = folded(word)
        return plain if plain in self.lexicon.known or plain in self.lexicon.costs else ""

    def is_code(self, word: str) -> bool:
        """A number, perhaps with its unit, or a word that is mostly digits."""
        if not word.isascii():
            return False
        return (bool(_NUMBER.fullmatch(word)) and not _LEET_NUMBER.fullmatch(word)) or bool(_CODE.search(word))

    def is_phrase(self, word: str) -> bool:
        """Usual words that capitals keep apart, as in SundayMotivation."""
        parts = _HUMP.split(word)
        return len(parts) > 1 and all(len(part) > 2 and self.lexicon.listed(part.lower()) < 13 for part in parts)

    def odd_case(self, word: str) -> bool:
        """As in gOoD, but not in iPhone, DVDs or AR15."""
        odd = self.channel.reads("case") and word.isascii() and not _USUAL_CASE.fullmatch(_DIGITS.sub("", word))
        return odd and self.lexicon.listed(word) == inf and not self.is_phrase(word)

    def styled_as(self, word: str, written: str) -> str:
        """A reading in the case of what was written."""
        letters = "".join(filter(str.isalpha, self.channel.plain(written)))
        if not letters.isascii() or not _USUAL_CASE.fullmatch(letters):
            return word.upper() if letters.isupper() else word
        return match_case(word, letters) if letters.isupper() or not written[0].isascii() else match_case(word, written)

    def _visible(self, written: str) -> str:
        """For the search: without invisible characters and loose marks, and with styled letters plain."""
        if written.isascii():
            return written.lower()
        kinds = self.channel.tables.looks
        characters = []
        for character in _composed(written).replace("’", "'"):
            plain = self.channel.look(character).plain
            sure = len(plain) != 1 or (plain.isdigit() and character in kinds)
            characters.append(plain.lower() if sure or character.isascii() else character)
        return "".join(characters)

    def guesses(self, written: str, searching: bool) -> list[Guess]:
        """Single words that these characters, which may include signs, could stand for."""
        visible = whole = self._visible(written)
        if self.channel.reads("stretch"):
            visible = _STRETCH.sub(r"\1\1", whole)
        found: list[tuple[float, str]] = []
        if searching and 0 < len(visible) <= 2 * LONGEST:
            found += self.search.find(visible)
            drawn = self.channel.drawn(visible)
            if drawn != visible and (letters := self.channel.letters(drawn)) in self.lexicon.costs:
                found.append((self.lexicon.costs[letters] + 4, letters))
        letters = self.channel.letters(visible)
        if letters in self.lexicon.costs and not searching:
            found.append((self.lexicon.costs[letters] + 4, letters))
        elif 4 < len(letters) == len(visible) <= LONGEST and letters != visible:  # perhaps too rare to be suggested
            cost = min(self.lexicon.listed(letters), self.lexicon.derived(letters))
            found += [(cost + 1.5 * sum(map(str.__ne__, letters, visible)), letters)] if cost < inf else []
        if visible != whole:  # stretching is evidence for the word that was stretched, and for no other
            short, extra = _REPEAT.sub("", self.channel.letters(visible)), 3 * (len(whole) - len(visible) + 1)
            found = [(cost + extra * (_REPEAT.sub("", word) != short), word) for cost, word in found]
        if searching and len(whole) <= 2 * LONGEST:
            shorter = intruded(whole, self.lexicon)
            found += [(cost + FIRST_LETTER * (word[0] != whole[0]), word) for cost, word in shorter]
        if self.channel.reads("lookalikes") and not written.isupper() and "I" in written:
            word = written.replace("I", "l").lower()
            found += [(self.lexicon.costs[word] - 2, word)] if word in self.lexicon.costs else []
        if searching and self.channel.reads("masks") and _MASK.search(visible):
            masked = re.compile(".".join(map(re.escape, _MASK.split(visible))))
            if "*" in visible:  # whoever masks a letter spells the rest
                found = [
                    (cost + 4 * (not masked.fullmatch(word) and word != visible.replace("*", "")), word)
                    for cost, word in found
                ]
            found += [(7 + len(_MASK.findall(visible)), word) for word in _OATHS if masked.fullmatch(word)]
        return [Guess(cost, self.styled_as(word, written)) for cost, word in found if word != key(written)]

    def unmasked(self, written: str) -> list[Guess]:
        """The plain form of the characters, whether or not that is a word: it may be a name."""
        plain = self.channel.plain(written)
        if plain == written or not plain.replace("’", "'").isascii():
            return []
        oddness = [self.channel.look(character).oddness for character in _composed(written)]
        if max(oddness) < ODD:  # accents alone: a name keeps them
            return []
        replaced = sum(not character.isascii() and bool(self.channel.look(character).plain) for character in written)
        return [Guess(self.honest(plain) + replaced - _AS_SPELT, plain)]

    def parted(self, written: str) -> list[Guess]:
        """The likeliest words that were run together."""
        letters = self.channel.letters(written) if len(written) <= _LONGEST_RUN else ""
        if len(letters) < 4 or len(letters) != len(written) or not self.channel.reads("splits"):
            return []
        lexicon = self.lexicon
        best: list[tuple[float, tuple[str, ...]]] = [(0, ())] + [(inf, ())] * len(letters)
        for start in range(len(letters)):
            before, words = best[start]
            for end in range(start + 1, min(start + LONGEST, len(letters)) + 1) if before < inf else ():
                cost = lexicon.costs.get(word := letters[start:end], inf)
                if cost < min(3.5 + 2 * len(word), 15.5) and len(word) < len(letters):
                    cost += before + (1.5 - lexicon.gain(words[-1], word) if words else 0)
                    best[end] = min(best[end], (cost, (*words, word)))
        cost, words = best[-1]
        if not words:
            return []
        cost += 2 + 2 * sum(one != other for one, other in zip(letters, written.lower(), strict=False))
        if letters != written.lower():
            return [Guess(cost, self.styled_as(" ".join(words), written))]
        ends = [len("".join(words[:count])) for count in range(len(words) + 1)]
        return [Guess(cost, " ".join(written[start:end] for start, end in pairwise(ends)))]
