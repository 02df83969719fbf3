"""What works outside English: python benchmarks/languages.py DATA PART [ARGUMENT ...]

restore                   What the layer does to honest test texts, and how many disguised words it reads.
in_models STUDY           What it does to honest texts in the hardened models of studies/cpu/languages.toml.
successes STUDY FILE.csv  Writes successes of `synonyms` on that study's undefended models.
meaning FILE.csv          Counts that file's column `keeps_meaning`, once a judge has filled it with yes or no.
"""

import csv
import sys
from collections import defaultdict
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean

from restore import rows
from saving import save

import textspar
from textspar.lexicon import characters, languages
from textspar.lexicon.disguises import disguised
from textspar.lexicon.links import in_address
from textspar.training.defenses.base import Row, Training
from textspar.training.defenses.restore import Restore

FILES = {"de": "germeval2018/{}", "es": "xlmt-sentiment/es-{}", "ar": "xlmt-sentiment/ar-{}", "zh": "waimai/{}"}
SUCCESSES = 50


def changed_words(layer, text):
    """How many of a text's words some reading touches."""
    spans = [(each.start, each.end) for each in layer.readings(text.source)]
    return sum(any(left < end and start < right for left, right in spans) for start, end in text.spans)


def one_of_each(word, language, rng):
    found = {each.family: each for each in disguised(word, rng, draws=30, language=language)}
    if typos := list(language.typos(word).values()):
        found["typos"] = rng.choice(rng.choice(typos))
    if twins := characters.disguises(word, language.look_alikes):
        found["unicode"] = rng.choice(twins)
    return found


def read_back(layer, language, texts):
    """With one usual word of each text disguised, the share of texts that read as they do without the disguise."""
    rng, same = Random(0), defaultdict(list)
    for text in texts:
        usual = [at for at, word in enumerate(text.words) if language.is_word(word) and not in_address(text, at)]
        own = [at for at in usual if not set(text[at].lower()).isdisjoint(language.alphabet)]
        if places := [at for at in own if text[at].lower() not in language.stop_words]:
            at, plain = rng.choice(places), layer.rewrite(text.source, rng).casefold()
            for family, word in one_of_each(text[at], language, rng).items():
                same[family].append(layer.rewrite(text.replace(at, word).render(), rng).casefold() == plain)
    return {family: fmean(each) for family, each in same.items() if len(each) >= 20}


def held_out(data, code):
    return [languages.get(code).text(each["text"]) for each in rows(data, FILES[code].format("test"))]


def on_honest(layer, texts):
    changed = sum(changed_words(layer, text) for text in texts) / sum(map(len, texts))
    return {"texts": len(texts), "changed": changed, "caution": layer.caution}


def restore(data):
    honest, families = {}, defaultdict(dict)
    for code, file in FILES.items():
        language, training = languages.get(code), rows(data, file.format("train"))[:3000]
        layer = Restore().layer(Training(None, [Row(each["text"], 0) for each in training], language=language))
        texts = held_out(data, code)
        honest[language.name] = on_honest(layer, texts)
        for family, share in read_back(layer, language, texts[:300]).items():
            families[family][code] = share
        if code == "de":
            pairs = rows(data, "misspellings/belinkov-bisk-de")
            mended = fmean(layer.rewrite(each["misspelt"], None).lower() == each["correct"].lower() for each in pairs)
    return {"honest": honest, "families": dict(sorted(families.items())), "german_misspellings": mended}


def in_models(data, study):
    layers = {code: textspar.load(Path(study, "work", f"{code}_cnn_default_0", "model")).layers[0] for code in FILES}
    return {languages.get(code).name: on_honest(layer, held_out(data, code)) for code, layer in layers.items()}


def fooled(model, code, labelled):
    """Few rows fall to `synonyms`, so those that the model is least sure of are attacked first."""
    chances = model.predict_proba([each["text"] for each in labelled])
    right = [at for at, each in enumerate(labelled) if model.labels[chances[at].argmax()] == each["label"]]
    order = sorted(right, key=lambda at: sorted(chances[at])[-1] - sorted(chances[at])[-2])
    for start in range(0, len(order), 100):
        part = [(labelled[at]["text"], labelled[at]["label"]) for at in order[start : start + 100]]
        audit = textspar.audit(model, part, "synonyms", n="all", language=code, progress=False)
        yield from (each for each in audit.results if each.status == "fooled")


def marked(result):
    marks = {"old": "[{} → ", "new": "{}]"}
    return "".join(marks.get(kind, "{}").format(part) for kind, part in result.pieces())


def successes(data, study, file):
    """On test rows, and on training rows where those give too few."""
    with open(file, "w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["language", "edited", "keeps_meaning"])
        for code, name in FILES.items():
            model = textspar.load(Path(study, "work", f"{code}_cnn_none_0", "model"))
            found = (each for part in ("test", "train") for each in fooled(model, code, rows(data, name.format(part))))
            writer.writerows([code, marked(each), ""] for each in islice(found, SUCCESSES))
            out.flush()


def meaning(_, file):
    answers = defaultdict(list)
    with open(file, encoding="utf-8", newline="") as labelled:
        for row in csv.DictReader(labelled):
            answers[languages.get(row["language"]).name].append({"yes": True, "no": False}[row["keeps_meaning"]])
    return {name: {"successes": len(each), "kept": sum(each), "share": fmean(each)} for name, each in answers.items()}


if __name__ == "__main__":
    folder, part, *arguments = sys.argv[1:]
    parts = {each.__name__: each for each in (restore, in_models, successes, meaning)}
    if figures := parts[part](Path(folder), *arguments):
        save("languages", part, figures)
