"""`load`."""

from collections.abc import Sequence
from typing import Any

from textspar.core.specs import require
from textspar.layers.base import Layer
from textspar.layers.registry import in_order
from textspar.lexicon import languages
from textspar.models import estimator_files
from textspar.models.classifier import Classifier
from textspar.models.hardened import Hardened
from textspar.models.loading import open_model
from textspar.settings.declaration import split, takes
from textspar.settings.model import ModelOptions


@takes(ModelOptions)
def load(model: Any, *, layers: Sequence[Any] = (), language: str | None = None, **options: Any) -> Classifier:
    """Open a model of any kind, so that it can be asked in one way.

    Args:
        model: A Hugging Face name or folder, a folder that `harden` wrote, `file.py:name`, a URL, the TOML file of
            a prompted model, an ONNX file, a function, a scikit-learn pipeline, a Hugging Face pipeline, a
            (model, tokenizer) or (encoder, head) pair, a SetFit or model2vec model, or a TextAttack wrapper.
        layers: Inference layers to put in front of it: names such as "normalize", or `Layer` objects of your own.
        language: The ISO 639-1 code of the language that those layers read. Default: the model's own, or English.

    Returns:
        The model. Its `predict(texts)` gives class names, and its `predict_proba(texts)` an array.

    Examples:
        >>> def spam(texts):
        ...     return [0.9 if "prize" in text else 0.1 for text in texts]
        >>> model = textspar.load(spam, labels="ham,spam", layers=["normalize"])
        >>> model.predict(["claim your pri\\u200bze", "see you at six"])
        ['spam', 'ham']
    """
    loaded = open_model(model, *split(options, ModelOptions))
    return _behind(loaded, [layers] if isinstance(layers, str) else layers, language) if layers else loaded


def opened(model: Any, options: ModelOptions, language: str | None = None) -> Classifier:
    """The model of a command, behind the layers that it names."""
    given = options.get("layers") or ()
    named = [given] if isinstance(given, str) else given
    require(all(isinstance(each, str) for each in named), "layers takes names. Give Layer objects to textspar.load.")
    loaded = open_model(model, options)
    return _behind(loaded, named, language) if named else loaded


def _behind(model: Classifier, named: Sequence[Any], language: str | None) -> Classifier:
    from textspar.training.defenses import registry
    from textspar.training.defenses.base import Training

    inner: Any = model.inner if isinstance(model, Hardened) else model
    ready = [*getattr(model, "layers", ()), *(each for each in named if isinstance(each, Layer))]
    run = Training(getattr(inner, "network", None), [], layers=ready)  # type: ignore[arg-type]
    run.language = languages.get(language or model.hardened_for or "en")
    run.known = estimator_files.known_words(getattr(inner, "estimator", None))
    for defense in registry.resolve([each for each in named if not isinstance(each, Layer)]):
        require(
            not defense.needs_training, f"{defense.name} is not an inference layer: it needs training, with harden."
        )
        defense.check(run.network)
        defense.prepare(run)
    hardened = Hardened(inner, in_order(run.layers), getattr(model, "training_keys", frozenset()))
    hardened.labels, hardened.notes = model.labels, [*hardened.notes, *(each["message"] for each in run.warnings)]
    return hardened
