"""Accuracy, AUROC and weighted F1."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from textspar.core.text import Input
from textspar.models.classifier import Classifier, softmax


def evaluate(model: Classifier, inputs: Sequence[Input], labels: Sequence[int]) -> dict[str, float | None]:
    """AUROC is the mean over the classes present of one against the rest; with a single class there is none."""
    from sklearn.metrics import f1_score, roc_auc_score

    scores, decided = model.serve(inputs, seed=0)
    chances, truth = softmax(scores), np.array(labels)
    present = np.unique(truth)
    return {
        "accuracy": float(np.mean(decided == truth)),
        "auroc": fmean(roc_auc_score(truth == each, chances[:, each]) for each in present)
        if len(present) > 1
        else None,
        "weighted_f1": float(f1_score(truth, decided, average="weighted", zero_division=0)),
    }
