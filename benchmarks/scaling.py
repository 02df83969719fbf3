"""The cost of a text as it grows tenfold, for speed.py. The model is cheap, so that the search's own cost shows."""

import time
from functools import cache

from cases import read
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import textspar
from textspar.attacks.constraints import MASKED_LM
from textspar.attacks.validity import NLI_MODEL
from textspar.models import helpers, hub

SIZES = (2000, 20_000)  # words
ATTACKS = ("typos", "unicode", "disguises", "padding", "synonyms", "rewording", "combined")


def _load_helpers_once():
    """Each audit would load them again, and that constant would flatter the ratio."""
    helpers.WordFit, helpers.Entailment = cache(helpers.WordFit), cache(helpers.Entailment)
    helpers.WordFit(MASKED_LM, hub.pick_device(None), True)
    helpers.Entailment(NLI_MODEL, hub.pick_device(None), True)([("a film", "a movie", 0.5)])


def long_texts(folder, attacks=ATTACKS):
    """Each attack alone on negative IMDB reviews, run together, against a TF-IDF filter for such reviews."""
    rows = read(f"{folder}/imdb/train.csv.gz")[:2000]
    model = textspar.load(make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*zip(*rows, strict=True)))
    honest = [(" ".join(text.split()[:50]), label) for text, label in rows if label == "positive"][:20]
    words = " ".join(text for text, label in rows if label == "negative").split()
    words = [word for word in words if len(word) <= 6]  # so that the longest text is within the limit on characters

    def measured(attack, count):
        data, start = [(" ".join(words[:count]), "negative"), *honest], time.perf_counter()
        audit = textspar.audit(model, data, attack, only_label="negative", progress=False)
        (result,) = audit.results
        seconds = time.perf_counter() - start
        return {"seconds": round(seconds, 2), "stop": result.stop, "edits": len(result.edits)}

    _load_helpers_once()
    figures = {}
    for attack in attacks:
        measured(attack, 20)  # word lists are read
        short, long = (measured(attack, count) for count in SIZES)
        figures[attack] = {"short": short, "long": long, "ratio": round(long["seconds"] / short["seconds"], 1)}
        print(attack, figures[attack], flush=True)
    return {"attacks": figures}
