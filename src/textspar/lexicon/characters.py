"""Keyboard neighbours, look-alike letters and invisible characters."""

import string
from collections.abc import Sequence

import regex

from textspar.core.text import graphemes, match_case

LONGEST_WORD = 40  # in a longer run of letters, edits stay within the first so many
# Scripts written without spaces, in which a run of letters is a clause and not a word.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
KEYBOARD = {
    key: "".join(
        _ROWS[r][c]
        for r, c in [(row, at - 1), (row, at + 1), (row - 1, at), (row - 1, at + 1), (row + 1, at - 1), (row + 1, at)]
        if 0 <= r < len(_ROWS) and 0 <= c < len(_ROWS[r])
    )
    for row, keys in enumerate(_ROWS)
    for at, key in enumerate(keys)
}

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


def out_of_reach(words: Sequence[str]) -> float:
    """The share of the letters that no attack edits word by word: in an unspaced script, or far into a long run."""
    reached = sum(min(len(word), LONGEST_WORD) for word in words if word.isascii() or not UNSPACED.search(word))
    return 1 - reached / sum(map(len, words)) if words else 0.0


def spliced(letters: list[str], start: int, end: int, new: str) -> str:
    return "".join(letters[:start]) + new + "".join(letters[end:])


def typos(word: str) -> dict[str, list[str]]:
    """By kind, every single slip inside a word of four letters or more that keeps its first and last letter."""
    letters = graphemes(word)
    if sum(letter[0].isalpha() for letter in letters) < 4:
        return {}
    inner = range(1, min(len(letters) - 1, LONGEST_WORD))
    alphabet = string.ascii_uppercase if word.isupper() else string.ascii_lowercase
    found = {
        "delete": [spliced(letters, i, i + 1, "") for i in inner],
        "swap": [spliced(letters, i, i + 2, letters[i + 1] + letters[i]) for i in inner[:-1]],
        "slip": [
            spliced(letters, i, i + 1, match_case(key, letters[i]))
            for i in inner
            for key in KEYBOARD.get(letters[i].lower(), "")
        ],
        "insert": [spliced(letters, i, i, new) for i in range(1, inner.stop + 1) for new in alphabet],
    }
    kept = {kind: [typo for typo in options if typo != word] for kind, options in found.items()}
    return {kind: options for kind, options in kept.items() if options}


def disguises(word: str) -> list[str]:
    """The word with one letter, or every letter, as a look-alike, or with one invisible character inside."""
    letters = graphemes(word)
    twins = [LOOK_ALIKES.get(letter, "") if letter.isalpha() else "" for letter in letters]
    single = [spliced(letters, i, i + 1, twin) for i, options in enumerate(twins[:LONGEST_WORD]) for twin in options]
    whole = "".join(options[:1] or letter for letter, options in zip(letters, twins, strict=True))
    hidden = [spliced(letters, i, i, mark) for i in range(1, min(len(letters), LONGEST_WORD)) for mark in INVISIBLE]
    return [option for option in dict.fromkeys([*single, whole, *hidden]) if option != word]
