"""Keyboard neighbours, look-alike letters and invisible characters."""

import json
import string
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import regex

from textspar.core.text import UNSPACED, graphemes, match_case
from textspar.lexicon import TABLES

LONGEST_WORD = 40  # in a longer run of letters, edits stay within the first so many

CASELESS = regex.compile(r"\p{Lo}")
"""A letter of a script without capitals. It is often a syllable, or leaves the vowel unwritten, so words are short."""

_LETTER_OR_SIGN = regex.compile(r"[\p{L}\p{M}]")
_HANGUL = regex.compile(r"[\u1100-\u11ff\uac00-\ud7a3]")
_COMPOSED = regex.compile(rf"{_HANGUL.pattern}|[\p{{Hiragana}}\p{{Katakana}}]")  # one character from several keys
_STRANDED = regex.compile(r"(?<!\p{L})\p{M}|[\u1100-\u11ff\u3099\u309a]")
_ALIKE_VOWELS = {
    "I": ["II"],
    "II": ["I"],
    "U": ["UU"],
    "UU": ["U"],
    "E": ["EE", "AI"],
    "EE": ["E"],
    "AI": ["E"],
    "O": ["OO", "AU"],
    "OO": ["O"],
    "AU": ["O"],
}


def neighbouring_keys(rows: Sequence[str]) -> dict[str, str]:
    """For each key of a keyboard with these rows, the keys that touch it."""
    steps = ((0, -1), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0))
    keys = {(row, at): key for row, letters in enumerate(rows) for at, key in enumerate(letters)}
    return {
        key: "".join(keys.get((row + down, at + right), "") for down, right in steps) for (row, at), key in keys.items()
    }


KEYBOARD = neighbouring_keys(("qwertyuiop", "asdfghjkl", "zxcvbnm"))
_HANGUL_KEYBOARD = neighbouring_keys(
    unicodedata.normalize("NFKD", "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔ ㅁㄴㅇㄹㅎㅗㅓㅏㅣ ㅋㅌㅊㅍㅠㅜㅡ").split()
)
_HANGUL_FINALS = "\u11a8\u11ab\u11af\u11b7\u11b8\u11ba\u11bc"  # the usual last consonants of a syllable

# Twins from the Cyrillic, Greek, Armenian and phonetic alphabets, the closest first.
LOOK_ALIKES = {
    "a": "аɑα", "b": "ƅЬ", "c": "сϲ", "d": "ԁ", "e": "еҽ", "f": "ƒ", "g": "ɡց", "h": "һհ", "i": "іι", "j": "јϳ",
    "k": "κк", "l": "ӏⅼ", "m": "ⅿм", "n": "ոп", "o": "оοօ", "p": "рρ", "q": "ԛզ", "r": "гꭇ", "s": "ѕꜱ", "t": "τт",
    "u": "սυ", "v": "νѵ", "w": "ԝѡ", "x": "хχ", "y": "уγ", "z": "ᴢ",
    "A": "АΑ", "B": "ВΒ", "C": "СϹ", "E": "ЕΕ", "H": "НΗ", "I": "ІΙ", "J": "Ј", "K": "КΚ", "M": "МΜ", "N": "Ν",
    "O": "ОΟ", "P": "РΡ", "S": "Ѕ", "T": "ТΤ", "X": "ХΧ", "Y": "ҮΥ", "Z": "Ζ",
    "0": "𝟢", "1": "𝟣", "2": "𝟤", "3": "𝟥", "4": "𝟦", "5": "𝟧", "6": "𝟨", "7": "𝟩", "8": "𝟪", "9": "𝟫",
    "-": "‐", "'": "ʼ",
}  # fmt: skip

# Zero-width space, non-joiner, word joiner, soft hyphen.
INVISIBLE = "\u200b\u200c\u2060\u00ad"

LEET = {"a": "4@", "b": "8", "e": "3", "g": "9", "i": "1!", "l": "1", "o": "0", "s": "5$", "t": "7", "z": "2"}


@cache
def disguise_table() -> Any:
    """scripts/build_disguises.py derives it from disguises that people wrote, and from their readers' answers."""
    return json.loads((TABLES / "disguises.json").read_text(encoding="utf-8"))


def out_of_reach(words: Sequence[str], segmented: bool = False) -> float:
    """The share of the letters that no attack edits word by word: in an uncut clause, or far into a long run."""
    whole = (word for word in words if segmented or word.isascii() or not UNSPACED.search(word))
    reached = sum(min(len(word), LONGEST_WORD) for word in whole)
    return 1 - reached / sum(map(len, words)) if words else 0.0


def spliced(letters: list[str], start: int, end: int, new: str) -> str:
    return "".join(letters[:start]) + new + "".join(letters[end:])


def keystrokes(word: str) -> list[str]:
    """The word as it is typed: a vowel sign, a voicing mark and each letter of a Hangul syllable have their own key."""
    if word.isascii():
        return list(word)
    keys: list[str] = []
    for letter in graphemes(word):
        if _COMPOSED.match(letter):
            keys += unicodedata.normalize("NFD", letter)
        elif CASELESS.match(letter):
            keys += letter
        else:
            keys.append(letter)
    return keys


@cache
def _alike_sign(key: str) -> str:
    """The long or short twin of a vowel sign, in the scripts of India and South-East Asia."""
    script, _, vowel = unicodedata.name(key[0], "").partition(" VOWEL SIGN ")
    twins = ""
    for twin in _ALIKE_VOWELS.get(vowel, ()):
        with suppress(KeyError):
            twins += unicodedata.lookup(f"{script} VOWEL SIGN {twin}")
    return twins


def _well_formed(typos: list[str], word: str) -> list[str]:
    """The typos as they appear on the screen, without those that leave a sign or a part of a syllable stranded."""
    if _COMPOSED.search(word):
        word = unicodedata.normalize("NFC", word)
        typos = [unicodedata.normalize("NFC", typo) for typo in typos]
    stranded = len(_STRANDED.findall(word))
    return [typo for typo in typos if typo != word and len(_STRANDED.findall(typo)) <= stranded]


def typos(
    word: str, alphabet: str = string.ascii_lowercase, keyboard: Mapping[str, str] = KEYBOARD
) -> dict[str, list[str]]:
    """By kind, every single slip inside a word of four keystrokes or more that keeps the first and the last."""
    keys = keystrokes(word)
    if sum(bool(_LETTER_OR_SIGN.match(key)) for key in keys) < 4:
        return {}
    if _HANGUL.search(word):
        alphabet, keyboard = _HANGUL_FINALS, _HANGUL_KEYBOARD
    elif word.isupper():
        alphabet = alphabet.upper()
    inner = range(1, min(len(keys) - 1, LONGEST_WORD))
    found = {
        "delete": [spliced(keys, i, i + 1, "") for i in inner],
        "swap": [spliced(keys, i, i + 2, keys[i + 1] + keys[i]) for i in inner[:-1]],
        "slip": [
            spliced(keys, i, i + 1, match_case(key, keys[i]))
            for i in inner
            for key in keyboard.get(keys[i].lower()) or _alike_sign(keys[i])
        ],
        "insert": [spliced(keys, i, i, new) for i in range(1, inner.stop + 1) for new in alphabet],
    }
    if CASELESS.search(word):
        found = {kind: _well_formed(options, word) for kind, options in found.items()}
    kept = {kind: [typo for typo in options if typo != word] for kind, options in found.items()}
    return {kind: options for kind, options in kept.items() if options}


def disguises(word: str, look_alikes: Mapping[str, str] = LOOK_ALIKES) -> list[str]:
    """The word with one letter, or every letter, as a look-alike, or with one invisible character inside."""
    letters = graphemes(word)
    twins = [look_alikes.get(letter, "") if letter.isalpha() else "" for letter in letters]
    single = [spliced(letters, i, i + 1, twin) for i, options in enumerate(twins[:LONGEST_WORD]) for twin in options]
    whole = "".join(options[:1] or letter for letter, options in zip(letters, twins, strict=True))
    hidden = [spliced(letters, i, i, mark) for i in range(1, min(len(letters), LONGEST_WORD)) for mark in INVISIBLE]
    return [option for option in dict.fromkeys([*single, whole, *hidden]) if option != word]
