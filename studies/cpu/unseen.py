"""An attack that no defense has seen: look-alike letters that are missing from the table of `normalize`."""

from textspar import Attack
from textspar.parts import Spar

TWINS = dict(zip("abcdefghijklmnopqrstuvwxyz", "ᴀƃᴄɗꬲꬵƍꮒɩʝⱪꞁʍռᴏⲣգⲅƽŧʋᴠᴡⲭყꮓ", strict=True))


def one_twin(text, position, rng):
    word = text[position]
    return [word[:at] + TWINS[letter] + word[at + 1 :] for at, letter in enumerate(word) if letter in TWINS]


twins = Attack("twins", one_twin, Spar(), max_share=0.15, stop_words=frozenset())
