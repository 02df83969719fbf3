"""How likely a language model is to go on from a prompt with each of a few answers. All are token ids here."""

import copy
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch
import transformers

Ids = tuple[int, ...]
_BATCH_TOKENS = 4096


def _by_length(rows: Sequence[Ids], copies: int = 1) -> Iterator[list[int]]:
    """Batches of rows of one length, which need no padding and so suit any architecture."""
    for length in sorted(set(map(len, rows))):
        alike = [index for index, row in enumerate(rows) if len(row) == length]
        size = max(1, _BATCH_TOKENS // max(length * copies, 1))
        yield from (alike[at : at + size] for at in range(0, len(alike), size))


class _Read(NamedTuple):
    """Rows that the model has read, and its memory of them."""

    ids: torch.Tensor
    cache: Any


class Causal:
    """Reads the start that all prompts share once, and each prompt once for all the answers."""

    def __init__(self, model: Any, answers: Sequence[Ids], samples: Sequence[Ids], usage: Counter[str]) -> None:
        self.model, self.answers, self.usage = model, answers, usage
        takes = inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"
        self._trims = "logits_to_keep" in takes
        shared = next((at for at, ids in enumerate(zip(*samples, strict=False)) if len(set(ids)) > 1), 0)
        self._start = samples[0][: max(shared - 1, 0)]  # its last token may join the text's first
        self._nothing = self._after_start = _Read(self._tensor([()]), None)
        self.remembers = False
        plain = self(samples)
        with suppress(Exception):  # some architectures cannot go on from a cache, each in its own way
            self.remembers = True
            if self._start:
                self._after_start = self._read(self._nothing, [0], self._tensor([self._start]), 1)[1]
            if torch.allclose(self(samples), plain, rtol=16 * torch.finfo(model.dtype).eps, atol=1e-3):
                return
        self.remembers, self._after_start = False, self._nothing

    def _tensor(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return torch.tensor(rows, dtype=torch.long, device=self.model.device)

    @torch.no_grad()
    def _read(self, before: _Read, which: list[int], more: torch.Tensor, kept: int) -> tuple[torch.Tensor, _Read]:
        """Go on from those rows of `before`. Gives the log-probabilities after each of the last `kept` tokens."""
        ids, cache = torch.cat([before.ids[which], more], 1), copy.deepcopy(before.cache)
        options: dict[str, object] = {"logits_to_keep": kept} if self._trims else {}
        if cache is not None:
            cache.reorder_cache(self._tensor([which])[0])
            options[self._cache_name] = cache
        fed = ids if cache is None else more
        self.usage["forward_tokens"] += fed.numel()
        output = self.model(input_ids=fed, attention_mask=torch.ones_like(ids), use_cache=self.remembers, **options)
        cache = next((each for each in output.values() if isinstance(each, transformers.Cache)), None)
        return output.logits[:, -kept:].float().log_softmax(-1), _Read(ids, cache if self.remembers else None)

    def __call__(self, prompts: Sequence[Ids]) -> torch.Tensor:
        scores = torch.zeros(len(prompts), len(self.answers))
        for batch in _by_length(prompts):
            rows, size = [prompts[index] for index in batch], self._after_start.ids.shape[1]
            shares = all(row[:size] == self._start[:size] and len(row) > size for row in rows)
            rest = self._tensor([row[size * shares :] for row in rows])
            first, read = self._read(self._after_start if shares else self._nothing, [0] * len(rows), rest, 1)
            scores[batch] = (first[:, 0, [answer[0] for answer in self.answers]] + self._later_tokens(read)).cpu()
        return scores

    def _later_tokens(self, read: _Read) -> torch.Tensor:
        count = len(read.ids)
        totals = torch.zeros(count, len(self.answers), device=read.ids.device)
        for index, answer in enumerate(self.answers):
            if later := len(answer) - 1:
                chances, _ = self._read(read, list(range(count)), self._tensor([answer[:-1]] * count), later)
                totals[:, index] = chances[:, range(later), list(answer[1:])].sum(1)
        return totals


class SequenceToSequence:
    """Encodes each prompt once for all the answers. No start can be shared: each token is read with all the others."""

    def __init__(self, model: Any, answers: Sequence[Ids], usage: Counter[str]) -> None:
        self.model, self.usage = model, usage
        rows = [torch.tensor(answer, device=model.device) for answer in answers]
        self._answers = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)

    @torch.no_grad()
    def __call__(self, prompts: Sequence[Ids]) -> torch.Tensor:
        count = len(self._answers)
        scores = torch.zeros(len(prompts), count)
        for batch in _by_length(prompts, count):
            ids = torch.tensor([prompts[index] for index in batch], device=self.model.device)
            self.usage["forward_tokens"] += ids.numel()
            states = self.model.get_encoder()(input_ids=ids).last_hidden_state.repeat_interleave(count, 0)
            wanted = self._answers.repeat(len(batch), 1)
            encoded = transformers.modeling_outputs.BaseModelOutput(last_hidden_state=states)
            logits = self.model(encoder_outputs=encoded, labels=wanted, use_cache=False).logits.float()
            losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="none")
            scores[batch] = -losses.view(len(batch), count, -1).sum(-1).cpu()
        return scores
