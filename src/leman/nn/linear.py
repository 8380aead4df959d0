"""The linear map inside every layer."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, UninitializedParameter

from leman import ops
from leman.errors import LemanError


class Linear(torch.nn.Module):
    """x Wᵀ + b, for dense or sparse x.

    Args:
        in_channels: -1 takes the width of the first input, or of a loaded `state_dict`.
        weight_initializer: "glorot", or None for that of `torch.nn.Linear`.
    """

    def __init__(
        self, in_channels: int, out_channels: int, bias: bool = True, weight_initializer: str | None = None
    ) -> None:
        super().__init__()
        if weight_initializer not in (None, "glorot"):
            raise LemanError(f"weight_initializer must be 'glorot' or None, not {weight_initializer!r}")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.weight_initializer = weight_initializer
        self.weight: Any = (
            Parameter(torch.empty(out_channels, in_channels)) if in_channels > 0 else UninitializedParameter()
        )
        self.bias = Parameter(torch.zeros(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.in_channels <= 0:
            return
        bound = self.in_channels**-0.5
        if self.weight_initializer == "glorot":
            torch.nn.init.xavier_uniform_(self.weight)
        else:
            torch.nn.init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            torch.nn.init.uniform_(self.bias, -bound, bound)

    def weight_for(self, x: ops.Features) -> Tensor:
        """The weight, once it is known to fit x."""
        self._materialize(x.shape[-1])
        if x.shape[-1] != self.in_channels:
            raise LemanError(f"the layer takes {self.in_channels} features, but x has {x.shape[-1]}")
        return self.weight

    def forward(self, x: ops.Features) -> Tensor:
        return ops.linear(x, self.weight_for(x), self.bias)

    def _materialize(self, in_channels: int) -> None:
        if self.in_channels <= 0:
            self.in_channels = in_channels
            with torch.inference_mode(False):
                self.weight.materialize((self.out_channels, in_channels))
                self.reset_parameters()

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        # A weight that has no shape yet cannot be detached.
        super()._save_to_state_dict(destination, prefix, keep_vars or self.in_channels <= 0)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *arguments: Any) -> None:
        weight = state_dict.get(prefix + "weight")
        if isinstance(weight, UninitializedParameter):
            self.in_channels, self.weight = -1, UninitializedParameter()
            return
        if weight is not None:
            self._materialize(weight.shape[-1])
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, bias={self.bias is not None}"
