"""The screen in terms of texts and words."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from random import Random
from typing import Any, TypeVar

import numpy as np
import torch
from torch.nn import functional

from textspar.core.text import fields_of
from textspar.models.classifier import GradientQuery
from textspar.models.fast.screen import Screen, Swap, Trace, Work, quickest_type, together
from textspar.models.fast.stack import extract
from textspar.models.memory import halving
from textspar.models.networks.network import Network, Transformer
from textspar.models.networks.tokens import Tokens

T = TypeVar("T")
_BATCH = 256  # tokens in one product
_CHUNK = 32  # swaps that share one attention
_ORIGINALS, _EDITED = 384 << 20, 64 << 20  # bytes of traces that are kept
_WHOLE_TEXT = 0.75  # in a hint, the weight of the whole text's gradient beside that of the word's place

Change = tuple[int, int, str]
"""The first and last of a view's words, and what takes their place."""


class View:
    """One text as the screen has traced it. It is large, so hold it only while asking about it."""

    def __init__(self, screen: Screen, tokens: Tokens, query: GradientQuery, trace: Trace) -> None:
        self.trace, self.scores, self._table = trace, trace.scores, screen.stack.words
        text = fields_of(query.input)[query.field]
        self._memos = [tokens.later if text[start - 1 : start] == " " else tokens.first for start, _ in query.spans]
        offsets = tokens.offsets(query.input, query.field)
        bounds = np.array([span or (0, 0) for span in offsets]).reshape(-1, 2)
        owned = (np.flatnonzero((bounds[:, 0] < end) & (bounds[:, 1] > start)) for start, end in query.spans)
        self._places = [(int(each[0]), int(each[-1]) + 1) if len(each) else (0, 0) for each in owned]
        self._overall = functional.normalize(trace.gradients[1:-1].sum(0), dim=0)
        self.removals: list[float] = screen.removals(trace, [Swap(*each, ()) for each in self._places]).tolist()

    def swap(self, change: Change) -> Swap:
        first, last, word = change
        start, end = self._places[first]
        if start == end:  # beyond the model's window
            return Swap(0, 0, ())
        return Swap(start, max(end, self._places[last][1]), self._memos[first][word])

    def pieces(self, index: int, word: str) -> tuple[int, ...]:
        """The tokens that a word would be in this place."""
        return self._memos[index][word]

    def hints(self, index: int, words: Sequence[tuple[int, ...]]) -> np.ndarray:
        """To first order, what each word's tokens would add in this place, once the old ones have gone."""
        start, end = self._places[index]
        gradient = self.trace.gradients[start:end].sum(0) / max(end - start, 1)
        gradient += _WHOLE_TEXT * gradient.norm() * self._overall
        ids = torch.from_numpy(np.fromiter(chain.from_iterable(words), np.int64))
        along = (self._table[ids] @ gradient).cpu().numpy()
        counts = np.array([len(word) for word in words])
        return np.bincount(np.repeat(np.arange(len(words)), counts), along, len(words)) / np.sqrt(counts.clip(1))


def _in_batches(start: Callable[..., Work[T]], jobs: Sequence[tuple[Any, ...]], sizes: Sequence[int]) -> list[T]:
    """The result of `start(*job)` for each job, with about `_BATCH` tokens side by side."""
    results: list[T] = []
    total = 0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= _BATCH or end == len(sizes):
            results += halving(lambda batch: together([start(*job) for job in batch]), jobs[len(results) : end])
            total = 0
    return results


class _Traces(dict[Hashable, Trace]):
    """Up to so many bytes. It forgets at random, since the next attack needs the oldest first."""

    def __init__(self, room: int) -> None:
        self._room, self._rng = room, Random(0)

    def keep(self, key: Hashable, trace: Trace) -> None:
        if key not in self:
            self[key] = trace
            self._room -= trace.size
        while self._room < 0:
            self._room += self.pop(self._rng.choice(list(self))).size


class Screener:
    """A search comes back to its best texts, and every threat model starts from the original, so traces are kept."""

    def __init__(self, screen: Screen, tokens: Tokens, usage: Counter[str]) -> None:
        self.screen, self.tokens, self.usage = screen, tokens, usage
        self._originals, self._edited = _Traces(_ORIGINALS), _Traces(_EDITED)

    def views(self, queries: Sequence[GradientQuery]) -> list[View]:
        rows = self.tokens.exact([query.input for query in queries])
        jobs = [(row, query.rising, query.falling) for query, row in zip(queries, rows, strict=True)]
        traces = {job: trace for job in jobs if (trace := self._originals.get(job) or self._edited.get(job))}
        missing = [job for job in dict.fromkeys(jobs) if job not in traces]
        sizes = [len(row.ids) for row, _, _ in missing]
        self.usage.update(gradients=len(missing), gradient_tokens=sum(sizes))
        traces.update(zip(missing, _in_batches(self.screen.trace, missing, sizes), strict=True))
        for query, job in zip(queries, jobs, strict=True):
            (self._originals if query.unedited else self._edited).keep(job, traces[job])
        return [View(self.screen, self.tokens, query, traces[job]) for query, job in zip(queries, jobs, strict=True)]

    def gains(self, asked: Sequence[tuple[View, Sequence[Change]]]) -> list[list[float]]:
        """For each view, how far each change would raise the margin."""
        chunks = [
            (view.trace, [view.swap(change) for change in changes[start : start + _CHUNK]])
            for view, changes in asked
            for start in range(0, len(changes), _CHUNK)
        ]
        sizes = [sum(len(swap.ids) for swap in swaps) for _, swaps in chunks]
        self.usage.update(screened_edits=sum(len(swaps) for _, swaps in chunks), screened_tokens=sum(sizes))
        gains = map(float, chain.from_iterable(_in_batches(self.screen.gains, chunks, sizes)))
        return [[next(gains) for _ in changes] for _, changes in asked]


def screener_for(network: Network, quick: bool, usage: Counter[str]) -> Screener | None:
    """None for an architecture that the screen does not know. If `quick`, its products may be in 8 bits."""
    if not isinstance(network, Transformer) or network.model.dtype != torch.float32:
        return None
    head, stack = network.fast_head(), extract(network.model.base_model)
    if head is None or stack is None:
        return None
    dtype = quickest_type(network.device) if quick else torch.float32
    return Screener(Screen(stack, head, dtype), network.tokens, usage)
