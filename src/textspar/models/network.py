"""Trainable networks: a common face for Hugging Face classifiers and for our CNN and BiLSTM."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from textspar.errors import TextsparError
from textspar.models import hub
from textspar.models.tokens import Batch, Tokens
from textspar.specs import require


class States(NamedTuple):
    logits: torch.Tensor
    tokens: torch.Tensor  # the output of the embedding layer
    summary: torch.Tensor  # one vector for each text


class Network(nn.Module):
    kind: str
    tokens: Tokens
    labels: list[str]

    @property
    def embedding(self) -> nn.Embedding:
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    @property
    def head_name(self) -> str:
        """The path of the last linear layer."""
        return [name for name, module in self.named_modules() if isinstance(module, nn.Linear)][-1]

    def rename(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)

    def embed(self, batch: Batch) -> torch.Tensor:
        return self.embedding(torch.from_numpy(batch.ids).to(self.device))

    def forward(self, batch: Batch, embedded: torch.Tensor | None = None) -> torch.Tensor:
        return self.states(batch, embedded).logits

    def states(self, batch: Batch, embedded: torch.Tensor | None = None) -> States:
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        raise NotImplementedError


def window_of(model: Any, tokenizer: Any, limit: int | None = None) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa counts positions from after the pad id
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return min(size for size in (positions, tokenizer.model_max_length, limit, 1 << 16) if size and size > 0)


class Transformer(Network):
    kind = "transformer"

    def __init__(self, model: Any, tokenizer: Any, max_length: int | None = None) -> None:
        super().__init__()
        config = model.config
        refusals = {
            "multi_label_classification": "is multi-label: a text has no single class for an attack to change",
            "regression": "is a regression model: it has no classes for an attack to change",
        }
        require(config.problem_type not in refusals, f"The model {refusals.get(config.problem_type)}.")
        self.model = model
        if config.pad_token_id is None:  # decoders need one to find a text's last token
            config.pad_token_id = tokenizer.pad_token_id or tokenizer.eos_token_id
        self.tokens = Tokens(tokenizer, window_of(model, tokenizer, max_length))
        self.tokens.pad = config.pad_token_id or 0
        names = [str(config.id2label[index]) for index in range(config.num_labels)]
        self.labels = names if len(names) > 1 else ["0", "1"]
        self.eval()

    @classmethod
    def load(
        cls,
        name: str,
        labels: Sequence[str] | None = None,
        max_length: int | None = None,
        trust_remote_code: bool = False,
    ) -> "Transformer":
        """With `labels`, the model gets a new head for those classes; without, it must have a trained one."""
        options: dict[str, Any] = {}
        if labels:
            options = {"id2label": dict(enumerate(labels)), "label2id": {name: i for i, name in enumerate(labels)}}
            options |= {"ignore_mismatched_sizes": True, "problem_type": "single_label_classification"}
        model, found = hub.pretrained(
            "AutoModelForSequenceClassification",
            name,
            trust_remote_code,
            dtype=torch.float32,
            output_loading_info=True,
            **options,
        )
        if found["missing_keys"] and not labels:
            raise NoHead(
                f"'{name}' has no trained classification head. Train one: textspar harden {name} DATA --out DIR"
            )
        return cls(model, hub.pretrained("AutoTokenizer", name, trust_remote_code), max_length)

    @property
    def embedding(self) -> nn.Embedding:
        return self.model.get_input_embeddings()

    def rename(self, labels: Sequence[str]) -> None:
        super().rename(labels)
        if self.model.config.num_labels > 1:
            self.model.config.id2label = dict(enumerate(labels))
            self.model.config.label2id = {name: index for index, name in enumerate(labels)}

    def _call(self, batch: Batch, embedded: torch.Tensor | None, **options: bool) -> Any:
        ids, mask, types = batch.tensors(self.device)
        inputs = {"token_type_ids": types} if batch.types.any() else {}
        if embedded is None and (batch.ids[batch.mask == 1] == self.tokens.pad).any() and self.fast_head():
            embedded = self.embed(batch)  # RoBERTa would give no position to pad tokens that are attended to
        inputs |= {"input_ids": ids} if embedded is None else {"inputs_embeds": embedded}
        output = self.model(attention_mask=mask, **inputs, **options)
        output.logits = _two_sided(output.logits)
        return output

    def forward(self, batch: Batch, embedded: torch.Tensor | None = None) -> torch.Tensor:
        return self._call(batch, embedded).logits

    def states(self, batch: Batch, embedded: torch.Tensor | None = None) -> States:
        output = self._call(batch, embedded, output_hidden_states=True)
        return States(output.logits, output.hidden_states[0], output.hidden_states[-1][:, 0])

    def fast_head(self) -> Callable[[torch.Tensor], torch.Tensor] | None:
        """From the class token's last state to logits, for the architectures that the fast back ends know."""
        model = self.model
        match model.config.model_type:
            case "bert":
                return lambda state: _two_sided(model.classifier(model.bert.pooler(state[:, None])))
            case "distilbert":
                return lambda state: _two_sided(model.classifier(model.pre_classifier(state).relu()))
            case "roberta" | "xlm-roberta" | "camembert":
                return lambda state: _two_sided(model.classifier(state[:, None]))
        return None

    def train_only_last(self, count: int) -> None:
        base, depth = self.model.base_model, self.model.config.num_hidden_layers
        require(count <= depth, f"--train-layers is {count}, but the model has {depth} layers.")
        layers = next((m for m in base.modules() if isinstance(m, nn.ModuleList) and len(m) == depth), None)
        require(layers is not None, "--train-layers cannot be used: this model's layers share their weights.")
        assert layers is not None
        base.requires_grad_(False)
        for module in (*layers[depth - count :], getattr(base, "pooler", None)):
            if module is not None:
                module.requires_grad_(True)

    def save(self, folder: Path) -> None:
        self.tokens.tokenizer.model_max_length = self.tokens.window
        with hub.quiet():
            self.model.save_pretrained(folder)
            self.tokens.tokenizer.save_pretrained(folder)


class NoHead(TextsparError):
    """A pretrained encoder that was never trained to classify."""


def _two_sided(logits: torch.Tensor) -> torch.Tensor:
    return nn.functional.pad(logits, (1, 0)) if logits.shape[-1] == 1 else logits
