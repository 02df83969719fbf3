"""Does the standard suite hold when scores are distorted, and does spar beat the published searches?

usage: python benchmarks/suite.py MODEL DATA scores [ROWS] [THREAT ...]
       python benchmarks/suite.py MODEL DATA searches [ROWS] [THREAT[:SEARCH,...] ...]
"""

import sys
from dataclasses import replace

import numpy as np
import torch

import textspar
from textspar.attacks import recipes
from textspar.engine.helpers import Helpers
from textspar.engine.scheduler import gather
from textspar.jobs.auditing import setup
from textspar.models.classifier import softmax
from textspar.parts import Genetic, Greedy, Spar

THREATS = ("synonyms", "typos", "unicode")
SEARCHES = {
    "textfooler": Greedy("delete"),
    "bert-attack": Greedy("unk"),
    "a2t": Greedy("gradient"),
    "pwws": Greedy("saliency"),
    "genetic": Genetic(),
    "thorough": Spar(thorough=True),
}
_answers = {}


def fresh(name):
    """The model with empty caches and counters, but never computing the same tokens twice in this process."""
    model = textspar.load(name)
    inner = getattr(model, "inner", model)
    runner = inner.fast

    def remembering(rows):
        if missing := [row for row in rows if row not in _answers]:
            _answers.update(zip(missing, runner(missing).tolist(), strict=True))
        return torch.tensor([_answers[row] for row in rows])

    remembering.name, remembering.tolerance = runner.name, runner.tolerance
    inner.fast = remembering
    return model


def scores(name, data, rows, *threats):
    """The model as a black box, since a distorted one is: no gradients, and its fast arithmetic taken as the truth."""
    model, rng = fresh(name), np.random.default_rng(0)
    variants = {
        "logits": (model.guide, "logits"),
        "logits x 100": (lambda texts: model.guide(texts) * 100, "logits"),
        "logits x 0.01": (lambda texts: model.guide(texts) * 0.01, "logits"),
        "noise of deviation 1": (
            lambda texts: model.guide(texts) + rng.normal(size=(len(texts), len(model.labels))),
            "logits",
        ),
        "rounded to 2 decimals": (lambda texts: softmax(model.guide(texts)).round(2), "probabilities"),
    }
    for title, (function, kind) in variants.items():
        function = lambda texts, function=function: function(texts)  # noqa: E731
        function.batch_size = 1 << 16
        summary = textspar.audit(
            function, data, threats or THREATS, n=rows, first=True, labels=model.labels, scores=kind, progress=False
        ).summary
        figures = [f"{entry['accuracy_under_attack']:.3f}" for entry in summary["attacks"].values()]
        print(
            title,
            summary["clean_accuracy"],
            *figures,
            [each["code"] for each in summary["warnings"]],
            sep=" | ",
            flush=True,
        )


def exhaustive(trial):
    found = yield from gather(trial.options(trial.text, position) for position in trial.positions)
    for position, words in zip(trial.positions, found, strict=True):
        for word in range(0, len(words), 8):  # few enough that every success is checked
            yield from trial.attempt_words(trial.text, position, list(words)[word : word + 8])


def searches(name, data, rows, *threats):
    def run(attack, only=None):
        model = fresh(name)
        audit = textspar.audit(model, only or data, [attack], n=rows, first=True, progress=False)
        (usage,) = audit.summary["usage"].values()
        fooled = [result for result in audit.results if result.status == "fooled"]
        return audit, len(fooled), usage.get("forward_rows", 0) + 3 * usage.get("gradients", 0)

    for written in threats or THREATS:
        threat, _, chosen = written.partition(":")
        spar = recipes.spar(threat)
        audit, wins, passes = run(spar)
        early = sum(result.stop == "success:gradient" for result in audit.results)
        print(f"{threat} | spar | {wins} successes ({early} in the gradient stage) | {passes} passes", flush=True)
        for title in chosen.split(",") if chosen else [*SEARCHES, "one"]:
            if title in SEARCHES:
                _, wins, passes = run(replace(spar, search=SEARCHES[title], prune=title == "thorough"))
                print(f"{threat} | {title} | {wins} successes | {passes} passes", flush=True)
                continue
            audit, wins, _ = run(replace(spar, max_share=0))
            left = [(result.original, result.label) for result in audit.results if result.status == "held"]
            missed = run(replace(spar, max_share=0, search=exhaustive), left)[1] if left else 0
            print(f"{threat} | one edit | spar {wins}, exhaustive {wins + missed}", flush=True)


if __name__ == "__main__":
    shared = Helpers()
    setup.Helpers = lambda *_: shared
    name, data, job, *rest = sys.argv[1:]
    {"scores": scores, "searches": searches}[job](name, data, int(rest[0]) if rest else 200, *rest[1:])
