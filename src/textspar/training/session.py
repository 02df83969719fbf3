"""A training run with a work folder: prepares its defenses and trains its model."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from textspar.core import heads
from textspar.core.files import write_atomically
from textspar.core.seeding import seed_for
from textspar.layers.registry import in_order, require_storable
from textspar.models.networks.word_networks import KINDS
from textspar.training import protocol as protocols
from textspar.training.builder import NetworkBuilder
from textspar.training.calibration import calibrate
from textspar.training.defenses.base import Defense, Training
from textspar.training.loop import Loop, validate
from textspar.training.processes import Team


@dataclass(kw_only=True)
class BaseSession(Training):
    work: Path
    team: Team

    def fit(self, defenses: Sequence[Defense]) -> dict[str, Any]:
        """Returns the best epoch's record."""
        raise NotImplementedError

    def remember(self, key: str, compute: Callable[[], Any]) -> Any:
        def stored() -> Any:
            path = self.work / f"{key}.json"
            if not path.exists():
                with torch.random.fork_rng():
                    write_atomically(path, json.dumps(compute()))
            return json.loads(path.read_text())

        return self.team.once(stored)

    def prepare(self, defenses: Sequence[Defense]) -> None:
        for defense in defenses:
            torch.manual_seed(seed_for(self.seed, "prepare", defense.name))
            defense.prepare(self)
            self.layers, self.training_layers = in_order(self.layers), in_order(self.training_layers)
            require_storable(self.layers)

    def add_layers(self, defenses: Sequence[Defense]) -> dict[str, Any]:
        """In place of `fit`, where nothing is trained."""
        self.prepare(defenses)
        for defense in defenses:
            defense.finish(self)
        return {}


@dataclass(kw_only=True)
class Session(BaseSession):
    """Of a network."""

    builder: NetworkBuilder

    def pilot(self, key: str, architecture: str | None = None, defenses: Sequence[Defense] = ()) -> Training:
        builder = replace(self.builder, labels=self.labels, multi_label=self.multi_label)
        if architecture:
            own = builder.protocol if builder.model in KINDS else protocols.choose(None, True)
            builder = replace(builder, model=architecture, protocol=own)
        network, _ = builder.build([row.input for row in self.rows], self.seed)
        other = Session(
            network.to(self.network.device), list(self.rows), self.validation, self.seed, progress=self.progress,
            keep=self.keep, language=self.language, builder=builder, work=self.work / key, team=Team(),
        )  # fmt: skip
        other.fit(defenses)
        return other

    def fit(self, defenses: Sequence[Defense]) -> dict[str, Any]:
        if self.builder.protocol.class_weights and self.multi_label:  # a head's yes then weighs as much as its no
            having = heads.as_table([row.label for row in self.rows], len(self.labels)).sum(0)
            self.class_weights = (
                torch.tensor((len(self.rows) - having).clip(1) / having.clip(1)).float().to(self.network.device)
            )
        elif self.builder.protocol.class_weights:
            counts = Counter(row.label for row in self.rows)
            weights = [
                len(self.rows) / len(counts) / max(counts[index], 1) for index in range(len(self.network.labels))
            ]
            self.class_weights = torch.tensor(weights, device=self.network.device)
        self.prepare(defenses)
        best = Loop(self, defenses, self.builder.protocol, self.work / "checkpoint.safetensors", self.team).train()
        record = self.history[best] | {"epoch": best + 1}
        if any(defense.needs_calibration for defense in defenses):
            calibrate(self)
            record |= validate(self)
        for defense in defenses:
            defense.finish(self)
        return record
