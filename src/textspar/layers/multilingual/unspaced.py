"""Reads a language that is written without spaces: each reading is weighed in the best division of its clause."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import inf

import regex

from textspar.layers.multilingual.lexicon import Lexicon, Reading
from textspar.layers.restore.chunks import LINK
from textspar.layers.restore.tables import Tables

_OWN = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNSEEN = r"\p{DI}\p{Cf}\p{Mn}--[\u200d\ufe0f\u3099\u309a]"
_CLAUSE = regex.compile(
    rf"(?:(?ai:{LINK})|@\w+)(*SKIP)(*FAIL)|(?:[{_OWN}a-zA-Z]|[{_UNSEEN}]|(?<=[{_OWN}])[-.·*_ ](?=[{_OWN}])){{1,80}}",
    regex.V1,
)
_HAS_OWN, _KANA = regex.compile(f"[{_OWN}]"), regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_HIDDEN = regex.compile(f"[{_UNSEEN}]", regex.V1)
_LATIN = regex.compile("[a-zA-Z]+")
_SURE = 20.0
_UNLISTED, _SIGN, _SPACE = 16.0, 7.0, 4.0  # the cost of each in honest text
_HOMOPHONE, _SPELT_OUT, _GAP = 3.5, 2.0, 1.0  # the cost of each as a disguise
_LONGEST_SYLLABLE, _LONGEST_WORD = 6, 4
_RARE = 13.0  # no rarer word is suggested
_WORTH_KEEPING = -3.0

Step = tuple[int, str, float]  # where it ends, the characters that may be meant, and the cost of that


class UnspacedReader:
    def __init__(
        self,
        lexicon: Lexicon,
        english: Tables,
        syllables: Mapping[str, str],
        variants: Mapping[str, str],
        keep: set[str],
        without: set[str],
    ) -> None:
        self.lexicon, self.english, self.keep, self.without = lexicon, english, keep, without
        self.syllables = {} if "sound" in without else {name: set(each) for name, each in syllables.items()}
        self.alike = {character: each for each in self.syllables.values() for character in each}
        self.variants = {} if "styled" in without else variants
        self.seen = Counter[str]()
        for word, count in lexicon.counts.items():
            self.seen.update(dict.fromkeys(word, count))
        self._clause = lru_cache(50_000)(lambda clause: tuple(self._read(clause)))

    def strange(self, text: str) -> int:
        return 0

    def readings(self, text: str) -> Iterator[Reading]:
        kept = [match.span() for word in self.keep for match in regex.finditer(regex.escape(word), text, regex.I)]
        for match in _CLAUSE.finditer(text) if _HAS_OWN.search(text) or text.isalpha() else ():
            for start, end, meant, evidence, sure in self._clause(match[0]):
                start, end = start + match.start(), end + match.start()
                if not any(left < end and start < right for left, right in kept):
                    yield Reading(start, end, meant, evidence, sure)

    def _plain(self, character: str, simplify: bool) -> str:
        if _HIDDEN.match(character):
            return character * ("invisible" in self.without)
        usual = character if "lookalikes" in self.without else unicodedata.normalize("NFKC", character)[0]
        usual = self.variants.get(usual, usual) if simplify else usual
        return character if self.seen[character] > self.seen[usual] / 10 else usual  # the user's texts may prefer it

    def _read(self, written: str) -> Iterator[Reading]:
        """First what is sure, and then what has to be weighed. Japanese among Chinese keeps its own characters."""
        foreign = bool(self.syllables and _KANA.search(written))
        plain = [self._plain(character, not foreign) for character in written]
        places = [at for at, each in enumerate(plain) if each] + [len(written)]
        sure = [at for at, each in enumerate(plain) if each != written[at]]
        yield from (Reading(at, at + 1, plain[at], _SURE, True) for at in sure)
        for start, end, meant, evidence, _ in () if foreign else self._weighed("".join(plain)):
            left, right = places[start], places[end - 1] + 1
            # It has to outweigh the sure readings that it takes in.
            overlaps = evidence > 0 and any(left <= at < right for at in sure)
            yield Reading(left, right, meant, evidence + _SURE * overlaps)

    def _latin_cost(self, word: str) -> float:
        cost = self.lexicon.costs.get(word, inf) if self.lexicon.counts[word] > 1 else inf
        return min(cost, self.english.costs.get(word, inf) + 8, 14 + 2 * len(word))

    def _honest(self, clause: str) -> list[list[tuple[int, float]]]:
        """For each place, the words that start there as they are written: their ends and costs."""
        latin = {match.start(): match.end() for match in _LATIN.finditer(clause)}
        costs, found = self.lexicon.costs, []
        for at, character in enumerate(clause):
            if character.isascii() and character.isalpha():  # a place within a run is never reached
                found.append([(latin[at], self._latin_cost(clause[at : latin[at]].lower()))] if at in latin else [])
                continue
            alone = _UNLISTED if character.isalpha() else _SPACE if character == " " else _SIGN
            ends = range(at + 1, min(at + _LONGEST_WORD, len(clause)) + 1)
            found.append([(at + 1, alone), *((end, costs[clause[at:end]]) for end in ends if clause[at:end] in costs)])
        return found

    def _words_from(self, clause: str, at: int, start: str = "", spent: float = 0) -> Iterator[Step]:
        """The listed words that the characters from a place on may stand for, with one homophone at most."""
        if spent and self.lexicon.costs.get(start, inf) < _RARE:
            yield at, start, spent + self.lexicon.costs[start]
        following = self.lexicon.following.get(start)
        if at == len(clause) or not following or len(start) == _LONGEST_WORD:
            return
        character = clause[at]
        steps = [(at + 1, character, 0.0)] * (character in following and not character.isascii())
        if character.isascii() and character.isalpha():
            for end in range(at + 1, min(at + _LONGEST_SYLLABLE, len(clause)) + 1):
                meant = following.keys() & self.syllables.get(clause[at:end].lower(), ())
                steps += [(end, each, _SPELT_OUT) for each in sorted(meant)]
        elif not character.isalpha():
            after = clause[at + 1 : at + 2]
            steps += [(at + 2, after, _GAP)] * (bool(start) and after in following and "spacing" not in self.without)
        elif spent < _HOMOPHONE:
            meant = (following.keys() & self.alike.get(character, ())) - {character}
            steps += [(at + 1, each, _HOMOPHONE) for each in sorted(meant)]
        for end, meant_one, cost in steps:
            if following[meant_one] < _RARE:
                yield from self._words_from(clause, end, start + meant_one, spent + cost)

    def _weighed(self, clause: str) -> Iterator[Reading]:
        honest, size = self._honest(clause), len(clause)
        before, after = [0.0] + [inf] * size, [inf] * size + [0.0]
        for at, words in enumerate(honest):
            for end, cost in words:
                before[end] = min(before[end], before[at] + cost)
        for at in reversed(range(size)):
            after[at] = min((cost + after[end] for end, cost in honest[at]), default=inf)
        for at in range(size):
            for end, meant, cost in self._words_from(clause, at) if before[at] < inf else ():
                written = clause[at:end]
                lone = len(written) == 1  # nothing is left to show which character it was
                known = self.lexicon.counts[written.lower()] > 1
                if (evidence := after[0] - before[at] - cost - after[end]) > _WORTH_KEEPING and not lone and not known:
                    yield Reading(at, end, meant, evidence)
