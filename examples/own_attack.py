"""An attack of your own: textspar audit MODEL DATA --attack examples/own_attack.py:stretch"""

from textspar import Attack
from textspar.parts import Greedy


def stretched(text, position, rng):
    word = text[position]
    return [word[:at] + letter * 2 + word[at:] for at, letter in enumerate(word) if letter in "aeiou"]


def not_a_name(text, position, word):
    return position == 0 or not word[0].isupper()


stretch = Attack("stretch", stretched, Greedy("delete"), [not_a_name], max_share=0.3)
