"""The graph convolution of Kipf & Welling (2017)."""

import warnings

import torch
from torch import Tensor

from leman import ops
from leman.errors import LemanError
from leman.nn._arguments import count
from leman.nn.linear import Linear


class GCNConv(torch.nn.Module):
    """X' = D^-½ (A + I) D^-½ X W + b, with D the weighted in-degrees of A + I.

    >>> GCNConv(8, 4)(torch.ones(3, 8), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 4])

    Args:
        improved: Give the added self-loops the weight 2. As in PyG, only a weighted graph gets them.
        cached: The normalisation is kept in any case, for as long as the graph lives and stays the same.
        add_self_loops: To nodes that have none. By default, whenever `normalize` is set.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if add_self_loops and not normalize:
            raise LemanError("add_self_loops=True needs normalize=True")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.improved, self.cached, self.normalize = improved, cached, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.lin = Linear(in_channels, out_channels, bias=False, weight_initializer="glorot")
        self.bias = torch.nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(
        self, x: ops.Features, edge_index: Tensor | ops.Adjacency, edge_weight: Tensor | None = None
    ) -> Tensor:
        if isinstance(x, tuple | list):
            raise LemanError("GCNConv takes one set of nodes, not a (source, destination) pair: use SAGEConv")
        adjacency, own = ops.as_adjacency(edge_index, count(x), edge_weight), None
        weight = self.lin.weight_for(x)
        if self.normalize:
            adjacency, own = ops.normalize(adjacency, self._loop_weight(adjacency), weight.dtype)
        return ops.propagate(adjacency, x, weight, own=own, add=self.bias)

    def _loop_weight(self, adjacency: ops.Adjacency) -> float | None:
        if not self.add_self_loops:
            return None
        if self.improved and adjacency.values is None:
            warnings.warn("as in PyG, improved=True needs an edge_weight: pass ones", stacklevel=2)
            return 1.0
        return 2.0 if self.improved else 1.0

    def __repr__(self) -> str:
        return f"GCNConv({self.in_channels}, {self.out_channels})"
