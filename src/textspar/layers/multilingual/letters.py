"""What each written character may stand for, from Unicode's data and the tables of look-alikes."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

import regex

from textspar.layers.restore.channel import MASKS, SYMBOLS
from textspar.layers.restore.tables import Tables

ANY = "?"  # any letter at all
_UNSEEN = regex.compile(r"[\p{DI}\p{Cf}\p{Cc}\u0640]")  # the last stretches an Arabic word
_MARK = regex.compile(r"\p{M}")
_GAP = regex.compile(r"[\p{P}\p{Sm}]")

Options = dict[str, float]  # by the letters that are meant, which may be none: their cost


def bare(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0]


def script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


class Letters:
    def __init__(self, own: frozenset[str], tables: Tables, without: Collection[str]) -> None:
        self.own, self._tables, self._without = own, tables, without
        self.script = script(max(sorted(own), key=lambda one: sum(script(each) == script(one) for each in own)))
        self._by_base, self._by_look = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for letter in sorted(own):
            self._by_base[bare(letter)].append(letter)
            self._by_look[self._look(letter)].append(letter)
        self.options = lru_cache(20_000)(self._options)

    def reads(self, kind: str) -> bool:
        return kind not in self._without

    def _look(self, character: str) -> str:
        """The Latin letter that it most resembles, or else itself."""
        _, plain, sources = self._tables.looks.get(character, ("", "", {}))
        return (plain or next(iter(sources.get("confusables", ())), "") or character).lower()

    def least_cost(self, character: str) -> float:
        """Of reading it as letters of the language, or as none."""
        usable = (cost for meant, cost in self.options(character).items() if meant == ANY or set(meant) <= self.own)
        return min(usable, default=0.0)

    def is_unseen(self, character: str) -> bool:
        return bool(_UNSEEN.match(character)) and character not in self.own and self.reads("invisible")

    def _options(self, character: str) -> Options:
        lower, found = character.casefold(), []
        if self.is_unseen(character) or (_MARK.match(character) and character not in self.own and self.reads("marks")):
            return {"": 0.25, character: 0}
        if self.reads("accents"):
            found += [(letter, 2.0) for letter in self._by_base.get(bare(lower), ())]
        if lower not in self.own:
            styled = unicodedata.normalize("NFKC", character).casefold()
            found += [(styled, 0.5)] * self.reads("styled")
            if self.reads("lookalikes") and not (character.isascii() and self.script == "LATIN"):
                looks = {self._look(character), self._look(lower)}
                found += [(letter, 1.0) for look in sorted(looks) for letter in self._by_look.get(look, ())]
                found += [(ANY, 6.5 if len(found) > 1 else 4.0)] * (character.isalpha() and not character.isascii())
            found += [(letter, 1.5) for letter in SYMBOLS.get(styled, "")] * self.reads("symbols")
            found += [(ANY, MASKS[styled] + 1)] if styled in MASKS and self.reads("masks") else []
            found += [("", 2.0)] * bool(_GAP.match(character) and self.reads("spacing"))
        return dict(sorted([*found, (lower, 0.0)], key=lambda pair: -pair[1]))
