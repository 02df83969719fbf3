"""The stochastic layer of the Information Bottleneck defense."""

import torch
from torch import nn


class Bottleneck(nn.Module):
    """Stands in for a network's last linear layer. It samples only in training."""

    def __init__(self, replaced: nn.Linear, width: int) -> None:
        super().__init__()
        size = replaced.in_features
        self.mix, self.spread = nn.Linear(size, size), nn.Linear(size, 2 * width)
        self.dropout, self.classify = nn.Dropout(0.1), nn.Linear(width, replaced.out_features)
        self.prior_mean, self.prior_log_scale = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(width))
        self.divergence = torch.zeros(())  # of the latest batch

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        mean, raw = self.spread(self.mix(x)).float().chunk(2, -1)
        if not self.training:
            return self.classify(mean)
        scale = nn.functional.softplus(raw) + 1e-8
        posterior = torch.distributions.Normal(mean, scale, validate_args=False)  # the loop reports a NaN
        prior = torch.distributions.Normal(self.prior_mean, self.prior_log_scale.exp(), validate_args=False)
        self.divergence = torch.distributions.kl_divergence(posterior, prior).mean()
        return self.classify(self.dropout(posterior.rsample()))

    def folded(self) -> nn.Linear:
        """Predicting from the mean, the three layers are one linear map."""
        linear = nn.Linear(self.mix.in_features, self.classify.out_features, device=self.mix.weight.device)
        with torch.no_grad():
            linear.weight.copy_(self.classify.weight @ self.spread.weight.chunk(2)[0] @ self.mix.weight)
            linear.bias.copy_(self.eval()(torch.zeros_like(self.mix.bias)))
        return linear
