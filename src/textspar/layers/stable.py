"""Gives every typo of a word the same reading, as far as can be, after Jones et al. (2020)."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, product
from math import inf
from random import Random
from typing import Any

from textspar.core.text import WORD, Text, match_case, word_pattern
from textspar.layers.restore import Restorer
from textspar.layers.wordwise import Options, WordwiseLayer

UNKNOWN = "_"
SHORTEST = 3  # letters of a typo. A shorter word has none and is none, so it stays as it is

_UNBROKEN = re.compile(r'(?:(?!\.\.)[^\s/\\,;:"()<>\[\]{}?…–—“”«»])+')
_SINGLE = r"\S[\u0300-\u036f]*"
_TOKEN = re.compile(rf"(?<!\S)(?:{_SINGLE} ){{2,40}}{_SINGLE}(?![^\s.,!?])|{_UNBROKEN.pattern}")  # spelt out, or whole
_USUAL, _USUAL_SHORT = 20_000, 100  # the commonest words; a shorter one than `SHORTEST` must be commoner still
# The evidence that the reader needs. What it leaves alone is lost, so it guesses freely; but each guess at a token
# that typos can make is one more reading for the proof to cover.
_CAUTION, _CAUTION_FOR_LETTERS = -1.0, 9.0
_EDGES = ".!'’‘-_*#@`"
_JOINERS = str.maketrans("", "", "'’-")
_HANGUL = re.compile("[가-힣]+")
_STRETCHED = re.compile(r"(.)\1{2,}")
_GAP = re.compile(r"[ .·]|(?<![^\W_]{2})[*_](?![^\W_]{2})")  # between single letters, a star hides none
_CLINGING = re.compile(r"^[@!*#_]|[@*#_]$")  # a sign that may be a letter


def stable_key(word: str) -> str:
    """A word as its keystrokes, without case, hyphens or apostrophes. A typo changes it by one slip at most."""
    if word.isascii():
        return word.lower() if word.isalnum() else word.lower().translate(_JOINERS)
    folded = unicodedata.normalize("NFC", word.casefold().translate(_JOINERS))
    return _HANGUL.sub(lambda syllables: unicodedata.normalize("NFD", syllables[0]), folded)


def is_spelt(key: str) -> bool:
    """Whether it has enough letters to have a typo, or to be one."""
    if key.isalpha():
        return len(key) >= SHORTEST
    return sum(unicodedata.category(each)[0] in "LM" for each in key) >= SHORTEST


@dataclass
class Stable(WordwiseLayer):
    """Reads a word as itself if it is listed, else as the likeliest word of which it is a typo, else as unknown.

    `restore` in front would void the proof, since it reads every typo in its own way and by context. So it is the
    `reader` inside, which gets one token at a time, and only one that is neither a listed word nor a typo of one.
    Words that are split or run together are put right by the list of words.
    """

    kind = "stable"
    words: str  # by `stable_key`, the likeliest first, and separated by spaces
    codes: dict[str, str]  # how one is written, if not as itself: the words of a cluster are all written alike
    letters: str  # those that a typo can add
    keyboard: dict[str, str]  # the keys beside each
    credit: str = ""  # for the list of words
    reader: dict[str, Any] = field(default_factory=dict)  # a `restore` layer

    @cached_property
    def _listed(self) -> list[str]:
        return self.words.split()

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {word: rank for rank, word in enumerate(self._listed)}

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._listed)

    @cached_property
    def _by_ends(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for rank, word in enumerate(self._listed):
            if len(word) > SHORTEST:
                groups.setdefault(word[0] + word[-1], []).append(rank)
        return groups

    @cached_property
    def _indexes(self) -> dict[str, dict[str, list[tuple[int, int]]]]:
        return {}

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._listed), default=0) + 1

    @cached_property
    def _restorer(self) -> Restorer:
        return replace(Restorer(**self.reader), caution=_CAUTION, slips=0, guesses=0)

    @cached_property
    def _speller(self) -> Restorer:
        return replace(self._restorer, caution=_CAUTION_FOR_LETTERS)

    def _shortened(self, ends: str) -> dict[str, list[tuple[int, int]]]:
        """For the words with these ends: from each without one inner letter, to its rank and that letter's place."""
        if ends in self._by_ends and ends not in self._indexes:
            index: dict[str, list[tuple[int, int]]] = {}
            for rank in self._by_ends[ends]:
                word = self._listed[rank]
                for at in range(1, len(word) - 1):
                    index.setdefault(word[:at] + word[at + 1 :], []).append((rank, at))
            self._indexes[ends] = index
        return self._indexes.get(ends, {})

    def meant(self, key: str) -> str | None:
        """The word that this is, or the likeliest of which it is a typo."""
        ranks, listed = self._ranks, self._listed
        if key in ranks:
            return key
        if not SHORTEST <= len(key) <= self._longest:
            return None
        shortened = self._shortened(key[0] + key[-1])
        best = shortened[key][0][0] if key in shortened else len(listed)  # a letter was left out
        for at in range(1, len(key) - 1):
            letter, rest = key[at], key[:at] + key[at + 1 :]
            if ranks.get(rest, best) < best and len(rest) > SHORTEST and letter in self.letters:  # or added
                best = ranks[rest]
            for rank, place in shortened.get(rest, ()):
                if rank >= best:
                    break
                old = listed[rank][place]
                is_slip = place == at and letter in self.keyboard.get(old, self.letters)
                if is_slip or (place == at + 1 and letter == old):  # or two were swapped
                    best = rank
        return listed[best] if best < len(listed) else None

    def pattern(self) -> Any:
        return _TOKEN

    def spans(self, text: str) -> list[tuple[int, int]]:
        """With a reader, two pieces of a word that was split by a space are one token. The commoner word goes first."""
        tokens = super().spans(text)
        if not self.reader:
            return tokens
        ranks = [
            self._joined(text[start:gap], text[resumed:end].rstrip(_EDGES)) if text[gap:resumed] == " " else inf
            for (start, gap), (resumed, end) in pairwise(tokens)
        ]
        spans: list[tuple[int, int]] = []
        joins = False
        for (start, end), (own, following) in zip(tokens, pairwise([inf, *ranks, inf]), strict=False):
            joins = not joins and own < inf and own <= following
            spans.append((spans.pop()[0] if joins else start, end))
        return spans

    def _joined(self, first: str, second: str) -> float:
        """The rank of two runs of letters together, if that is a commoner word than one of them; else infinity."""
        plain = self._unstyled(first), self._unstyled(second)
        return min(self._together(*pair) for pair in {(first, second), plain})

    def _together(self, first: str, second: str) -> float:
        if not (first.isalpha() and second.isalpha()):
            return inf
        keys = stable_key(first), stable_key(second)
        whole = self._ranks.get(keys[0] + keys[1], inf)
        return whole if any(self._ranks.get(key, inf) > whole for key in keys) else inf

    def _starts_a_word(self, written: str) -> bool:
        for key in map(stable_key, {written, self._unstyled(written)}):
            at = bisect_right(self._sorted, key)
            if at < len(self._sorted) and self._sorted[at].startswith(key):
                return True
        return False

    def _tied(self, text: Text, options: Options) -> dict[int, set[str]]:
        """At each position: those of the original word and its options that may join a neighbour."""
        tied = defaultdict[int, set[str]](set)
        for at in range(len(text) - 1) if self.reader else ():
            firsts, seconds = ([text.words[each], *options.get(each, ())] for each in (at, at + 1))
            for pair in product(filter(self._starts_a_word, firsts), seconds):
                if self._joined(*pair) < inf:
                    tied[at].add(pair[0])
                    tied[at + 1].add(pair[1])
        return tied

    def distinct(self, text: Text, options: Options) -> Options:
        """An option that may join a neighbour stands for no other, and no other for it."""
        has_single = any(min(map(len, (text.words[at], *words))) == 1 for at, words in options.items())
        if has_single or text.words != WORD.findall(text.source) or not all(map(_UNBROKEN.fullmatch, text.words)):
            return options  # an edit may change where other tokens end
        tied = self._tied(text, options)
        free = {at: [word for word in words if word not in tied[at]] for at, words in options.items()}
        kept = self._one_of_each(text, free, {at for at in options if text.words[at] in tied[at]})
        found = {at: [*kept.get(at, ()), *sorted(tied[at] - {text.words[at]})] for at in options}
        return {at: words for at, words in found.items() if words}

    def read(self, token: str) -> str:
        core = token.strip(_EDGES)
        key = stable_key(core)
        meant = self._undisguised(key) if self.reader and key not in self._ranks else None
        if not meant and is_spelt(key) and " " not in key and not (self.reader and _CLINGING.search(token)):
            meant = self.meant(key)
        if meant:
            return token.replace(core, match_case(self.codes.get(meant, meant), core), 1)
        if self.reader and key not in self._ranks:
            is_odd = key.strip(self.letters) or _STRETCHED.search(key) or _CLINGING.search(token)
            if is_odd or "-" not in core:
                token = (self._restorer if is_odd else self._speller).rewrite(token, Random(0))
        return word_pattern(token).sub(self._word, token)

    def _undisguised(self, key: str) -> str | None:
        """The listed word, if any, that is left without styles, marks, gaps between the letters, and stretching."""
        key = _GAP.sub("", stable_key(self._unstyled(key)))
        forms = (key, _STRETCHED.sub(r"\1", key), _STRETCHED.sub(r"\1\1", key))
        return min((form for form in forms if form in self._ranks), key=self._ranks.__getitem__, default=None)

    def _unstyled(self, written: str) -> str:
        """Without styles and marks, unless it is a listed word with them."""
        if written.isascii() or stable_key(written) in self._ranks:
            return written
        look = self._restorer.reader.channel.look
        parts = unicodedata.normalize("NFKD", "".join([look(each).plain for each in written]))
        return "".join([each for each in parts if not unicodedata.combining(each)])

    def _word(self, match: Any) -> str:
        word: str = match[0]
        key = stable_key(word)
        if not is_spelt(key):
            return word
        meant = self.meant(key)
        parts = (meant,) if meant else self._run_together(key)
        return match_case(" ".join(self.codes.get(part, part) for part in parts), word) if parts else UNKNOWN

    def _run_together(self, key: str) -> tuple[str, ...]:
        """With a reader, the two usual words that this is made of, if any."""
        if not self.reader or len(key) > 2 * self._longest:
            return ()

        def is_usual(part: str) -> bool:
            return self._ranks.get(part, inf) < (_USUAL if is_spelt(part) else _USUAL_SHORT)

        pairs = [(key[:at], key[at:]) for at in range(1, len(key)) if is_usual(key[:at]) and is_usual(key[at:])]
        return min(pairs, key=lambda pair: max(map(self._ranks.__getitem__, pair)), default=())
