"""FreeLB++ (Li et al. 2021): train on embeddings that climb the loss for many steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textspar.training.defenses.base import Defense, Step, Training, require_positive

if TYPE_CHECKING:
    from torch import Tensor

_BERT_NORM = 1.4  # the mean length of BERT-base's word embeddings, for which the published sizes were chosen


@dataclass
class FreeLB(Defense):
    """Train on embeddings perturbed by many unbounded ascent steps (Li et al. 2021). Costs `steps` passes."""

    name = "freelb++"
    needs_embeddings = True
    steps: int = 10
    step_size: float = 0.03
    start: float = 0.05
    bound: float = 0.0  # 0: none. Above 0 this is plain FreeLB
    rescale: bool = True  # by the length of this model's embeddings

    def __post_init__(self) -> None:
        require_positive(self, "steps")

    def prepare(self, run: Training) -> None:
        length = run.network.embedding.weight.detach().norm(dim=1).mean().item()
        self._scale = length / _BERT_NORM if self.rescale else 1.0

    def ascend(
        self, run: Training, step: Step, descend: "Callable[[Tensor, Tensor], tuple[float, Tensor]]"
    ) -> list[float]:
        """`descend(embeddings, delta)` back-propagates one step, and gives its loss and its gradient for delta."""
        import torch

        network = run.network
        mask = torch.from_numpy(step.batch.mask).to(network.device)[..., None]
        width = network.embedding.embedding_dim
        delta = (2 * torch.rand(*step.batch.ids.shape, width, device=network.device) - 1) * mask
        delta *= self.start * self._scale / (mask.sum(1, keepdim=True).clamp(min=1) * width).sqrt()
        losses = []
        for _ in range(self.steps):
            delta.requires_grad_()
            loss, slope = descend(network.embed(step.batch) + delta, delta)
            losses.append(loss)
            delta = delta.detach() + self.step_size * self._scale * slope / slope.norm(dim=(1, 2), keepdim=True).clamp(
                min=1e-8
            )
            if self.bound:
                delta *= (self.bound * self._scale / delta.norm(dim=(1, 2), keepdim=True)).clamp(max=1)
        return losses

    def inner_losses(self, run: Training, step: Step) -> list[float]:
        def descend(embedded: "Tensor", delta: "Tensor") -> "tuple[float, Tensor]":
            loss = run.losses(run.network(step.batch, embedded), step.labels).mean()
            (loss / self.steps).backward()
            assert delta.grad is not None
            return loss.item(), delta.grad

        return self.ascend(run, step, descend)

    def backward(self, run: Training, step: Step) -> float:
        return sum(self.inner_losses(run, step)) / self.steps
