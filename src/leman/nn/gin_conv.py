"""The graph isomorphism layer of Xu et al. (2019)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from leman import ops
from leman.nn._arguments import pair_adjacency, reduction
from leman.nn.linear import Linear


class GINConv(torch.nn.Module):
    """h'_v = nn((1 + eps) h_v + sum of h_u over the neighbours u of v).

    As in PyG, building the layer resets the parameters of `nn`.
    """

    eps: Tensor

    def __init__(
        self, nn: Callable[[Tensor], Tensor], eps: float = 0.0, train_eps: bool = False, *, aggr: str = "add"
    ) -> None:
        super().__init__()
        self.nn, self.initial_eps, self.aggr = nn, eps, aggr
        self._reduce = reduction(aggr)
        if train_eps:
            self.eps = torch.nn.Parameter(torch.empty(1))
        else:
            self.register_buffer("eps", torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _reset(self.nn)
        torch.nn.init.constant_(self.eps, self.initial_eps)

    def forward(
        self,
        x: ops.Features | tuple[Tensor, Tensor | None],
        edge_index: Tensor | ops.Adjacency,
        size: tuple[int, int] | None = None,
    ) -> Tensor:
        adjacency = pair_adjacency(x, edge_index, size)
        if isinstance(x, tuple | list):
            own = None if x[1] is None else (1 + self.eps) * x[1]
            return self.nn(ops.spmm(adjacency, x[0], self._reduce, add=own))
        own = 1 + self.eps
        first, *rest = _steps(self.nn)
        if _is_linear(first):  # it commutes with a sum, so it can go first where that is cheaper
            out = ops.propagate(adjacency, x, _weight(first, x), self._reduce, own=own, add=first.bias)
        else:
            out = first(ops.spmm(adjacency, x.to_dense(), self._reduce, own=own))
        for step in rest:
            out = ops.linear(out, _weight(step, out), step.bias) if _is_linear(step) else step(out)
        return out

    def __repr__(self) -> str:
        return f"GINConv(nn={self.nn})"


def _steps(nn: Any) -> list[Any]:
    return list(nn) if type(nn) is torch.nn.Sequential and len(nn) and not _has_hooks(nn) else [nn]


def _is_linear(step: Any) -> bool:
    """Whether calling `step` does nothing but apply its weight and bias."""
    return type(step) in (Linear, torch.nn.Linear) and not _has_hooks(step)


def _has_hooks(module: torch.nn.Module) -> bool:
    forward = module._forward_hooks or module._forward_pre_hooks
    return bool(forward or module._backward_hooks or module._backward_pre_hooks)


def _weight(linear: Any, x: ops.Features) -> Tensor:
    return linear.weight_for(x) if isinstance(linear, Linear) else linear.weight


def _reset(module: Any) -> None:
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    elif isinstance(module, torch.nn.Module):
        for child in module.children():
            _reset(child)
