"""What an audit costs where most rows survive: a TF-IDF filter for SMS spam, behind its defenses.

usage: python benchmarks/survivors.py DATA [--rows N] [--against OTHER_SRC]

It times the whole suite on the default hardened filter and on the plain one, and saves that. With --against, it times
three threat models on the filter behind `restore` instead, here and with the source in that folder, and only prints
the result. Each side hardens its own filter, in a process of its own. Times are those of the audit, with every core.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).absolute().parent.parent / "src"
SIDES = {  # the settings of `harden`, and the attacks
    "plain": (None, ["standard"]),
    "hardened": ({"only_label": "spam"}, ["standard"]),
    "restore": ({"defenses": ["restore"]}, ["typos", "unicode", "disguises"]),
}


def measured(data, side, rows):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline

    import textspar

    with open(data / "sms-spam/spam.csv", encoding="latin-1", newline="") as file:
        messages = [(",".join(filter(None, line[1:])), line[0]) for line in list(csv.reader(file))[1:]]
    messages = list({"".join(filter(str.isalnum, text.lower())): (text, label) for text, label in messages}.values())
    train, test = train_test_split(messages, test_size=0.2, stratify=[label for _, label in messages], random_state=0)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, class_weight="balanced", max_iter=300))
    model.fit(*zip(*train, strict=True))
    hardening, attacks = SIDES[side]
    with tempfile.TemporaryDirectory() as folder:
        if hardening:
            textspar.harden(model, train, out=Path(folder, "model"), progress=False, **hardening)
            model = Path(folder, "model")
        audit, model = textspar.audit, textspar.load(model)
        started = time.perf_counter()
        run = audit(model, test, attacks, n=rows, only_label="spam", progress=False)
        seconds = time.perf_counter() - started
    fooled = {name: [] for name in run.summary["attacks"]}
    for result in run.results:
        if result.status == "fooled":
            fooled[result.attack].append(result.row)
    caught = len({result.row for result in run.results if result.status != "misclassified"})
    print(side, "fooled rows:", {name: sorted(each) for name, each in fooled.items()}, file=sys.stderr)
    return {"seconds": seconds, "caught": caught, "successes": {name: len(each) for name, each in fooled.items()}}


def in_new_process(arguments, side, source):
    command = [sys.executable, __file__, arguments.data, "--rows", str(arguments.rows), "--side", side]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output(command, env=environment, text=True).splitlines()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        print(json.dumps(measured(arguments.data, arguments.side, arguments.rows)))
    elif arguments.against:
        ours, other = (in_new_process(arguments, "restore", source) for source in (SOURCE, arguments.against))
        print(json.dumps({"ours": ours, "other": other, "speed_up": other["seconds"] / ours["seconds"]}, indent=1))
    else:
        from saving import save

        sides = {side: in_new_process(arguments, side, SOURCE) for side in ("plain", "hardened")}
        ratio = sides["hardened"]["seconds"] / sides["plain"]["seconds"]
        save("survivors", "suite", {"rows": arguments.rows, **sides, "ratio": ratio})
