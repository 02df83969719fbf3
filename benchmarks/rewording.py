"""How often does `rewording` fool a model, and how natural are its successes?

usage: python benchmarks/rewording.py DATA_FOLDER PART [PART ...]

sst2      DistilBERT, on SST-2's test rows.
sms       The tutorial's spam filter, on its test rows.
reach     On how many German and Spanish test rows `synonyms` has nothing to try.
natural   Totals rewording-labels.tsv, in which a language model judged the successes that `sst2` and `sms` print.
          A success is natural only if the whole text is as grammatical and idiomatic as before, and says the same.
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import joblib
from cases import DISTILBERT, read
from saving import save

import textspar
from textspar.attacks import validity
from textspar.attacks.candidates.multilingual import MaskedSynonyms
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import run_one
from textspar.lexicon import languages
from textspar.reports.stats import Share

HERE = Path(__file__).absolute().parent
TWEETS = {"de": "germeval2018/test.csv.gz", "es": "xlmt-sentiment/es-test.csv.gz"}


def share(flags):
    return {"count": sum(flags), "total": len(flags), "interval": Share.of(flags).interval}


def attacked(model, rows):
    start = time.process_time()
    results = textspar.audit(model, rows, "rewording", n="all", language="en", progress=False).results
    correct = [result for result in results if result.status in ("fooled", "held", "untested")]
    fooled = [result for result in correct if result.status == "fooled"]
    marks = {"old": "[{} → ", "new": "{}]"}
    for result in fooled:
        print(result.row, "".join(marks.get(kind, "{}").format(part) for kind, part in result.pieces()), flush=True)
    return {
        "fooled": share([result.status == "fooled" for result in correct]),
        "edits": Counter(edit["family"] for result in fooled for edit in result.edits),
        "cpu_seconds_a_row": (time.process_time() - start) / len(correct),  # with the loading of the models
    }


def sst2(data):
    return attacked(DISTILBERT, read(data / "sst2/test.csv.gz")[:100])


def spam_filter(data):
    """The model, its training rows, and the spam among its test rows."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        script = HERE.parent / "examples/train_spam_filter.py"
        subprocess.run([sys.executable, script, data / "sms-spam/spam.csv"], cwd=folder, check=True)
        train, test = (
            [tuple(row) for row in csv.reader((folder / part).read_text(encoding="utf-8").splitlines()[1:])]
            for part in ("train.csv", "test.csv")
        )
        return joblib.load(folder / "filter.joblib"), train, [row for row in test if row[1] == "spam"]


def sms(data):
    model, _, spam = spam_filter(data)
    return attacked(model, spam)


def reach(data):
    """`valid` counts the rows on which some candidate also passes the validity check."""
    helpers, source, found = Helpers(), MaskedSynonyms(), {}
    for code, file in TWEETS.items():
        language, without_table, with_table, valid = languages.get(code), [], [], []
        for row, _ in read(data / file)[:40]:
            text = language.text(row)
            positions = [at for at, word in enumerate(text.words) if word.lower() not in language.stop_words]
            offered = [(at, word) for at in positions for word in run_one(source.propose(helpers, text, at))]
            offered = [(at, word) for at, word in offered if validity.KeepsFacts()(text, at, word)]
            guessed = (word in run_one(source.guesses(helpers, text, at)) for at, word in offered)
            edited = (text.replace(at, word).input for at, word in offered)
            without_table.append(not any(guessed))
            with_table.append(not offered)
            valid.append(any(run_one(validity.check(helpers, row, each, language=language)) for each in edited))
            print(code, [f"{text.words[at]}>{word}" for at, word in offered], flush=True)
        found[language.name] = {
            "nothing_to_try": share(with_table),
            "nothing_to_try_without_table": share(without_table),
            "valid": share(valid),
        }
    return found


def natural(_):
    with (HERE / "rewording-labels.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    found = {case: [row["natural"] == "yes" for row in rows if row["case"] == case] for case in ("sst2", "sms")}
    return {case: share(flags) for case, flags in (found | {"all": found["sst2"] + found["sms"]}).items()}


if __name__ == "__main__":
    parts = {each.__name__: each for each in (sst2, sms, reach, natural)}
    for part in sys.argv[2:]:
        save("rewording", part, parts[part](Path(sys.argv[1]).absolute()))
