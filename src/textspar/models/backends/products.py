"""Matrix products for the screen: quick, approximate, and shared by texts that are worked on side by side."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import torch

T = TypeVar("T")


class Product:
    """x @ weight.T + bias. In 8 bits each token has its own scale, so its result does not depend on the batch."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, dtype: torch.dtype) -> None:
        self.bias = weight.new_zeros(len(weight)) if bias is None else bias
        if dtype == torch.int8:
            self.scale = weight.abs().amax(1).clamp(min=1e-12) / 127
            weight = (weight / self.scale[:, None]).round_()
        self.weight = weight.to(dtype).T.contiguous() if dtype == torch.int8 else weight.to(dtype).T

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        if self.weight.dtype != torch.int8:
            return (x.to(self.weight.dtype) @ self.weight).float().add_(self.bias)
        step = torch.maximum(x.amax(1, keepdim=True), -x.amin(1, keepdim=True)).clamp_(min=1e-20) / 127
        whole = torch._int_mm((x / step).round_().to(torch.int8), self.weight)
        result = whole.float().mul_(step)
        return torch.addcmul(self.bias, result, self.scale, out=result)


def quickest_type(device: torch.device) -> torch.dtype:
    """PyTorch's 8-bit product is quick only on processors with VNNI."""
    vnni = device.type == "cpu" and getattr(torch.cpu, "_is_vnni_supported", bool)()
    return torch.int8 if vnni else torch.float32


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
