"""The job of training a network."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch

from textspar.core.errors import TextsparError
from textspar.core.specs import require
from textspar.lexicon import neighbours
from textspar.lexicon.languages import ENGLISH
from textspar.models import folder
from textspar.models.hub import weights_digest
from textspar.models.loading import class_names
from textspar.models.networks.network import Network, Transformer
from textspar.models.networks.word_networks import KINDS, WordNetwork
from textspar.settings.training import TrainSettings
from textspar.training import first_release
from textspar.training import protocol as protocols
from textspar.training.builder import NetworkBuilder
from textspar.training.defenses import registry
from textspar.training.job import Job
from textspar.training.session import Session


@dataclass(frozen=True, kw_only=True)
class NetworkJob(Job):
    builder: NetworkBuilder
    network: Network

    @classmethod
    def plan(cls, settings: TrainSettings, **common: Any) -> Self:
        """Builds the starting network. `common` has the fields of `Job` that do not depend on it."""
        name, rows = common["name"], common["rows"]
        require(bool(rows.training) or name not in KINDS, f"Training a {name} needs DATA.")
        protocol = protocols.from_settings(settings, name in KINDS or common["base"].get("kind") in KINDS)
        for cached in (neighbours.read_vectors, neighbours.source):  # a file may have changed since it was read
            cached.cache_clear()
        classes = rows.classes if rows.training else []  # without training, the head stays whatever the rows' classes
        builder = NetworkBuilder(
            name,
            protocol,
            classes,
            class_names(settings.labels),
            common["label_map"],
            settings.trust_remote_code,
            multi_label=bool(rows.training) and rows.multi_label,
            encoder=common["language"].word_vectors,
        )
        network, fine_tuned = builder.build([row.input for row in rows.training], settings.seed)
        registry.check(common["defenses"], network)
        return cls(builder=builder, network=network, fine_tuned=fine_tuned, **common)

    @property
    def model(self) -> Network:
        return self.network

    @property
    def protocol(self) -> dict[str, str | float | None]:
        return asdict(self.builder.protocol)

    def session(self, device: torch.device, **common: Any) -> Session:
        return Session(network=self.network.to(device), builder=self.builder, **common)

    def named_files(self) -> list[Path]:
        vectors = self.builder.protocol.vectors
        own = [Path(vectors)] if vectors and vectors != "learned" and Path(vectors).is_file() else []
        return own + super().named_files()

    def model_identity(self) -> dict[str, object]:
        return {
            # A fresh network follows from the rest, but for last digits that vary with the number of threads.
            "weights": None if self.name in KINDS else weights_digest(self.network),
            "architecture": _architecture(self.network),
            "tokenizer": _tokenizer(self.network),
        }

    def first_release_digest(self) -> str | None:
        if self.keep or self.rows.evasions or self.network.multi_label or self.language is not ENGLISH:
            return None
        return first_release.job_digest(self, self.network)

    def check_folder_without_checksums(self, out: Path) -> bool:
        try:
            network, _ = folder.open_network(str(out), None, self.builder.trust_remote_code)
        except TextsparError as error:
            raise folder.Damaged(f"The model in {out} is damaged. {str(error).rstrip('.')}.") from error
        return bool(network.tokens.tokenizer.get_vocab() == self.network.tokens.tokenizer.get_vocab())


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
