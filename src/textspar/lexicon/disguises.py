"""Ways to write a word so that a person still reads it. scripts/build_disguises.py derives their table and bounds."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations, cycle, islice
from random import Random
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from textspar.core.text import Replacement, graphemes, match_case
from textspar.lexicon.characters import LEET, LONGEST_WORD, disguise_table, keystrokes, spliced
from textspar.lexicon.languages import ENGLISH, HABITS, Language

_VOWELS = frozenset("aeiouAEIOU")
_MARKS = "\u0336\u0332\u0335\u0307\u0323\u0330"  # strokes, a line below, dots, a tilde below
_TYPEFACES = (
    "MATHEMATICAL BOLD {}", "MATHEMATICAL BOLD ITALIC {}", "MATHEMATICAL BOLD SCRIPT {}", "MATHEMATICAL MONOSPACE {}",
    "MATHEMATICAL SANS-SERIF BOLD {}", "MATHEMATICAL SANS-SERIF ITALIC {}", "MATHEMATICAL DOUBLE-STRUCK {}",
    "FULLWIDTH LATIN {} LETTER", "CIRCLED LATIN {} LETTER", "LATIN LETTER SMALL CAPITAL",
)  # fmt: skip

_compiled = cache(re.compile)


@cache
def _typeface(name: str) -> dict[str, str]:
    """The ASCII letters that Unicode has in this typeface."""
    found = {}
    for letter in string.ascii_letters:
        try:
            case = "CAPITAL" if letter.isupper() else "SMALL"
            found[letter] = unicodedata.lookup(f"{name.format(case)} {letter.upper()}")
        except KeyError:
            continue
    return found


def _swapped(letters: list[str], most: int, rng: Random, forms: Callable[[str], Sequence[str]]) -> str:
    """With up to `most` of the letters that have other forms in one of them."""
    places = [index for index, letter in enumerate(letters) if forms(letter)]
    swapped = letters.copy()
    for index in sorted(rng.sample(places, rng.randint(1, min(most, len(places))))) if places else ():
        swapped[index] = rng.choice(forms(letters[index]))
    return "".join(swapped)


def _sound(letters: list[str], most: int, rng: Random, language: Language) -> str:
    word = "".join(letters)
    spelt = lower = word.lower()
    rules = list(language.sounds) if all(letter in language.alphabet or letter.isascii() for letter in lower) else []
    for pattern, new, *_ in rng.sample(rules, len(rules)):
        rule = _compiled(pattern)
        if rule.search(spelt):
            match = rng.choice(list(rule.finditer(spelt)))
            changed = spelt[: match.start()] + match.expand(new) + spelt[match.end() :]
            if Levenshtein.distance(lower, changed) <= most and not language.is_word(changed):
                spelt = changed
    return word if spelt == lower else match_case(spelt, word)


def _masked(letters: list[str], most: int, rng: Random, language: Language) -> str:
    mask = rng.choice(["*", "*", "_", "#", ""])
    inner = _swapped(letters[1:-1], most, rng, lambda letter: [mask] if letter in _VOWELS else [])
    masked = letters[0] + inner + letters[-1]
    return "".join(letters) if language.is_word(masked) else masked


def _symbols(letters: list[str], most: int, rng: Random, language: Language) -> str:
    return _swapped(letters, most, rng, lambda letter: LEET.get(letter.lower(), ""))


def _stretched(letters: list[str], most: int, rng: Random, language: Language) -> str:
    last = len(letters) - 1
    places = [at for at, letter in enumerate(letters) if letter in _VOWELS or (at == last and letter.islower())]
    at = rng.choice(places or [last])
    if language.is_word(spliced(letters, at, at, letters[at])):  # "goood" is not "god"
        return "".join(letters)
    more = rng.randint(2, max(2, min(most, 5)))  # at least two, since one more can spell another word
    if letters[at].lower() == letters[at].upper():  # scripts without case are not stretched
        return "".join(letters)
    return spliced(letters, at, at, letters[at] * more)


def _case(letters: list[str], most: int, rng: Random, language: Language) -> str:
    if most >= len(letters) and rng.random() < 0.3:
        return "".join(letters).swapcase()
    return _swapped(letters, most, rng, lambda letter: [letter.swapcase()] if letter.swapcase() != letter else [])


@lru_cache(256)
def _accented(letter: str) -> list[str]:
    return [match_case(form, letter) for form in disguise_table()["accents"].get(letter.lower(), "")]


def _accents(letters: list[str], most: int, rng: Random, language: Language) -> str:
    return _swapped(letters, most, rng, _accented)


def _styled(letters: list[str], most: int, rng: Random, language: Language) -> str:
    typeface = _typeface(rng.choice(_TYPEFACES))
    return "".join([*(typeface.get(letter, letter) for letter in letters[:most]), *letters[most:]])


def _marks(letters: list[str], most: int, rng: Random, language: Language) -> str:
    mark = rng.choice(_MARKS)
    return _swapped(letters, most, rng, lambda letter: [letter + mark] if letter.isalpha() else [])


def _spaced(letters: list[str], most: int, rng: Random, language: Language) -> str:
    return rng.choice("  ..-_*·").join(letters[: most + 1]) + "".join(letters[most + 1 :])


def _split(letters: list[str], most: int, rng: Random, language: Language) -> str:
    at = rng.randrange(1, len(letters))
    halves = "".join(letters[:at]), "".join(letters[at:])
    words = all(language.is_word(half) if len(half) > 1 else half in "aA" for half in halves)
    if words and not (language.compounds and min(map(len, halves)) > 3):  # "a typical" is not "atypical"
        return "".join(halves)
    return rng.choice("  .-").join(halves)


class _Family(NamedTuple):
    draw: Callable[[list[str], int, Random, Language], str]  # from the letters, and how many of them may change
    change: str  # the kind of change whose readers bound it
    hides_letters: bool = False


# In the order in which a mixture applies them.
_SIMPLE = {
    "sound": _Family(_sound, "sound", hides_letters=True),
    "masked": _Family(_masked, "vowel", hides_letters=True),
    "symbols": _Family(_symbols, "shape", hides_letters=True),
    "stretched": _Family(_stretched, "repeat"),
    "case": _Family(_case, "case"),
    "accents": _Family(_accents, "accent"),
    "styled": _Family(_styled, "typeface"),
    "marks": _Family(_marks, "accent"),
    "spaced": _Family(_spaced, "gap"),
    "split": _Family(_split, "gap"),
}
FAMILIES = (*_SIMPLE, "joined", "mixed")
ALL_FAMILIES = (*FAMILIES, *HABITS)


def most_changed(family: str, letters: int) -> int:
    """How many letters of a word so long a family may change: its bound, or else one if the word is long enough."""
    _, change, hides_letters = _SIMPLE[family]
    if letters < (4 if hides_letters else 3):
        return 0
    return max(1, int(disguise_table()["legibility"][change]["bound"] * letters + 0.01))


@cache
def mixtures(families: tuple[str, ...]) -> list[tuple[str, str]]:
    """The pairs of these families that mix. Two that hide letters do not, since each alone is at its bound."""
    names = [name for name in _SIMPLE if name in families or families == ("mixed",)]
    return [
        (one, other)
        for one, other in combinations(names, 2)
        if not _SIMPLE[other].hides_letters and _SIMPLE[one].change != _SIMPLE[other].change
    ]


def _in_own_forms(word: str, family: str, forms: list[list[str]], rng: Random, language: Language) -> str:
    """By a habit of the language. Pinyin may stand for some of a word's characters; an alphabet is changed whole."""
    letters = graphemes(word)
    places = [at for at, options in enumerate(forms[:-1] if family == "stretched" else forms) if options]
    if places and (family not in HABITS or (family == "latin" and language.unspaced)):
        places = rng.sample(places, 1 if family == "sound" else rng.randint(1, len(places)))
    new = "".join(rng.choice(forms[at]) if at in places else letter for at, letter in enumerate(letters))
    return word if family == "sound" and language.is_word(new) else new


def _drawn(word: str, steps: Sequence[str], rng: Random, language: Language) -> str | None:
    """The word after each of these families in turn, if each changes it."""
    length = len(graphemes(word))
    if length > 1 and (language.unspaced or len(keystrokes(word)) > length):
        length += 1  # two syllables are a whole word
    for family in steps:
        before, forms = word, language.forms(family, word)
        most = most_changed(family, length) if family in _SIMPLE else 0
        if forms is not None:
            word = _in_own_forms(word, family, forms, rng, language)
        elif most:
            word = _SIMPLE[family].draw(graphemes(word), most, rng, language)
        if word == before:
            return None
    return word


def disguised(
    word: str, rng: Random, families: Sequence[str] = ALL_FAMILIES, draws: int = 60, language: Language = ENGLISH
) -> Iterator[Replacement]:
    """Distinct disguises of a lone word, drawn as they are asked for. The families take turns, in a random order.

    A word with a digit gets none, and `joined` gives none, since it needs a second word.
    """
    if len(word) > LONGEST_WORD or any(map(str.isnumeric, word)):
        return
    families = tuple(filter(language.has_family, families))
    pairs, seen = mixtures(families), {word}
    names = [name for name in families if name != "joined" and (name != "mixed" or pairs)]
    for name in islice(cycle(rng.sample(names, len(names))), draws):
        new = _drawn(word, rng.choice(pairs) if name == "mixed" else [name], rng, language)
        if new and new not in seen:
            seen.add(new)
            yield Replacement(new, name)
