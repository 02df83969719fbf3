"""A training run with a work folder: builds its network, prepares its defenses and trains it."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from textspar.data import labels as label_names
from textspar.defenses import folder, registry
from textspar.defenses.base import Defense, Training
from textspar.errors import TextsparError
from textspar.files import write_atomically
from textspar.models import word_networks
from textspar.models.network import Network, NoHead, Transformer
from textspar.models.word_networks import KINDS, PAPER_SHAPE, Shape, WordNetwork
from textspar.seeding import seed_for
from textspar.specs import require
from textspar.text import Input, fields_of
from textspar.training import protocol as protocols
from textspar.training.loop import Loop
from textspar.training.processes import Team
from textspar.training.protocol import Protocol


@dataclass(frozen=True)
class Blueprint:
    """Makes the same starting network each time."""

    model: str
    protocol: Protocol
    classes: Sequence[str]  # of the data; empty without data
    labels: Sequence[str] = ()  # as the user named them
    label_map: label_names.LabelMap = None
    trust_remote_code: bool = False

    def build(self, inputs: Sequence[Input], seed: int) -> tuple[Network, bool]:
        """The network, and whether it can classify already."""
        torch.manual_seed(seed_for(seed, "weights"))
        protocol, names = self.protocol, list(self.labels or self.classes)
        if self.model in KINDS:
            shape = PAPER_SHAPE if protocol.paper_sizes else Shape()
            start = word_networks.starting_vectors(
                protocol.vectors, (text for v in inputs for text in fields_of(v)), shape.width
            )
            return WordNetwork(self.model, names, *start, shape, protocol.max_length or 512), False
        try:
            network, _ = folder.open_network(self.model, protocol.max_length, self.trust_remote_code)
            fine_tuned = self._keeps_head(network)
        except NoHead:
            if not self.classes:
                raise
            fine_tuned = False
        if not fine_tuned:
            network = Transformer.load(self.model, names, protocol.max_length, self.trust_remote_code)
        if protocol.train_layers is not None and isinstance(network, Transformer):
            network.train_only_last(protocol.train_layers)
        return network, fine_tuned

    def _keeps_head(self, network: Network) -> bool:
        """A head for another number of classes is replaced. One for as many must be matched, or labels could cross."""
        if len(self.labels) == len(network.labels):
            network.rename(self.labels)
        try:
            require(
                len(self.labels) in (0, len(network.labels)),
                f"--labels has {len(self.labels)} names, but the model has {len(network.labels)} classes.",
            )
            label_names.match(self.classes, network.labels, self.label_map)
        except TextsparError:
            if not self.classes or len(self.labels or self.classes) == len(network.labels) or network.kind in KINDS:
                raise
            return False
        return True


@dataclass(kw_only=True)
class Session(Training):
    blueprint: Blueprint
    work: Path
    team: Team

    def remember(self, key: str, compute: Callable[[], Any]) -> Any:
        def stored() -> Any:
            path = self.work / f"{key}.json"
            if not path.exists():
                with torch.random.fork_rng():
                    write_atomically(path, json.dumps(compute()))
            return json.loads(path.read_text())

        return self.team.once(stored)

    def pilot(self, key: str, architecture: str | None = None, defenses: Sequence[Defense] = ()) -> Training:
        blueprint = replace(self.blueprint, labels=self.network.labels)
        if architecture:
            own = blueprint.protocol if blueprint.model in KINDS else protocols.choose(None, True)
            blueprint = replace(blueprint, model=architecture, protocol=own)
        network, _ = blueprint.build([row.input for row in self.rows], self.seed)
        other = Session(
            network.to(self.network.device), list(self.rows), self.validation, self.seed, progress=self.progress,
            blueprint=blueprint, work=self.work / key, team=Team(),
        )  # fmt: skip
        other.fit(defenses)
        return other

    def prepare(self, defenses: Sequence[Defense]) -> None:
        for defense in defenses:
            torch.manual_seed(seed_for(self.seed, "prepare", defense.name))
            defense.prepare(self)
            self.layers, self.training_layers = registry.in_order(self.layers), registry.in_order(self.training_layers)

    def fit(self, defenses: Sequence[Defense]) -> dict[str, Any]:
        """Returns the best epoch's record."""
        if self.blueprint.protocol.class_weights:
            counts = Counter(row.label for row in self.rows)
            weights = [
                len(self.rows) / len(counts) / max(counts[index], 1) for index in range(len(self.network.labels))
            ]
            self.class_weights = torch.tensor(weights, device=self.network.device)
        self.prepare(defenses)
        best = Loop(self, defenses, self.blueprint.protocol, self.work / "checkpoint.safetensors", self.team).train()
        for defense in defenses:
            defense.finish(self)
        return self.history[best] | {"epoch": best + 1}
