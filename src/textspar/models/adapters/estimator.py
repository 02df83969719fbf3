"""A scikit-learn model as a classifier. Its decision is its own `predict`, which need not be its largest score."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from itertools import combinations
from typing import Any

import numpy as np

from textspar.core.decision import PerLabel
from textspar.core.errors import ModelError, TextsparError, require
from textspar.core.scores import Answers, by_largest, leading
from textspar.core.seeding import digest
from textspar.core.text import Input, fields_of
from textspar.models.adapters import estimator_heads
from textspar.models.adapters.answers import read
from textspar.models.adapters.function import FunctionClassifier
from textspar.models.classifier import Seeds, Whitebox

_TIMINGS = ("cv_results_", "refit_time_")


def _unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The steps that make features, and the estimator that decides, through pipelines and parameter searches."""
    from sklearn.pipeline import Pipeline

    if hasattr(estimator, "best_estimator_") and type(estimator).__module__.startswith("sklearn."):
        return _unwrap(estimator.best_estimator_)
    if type(estimator) is not Pipeline:
        return [], estimator
    *steps, last = (step for _, step in estimator.steps if step is not None and not isinstance(step, str))
    more, final = _unwrap(last)
    return steps + more, final


def fitted_state(value: Any) -> object:
    """An estimator's parameters and what it has learnt, as plain JSON that is the same in every process."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.hasobject or value.dtype.names or not value.ndim:
            return fitted_state(value.tolist())
        return hashlib.blake2b(value.tobytes(), digest_size=8).hexdigest()
    if isinstance(value, Mapping):
        return [[str(key), fitted_state(value[key])] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple | set | frozenset):
        return [fitted_state(each) for each in (value if isinstance(value, Sequence) else sorted(value, key=str))]
    if hasattr(value, "get_params") and not isinstance(value, type):
        learnt = {
            name: each
            for name, each in vars(value).items()
            if (name.endswith("_") and name not in _TIMINGS) or hasattr(each, "get_params")
        }
        return [type(value).__name__, fitted_state(value.get_params(deep=False) | learnt)]
    if hasattr(value, "node_count"):  # a tree
        return fitted_state([value.feature, value.threshold, value.value])
    if hasattr(value, "tocsr"):
        return fitted_state(value.tocsr().data)
    return getattr(value, "__qualname__", type(value).__name__)


def as_table(rows: Sequence[Sequence[str]], columns: Sequence[str]) -> Any:
    """For an estimator that was fitted on a table of texts: a frame if its columns had names."""
    table = np.array(rows, object)
    if not columns:
        return table
    frames = import_module("pandas" if find_spec("pandas") else "polars")
    return frames.DataFrame(dict(zip(columns, table.T.tolist(), strict=True)))


def _votes(pairwise: np.ndarray, count: int) -> np.ndarray:
    """From a score for each pair of classes to one for each class: its wins, and under half a win for their size."""
    signs = np.array([np.eye(count)[one] - np.eye(count)[other] for one, other in combinations(range(count), 2)])
    sizes = pairwise @ signs
    return np.sign(pairwise) @ signs / 2 + sizes / (3 * (np.abs(sizes) + 1))


class EstimatorClassifier(FunctionClassifier, Whitebox):
    def __init__(self, estimator: Any, name: str) -> None:
        from sklearn.base import is_regressor

        regressor = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        require(not regressor, "The model is a regressor: it has no classes for an attack to change.")
        require(hasattr(estimator, "classes_"), "The scikit-learn model has no classes_: fit it first.")
        self.estimator, (self._steps, self._final) = estimator, _unwrap(estimator)
        classes = estimator_heads.targets(estimator)
        super().__init__(estimator.predict, [str(each) for each in classes], "probabilities", name, 4096)
        self._places = {each: index for index, each in enumerate(classes)}
        if estimator_heads.is_multi_label(estimator):
            self.rule = PerLabel(tuple(estimator_heads.thresholds(self._final)))
        self._own_rule = self.rule
        self._method = next((each for each in ("predict_proba", "decision_function") if hasattr(estimator, each)), None)
        # An SVC's probabilities are fitted apart from its decision; a threshold may be set on either kind of score.
        by_margin = getattr(self._final, "probability", None) is True
        by_margin |= getattr(self._final, "response_method", None) == "decision_function"
        self._deciding = "decision_function" if by_margin and hasattr(estimator, "decision_function") else self._method
        self._width: int | None = getattr(estimator, "n_features_in_", None)
        self._columns = list(getattr(estimator, "feature_names_in_", ()))
        if self._width is not None:
            self._check_takes_texts(self._width)

    def _check_takes_texts(self, width: int) -> None:
        try:
            self.answers([("some text", "more text") if width == 2 else "some text"])
        except ModelError as error:
            wanted = f"the columns {self._columns[:8]}" if self._columns else f"{width} numbers for each row"
            raise TextsparError(
                f"The model must take texts, but this one takes {wanted}. Put it behind what makes those from a text: "
                "make_pipeline(vectorizer, model), or a function from a list of texts to their probabilities."
            ) from error
        self.usage.clear()

    def _features(self, texts: list[Input]) -> Any:
        features: Any = texts
        if self._width in (1, 2):  # it was fitted on a table
            rows = [fields_of(value) for value in texts]
            if len(rows[0]) != self._width:
                raise ModelError(f"The model takes {self._width} texts for each row, and the data has {len(rows[0])}.")
            features = as_table(rows, self._columns)
        for step in self._steps:
            features = step.transform(features)
        return features

    def _ask(self, inputs: Sequence[Input], method: str | None) -> Answers:
        def call(texts: list[Input]) -> tuple[np.ndarray, np.ndarray]:
            features = self._features(texts)
            classes = np.array([self._places[each] for each in np.ravel(self._final.predict(features))])
            if method is None:
                return np.eye(len(self._places))[classes], classes
            scores = getattr(self._final, method)(features)
            pairwise = getattr(self._final, "decision_function_shape", None) == "ovo" and len(self._places) > 2
            return (_votes(scores, len(self._places)) if pairwise and method != "predict_proba" else scores), classes

        parts = [
            (read(scores, count, self.labels, "logits" if method == "decision_function" else "probabilities"), classes)
            for (scores, classes), count in self.in_batches(call, inputs)
        ]
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def _heads(self, inputs: Sequence[Input], decided: bool) -> np.ndarray:
        own = self._own_rule if decided and isinstance(self._own_rule, PerLabel) else None
        parts = self.in_batches(lambda texts: estimator_heads.logits(self._final, self._features(texts), own), inputs)
        return np.concatenate([logits for logits, _ in parts])

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        if self._own_rule.multi_label:
            return by_largest(self._heads(inputs, self.rule.stored() == self._own_rule.stored()))
        return self._ask(inputs, self._method)

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs).scores

    def approximate_scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        """The scores by which it decides, measured from its threshold. Under any rule, the decision is the largest."""
        if self._own_rule.multi_label:
            return self._heads(inputs, False)
        if self.rule != self._own_rule:  # another threshold has taken the place of its own
            return self.scores(inputs)
        scores, classes = self._ask(inputs, self._deciding)
        return leading(scores - self._threshold(), classes)

    def _threshold(self) -> np.ndarray:
        """For each class, the lead in score at which a fixed or tuned threshold decides for it."""
        final, leads = self._final, np.zeros(len(self._places))
        level = getattr(final, "best_threshold_", getattr(final, "threshold", "auto"))
        if hasattr(final, "response_method") and not isinstance(level, str):
            scorer_options = getattr(getattr(final, "scoring", None), "_kwargs", {})
            positive = self._places.get(getattr(final, "pos_label", scorer_options.get("pos_label")), 1)
            chance = np.clip(level, 1e-12, 1 - 1e-12)
            leads[positive] = level if self._deciding == "decision_function" else np.log(chance / (1 - chance))
        return leads

    def terms(self) -> Callable[[str], tuple[str, ...]] | None:
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

        kinds = [type(step) for step in self._steps]
        counts_words = kinds in ([TfidfVectorizer], [CountVectorizer], [CountVectorizer, TfidfTransformer])
        is_linear = hasattr(self._final, "coef_") or hasattr(self._final, "feature_log_prob_")
        if not (counts_words and is_linear) or len(self.labels) != 2 or self._own_rule.multi_label:
            return None
        counter = self._steps[0]
        if counter.analyzer != "word" or counter.ngram_range[0] != 1:
            return None
        features, known = counter.build_analyzer(), counter.vocabulary_
        return lambda text: tuple([each for each in features(text) if each in known])

    def identity(self) -> dict[str, object]:
        return {"kind": "estimator", "source": self.source, "fitted": digest(fitted_state(self.estimator))}
