"""Builds the network that training starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from textspar.core.errors import TextsparError
from textspar.core.seeding import seed_for
from textspar.core.specs import require
from textspar.core.text import Input, fields_of
from textspar.data import labels as label_names
from textspar.models import folder
from textspar.models.loading import renamed
from textspar.models.networks import word_networks
from textspar.models.networks.network import Network, NoHead, Transformer
from textspar.models.networks.word_networks import KINDS, PAPER_SHAPE, Shape, WordNetwork
from textspar.settings.data import LabelMap
from textspar.training.protocol import Protocol


@dataclass(frozen=True)
class NetworkBuilder:
    """Makes the same starting network each time."""

    model: str
    protocol: Protocol
    classes: Sequence[str]  # of the data; empty without data
    labels: Sequence[str] = ()  # as the user named them
    label_map: LabelMap = None
    trust_remote_code: bool = False
    multi_label: bool = False  # whether a new head is
    encoder: str = word_networks.SMALL_ENCODER  # whose vocabulary and vectors a CNN or BiLSTM starts from

    def build(self, inputs: Sequence[Input], seed: int) -> tuple[Network, bool]:
        """The network, and whether it can classify already."""
        torch.manual_seed(seed_for(seed, "weights"))
        protocol, names = self.protocol, list(self.labels or self.classes)
        if self.model in KINDS:
            shape = PAPER_SHAPE if protocol.paper_sizes else Shape()
            start = word_networks.starting_vectors(
                protocol.vectors, (text for v in inputs for text in fields_of(v)), shape.width, self.encoder
            )
            fresh = WordNetwork(self.model, names, *start, shape, protocol.max_length or 512)
            return self._with_new_head(fresh), False
        try:
            network, _ = folder.open_network(self.model, protocol.max_length, self.trust_remote_code)
            fine_tuned = self._keeps_head(network)
        except NoHead:
            if not self.classes:
                raise
            fine_tuned = False
        if not fine_tuned:
            network = self._with_new_head(
                Transformer.load(self.model, names, protocol.max_length, self.trust_remote_code)
            )
        if protocol.train_layers is not None and isinstance(network, Transformer):
            network.train_only_last(protocol.train_layers)
        return network, fine_tuned

    def _with_new_head(self, network: Network) -> Network:
        require(len(network.labels) > 1 or not self.multi_label, "A multi-label model needs two or more labels.")
        network.multi_label, network.thresholds = self.multi_label, ()
        return network

    def _keeps_head(self, network: Network) -> bool:
        """A head for another number of classes is replaced. One for as many must be matched, or labels could cross."""
        if self.multi_label and not network.multi_label and network.kind not in KINDS:
            return False
        if len(self.labels) == len(network.labels):
            network.rename(renamed(network.labels, self.labels))
        try:
            require(
                len(self.labels) in (0, len(network.labels)),
                f"--labels has {len(self.labels)} names, but the model has {len(network.labels)} classes.",
            )
            match = label_names.match_heads if network.multi_label else label_names.match
            match(self.classes, network.labels, self.label_map)
        except TextsparError:
            if not self.classes or len(self.labels or self.classes) == len(network.labels) or network.kind in KINDS:
                raise
            return False
        return True
