"""Do synonyms keep the meaning outside English? python benchmarks/languages.py DATA PART [ARGUMENT ...]

successes STUDY FILE.csv  Writes successes of `synonyms` on the undefended CNNs of the study default-defense.
meaning FILE.csv          Counts that file's column `keeps_meaning`, once a judge has filled it with yes or no.
"""

import csv
import sys
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import fmean

from cases import read
from saving import save

import textspar
from textspar.lexicon import languages

FILES = {"de": "germeval2018/{}", "es": "xlmt-sentiment/es-{}", "ar": "xlmt-sentiment/ar-{}", "zh": "waimai/{}"}
SUCCESSES = 50


def fooled(model, code, labelled):
    """Few rows fall to `synonyms`, so those that the model is least sure of are attacked first."""
    chances = model.predict_proba([text for text, _ in labelled])
    right = [at for at, (_, label) in enumerate(labelled) if model.labels[chances[at].argmax()] == label]
    order = sorted(right, key=lambda at: sorted(chances[at])[-1] - sorted(chances[at])[-2])
    for start in range(0, len(order), 100):
        part = [labelled[at] for at in order[start : start + 100]]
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
            files = [data / f"{name.format(part)}.csv.gz" for part in ("test", "train")]
            found = (each for path in files for each in fooled(model, code, read(path)))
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
    parts = {each.__name__: each for each in (successes, meaning)}
    if figures := parts[part](Path(folder), *arguments):
        save("languages", part, figures)
