"""One timed TextAttack run. `cases.timed` starts it in TextAttack's own environment, and reads the JSON it prints.

PWWS takes hours on whole reviews, so a job that is `bounded` gives TextAttack the benefit of every doubt. It counts as
fooling every row that the model gets right, and is charged only for the texts that it scores to rank the words. Those
do not depend on the model's answers, so their tokens are counted without the model, and then priced at its pace.
"""

import json
import sys
import time
from collections import Counter
from itertools import cycle

import nltk
from cases import AG_CLASSES, DISTILBERT, cheap_model, read_job, report

nltk.download = lambda *arguments, **options: True

import textattack  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from textattack.models.wrappers import HuggingFaceModelWrapper, ModelWrapper  # noqa: E402

RECIPES = {"deepwordbug": textattack.attack_recipes.DeepWordBugGao2018, "pwws": textattack.attack_recipes.PWWSRen2019}
OUTCOMES = {"SuccessfulAttackResult": "fooled", "FailedAttackResult": "held", "SkippedAttackResult": "misclassified"}
BATCH = 32  # texts, as TextAttack sends them
SAMPLED = 40_000  # tokens on which the model's pace is measured


class Tuned(HuggingFaceModelWrapper):
    """Pads to the longest text of each batch, not to the model's window."""

    def __call__(self, texts):
        with torch.inference_mode():
            return self.model(**self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits


class Counting(ModelWrapper):
    """Counts the tokens that `Tuned` would run, and gives every text the same answer."""

    def __init__(self, tuned, tokens):
        self.model, self.tokenizer, self.tokens, self.answer = tuned.model, tuned.tokenizer, tokens, None

    def __call__(self, texts):
        self.tokens.append(self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt").input_ids.numel())
        return self.answer.repeat(len(texts), 1)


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


def bounded(wrapper, rows, recipe, tokens):
    """Each row's record, with the best outcome and the least time that it can have."""
    counter, each_token = Counting(wrapper, tokens), pace(wrapper, [text for text, _ in rows], tokens)
    for text, label in rows:
        counter.answer = wrapper([text])
        record = attacked(recipe.build(counter), text, label, tokens)
        outcome = "fooled" if record["outcome"] == "held" else record["outcome"]
        yield record | {"outcome": outcome, "seconds": record["tokens"] * each_token}


def main(job, rows):
    tokens = []
    wrapper, classes = wrapped(job, tokens)
    rows = [(text, classes.index(label)) for text, label in rows]
    textattack.shared.utils.set_seed(765)
    attack = RECIPES[job["attack"]].build(wrapper)
    if job["model"] != "cheap":
        attack.attack("a good film", 1)  # WordNet is read before the clock starts
    if job.get("bounded"):
        records = list(bounded(wrapper, rows, RECIPES[job["attack"]], tokens))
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
