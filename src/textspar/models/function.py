"""Any callable as a classifier, scikit-learn pipelines and TextAttack's wrappers among them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from textspar.errors import ModelError, TextsparError, first_line
from textspar.models import answers
from textspar.models.classifier import Classifier, Seeds
from textspar.specs import require
from textspar.text import Input


class FunctionClassifier(Classifier):
    """Without `labels`, the classes are learnt from the first answer."""

    random = None

    def __init__(
        self, function: Callable[[list[Any]], Any], labels: Sequence[str], scores: answers.Scores, name: str, batch: int
    ) -> None:
        super().__init__(labels, name)
        self.function, self.kind, self.batch = function, scores, batch
        self.source = name  # what identifies it

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        parts: list[np.ndarray] = []
        done = 0
        while done < len(inputs):
            texts = list(inputs[done : done + self.batch])
            try:
                answer = self.function(texts)
            except TextsparError:
                raise
            except Exception as error:
                if len(texts) > 1 and (isinstance(error, MemoryError) or "out of memory" in str(error).lower()):
                    self.batch = len(texts) // 2
                    continue
                raise ModelError(f"The model raised {type(error).__name__}: {first_line(error)}") from error
            if not self.labels and isinstance(answer, list):
                self.labels = sorted({str(name) for row in answer for name in answers.by_name(row) or ()})
            parts.append(answers.read(answer, len(texts), self.labels, self.kind))
            self.labels = self.labels or [str(index) for index in range(parts[0].shape[1])]
            self.usage["forward_rows"] += len(texts)
            done += len(texts)
        return np.concatenate(parts)

    def fingerprint(self) -> str:
        return self.source


def from_estimator(estimator: Any, labels: Sequence[str] | None, name: str) -> FunctionClassifier:
    from sklearn.base import is_regressor

    regressor = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
    require(not regressor, "The model is a regressor: it has no classes for an attack to change.")
    classes = getattr(estimator, "classes_", None)
    require(classes is not None, "The scikit-learn model has no classes_: fit it first.")
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    multi_label = getattr(last, "multilabel_", False) or any(np.ndim(each) for each in classes)  # type: ignore[union-attr]
    require(not multi_label, "The model is multi-label: a text has no single class for an attack to change.")
    names = labels or [str(each) for each in classes]  # type: ignore[union-attr]
    if hasattr(estimator, "predict_proba"):
        return FunctionClassifier(estimator.predict_proba, names, "probabilities", name, 4096)
    if hasattr(estimator, "decision_function"):
        return FunctionClassifier(estimator.decision_function, names, "logits", name, 4096)
    return FunctionClassifier(
        lambda texts: estimator.predict(texts)[:, None] == classes, names, "probabilities", name, 4096
    )
