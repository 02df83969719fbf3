"""Candidates that change a word's characters."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from textspar.attacks.base import Local
from textspar.core.text import Text, graphemes
from textspar.lexicon import characters, languages
from textspar.lexicon.characters import spliced


@dataclass(frozen=True)
class RandomCharacters(Local):
    """DeepWordBug's four: one random swap, substitution, deletion and insertion, ends included."""

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        letters = graphemes(text[position])
        if len(letters) < 2:
            return []
        alphabet = languages.of(text).alphabet
        alphabet += alphabet.upper()
        swap, change, drop, add = rng.randrange(len(letters) - 1), *(rng.randrange(len(letters)) for _ in range(3))
        return [
            spliced(letters, swap, swap + 2, letters[swap + 1] + letters[swap]),
            spliced(letters, change, change + 1, rng.choice(alphabet)),
            spliced(letters, drop, drop + 1, ""),
            spliced(letters, add, add, rng.choice(alphabet)),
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
        kinds = [rng.sample(options, len(options)) for options in languages.of(text).typos(text[position]).values()]
        return (typo for turn in zip_longest(*kinds) for typo in turn if typo)


@dataclass(frozen=True)
class Disguises(Local):
    """Look-alike letters and invisible characters, shuffled."""

    def __call__(self, text: Text, position: int, rng: Random) -> list[str]:
        options = characters.disguises(text[position], languages.of(text).look_alikes)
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
