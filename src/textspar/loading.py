"""Turns whatever a user calls their model into a `Classifier`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from textspar import specs
from textspar.errors import TextsparError, first_line
from textspar.models.classifier import Classifier
from textspar.models.function import FunctionClassifier, from_estimator
from textspar.seeding import file_digest
from textspar.specs import require

_PICKLES = (".pkl", ".pickle", ".joblib")


class ModelOptions(TypedDict, total=False):
    labels: str | Sequence[str] | None  # the model's class names, in the order of its scores
    scores: Literal["probabilities", "logits"] | None  # what a function returns
    device: str | None
    precision: Literal["fast", "exact"]
    max_length: int | None  # a shorter window for a transformer, in tokens
    http: str | None  # an endpoint's settings, as key=value,key=value
    trust_remote_code: bool
    allow_pickle: bool


def class_names(given: str | Sequence[str] | None) -> list[str]:
    labels = (
        [name.strip() for name in given.split(",")] if isinstance(given, str) else [str(name) for name in given or ()]
    )
    require(
        len(set(labels)) == len(labels) != 1, "--labels needs two or more different names, as in --labels ham,spam."
    )
    return labels


def load(model: Any, *, layers: Sequence[Any] = (), **options: Unpack[ModelOptions]) -> Classifier:
    """Open a model. `predict(texts)` gives label names, and `predict_proba(texts)` an array.

    `model` is a Hugging Face name or folder, a folder that `harden` wrote, `file.py:name`, a URL, a function, a
    scikit-learn pipeline, a Hugging Face pipeline, a (model, tokenizer) pair or a TextAttack wrapper.
    `layers` are defenses to put in front of it, such as "normalize".
    """
    for key in options.keys() - ModelOptions.__annotations__.keys():
        raise specs.unknown("option", key, ModelOptions.__annotations__)
    for key, allowed in (("scores", ("probabilities", "logits")), ("precision", ("fast", "exact"))):
        if options.get(key) not in (None, *allowed):
            raise specs.unknown(f"value of --{key}", options.get(key), allowed)
    labels = class_names(options.get("labels"))
    loaded = (
        _from_name(os.fspath(model), labels, options)
        if isinstance(model, str | os.PathLike)
        else _from_object(model, labels, options)
    )
    if labels and labels != loaded.labels:
        require(
            len(labels) == len(loaded.labels),
            f"--labels has {len(labels)} names, but the model has {len(loaded.labels)} classes.",
        )
        loaded.labels = labels
    if layers:
        from textspar.defenses.registry import wrap

        return wrap(loaded, layers)
    return loaded


def _neural(network: Any, name: str, options: ModelOptions, move: bool = True) -> Any:
    from textspar.models.hub import pick_device
    from textspar.models.neural import NeuralClassifier

    if move or options.get("device"):
        network.to(pick_device(options.get("device")))
    return NeuralClassifier(network, name, options.get("precision") != "exact")


def _from_name(name: str, labels: list[str], options: ModelOptions) -> Classifier:
    if name.startswith(("http://", "https://")):
        from functools import partial

        from textspar.models.endpoint import Endpoint

        endpoint = specs.call(partial(Endpoint, name), "--http", specs.parse_pairs(options.get("http") or "", "--http"))
        batch = 8 * endpoint.batch * endpoint.concurrency
        return FunctionClassifier(endpoint, labels, options.get("scores") or "probabilities", endpoint.name, batch)
    path = specs.user_file(name)
    if path or name.endswith(_PICKLES):
        loaded = _from_object(specs.import_object(name) if path else _unpickle(name, options), labels, options)
        loaded.name = name
        if isinstance(loaded, FunctionClassifier):
            loaded.source = f"{file_digest(path or Path(name))}:{name.rpartition(':')[2] if path else ''}"
        return loaded
    require(not name.endswith(".py"), f"Say which function or model in {name} to use, as in {name}:predict.")
    require(
        name not in ("cnn", "bilstm") or Path(name).is_dir(),
        f"'{name}' is an architecture. Train one first: textspar harden {name} DATA --out DIR",
    )
    require(not Path(name).is_file(), f"{name} is a file, not a model. The model comes first, then the data.")
    require(Path(name).is_dir() or not name.startswith((".", "/", "~")), f"There is no model folder {name}.")
    from textspar.defenses import folder

    network, description = folder.open_network(name, options.get("max_length"), options.get("trust_remote_code", False))
    return folder.with_layers(_neural(network, name, options), name, description)


def _unpickle(name: str, options: ModelOptions) -> Any:
    require(
        options.get("allow_pickle", False),
        f"{name} is a pickle, and opening it can run any code. If you trust it, pass --allow-pickle.",
    )
    import joblib

    try:
        return joblib.load(name)
    except Exception as error:
        raise TextsparError(f"Cannot load {name}: {first_line(error)}") from error


def _from_object(model: Any, labels: list[str], options: ModelOptions) -> Classifier:
    if isinstance(model, Classifier):
        return model
    name = getattr(model, "__qualname__", type(model).__name__)
    is_pipeline = type(model).__module__.startswith("transformers.pipelines")
    pair = (model.model, model.tokenizer) if is_pipeline else model
    if isinstance(pair, tuple) and len(pair) == 2 and hasattr(pair[0], "config"):
        from textspar.models.network import Transformer

        kind = type(pair[0]).__name__
        require(
            kind.endswith("ForSequenceClassification"),
            f"A {kind} does not classify texts: expected a sequence classifier.",
        )
        return _neural(Transformer(*pair, options.get("max_length")), pair[0].name_or_path or kind, options, move=False)
    if hasattr(model, "fit") and hasattr(model, "predict"):
        return from_estimator(model, None, name)
    require(
        not hasattr(model, "save_pretrained"),
        "Pass a Hugging Face model together with its tokenizer: (model, tokenizer).",
    )
    require(
        callable(model), f"A {type(model).__name__} is not a model: expected a function from a list of texts to scores."
    )
    labels = labels or [str(label) for label in getattr(model, "labels", ())]
    if any(kind.__name__ == "ModelWrapper" for kind in type(model).__mro__):  # TextAttack's
        config = getattr(model.model, "config", None)
        labels = labels or [str(label) for _, label in sorted(getattr(config, "id2label", {}).items())]
        return FunctionClassifier(model, labels, options.get("scores") or "auto", name, 32)
    return FunctionClassifier(
        model, labels, options.get("scores") or "probabilities", name, getattr(model, "batch_size", 512)
    )
