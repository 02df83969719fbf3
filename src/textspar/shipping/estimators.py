"""Pickles a scikit-learn model for its package, and finds what the pickle needs."""

import io
import sys
from contextlib import ExitStack
from importlib.metadata import packages_distributions
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from textspar.core.errors import TextsparError, first_line
from textspar.core.specs import require
from textspar.shipping.converted import Converted
from textspar.shipping.requirements import at_least, exactly
from textspar.shipping.runtime.estimator import PICKLE
from textspar.training.transformer import LayerTransformer

_GIVEN = {"sklearn", "scipy", "numpy", "joblib", "regex", "__main__", *sys.stdlib_module_names}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the top-level module of every class, function and module that it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.homes: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, LayerTransformer):
            return getattr(value, "layers_", [])  # a search or a ColumnTransformer also keeps an unfitted one
        if isinstance(value, type | FunctionType | ModuleType):
            home = value.__name__ if isinstance(value, ModuleType) else value.__module__
            self.homes.add((home or "builtins").partition(".")[0])
        return None


def _pickled(estimator: Any, own: set[str]) -> tuple[bytes, set[str]]:
    """With the code of the user's `own` modules inside it. Also, the other modules that it names."""
    pickler = _Pickler(file := io.BytesIO())
    with ExitStack() as stack:
        for module in (sys.modules[name] for name in own - cloudpickle.list_registry_pickle_by_value()):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            pickler.dump(estimator)
        except Exception as error:
            raise TextsparError(f"The scikit-learn model cannot be saved: {first_line(error)}") from error
    return file.getvalue(), (pickler.homes & sys.modules.keys()) - _GIVEN - own


def convert(estimator: Any, folder: Path) -> Converted:
    own: set[str] = set()
    content, homes = _pickled(estimator, own)
    require(
        not homes & {"torch", "transformers"},
        "The model has a step that runs on PyTorch or transformers, so it cannot be exported without them.",
    )
    installed = packages_distributions() if homes else {}
    while unlisted := homes - installed.keys() - {"textspar"}:  # the user's modules, which may import further ones
        own |= unlisted
        content, homes = _pickled(estimator, own)
    require(
        "textspar" not in homes,
        "The scikit-learn model calls textspar, which its package will not have. Use a LayerTransformer step instead.",
    )
    (folder / PICKLE).write_bytes(content)
    needed = [exactly(name) for name in sorted({"scikit-learn", *(installed[home][0] for home in homes)})]
    needed.append(at_least("scipy"))
    if len(getattr(estimator, "feature_names_in_", ())) and "pandas" not in homes:  # it was fitted on a frame
        needed.append(at_least("pandas" if "pandas" in packages_distributions() else "polars"))
    if "cloudpickle" in homes:  # it holds bytecode
        return Converted("estimator", {}, needed, f"=={sys.version_info.major}.{sys.version_info.minor}.*")
    return Converted("estimator", {}, needed)
