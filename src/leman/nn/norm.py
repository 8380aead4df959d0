"""Batch normalisation and ReLU as one layer."""

import torch
from torch import Tensor

from leman import ops


class BatchNormReLU(torch.nn.Module):
    """`BatchNorm1d` followed by `ReLU`. A batch of one row, or of none, uses the running statistics.

    Those are the plain mean of the batches so far until the momentum weighs less, so they carry nothing of
    their starting values, and a model is right after a few steps.
    """

    statistics: Tensor
    batches: Tensor

    def __init__(self, channels: int, momentum: float = 0.1, eps: float = 1e-5) -> None:
        super().__init__()
        self.momentum, self.eps = momentum, eps
        self.weight = torch.nn.Parameter(torch.empty(channels))
        self.bias = torch.nn.Parameter(torch.empty(channels))
        self.register_buffer("statistics", torch.empty(2, channels))
        self.register_buffer("batches", torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for ones in (self.weight, self.statistics[1]):
            torch.nn.init.ones_(ones)
        for zeros in (self.bias, self.statistics[0], self.batches):
            torch.nn.init.zeros_(zeros)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or x.shape[0] < 2:
            return ops.batch_norm_relu(x, self.weight, self.bias, self.statistics.clone(), self.eps)[0]
        out, statistics = ops.batch_norm_relu(x, self.weight, self.bias, None, self.eps)
        self.statistics.lerp_(statistics, self.batches.add_(1).reciprocal().clamp_(min=self.momentum))
        return out
