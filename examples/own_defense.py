"""A defense of your own: textspar harden MODEL DATA --defense examples/own_defense.py:Shuffle:rate=0.2 --out DIR"""

from dataclasses import dataclass

from textspar import Defense


@dataclass
class Shuffle(Defense):
    """In training, swap neighbouring words."""

    name = "shuffle"
    rate: float = 0.1

    def alter(self, text, rng):
        words = text.split()
        for at in range(len(words) - 1):
            if rng.random() < self.rate:
                words[at], words[at + 1] = words[at + 1], words[at]
        return " ".join(words)
