"""Gives the `spelling` layer its vocabulary."""

from dataclasses import dataclass

from textspar.core.specs import require
from textspar.layers.base import Layer
from textspar.layers.restore import tables
from textspar.layers.spelling import PLAIN_WORD, Speller
from textspar.training.defenses.base import LayerDefense, Training


@dataclass
class Spelling(LayerDefense):
    """Replace each unknown word by a known one that is one edit away: from the training texts, and general English."""

    name = "spelling"
    min_length: int = 3
    min_count: int = 1  # in the training texts, for a word to be known
    general: bool = True

    def layer(self, run: Training) -> Layer:
        own = [
            word
            for word, count in run.word_counts().most_common()
            if count >= self.min_count and PLAIN_WORD.fullmatch(word)
        ]
        words = dict.fromkeys([*own, *(run.language.known_words() if self.general else ())])
        require(bool(words), "spelling:general=false needs training data to take its vocabulary from.")
        keep = sorted(set(" ".join(run.keep).lower().split()))
        return Speller(" ".join(words), self.min_length, tables.NEWEST, keep)
