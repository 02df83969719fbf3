"""A training job, and the values by which a finished or unfinished one is known again."""

import inspect
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from textspar.core.seeding import digest, file_digest
from textspar.models.hub import weights_digest
from textspar.models.networks.network import Network, Transformer
from textspar.models.networks.word_networks import KINDS, WordNetwork
from textspar.records.model import ModelDescription
from textspar.training.builder import NetworkBuilder
from textspar.training.defenses.base import Defense, Row
from textspar.training.rows import Rows


@dataclass(frozen=True)
class Job:
    """All that decides what model comes out. Read its identity before training, which changes the network."""

    builder: NetworkBuilder
    base: ModelDescription
    network: Network
    fine_tuned: bool
    defenses: Sequence[Defense]
    scripts: Sequence[Path]  # the user's files that define defenses
    rows: Rows
    classes: dict[str, int]  # from the data's labels to the network's
    seed: int

    def labelled(self) -> tuple[list[Row], list[Row]]:
        """The training rows and the validation rows, with the network's classes."""
        training, validation = (
            [Row(row.input, self.classes[str(row.label)]) for row in part]
            for part in (self.rows.training, self.rows.validation)
        )
        return training, validation

    @property
    def written_defenses(self) -> list[str]:
        return self.base.get("defenses", []) + [defense.written() for defense in self.defenses]

    def named_files(self) -> list[Path]:
        """Those that the settings and the defenses name."""
        vectors = self.builder.protocol.vectors
        named = [Path(vectors)] if vectors and vectors != "learned" else []
        named += [path for defense in self.defenses for path in defense.named_files()]
        return [path for path in named if path.is_file()]

    def identity(self) -> dict[str, object]:
        fresh = self.builder.model in KINDS
        return {
            # A fresh network follows from the rest, but for last digits that vary with the number of threads.
            "weights": None if fresh else weights_digest(self.network),
            "architecture": _architecture(self.network),
            "tokenizer": _tokenizer(self.network),
            "labels": self.network.labels,
            "base": [self.base.get("defenses", []), self.base.get("layers", [])],
            "rows": self.labelled(),
            "defenses": [[defense.name, _parameters(defense), _source(defense)] for defense in self.defenses],
            "files": file_digest(*self.scripts, *self.named_files()),
            "protocol": asdict(self.builder.protocol),
            "seed": self.seed,
        }

    @cached_property
    def digest(self) -> str:
        return digest(json.dumps(self.identity(), default=_plain))

    def undeclared(self) -> list[str]:
        """What the identity cannot cover."""
        return [f"the parameters of {type(each).__name__}" for each in self.defenses if _parameters(each) is None]


def _plain(value: object) -> object:
    """Paths and numpy's numbers are the values that they stand for."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} is not a plain value.")


def _parameters(defense: Defense) -> str | None:
    """None unless the defense declares them all as plain values."""
    with suppress(TypeError):
        if (parameters := defense.identity()) is not None:
            return json.dumps(parameters, default=_plain)
    return None


def _source(defense: Defense) -> str | None:
    """The code of a user's class, where Python has kept it."""
    with suppress(OSError, TypeError):
        if not type(defense).__module__.startswith("textspar."):
            return inspect.getsource(type(defense))
    return None


def _architecture(network: Network) -> object:
    if isinstance(network, WordNetwork):
        return [network.kind, asdict(network.shape), list(network.embedding.weight.shape)]
    assert isinstance(network, Transformer)
    config = json.loads(network.model.config.to_json_string())
    return {key: value for key, value in config.items() if key not in ("transformers_version", "_name_or_path")}


def _tokenizer(network: Network) -> object:
    tokenizer = network.tokens.tokenizer
    rules: dict[str, Any] = json.loads(tokenizer.backend_tokenizer.to_str()) if tokenizer.is_fast else {}
    return {
        # Each call sets these two anew.
        "rules": {key: value for key, value in rules.items() if key not in ("truncation", "padding")},
        "vocabulary": None if rules else sorted(tokenizer.get_vocab().items()),
        "special": {name: str(token) for name, token in sorted(tokenizer.special_tokens_map.items())},
        "sides": [tokenizer.truncation_side, tokenizer.padding_side],
        "window": network.tokens.window,
    }
