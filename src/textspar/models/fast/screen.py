"""Estimates what replacing a word does to a BERT-like classifier, from the tokens of the new word alone.

One pass forward and one back give, at every layer, each token's query, key and value, and the gradient of the margin
with respect to the token's attention output. A new word then runs through the layers by itself, attending to the stored
keys and values. Its own keys and values change every other token's attention output. That change is computed exactly,
and multiplied by the gradients. docs/attacks.md gives the reasons.

Two short cuts nearly halve the cost, for a little accuracy. The first third of the layers joins a word's pieces into
its meaning, so the mean of a few goes through the rest as one. And the last feed-forward block that a word could pass
is left out.
"""

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textspar.models.fast.stack import Affine, Block, Stack
from textspar.models.networks.tokens import Encoded

T = TypeVar("T")
_POOLED = 8  # tokens, at most, for which one stands


def _has_vnni() -> bool:
    return bool(getattr(torch.cpu, "_is_vnni_supported", bool)())


def quickest_type(device: torch.device) -> torch.dtype:
    """PyTorch's 8-bit products are quick only on x86 processors."""
    x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return torch.int8 if x86 and torch.backends.mkldnn.is_available() else torch.float32


class Product:
    """x @ weight.T + bias. In 8 bits each token has its own scale, so its result does not depend on the batch."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, dtype: torch.dtype) -> None:
        self.bias = weight.new_zeros(len(weight)) if bias is None else bias
        self.dtype, self.packs = dtype, dtype == torch.int8 and not _has_vnni()
        if dtype != torch.int8:
            self.weight = weight.to(dtype).T
            return
        # Without VNNI only oneDNN's product is quick, and its 16-bit sums overflow on weights of 8 bits.
        self.scale = weight.abs().amax(1).clamp(min=1e-12) / (63 if self.packs else 127)
        whole = (weight / self.scale[:, None]).round_().to(dtype)
        self.weight = torch.ops.onednn.qlinear_prepack(whole.contiguous(), None) if self.packs else whole.T.contiguous()
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        if self.dtype != torch.int8:
            return (x.to(self.dtype) @ self.weight).float().add_(self.bias)
        if not len(x):
            return x.new_zeros(0, len(self.bias))
        step = torch.maximum(x.amax(1, keepdim=True), -x.amin(1, keepdim=True)).clamp_(min=1e-20) / 127
        if self.packs:
            rounded = (x / step).add_(128.5).to(torch.uint8)
            result = torch.ops.onednn.qlinear_pointwise(
                rounded, 1.0, 128, self.weight, self.scale, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
            )
            return torch.addcmul(self.bias, result, step, out=result)
        result = torch._int_mm((x / step).round_().to(torch.int8), self.weight).float().mul_(step)
        return torch.addcmul(self.bias, result, self.scale, out=result)


Tensors = tuple[torch.Tensor, ...]
Work = Generator[tuple[Callable[..., Tensors], Tensors], Tensors, T]
"""A computation on one text. It yields each step that treats every token by itself, with that step's arguments."""


def together(jobs: Sequence[Work[T]]) -> list[T]:
    """Run jobs that take the same steps in the same order, each step once for all of them."""
    results: list[T] = []
    with torch.no_grad():
        asked = [next(job) for job in jobs]
        while asked:
            step, arguments = asked[0][0], [each for _, each in asked]
            sizes = [len(each[0]) for each in arguments]
            answers = zip(
                *(each.split(sizes) for each in step(*map(torch.cat, zip(*arguments, strict=True)))), strict=True
            )
            asked = []
            for job, answer in zip(jobs, answers, strict=True):
                try:
                    asked.append(job.send(answer))
                except StopIteration as end:
                    results.append(end.value)
    return results


class Swap(NamedTuple):
    """The tokens from `start` to `end` give way to these."""

    start: int
    end: int
    ids: tuple[int, ...]


class _Attention(NamedTuple):
    """One layer's, as [heads, tokens, ...]."""

    asking: Tensor  # queries, then gradients
    keys: Tensor
    values: Tensor
    log_total: Tensor  # of the softmax
    present: Tensor  # the gradient times the token's present attention output


class Trace(NamedTuple):
    """What is kept of one text: about 75 kB a token for DistilBERT."""

    row: Encoded
    scores: np.ndarray
    layers: list[_Attention]
    gradients: Tensor  # with respect to each token's embedding

    @property
    def size(self) -> int:
        """In bytes."""
        return self.gradients.nbytes + sum(each.nbytes for layer in self.layers for each in layer)


class _ScreenLayer:
    """The steps of a layer that treat every token by itself, forward and back."""

    def __init__(self, block: Block, eps: float, dtype: torch.dtype, skipped: bool) -> None:
        """If its feed-forward block is `skipped`, only the traced text goes through that, and no gradient."""
        joined = Affine(*(torch.cat(parts) for parts in zip(block.query, block.key, block.value, strict=True)))
        self.block, self.eps, self.skipped = block, eps, skipped
        self._heads, self._out, self._up, self._down = (
            Product(*weights, dtype) for weights in (joined, block.out, block.up, block.down)
        )
        self._back_value, self._back_out, self._back_up, self._back_down = (
            Product(weights.weight.T, None, dtype) for weights in (block.value, block.out, block.up, block.down)
        )

    def heads(self, x: Tensor) -> Tensors:
        return (self._heads(x),)

    def feed(self, x: Tensor, read: Tensor) -> Tensors:
        """The rest of the layer after its attention, and then what `back_feed` needs."""
        x, first = _norm(self._out(read).add_(x), self.block.attention_norm, self.eps)
        wide = self._up(x)
        x, second = _norm(self._down(functional.gelu(wide)).add_(x), self.block.feed_norm, self.eps)
        return x, first, wide, second

    def feed_new(self, x: Tensor, read: Tensor) -> Tensors:
        """As `feed`, for the tokens of new words."""
        if not self.skipped:
            return self.feed(x, read)[:1]
        x, _ = _norm(self._out(read).add_(x), self.block.attention_norm, self.eps)
        return _norm(x, self.block.feed_norm, self.eps)[:1]

    def back_feed(self, gradient: Tensor, first: Tensor, wide: Tensor, second: Tensor) -> Tensors:
        """The gradients with respect to the two arguments of `feed`."""
        gradient = _back_norm(gradient, self.block.feed_norm, second)
        if not self.skipped:
            gradient += self._back_up(torch.ops.aten.gelu_backward(self._back_down(gradient), wide))
        gradient = _back_norm(gradient, self.block.attention_norm, first)
        return gradient, self._back_out(gradient)

    def back_values(self, gradient: Tensor) -> Tensors:
        return (self._back_value(gradient),)


class Screen:
    def __init__(self, stack: Stack, head: Callable[[Tensor], Tensor], dtype: torch.dtype) -> None:
        self.stack, self.head, self.device = stack, head, stack.words.device
        depth = len(stack.blocks)
        self.pooled_from = max(depth // 3, 2)  # a layer
        self.layers = [
            _ScreenLayer(block, stack.eps, dtype, skipped=self.pooled_from < index == depth - 2)
            for index, block in enumerate(stack.blocks)
        ]

    def _embedded(self, ids: Sequence[int], places: Sequence[int], types: Sequence[int]) -> tuple[Tensor, Tensor]:
        stack = self.stack
        index = torch.from_numpy(np.array([ids, places, types], np.int64)).to(self.device)
        x = stack.words[index[0]] + stack.positions[index[1].clamp(max=len(stack.positions) - 1)]
        return _norm(x if stack.types is None else x + stack.types[index[2]], stack.norm, stack.eps)

    def _split(self, x: Tensor) -> Tensor:
        """From [tokens, parts x width] to [parts, heads, tokens, width of a head]."""
        size = self.stack.words.shape[1] // self.stack.heads
        return x.unflatten(1, (-1, self.stack.heads, size)).permute(1, 2, 0, 3)

    def trace(self, row: Encoded, rising: int, falling: int) -> Work[Trace]:
        """The gradients hold attention weights and the norms' factors fixed, which suits changes as large as a word."""
        count = len(row.ids)
        x, factor = self._embedded(row.ids, range(count), row.types or [0] * count)
        kept = []
        for layer in self.layers:
            queries, keys, values = (each.contiguous() for each in self._split(*(yield layer.heads, (x,))))
            if layer is self.layers[-1]:  # only the class token goes on
                x, queries = x[:1], queries[:, :1]
            queries = queries * queries.shape[2] ** -0.5
            logits = queries @ keys.mT
            weights = logits.softmax(2)
            log_total = logits.amax(2, keepdim=True) - weights.amax(2, keepdim=True).log()
            read = weights @ values
            x, *back = yield layer.feed, (x, _joined(read))
            kept.append((queries, keys, values, weights, log_total, read, back))
        with torch.enable_grad():
            x = x.clone().requires_grad_()
            (scores,) = self.head(x)
            padded = functional.pad(scores, (0, 1))  # for NO_CLASS
            (gradient,) = torch.autograd.grad(padded[rising] - padded[falling], x)
        layers = []
        for layer in reversed(self.layers):
            queries, keys, values, weights, log_total, read, back = kept.pop()
            gradient, along = yield layer.back_feed, (gradient, *back)
            (along,) = self._split(along)
            present = (along * read).sum(2, keepdim=True)
            layers.append(_Attention(torch.stack([queries, along]), keys, values, log_total, present))
            (below,) = yield layer.back_values, (_joined(weights.mT @ along),)
            below[: len(gradient)] += gradient
            gradient = below
        gradients = _back_norm(gradient, self.stack.norm, factor)
        return Trace(row, scores.detach().cpu().double().numpy(), layers[::-1], gradients)

    def removals(self, trace: Trace, swaps: Sequence[Swap]) -> np.ndarray:
        """The gain of taking each swap's old tokens away, which needs no pass at all."""
        gone = self._gone(trace, swaps)
        gains = [_gains(layer, layer.keys, layer.values, -gone.T.float(), gone) for layer in trace.layers]
        return torch.stack(gains).sum(0).cpu().numpy()

    def gains(self, trace: Trace, swaps: Sequence[Swap]) -> Work[np.ndarray]:
        """How far each swap, made alone, would raise the margin."""
        gone = self._gone(trace, swaps)
        owners = [index for index, swap in enumerate(swaps) for _ in swap.ids]
        x, _ = self._embedded(
            [each for swap in swaps for each in swap.ids],
            [swap.start + at for swap in swaps for at in range(len(swap.ids))],
            [trace.row.types[swaps[index].start] if trace.row.types else 0 for index in owners],
        )
        owner = torch.tensor(owners, dtype=torch.long, device=self.device)
        old = gone.any(0).nonzero()[:, 0]
        hidden, signs = _masks(gone, old, owner, torch.ones_like(x[:, 0]))
        total = torch.zeros(len(swaps), device=self.device)
        for index, (layer, kept) in enumerate(zip(self.layers, trace.layers, strict=True)):
            if index == self.pooled_from:
                x, owner, counts = _pooled(x, swaps)
                hidden, signs = _masks(gone, old, owner, counts)
            queries, keys, values = self._split(*(yield layer.heads, (x,)))
            changed = torch.cat([kept.keys[:, old], keys], 1), torch.cat([kept.values[:, old], values], 1)
            total += _gains(kept, *changed, signs, gone)
            if layer is not self.layers[-1]:
                seen = torch.cat([kept.keys, keys], 1)[None], torch.cat([kept.values, values], 1)[None]
                (read,) = functional.scaled_dot_product_attention(queries[None], *seen, hidden)
                (x,) = yield layer.feed_new, (x, _joined(read))
        return total.cpu().numpy()

    def _gone(self, trace: Trace, swaps: Sequence[Swap]) -> Tensor:
        """[swaps, tokens]: whether the swap takes the token away."""
        bounds = torch.tensor([swap[:2] for swap in swaps], device=self.device)
        places = torch.arange(len(trace.row.ids), device=self.device)
        return (bounds[:, :1] <= places) & (places < bounds[:, 1:])


def _pooled(x: Tensor, swaps: Sequence[Swap]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean of each swap's tokens, or of each run of a long one's; with its swap, and for how many it stands."""
    runs = [
        (index, min(_POOLED, len(swap.ids) - start))
        for index, swap in enumerate(swaps)
        for start in range(0, len(swap.ids), _POOLED)
    ]
    owner, counts = torch.tensor(runs, dtype=torch.long, device=x.device).reshape(-1, 2).T
    shares = torch.diag(1 / counts).repeat_interleave(counts, 1)
    return shares @ x, owner, counts.float()


def _masks(gone: Tensor, old: Tensor, owner: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """What to add to the new tokens' attention logits, so that each sees its own swap alone; and `_gains`' signs."""
    hidden = torch.cat(
        [torch.where(gone[owner], -1e9, 0.0), torch.where(owner[:, None] != owner, -1e9, counts.log())], 1
    )
    added = (owner[:, None] == torch.arange(len(gone), device=gone.device)) * counts[:, None]
    return hidden, torch.cat([-gone.T[old].float(), added])


def _joined(heads: Tensor) -> Tensor:
    return heads.transpose(0, 1).flatten(1)


def _norm(x: Tensor, weights: Affine, eps: float) -> tuple[Tensor, Tensor]:
    """The result, and the factor by which each token was scaled."""
    normed, _, factor = torch.native_layer_norm(x, x.shape[-1:], *weights, eps)
    return normed, factor


def _back_norm(gradient: Tensor, weights: Affine, factor: Tensor) -> Tensor:
    gradient = gradient * weights.weight
    return (gradient - gradient.mean(1, keepdim=True)).mul_(factor)


def _gains(layer: _Attention, keys: Tensor, values: Tensor, signs: Tensor, gone: Tensor) -> Tensor:
    """One layer's share of each swap's gain. `signs` is [tokens, swaps]: how many come, or -1 if the token goes."""
    queries, gradients = layer.asking
    weights = (queries @ keys.mT).sub_(layer.log_total).clamp_(-40, 10).exp_()
    pulls = (gradients @ values.mT).sub_(layer.present).mul_(weights)
    moved = (pulls @ signs).div_((weights @ signs).add_(1).clamp_(min=1e-2)).sum(0)
    return moved.masked_fill_(gone.T[: len(moved)], 0).sum(0)
