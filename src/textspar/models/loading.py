"""Turns whatever a user calls their model into a `Classifier`."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textspar.core import specs
from textspar.core.errors import TextsparError, first_line
from textspar.core.seeding import file_digest
from textspar.core.specs import require
from textspar.data import classes
from textspar.models.adapters.estimator import EstimatorClassifier
from textspar.models.adapters.function import FunctionClassifier
from textspar.models.classifier import Classifier
from textspar.settings.model import ModelOptions

_PICKLES = (".pkl", ".pickle", ".joblib")


def class_names(given: str | Sequence[str] | None) -> list[str]:
    labels = (
        [name.strip() for name in given.split(",")] if isinstance(given, str) else [str(name) for name in given or ()]
    )
    require(
        len(set(labels)) == len(labels) != 1, "--labels needs two or more different names, as in --labels ham,spam."
    )
    return labels


def renamed(own: Sequence[str], given: Sequence[str]) -> list[str]:
    """`--labels` in the order of the model's scores. A name that the model already has stays with its class."""
    require(len(given) == len(own), f"--labels has {len(given)} names, but the model has {len(own)} classes.")

    def place(name: str) -> int | None:
        key, *keys = map(classes.key, (name, *own))
        alike = [at for at, each in enumerate(keys) if each == key]
        shortened = [
            at
            for at, each in enumerate(keys)
            if min(len(each), len(key)) >= 3 and (each.startswith(key) or key.startswith(each))
        ]
        found = [own.index(name)] if name in own else alike or shortened
        return found[0] if len(found) == 1 else None

    places = [place(name) for name in given]
    if set(places) == set(range(len(own))):
        return [given[places.index(index)] for index in range(len(own))]
    for index, (name, at) in enumerate(zip(given, places, strict=True)):
        require(
            at in (None, index) or places[at or 0] == at or not any(map(str.isalpha, name)),
            f"--labels would give the name '{name}' to the model's class '{own[index]}'. "
            f"Name the classes in the model's order: {', '.join(own)}.",
        )
    return list(given)


def open_model(model: Any, options: ModelOptions) -> Classifier:
    labels = class_names(options.get("labels"))
    loaded = (
        _from_name(os.fspath(model), labels, options)
        if isinstance(model, str | os.PathLike)
        else _from_object(model, labels, options)
    )
    if options.get("precision"):
        loaded = loaded.at_precision(options["precision"] == "fast")
    if labels and labels != loaded.labels:
        loaded = copy.copy(loaded)  # it may be the caller's
        loaded.labels = renamed(loaded.labels, labels) if loaded.labels else labels
    return loaded


def _neural(network: Any, name: str, options: ModelOptions, move: bool = True) -> Any:
    from textspar.models.adapters.neural import NeuralClassifier
    from textspar.models.hub import pick_device

    if move or options.get("device"):
        network.to(pick_device(options.get("device")))
    return NeuralClassifier(network, name, options.get("precision") != "exact")


def _from_name(name: str, labels: list[str], options: ModelOptions) -> Classifier:
    if name.startswith(("http://", "https://")):
        from functools import partial

        from textspar.models.adapters.endpoint import Endpoint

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
    from textspar.models import folder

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
    except (Exception, SystemExit) as error:
        raise TextsparError(f"Cannot load {name}: {first_line(error)}") from error


def _from_object(model: Any, labels: list[str], options: ModelOptions) -> Classifier:
    if isinstance(model, Classifier):
        return model
    name = getattr(model, "__qualname__", type(model).__name__)
    if type(model).__module__.startswith("transformers.pipelines"):
        return _from_pipeline(model, options)
    if isinstance(model, tuple) and len(model) == 2 and hasattr(model[0], "config"):
        return _from_pair(model[0], model[1], options.get("max_length"), options)
    if hasattr(model, "fit") and hasattr(model, "predict"):
        return EstimatorClassifier(model, name)
    require(
        not hasattr(model, "save_pretrained"),
        "Pass a Hugging Face model together with its tokenizer: (model, tokenizer).",
    )
    require(
        callable(model), f"A {type(model).__name__} is not a model: expected a function from a list of texts to scores."
    )
    own = [str(label) for label in getattr(model, "labels", ())]
    wrapper = any(kind.__name__ == "ModelWrapper" for kind in type(model).__mro__)  # TextAttack's
    if wrapper and not own:
        config = getattr(model.model, "config", None)
        own = [str(label) for _, label in sorted(getattr(config, "id2label", {}).items())]
    labels = renamed(own, labels) if len(own) == len(labels) else labels or own
    if wrapper:
        return FunctionClassifier(model, labels, options.get("scores") or "auto", name, 32)
    return FunctionClassifier(
        model, labels, options.get("scores") or "probabilities", name, getattr(model, "batch_size", 512)
    )


def _from_pipeline(pipeline: Any, options: ModelOptions) -> Classifier:
    """Only the pipeline's model and tokenizer are run, so a setting that changes its answer is kept or refused."""
    from transformers import TextClassificationPipeline

    require(
        isinstance(pipeline, TextClassificationPipeline),
        f"A {pipeline.task or type(pipeline).__name__} pipeline is not supported: its answer is not that of its "
        "model's own classes. Wrap it in a function that returns a row of class probabilities for each text.",
    )
    config = pipeline.model.config
    applied = pipeline._postprocess_params.get("function_to_apply") or getattr(config, "function_to_apply", None)
    applied = str(getattr(applied, "value", applied)).lower() if applied else ""
    require(
        applied != "sigmoid" or config.num_labels == 1,
        "The pipeline applies a sigmoid to each label, so it is multi-label and gives no single class to attack. "
        "To audit one label, wrap it in a function that returns that label's score for each text.",
    )
    require(
        applied != "none" or config.num_labels > 1,
        "The pipeline returns one raw number, as a regression model does: it has no classes for an attack to change.",
    )
    cutting = pipeline._preprocess_params
    window = options.get("max_length") or (cutting.get("max_length") if cutting.get("truncation", True) else None)
    return _from_pair(pipeline.model, pipeline.tokenizer, window, options)


def _from_pair(model: Any, tokenizer: Any, window: int | None, options: ModelOptions) -> Classifier:
    from textspar.models import folder
    from textspar.models.networks.network import Transformer

    kind, origin = type(model).__name__, model.name_or_path
    require(
        kind.endswith("ForSequenceClassification"), f"A {kind} does not classify texts: expected a sequence classifier."
    )
    loaded = _neural(Transformer(model, tokenizer, window), origin or kind, options, move=False)
    description = folder.describe(origin) if origin else {}
    if not description.get("layers"):
        return loaded
    loaded.notes.append(f"The model runs behind the inference layers of {origin}, which plain transformers leaves out.")
    return folder.with_layers(loaded, origin, description)
