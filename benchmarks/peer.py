"""One timed TextAttack run. `cases.timed` starts it in TextAttack's own environment, and reads the JSON it prints."""

import json
import sys
import time

import nltk
from cases import AG_CLASSES, DISTILBERT, cheap_model, read_job, report

nltk.download = lambda *arguments, **options: True

import textattack  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from textattack.models.wrappers import HuggingFaceModelWrapper, ModelWrapper  # noqa: E402

RECIPES = {"deepwordbug": textattack.attack_recipes.DeepWordBugGao2018, "pwws": textattack.attack_recipes.PWWSRen2019}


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


def main(job, rows):
    tokens = []
    if job["model"] == "cheap":
        wrapper, classes = Cheap(cheap_model(job["folder"])), AG_CLASSES
    else:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT).eval()
        model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: tokens.append(ids[0].numel()))
        kind = Tuned if job["tool"] == "tuned" else HuggingFaceModelWrapper
        wrapper, classes = kind(model, transformers.AutoTokenizer.from_pretrained(DISTILBERT)), ["negative", "positive"]
    textattack.shared.utils.set_seed(765)
    attack = RECIPES[job["attack"]].build(wrapper)
    start = time.perf_counter()
    results = [attack.attack(text, classes.index(label)) for text, label in rows]
    seconds = time.perf_counter() - start
    attacked = [result for result in results if not isinstance(result, textattack.attack_results.SkippedAttackResult)]
    held = sum(isinstance(result, textattack.attack_results.FailedAttackResult) for result in results)
    queries = sum(result.num_queries for result in attacked) / max(len(attacked), 1)
    report(seconds, held / len(rows), queries, sum(tokens), successes=len(attacked) - held)


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    main(job, read_job(job))
