"""One timed TextAttack run. `cases.timed` starts it in TextAttack's own environment, and reads the JSON it prints.

TextAttack's side is slow and does not change, so a job that names a `store` keeps each row's outcome and tokens in
benchmarks/peer-rows/. Its time is then an estimate: what the model takes here for so many tokens, and nothing else.
"""

import hashlib
import json
import sys
import time
from collections import Counter
from itertools import cycle

import nltk
from cases import AG_CLASSES, DISTILBERT, HERE, cheap_model, read_job, report

nltk.download = lambda *arguments, **options: True

import textattack  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from textattack.models.wrappers import HuggingFaceModelWrapper, ModelWrapper  # noqa: E402

RECIPES = {"deepwordbug": textattack.attack_recipes.DeepWordBugGao2018, "pwws": textattack.attack_recipes.PWWSRen2019}
OUTCOMES = {"SuccessfulAttackResult": "fooled", "FailedAttackResult": "held", "SkippedAttackResult": "misclassified"}
STORE = HERE / "peer-rows"
BATCH = 32  # texts, as TextAttack sends them
SAMPLED = 50_000  # tokens on which the model's pace is measured


class Tuned(HuggingFaceModelWrapper):
    """Pads to the longest text of each batch, not to the model's window."""

    def __call__(self, texts):
        with torch.inference_mode():
            return self.model(**self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits


class Cheap(ModelWrapper):
    def __init__(self, model):
        self.model = model

    def __call__(self, texts):
        return self.model.predict_proba(texts)


def wrapped(job, tokens):
    """The model and its classes. The size of each batch is added to `tokens`."""
    if job["model"] == "cheap":
        return Cheap(cheap_model(job["folder"])), AG_CLASSES
    model = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT).eval()
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: tokens.append(ids[0].numel()))
    kind = Tuned if job["tool"] == "tuned" else HuggingFaceModelWrapper
    return kind(model, transformers.AutoTokenizer.from_pretrained(DISTILBERT)), ["negative", "positive"]


def attacked(attack, text, label, tokens):
    tokens.clear()
    start = time.perf_counter()
    result = attack.attack(text, label)
    seconds = round(time.perf_counter() - start, 3)
    outcome = OUTCOMES[type(result).__name__]
    return {"outcome": outcome, "queries": result.num_queries, "tokens": sum(tokens), "seconds": seconds}


def pace(wrapper, texts, tokens):
    """The seconds for a token here, in batches like the attack's. It spends nearly all its time on those."""
    wrapper(texts[:1])
    tokens.clear()
    start = time.perf_counter()
    for text in cycle(texts):
        wrapper([text] * BATCH)
        if sum(tokens) >= SAMPLED:
            return (time.perf_counter() - start) / sum(tokens)


def through_store(path, rows, attack, tokens):
    """Each row's record. One that is not in the file is made and added, so an interrupted run goes on."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    stored = {record["text"]: record for record in map(json.loads, lines)}
    for text, label in rows:
        key = hashlib.sha256(text.encode()).hexdigest()[:12]
        if key not in stored:
            stored[key] = {"text": key, **attacked(attack, text, label, tokens)}
            del stored[key]["seconds"]
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(stored[key]) + "\n")
        yield stored[key]


def main(job, rows):
    tokens = []
    wrapper, classes = wrapped(job, tokens)
    rows = [(text, classes.index(label)) for text, label in rows]
    textattack.shared.utils.set_seed(765)
    attack = RECIPES[job["attack"]].build(wrapper)
    if job["model"] != "cheap":
        attack.attack("a good film", 1)  # WordNet is read before the clock starts
    if "store" in job:
        records = list(through_store(STORE / f"{job['store']}.jsonl", rows, attack, tokens))
        each_token = pace(wrapper, [text for text, _ in rows], tokens)
        records = [record | {"seconds": record["tokens"] * each_token} for record in records]
    else:
        records = [attacked(attack, *row, tokens) for row in rows]
    outcomes = Counter(record["outcome"] for record in records)
    queries = [record["queries"] for record in records if record["outcome"] != "misclassified"]
    report(
        sum(record["seconds"] for record in records),
        outcomes["held"] / len(rows),
        sum(queries) / max(len(queries), 1),
        sum(record["tokens"] for record in records),
        successes=outcomes["fooled"],
    )


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    main(job, read_job(job))
