"""MI4D's layer: mask tokens go into every text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

from textspar.core.specs import require
from textspar.layers.base import TokenLayer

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
        return row._replace(ids=ids, types=tuple(segments(row.types, order)) if row.types else ())


def segments(types: Sequence[int], order: list[int | None]) -> list[int]:
    """An inserted token belongs to the segment of the token before it."""
    result: list[int] = []
    for index in order:
        result.append(types[index] if index is not None else result[-1] if result else 0)
    return result
