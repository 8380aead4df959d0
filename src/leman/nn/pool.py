"""One row per graph from a row per node. `batch` gives each node's graph; None means that there is one."""

import torch
from torch import Tensor

from leman import ops


def global_add_pool(x: Tensor, batch: Tensor | ops.Adjacency | None, size: int | None = None) -> Tensor:
    """The sum of each graph's nodes. Pass the number of graphs as `size` if the last ones may be empty."""
    return _pool(x, batch, size, "sum")


def global_mean_pool(x: Tensor, batch: Tensor | ops.Adjacency | None, size: int | None = None) -> Tensor:
    """The mean of each graph's nodes, and 0 for an empty graph."""
    return _pool(x, batch, size, "mean")


def global_max_pool(x: Tensor, batch: Tensor | ops.Adjacency | None, size: int | None = None) -> Tensor:
    """The maximum over each graph's nodes, by column, and 0 for an empty graph."""
    return _pool(x, batch, size, "max")


def _pool(x: Tensor, batch: Tensor | ops.Adjacency | None, size: int | None, reduce: str) -> Tensor:
    if batch is not None:
        return ops.segment(x, batch, reduce, size)
    nodes = x.shape[-2 if x.dim() > 1 else 0]
    out = ops.segment(x, torch.zeros(nodes, dtype=torch.int32, device=x.device), reduce, 1)
    return out if x.dim() <= 2 else out.squeeze(-2)
