"""A multi-label model that goes by key words, and rows for it."""

from random import Random

import numpy as np
from support import FILLERS, NOUNS

LABELS = ["anger", "fear", "joy"]
WORDS = {"anger": "awful", "fear": "dull", "joy": "great"}


def model(texts):
    return np.array([[0.9 if WORDS[name] in text.split() else 0.1 for name in LABELS] for text in texts])


model.labels = LABELS


def _row(rng):
    labels = [name for name in LABELS if rng.random() < 0.4]
    words = [*rng.choices(NOUNS + FILLERS, k=rng.randint(5, 9)), *(WORDS[name] for name in labels)]
    return " ".join(rng.sample(words, len(words))), labels


_rng = Random(0)
ROWS = [_row(_rng) for _ in range(240)]
TEXTS = [text for text, _ in ROWS]
TABLE = np.array([[name in labels for name in LABELS] for _, labels in ROWS], int)
