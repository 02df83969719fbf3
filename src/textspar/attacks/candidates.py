"""Where replacements come from."""

import string
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product, zip_longest
from random import Random
from typing import Any

import regex

from textspar.attacks.base import Candidates, Local, ModelCandidates
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import Steps
from textspar.lexicon import characters, neighbours, tagging, wordnet
from textspar.lexicon.characters import spliced
from textspar.text import WORD, Text, graphemes, match_case

MASKED_LM = "distilbert/distilbert-base-uncased"
_LATIN = regex.compile(r"\p{Latin}")


def _as_words(names: Any, old: str) -> list[str]:
    """Single words other than the old one, in its case."""
    return [match_case(name, old) for name in names if WORD.fullmatch(name) and name.lower() != old.lower()]


@dataclass(frozen=True)
class WordNetSynonyms(Local):
    """Every name of every synset of the word, uninflected."""

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        return _as_words(wordnet.synonyms(text[position]), text[position])


@dataclass(frozen=True)
class Neighbours(Local):
    """The nearest words, from the default table or from a file of vectors or neighbours."""

    count: int = 50
    min_closeness: float = 0.0
    vectors: str | None = None
    inflected: bool = False  # only forms that fit the word's tag in this text

    def __post_init__(self) -> None:
        if self.vectors:
            neighbours.source(self.vectors)

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        found = neighbours.nearest(
            text[position], 50 if self.inflected else self.count, self.min_closeness, self.vectors
        )
        if found and self.inflected:
            tag = tagging.tag(text, position).replace("VBP", "VB")
            found = [each for each in found if tag in each.tags or not each.tags][: self.count]
        return _as_words((each.word for each in found), text[position])


@dataclass(frozen=True)
class RandomCharacters(Local):
    """DeepWordBug's four: one random swap, substitution, deletion and insertion, ends included."""

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        letters = graphemes(text[position])
        if len(letters) < 2:
            return []
        swap, change, drop, add = rng.randrange(len(letters) - 1), *(rng.randrange(len(letters)) for _ in range(3))
        return [
            spliced(letters, swap, swap + 2, letters[swap + 1] + letters[swap]),
            spliced(letters, change, change + 1, rng.choice(string.ascii_letters)),
            spliced(letters, drop, drop + 1, ""),
            spliced(letters, add, add, rng.choice(string.ascii_letters)),
        ]


@dataclass(frozen=True)
class Bugs(Local):
    """TextBugger's: one inner space, deletion and swap at random, and a look-alike for each character."""

    def __call__(self, text: Text, position: int, rng: Random) -> Iterator[str]:
        letters = graphemes(text[position])
        if len(letters) > 2:
            space, drop = rng.randint(1, len(letters) - 2), rng.randint(1, len(letters) - 2)
            yield from (spliced(letters, space, space, " "), spliced(letters, drop, drop + 1, ""))
        if len(letters) > 3:
            swap = rng.randint(1, len(letters) - 3)
            yield spliced(letters, swap, swap + 2, letters[swap + 1] + letters[swap])
        for index, letter in enumerate(letters[: characters.LONGEST_WORD]):
            if letter in characters.LOOK_ALIKES and not letter.isupper():
                yield spliced(letters, index, index + 1, characters.LOOK_ALIKES[letter][0])


@dataclass(frozen=True)
class Typos(Local):
    """Every inner insertion, deletion, swap and keyboard slip; shuffled, with the kinds taking turns."""

    def __call__(self, text: Text, position: int, rng: Random) -> Iterator[str]:
        kinds = [rng.sample(options, len(options)) for options in characters.typos(text[position]).values()]
        return (typo for turn in zip_longest(*kinds) for typo in turn if typo)


@dataclass(frozen=True)
class Disguises(Local):
    """Look-alike letters and invisible characters, shuffled."""

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        options = characters.disguises(text[position])
        return rng.sample(options, len(options))


@dataclass(frozen=True)
class Obfuscations(Local):
    """What spammers write: leetspeak, and letters held apart."""

    def __call__(self, text: Text, position: int, rng: Random) -> Iterator[str]:
        letters = graphemes(text[position])
        if not 2 < len(letters) <= characters.LONGEST_WORD:
            return
        codes = [characters.LEET.get(letter.lower(), "") for letter in letters]
        yield from (spliced(letters, i, i + 1, code) for i, options in enumerate(codes) for code in options)
        yield "".join(options[:1] or letter for letter, options in zip(letters, codes, strict=True))
        yield from (gap.join(letters) for gap in " .-")


@dataclass(frozen=True)
class Union(Local):
    """The candidates of several of the parts above."""

    parts: tuple[Candidates, ...]

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        return [word for part in self.parts for word in part(text, position, rng)]


@dataclass(frozen=True)
class MaskedLM(ModelCandidates):
    """A masked LM's guesses: for a mask in the word's place (BAE), or for the word left in place (BERT-Attack)."""

    count: int = 50
    masked: bool = True
    model: str = MASKED_LM

    def propose(self, helpers: Helpers, text: Text, position: int) -> Steps[list[str]]:
        from textspar.models.helpers import Gap

        old = text[position]
        if characters.UNSPACED.search(old) or not self.count:  # such a run of characters is a clause, not a word
            return []
        before, after = text.around(position)
        wanted = 2 * self.count if self.masked else self.count
        (pieces,) = yield from helpers.ask("MaskedLM", self.model, [Gap(before, old, after, self.masked, wanted)])
        if len(pieces) == 1:
            names = [name for name in pieces[0] if WORD.fullmatch(name)][: self.count]
        else:
            names = self._joined(pieces) if pieces else []
        latin = bool(_LATIN.search(old)) or not any(map(str.isalpha, old))
        return _as_words((name for name in names if bool(_LATIN.search(name)) == latin), old)

    def _joined(self, pieces: list[list[str]]) -> list[str]:
        """The likeliest combinations of a start and continuations that spell a real word, by the sum of their ranks."""
        starts = [name for name in pieces[0] if WORD.fullmatch(name)]
        rest = [
            [name.removeprefix("##") for name in names if name.startswith("##") or name == "-"] or names[:1]
            for names in pieces[1:]
        ]
        depth = max(2, round(2000 ** (1 / len(pieces))))
        combinations = product(*(list(enumerate(names[:depth])) for names in [starts, *rest]))
        ranked = sorted(combinations, key=lambda parts: sum(rank for rank, _ in parts))
        words = dict.fromkeys([*("".join(name for _, name in parts) for parts in ranked), *starts])
        return list(islice(filter(wordnet.lemmas, words), self.count))
