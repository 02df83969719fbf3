"""A PyTorch network as a classifier: a cache on token ids, fast arithmetic for searches, and gradients."""

import copy
import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
import torch

from textspar.core.cache import Cache
from textspar.core.text import Input, fields_of
from textspar.models.classifier import Gradient, GradientQuery, Seeds, Whitebox
from textspar.models.fast import choice
from textspar.models.fast.screener import Screener, screener_for
from textspar.models.hub import weights_digest, without_cudnn
from textspar.models.memory import halving
from textspar.models.networks.network import Network, Transformer
from textspar.models.networks.runner import Runner, batch_tokens
from textspar.models.networks.tokens import Batch, Encoded, cut_batches

_CACHED = 50_000  # token sequences
_SLICE = 2048  # texts tokenised at a time; a GPU works on one slice while the next is tokenised


class NeuralClassifier(Whitebox):
    """Its cache and fast back end hold for the weights it was made with: after training, make a new one."""

    def __init__(self, network: Network, name: str, fast: bool = True) -> None:
        super().__init__(network.labels, name)
        self.network, self.tokens, self._may_be_fast = network.eval(), network.tokens, fast
        self.rule = network.rule
        self.has_gradient = self.tokens.tokenizer.is_fast and network.takes_embeddings
        self.costly = isinstance(network, Transformer) and network.device.type == "cpu"
        size = batch_tokens(network.device) * (1 if isinstance(network, Transformer) else 8)
        self.exact = Runner("exact", lambda batch, _: network(batch)[:, None], self.tokens.pad, size)
        self._own = replace(self.exact, forward=lambda batch, _: network.own_logits(batch)[:, None])
        self.reads_pairs = False  # the fast back end is checked on the kind of input that the model is given
        self._cache: Cache[bytes, np.ndarray] = Cache(_CACHED)

    def __getstate__(self) -> dict[str, object]:
        """Another process, such as a Ray worker, chooses its own back end."""
        return {key: value for key, value in vars(self).items() if key not in ("fast", "_screener")}

    def at_precision(self, fast: bool) -> Whitebox:
        if fast == self._may_be_fast:
            return self
        other = copy.copy(self)  # without the back end: see __getstate__
        other._may_be_fast, other._cache, other.usage, other.notes = fast, Cache(_CACHED), Counter(), []
        return other

    def in_float32(self) -> "NeuralClassifier":
        """The same weights, widened if they have 16 bits. The caller's own model stays as it is."""
        if all(weight.dtype == torch.float32 for weight in self.network.parameters()):
            return self
        network = copy.deepcopy(self.network, {id(self.tokens): self.tokens}).float()
        other = NeuralClassifier(network, self.name, self._may_be_fast)
        other.labels, other.rule = self.labels, self.rule
        return other

    @cached_property
    def fast(self) -> Runner:
        if not self._may_be_fast:
            return self.exact
        runner, reason = choice.for_classifier(self.network, self.exact, self.reads_pairs)
        if reason:
            self.notes.append(f"The model runs at full precision: {reason}.")
        return runner

    @cached_property
    def _screener(self) -> Screener | None:
        return screener_for(self.network, self.fast is not self.exact, self.usage) if self.has_gradient else None

    def screener(self) -> Screener | None:
        return self._screener

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        self.reads_pairs = not isinstance(inputs[0], str)
        return self._run(self._own, self.tokens.exact(inputs))

    def scores_of(self, rows: Sequence[Encoded]) -> np.ndarray:
        return self._run(self.exact, rows)

    def _run(self, runner: Runner, rows: Sequence[Encoded]) -> np.ndarray:
        self.usage.update(exact_rows=len(rows), exact_tokens=sum(len(row.ids) for row in rows))
        with without_cudnn():
            return runner(rows).cpu().double().numpy()

    def approximate_scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.approximate_scores_of(len(inputs), lambda part: self.tokens.quick(inputs[part]))

    def approximate_scores_of(self, count: int, encode: Callable[[slice], list[Encoded]]) -> np.ndarray:
        keys: list[bytes] = []
        known: dict[bytes, np.ndarray | None] = {}
        running = []
        for start in range(0, count, _SLICE):
            fresh = {}
            for row in encode(slice(start, start + _SLICE)):
                key = hashlib.blake2b(array("i", row.ids + row.types), digest_size=12).digest()
                keys.append(key)
                if key not in known:
                    known[key] = self._cache.get(key)
                    if known[key] is None:
                        fresh[key] = row
            if fresh:
                self.usage.update(forward_rows=len(fresh), forward_tokens=sum(len(row.ids) for row in fresh.values()))
                with without_cudnn():
                    running.append((list(fresh), self.fast(list(fresh.values()))))
        for fresh_keys, output in running:
            for key, scores in zip(fresh_keys, output.cpu().double().numpy(), strict=True):
                known[key] = self._cache[key] = scores
        return np.array([known[key] for key in keys])

    def tolerance(self) -> float:
        return self.fast.tolerance

    def backend(self) -> str:
        return self.fast.name

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        return self.tokens.read_span(value, field)

    def identity(self) -> dict[str, object]:
        return {
            "kind": self.network.kind,
            "weights": weights_digest(self.network),
            "tokenizer": self.tokens.digest,
            "window": self.tokens.window,
        }

    def gradients(self, queries: Sequence[GradientQuery]) -> list[Gradient]:
        self.usage["gradients"] += len(queries)
        rows = self.tokens.exact([query.input for query in queries])
        table = self.network.embedding.weight.detach()

        def of_batch(indices: Sequence[int]) -> list[Gradient]:
            batch = Batch.of([rows[i] for i in indices], self.tokens.pad)
            with torch.enable_grad():
                embedded = self.network.embed(batch).detach().requires_grad_()
                logits = torch.nn.functional.pad(self.network(batch, embedded), (0, 1))  # for NO_CLASS
                gaps = [z[queries[i].rising] - z[queries[i].falling] for z, i in zip(logits, indices, strict=True)]
                (gradients,) = torch.autograd.grad(torch.stack(gaps).sum(), embedded)
            return [
                self._by_word(queries[i], rows[i], gradient, table)
                for i, gradient in zip(indices, gradients, strict=True)
            ]

        found: dict[int, Gradient] = {}
        for indices in cut_batches([len(row.ids) for row in rows], min(self.exact.batch_tokens, 8192)):
            found.update(zip(indices, halving(of_batch, indices), strict=True))
        return [found[index] for index in range(len(queries))]

    def _by_word(self, query: GradientQuery, row: Encoded, gradient: torch.Tensor, table: torch.Tensor) -> Gradient:
        text = fields_of(query.input)[query.field]
        bounds = np.array([span or (0, 0) for span in self.tokens.offsets(query.input, query.field)]).reshape(-1, 2)
        result = Gradient([], [], [])
        for (start, end), options in zip(query.spans, query.options, strict=True):
            owned = np.flatnonzero((bounds[:, 0] < end) & (bounds[:, 1] > start))
            mean = gradient[owned].sum(0) / max(len(owned), 1)
            result.sizes.append(float(mean.abs().sum()))
            memo = self.tokens.later if text[start - 1 : start] == " " else self.tokens.first
            result.tokens.append([memo[word] for word in options])
            pieces = [tuple(row.ids[i] for i in owned), *result.tokens[-1]]
            counts = np.array([len(ids) for ids in pieces])
            along = (table[list(chain.from_iterable(pieces))] @ mean).float().cpu().numpy()
            sums = np.bincount(np.repeat(np.arange(len(pieces)), counts), along, len(pieces))
            totals = sums / np.sqrt(counts.clip(1))  # for a word of several pieces, between their mean and their sum
            result.gains.append(totals[1:] - totals[0])
        return result
