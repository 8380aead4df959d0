"""The GraphSAGE layer of Hamilton, Ying & Leskovec (2017)."""

from typing import Any, cast

import torch
from torch import Tensor

from leman import ops
from leman.errors import LemanError
from leman.nn._arguments import FeaturesOrPair, pair_adjacency, reduction
from leman.nn.linear import Linear


class SAGEConv(torch.nn.Module):
    """h'_v = W₁ h_v + W₂ (mean of h_u over the neighbours u of v) + b.

    Args:
        in_channels: One width, or those of (sources, destinations).
        aggr: "mean", "max" or "sum".
        normalize: Scale each output row to unit length.
        root_weight: Whether to add W₁ h_v.
        project: Pass each neighbour through a linear map and a ReLU first. With "max", the paper's pooling.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: str = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.aggr = in_channels, out_channels, aggr
        self.normalize, self.root_weight, self.project = normalize, root_weight, project
        self._reduce = reduction(aggr)
        source, destination = in_channels if isinstance(in_channels, tuple | list) else (in_channels,) * 2
        if project:
            if source <= 0:
                raise LemanError("project=True needs the number of in_channels")
            self.lin = Linear(source, source)
        self.lin_l = Linear(source, out_channels, bias=bias)
        if root_weight:
            self.lin_r = Linear(destination, out_channels, bias=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for linear in self.children():
            linear.reset_parameters()  # type: ignore[operator]

    def forward(
        self, x: FeaturesOrPair, edge_index: Tensor | ops.Adjacency, size: tuple[int, int] | None = None
    ) -> Tensor:
        adjacency = pair_adjacency(x, edge_index, size)
        destinations: Any
        if isinstance(x, tuple | list):
            sources, destinations = x
        else:
            sources, destinations = x, adjacency.own(cast(Any, x)) if self.root_weight else None
        if self.project:
            sources = self.lin(sources).relu()
        weight = self.lin_l.weight_for(sources)
        rest: Tensor | None = self.lin_l.bias
        if self.root_weight and destinations is not None:
            rest = ops.linear(destinations, self.lin_r.weight_for(destinations), rest)
        out = ops.propagate(adjacency, sources, weight, self._reduce, add=rest)
        return torch.nn.functional.normalize(out, dim=-1) if self.normalize else out

    def __repr__(self) -> str:
        return f"SAGEConv({self.in_channels}, {self.out_channels}, aggr={self.aggr})"
