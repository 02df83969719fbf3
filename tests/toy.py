"""An exact toy sentiment model: a sum of word weights."""

import re
import zlib

import numpy as np

GOOD = ["good", "great", "lovely", "funny", "charming", "wonderful"]
BAD = ["bad", "dull", "awful", "boring", "terrible", "stupid"]
LABELS = ["negative", "positive"]


def weight(word):
    return 2.0 if word in GOOD else -2.0 if word in BAD else (zlib.crc32(word.encode()) % 201 - 100) / 256


def margin(text):
    return sum(map(weight, re.findall(r"\w+", (text if isinstance(text, str) else " ".join(text)).lower()))) + 1 / 512


def logits(texts):
    return np.array([[0.0, margin(text)] for text in texts])


def model(texts):
    positive = 1 / (1 + np.exp(-logits(texts)[:, 1]))
    return np.stack([1 - positive, positive], 1)


def label(text):
    return LABELS[margin(text) > 0]


logits.labels = model.labels = LABELS
