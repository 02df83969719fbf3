"""Runs one form of a model over many token sequences, in length-sorted batches."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch

from textspar.models.memory import out_of_memory
from textspar.models.networks.tokens import Batch, Encoded, cut_batches

Forward = Callable[[Batch, np.ndarray], torch.Tensor]
"""From a batch and positions [rows, picked] to outputs [rows, picked, width]."""


def batch_tokens(device: torch.device) -> int:
    return 1024 if device.type == "cpu" else 65536


@dataclass
class Runner:
    name: str
    forward: Forward
    pad: int
    batch_tokens: int  # halved whenever memory runs out
    workers: int = 0  # threads that share the batches, for a back end to which padding costs next to nothing
    head: Callable[[torch.Tensor], torch.Tensor] | None = None  # applied once, to all outputs together
    tolerance: float = 0.0  # how far an output may be from the exact one

    def __call__(self, rows: Sequence[Encoded], at: Sequence[Sequence[int]] | None = None) -> torch.Tensor:
        """One output for each position asked for, by default each row's first. It stays on the model's device."""
        at = at or [(0,)] * len(rows)
        lengths = [len(row.ids) for row in rows]
        while True:
            try:
                return self._run(rows, at, lengths)
            except Exception as error:
                if not out_of_memory(error) or self.batch_tokens <= min(lengths):
                    raise
                self.batch_tokens = min(self.batch_tokens, sum(lengths)) // 2

    def _even_batches(self, lengths: list[int], workers: int) -> list[list[int]]:
        """As many tokens in each batch, and as many batches for each worker, so that the workers end together."""
        order = np.argsort(lengths, kind="stable")[::-1]
        ends = np.cumsum(np.array(lengths)[order])
        count = workers * -(-ends[-1] // (self.batch_tokens * workers))
        parts = np.split(order, np.searchsorted(ends, ends[-1] * np.arange(1, count) / count, "right"))
        return [part.tolist() for part in parts if len(part)]

    def _run(self, rows: Sequence[Encoded], at: Sequence[Sequence[int]], lengths: list[int]) -> torch.Tensor:
        def run(indices: list[int]) -> torch.Tensor:
            most = max(len(at[i]) for i in indices)
            picked = np.array([[*at[i], *[0] * (most - len(at[i]))] for i in indices], np.int64)
            with torch.inference_mode():
                return self.forward(Batch.of([rows[i] for i in indices], self.pad), picked)

        workers = min(self.workers, torch.get_num_threads())  # a forked copy of this process has one thread
        batches = self._even_batches(lengths, workers) if workers else list(cut_batches(lengths, self.batch_tokens))
        if workers > 1 and len(batches) > 1:
            pool = ThreadPoolExecutor(workers)
            try:
                outputs = list(pool.map(run, batches))
            finally:
                pool.shutdown(cancel_futures=True)
        else:
            outputs = [run(batch) for batch in batches]
        starts = [0] * len(rows)
        offsets = accumulate((output.shape[0] * output.shape[1] for output in outputs), initial=0)
        for batch, output, offset in zip(batches, outputs, offsets, strict=False):
            for place, index in enumerate(batch):
                starts[index] = offset + place * output.shape[1]
        order = [start + k for start, wanted in zip(starts, at, strict=True) for k in range(len(wanted))]
        with torch.inference_mode():
            joined = torch.cat([output.flatten(0, 1) for output in outputs])[order].float()
            return self.head(joined) if self.head else joined
