"""The general tables that ship with the layer. `scripts/build_restore.py` makes them, and NOTICE credits them.

A cost is minus the natural logarithm of a probability. The files hold eighths, whose sums are exact on any machine.
"""

import json
import zlib
from array import array
from bisect import bisect_left
from functools import cache
from pathlib import Path

import numpy as np

from textspar.core.specs import require

NEWEST = 1
ALPHABET = " abcdefghijklmnopqrstuvwxyz'"  # the space stands for a word's edge
CODES = bytes(max(ALPHABET.find(chr(byte)), 0) for byte in range(256))


def mark(word: str) -> int:
    """What the tables hold of a word that they recognise but never suggest."""
    return zlib.crc32(word.encode("utf-8", "surrogatepass"))


def path_of(version: int) -> Path:
    return Path(__file__).parent / f"{version}.npz"


def require_version(version: int) -> None:
    require(
        path_of(version).is_file(),
        f"This restore layer reads with version {version} of the word tables, which a newer textspar has.",
    )


class _Sparse:
    """Numbers by key, from the steps between sorted keys."""

    def __init__(self, steps: np.ndarray, eighths: np.ndarray) -> None:
        self.keys, self.eighths = array("I", steps.cumsum(dtype=np.uint32).tobytes()), eighths.tobytes()

    def get(self, key: int, default: float) -> float:
        at = bisect_left(self.keys, key)
        return self.eighths[at] / 8 if at < len(self.keys) and self.keys[at] == key else default


class Tables:
    def __init__(self, version: int) -> None:
        with np.load(path_of(version)) as file:
            words: list[str] = json.loads(file["words"].tobytes())
            self.numbers = {word: number for number, word in enumerate(words)}
            self.costs: dict[str, float] = dict(zip(words, (file["costs"] / 8).tolist(), strict=True))
            # Common words that tell the language. The foreign ones are those that English texts have too: de, und.
            self.english = frozenset[str](json.loads(file["english"].tobytes()))
            self.foreign = frozenset[str](json.loads(file["foreign"].tobytes()))
            self.pairs = _Sparse(file["pairs"], file["gains"])
            self.spared = _Sparse(file["spared"], file["spared_costs"])
            self.spelling: bytes = file["spelling"].tobytes()
            # A character's kind, its plain form if that is sure, and each source's votes for letters.
            self.looks: dict[str, tuple[str, str, dict[str, dict[str, int]]]] = json.loads(file["looks"].tobytes())
            # For each family: "=ab" is b for a, "-ab" and "+ab" drop or add b after a, and "#ab" counts b after a.
            self.edits: dict[str, dict[str, int]] = json.loads(file["edits"].tobytes())

    def has(self, word: str) -> bool:
        return word in self.costs or self.spared.get(mark(word), 0) > 0


@cache
def load(version: int) -> Tables:
    return Tables(version)
