"""How a word may come to be written otherwise: the cost of each character for each letter, and of each edit."""

from collections import Counter
from functools import lru_cache
from itertools import permutations
from string import ascii_lowercase, punctuation
from typing import NamedTuple

import numpy as np
import regex

from textspar.layers.restore.tables import ALPHABET, Tables

KINDS = (
    "styled", "accents", "marks", "lookalikes", "invisible", "symbols", "masks", "spacing", "splits", "stretch",
    "sound", "typos", "case",
)  # fmt: skip
# Ad-Word's families, and the kind of reading that each informs.
FAMILIES = {
    "dces": "accents", "ices": "lookalikes", "legit_extended": "lookalikes", "anthro_phonetic": "sound",
    "phonee": "sound", "zeroe_phonetic": "sound", "anthro_typo": "typos", "zeroe_noise": "typos", "zeroe_typo": "typos",
}  # fmt: skip

ANY_EDIT = 9.5
ODD = 11.0  # the cost, in an honest Latin word, of a character that has no place in one
SYMBOLS = {
    "0": "o", "1": "il", "2": "z", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "t", "8": "b", "9": "g", "@": "ao",
    "$": "s", "!": "il", "|": "li", "+": "t", "(": "c", "<": "c", "[": "c", "#": "h", "€": "e", "£": "le", "¢": "c",
    "¥": "y", "§": "s", "¡": "i",
}  # fmt: skip
_DRAWN = {
    "|-|": "h", "|\\|": "n", "|\\/|": "m", "/\\/\\": "m", "\\/\\/": "w", "|_|": "u", "/-\\": "a", "/\\": "a",
    "\\/": "v", "|<": "k", "|)": "d", "|3": "b", "|_": "l", "()": "o", "><": "x", "rn": "m", "vv": "w",
}  # fmt: skip
MASKS = {"*": 1.0, "#": 3.0, "_": 3.0, "•": 3.0, "%": 4.0, "@": 4.0, "?": 4.5, "-": 5.0, ".": 5.5}
SOUNDS = ("aeiouy", "ckq", "csz", "gj", "fv", "dt", "mn")
_KEYBOARD = ("1234567890-", "qwertyuiop[", "asdfghjkl;", "zxcvbnm,./")
_MARK = regex.compile(r"\p{M}")
_INVISIBLE = regex.compile(r"[\p{DI}\p{Cf}\p{Cc}]")
_USUAL_ACCENT = regex.compile(r"[ªºµ¹²³À-žƠơƯưȘ-țƏəẠ-ỹ]")


def eighths(costs: np.ndarray) -> np.ndarray:
    return (np.round(costs * 8) / 8).astype(np.float32)


class Look(NamedTuple):
    costs: np.ndarray  # for each letter of the alphabet that the character may stand for
    letter: str  # the likeliest of those, or nothing
    plain: str  # the character itself, unless its plain form is sure
    oddness: float  # its cost in an honest Latin word


class Channel:
    def __init__(self, tables: Tables, without: frozenset[str]) -> None:
        self.tables = tables
        self.without = without | {family for family, kind in FAMILIES.items() if kind in without}
        self.swap = 4.0 if self.reads("typos") else ANY_EDIT
        # By [written, meant], [letter before, letter dropped] and [character before, character added].
        self.replaced, self.dropped, self.added = self._fitted()
        self._add_rules()
        self.look = lru_cache(20_000)(self._look)

    def reads(self, kind: str) -> bool:
        return kind not in self.without

    def _fitted(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counts = {kind: np.zeros((128, 128)) for kind in "=-+#"}
        for family, edits in self.tables.edits.items():
            for edit, count in edits.items():
                counts[edit[0]][ord(edit[1]), ord(edit[2])] += count * self.reads(family)
        letters, pairs = list(ALPHABET.encode()), counts["#"]
        each = pairs.sum(1, keepdims=True) + 500
        shares = (counts["="] / each, counts["-"] / (pairs + 500), counts["+"] / each)
        replaced, dropped, added = (eighths(-np.log(share + np.exp(-ANY_EDIT))) for share in shares)
        return replaced[letters].T.copy(), np.minimum(dropped[letters][:, letters], 7), added

    def _allow(self, written: str, meant: str, cost: float) -> None:
        if meant in ascii_lowercase:
            at = ord(written), ALPHABET.index(meant)
            self.replaced[at] = min(self.replaced[at], cost)

    def _add_rules(self) -> None:
        for letter in ALPHABET[1:]:
            self.replaced[ord(letter), ALPHABET.index(letter)] = 0
        for sign in [*range(48, 58), *punctuation.encode()]:
            self.added[:, sign] = 5 if self.reads("spacing") and chr(sign) in punctuation else ANY_EDIT
        for code in ascii_lowercase.encode():
            self.added[code, code] = 3 if self.reads("stretch") else ANY_EDIT
        if self.reads("typos"):
            keys = {key: (row, at + row / 2) for row, keys in enumerate(_KEYBOARD) for at, key in enumerate(keys)}
            for (one, (row, at)), (other, (other_row, other_at)) in permutations(keys.items(), 2):
                if abs(row - other_row) <= 1 and abs(at - other_at) <= 1:
                    self._allow(one, other, 6)
        if self.reads("sound"):
            for one, other in (pair for group in SOUNDS for pair in permutations(group, 2)):
                self._allow(one, other, 6)
        if self.reads("lookalikes"):
            for one, other in ("il", "li", "vu"):
                self._allow(one, other, 5)

    def drawn(self, written: str) -> str:
        """With each letter that is drawn from several characters put back."""
        for strokes, letter in _DRAWN.items() if self.reads("symbols") else ():
            written = written.replace(strokes, letter)
        return written

    def _look(self, character: str) -> Look:
        if _INVISIBLE.match(character) or _MARK.match(character):
            hidden = self.reads("invisible" if _INVISIBLE.match(character) else "marks")
            return Look(np.full(len(ALPHABET), ANY_EDIT, np.float32), "", "" if hidden else character, ODD)
        if character.isascii():
            costs, plain, oddness = self.replaced[ord(character.lower())].copy(), character, 0.0
            letter = character.lower() if character.lower() in ALPHABET else ""
        else:
            costs, letter, plain, oddness = self._beyond_ascii(character)
        if plain in SYMBOLS and self.reads("symbols"):
            letter = SYMBOLS[plain][0]
            for rank, each in enumerate(SYMBOLS[plain]):
                costs[ALPHABET.index(each)] = 1.5 + rank / 2
        if plain in MASKS and self.reads("masks"):
            costs = np.minimum(costs, [MASKS[plain] + 1.5 * (each not in "aeiou") for each in ALPHABET])
        return Look(costs.astype(np.float32), letter, plain, oddness)

    def _beyond_ascii(self, character: str) -> Look:
        kind, plain, sources = self.tables.looks.get(character, ("", "", {}))
        votes: Counter[str] = Counter()
        if self.reads(kind):
            for letters in filter(self.reads, sources):
                total = sum(sources[letters].values())
                votes.update({each: count * min(1, 12 / total) for each, count in sources[letters].items()})
            if plain.isalpha() and len(plain) == 1:
                votes[plain.lower()] += 12
        counts = np.array([votes[letter] + 0.04 for letter in ALPHABET])
        costs = eighths(1 - np.log(counts / counts.sum()))
        letter = max(sorted(votes), key=votes.__getitem__, default="")
        oddness = 5 if _USUAL_ACCENT.match(character) else 8 if kind == "accents" else ODD
        return Look(costs, letter, plain if plain and self.reads(kind) else character, oddness)

    def plain(self, written: str) -> str:
        """Without what cannot be seen, and with each character whose plain form is sure in that form."""
        return written if written.isascii() else "".join([self.look(character).plain for character in written])

    def letters(self, written: str) -> str:
        """The likeliest letter for each character that suggests one."""
        return "".join([self.look(character).letter for character in written])
