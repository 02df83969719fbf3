"""MI4D (Hu et al.): insert mask tokens into every text."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

from textspar.defenses.base import Defense, Training
from textspar.defenses.layers import TokenLayer
from textspar.specs import convert, require

Position = Literal["head", "random", "tail"]
Token = Literal["mask", "pad"]


@dataclass
class MaskInsertion(TokenLayer):
    kind = "mi4d"
    budget: float
    position: Position
    token: Token

    @property
    def random(self) -> bool:
        return self.position == "random"

    def layout(self, ids: Sequence[int], tokenizer: Any, window: int, rng: Random) -> list[int | None]:
        """Indices into `ids`, with None for each insertion. Text is never pushed out: only as many go in as fit."""
        marks = {tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.bos_token_id, tokenizer.eos_token_id}
        start, end = int(bool(ids) and ids[0] in marks), len(ids) - int(len(ids) > 1 and ids[-1] in marks)
        count = max(0, min(math.ceil(self.budget * sum(i not in marks for i in ids) - 1e-9), window - len(ids)))
        order: list[int | None] = list(range(len(ids)))
        if self.position == "random":
            for slot in sorted(rng.sample(range(start, end + count), count)):
                order.insert(slot, None)
        else:
            at = start if self.position == "head" else end
            order[at:at] = [None] * count
        return order

    def filler(self, tokenizer: Any) -> int:
        found = tokenizer.mask_token_id if self.token == "mask" else tokenizer.pad_token_id
        require(found is not None, f"mi4d needs a {self.token} token, and this tokenizer has none.")
        return found

    def retoken(self, row: Any, tokens: Any, rng: Random) -> Any:
        order, filler = self.layout(row.ids, tokens.special, tokens.window, rng), self.filler(tokens.special)
        ids = tuple(filler if index is None else row.ids[index] for index in order)
        return row._replace(ids=ids, types=tuple(_segments(row.types, order)) if row.types else ())


def _segments(types: Sequence[int], order: list[int | None]) -> list[int]:
    """An inserted token belongs to the segment of the token before it."""
    result: list[int] = []
    for index in order:
        result.append(types[index] if index is not None else result[-1] if result else 0)
    return result


@dataclass
class MI4D(Defense):
    """Insert ceil(budget x tokens) mask tokens after the class token (Hu et al.). Transformers only."""

    name = "mi4d"
    budget: float = 0.3
    position: Position = "head"
    when: Literal["train", "test", "both"] = "both"
    token: Token = "mask"

    @property
    def needs_training(self) -> bool:
        return self.when != "test"

    def check(self, network: Any) -> None:
        require(
            getattr(network, "kind", "") == "transformer",
            "mi4d works through self-attention, so it needs a Hugging Face transformer.",
        )
        MaskInsertion(self.budget, self.position, self.token).filler(network.tokens.special)

    def prepare(self, run: Training) -> None:
        layer = MaskInsertion(self.budget, self.position, self.token)
        run.layers += [layer] * (self.when != "train")
        run.training_layers += [layer] * (self.when != "test")


@dataclass
class MI4DCollator:
    """A data collator for the Hugging Face `Trainer`: inserts mask tokens into tokenised examples, then pads them."""

    tokenizer: Any
    budget: float = 0.3
    position: Position = "head"
    max_length: int = 512

    def __post_init__(self) -> None:
        convert(self.position, Position, "position")

    def __call__(self, features: Sequence[Mapping[str, Any]]) -> Any:
        layer, rng = MaskInsertion(self.budget, self.position, "mask"), Random(random.getrandbits(64))
        window, filler, rows = min(self.max_length, self.tokenizer.model_max_length), layer.filler(self.tokenizer), []
        for feature in features:
            kept = [at for at, on in enumerate(feature.get("attention_mask", [1] * len(feature["input_ids"]))) if on]
            ids = [int(feature["input_ids"][at]) for at in kept]
            order = layer.layout(ids, self.tokenizer, window, rng)
            row = {"input_ids": [filler if index is None else ids[index] for index in order]}
            if "token_type_ids" in feature:
                row["token_type_ids"] = _segments([int(feature["token_type_ids"][at]) for at in kept], order)
            label = feature.get("labels", feature.get("label"))
            rows.append(row if label is None else row | {"labels": label})
        return self.tokenizer.pad(rows, return_tensors="pt")
