"""The cost of a text as it grows tenfold, for speed.py. The model is cheap, so that the search's own cost shows."""

import time

from cases import cheap_model, read

import textspar

SIZES = (2000, 20_000)  # words


def _measured(model, text, attack):
    characters = []

    def counted(texts):
        characters.append(sum(map(len, texts)))
        return model.predict_proba(texts)

    start = time.perf_counter()
    result = textspar.attack(counted, text, attack, labels=list(model.classes_))
    return {"seconds": time.perf_counter() - start, "characters": sum(characters), "status": result.status}


def long_texts(folder):
    """`typos` on the sports articles of AG News' test set, run together."""
    model = cheap_model(folder)
    words = " ".join(text for text, label in read(f"{folder}/agnews/test.csv.gz") if label == "Sports").split()
    words = [word for word in words if len(word) <= 6]  # so that the longest text is within the limit on characters
    _measured(model, " ".join(words[:20]), "typos")
    return {str(count): _measured(model, " ".join(words[:count]), "typos") for count in SIZES}
