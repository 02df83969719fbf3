"""Inference layers as a step of a scikit-learn pipeline."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from textspar.core.errors import require
from textspar.layers.pipeline import Pipeline
from textspar.layers.registry import from_json, to_json
from textspar.lexicon import detection
from textspar.settings.data import StrPath
from textspar.training.corpus import Corpus, Row
from textspar.training.defenses.base import Defense
from textspar.training.rows import read_keep

_REWRITING = ("restore", "stable", "normalize", "sem")


def _texts(given: Iterable[str]) -> list[str]:
    require(
        not isinstance(given, str) and getattr(given, "ndim", 1) == 1 and not hasattr(given, "columns"),
        "LayerTransformer takes a list or a single column of texts, as a vectorizer does.",
    )
    texts = list(given)
    for at, text in enumerate(texts):
        require(isinstance(text, str), f"LayerTransformer takes texts, and row {at} is a {type(text).__name__}.")
    return texts


class LayerTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that rewrites texts as textspar's inference layers do. Put it before a vectorizer.

    `fit` learns which words your texts use, so that those are left alone. `transform` gives a list of texts.

    Args:
        layers: One or several layers that rewrite texts, each as for `--defense`: "restore", "sem:k=5".
        keep: Words never to rewrite, or a file with one on each line.
        language: An ISO 639-1 code. Default: detected in the texts that it is fitted on.

    Examples:
        >>> from sklearn.feature_extraction.text import TfidfVectorizer
        >>> from sklearn.linear_model import LogisticRegression
        >>> from sklearn.pipeline import make_pipeline
        >>> model = make_pipeline(textspar.LayerTransformer(), TfidfVectorizer(), LogisticRegression())
        >>> _ = model.fit(["claim your prize", "see you at lunch"], ["spam", "ham"])
        >>> model[0].transform(["claim your pr1ze"])
        ['claim your prize']
    """

    def __init__(
        self,
        layers: str | Sequence[str | Defense] = "restore",
        keep: StrPath | Sequence[str] = (),
        language: str | None = None,
    ) -> None:
        self.layers, self.keep, self.language = layers, keep, language

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        from textspar.training.defenses import registry  # it imports the attacks, which `transform` does without

        texts = _texts(X)
        language = detection.find(self.language, texts).language
        corpus = Corpus(rows=[Row(text, 0) for text in texts], keep=read_keep(self.keep), language=language)
        defenses = registry.resolve(self.layers)
        for defense in defenses:
            require(
                defense.name in _REWRITING,
                f"{defense.name} does more than rewrite a text, so it cannot be a transformer: use harden.",
            )
        self.layers_ = to_json(registry.fit_layers(defenses, corpus))  # plain values, which any version can unpickle
        self.__dict__.pop("_pipeline", None)
        return self

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(from_json(self.layers_, "this LayerTransformer"))

    def transform(self, X: Iterable[str]) -> list[str]:
        check_is_fitted(self)
        return [str(self._pipeline.read(text)) for text in _texts(X)]

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        return np.array(["text"] if input_features is None else input_features, object)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_pipeline"}
