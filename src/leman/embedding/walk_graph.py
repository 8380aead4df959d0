"""What walks from a node meet on average, computed exactly and not by sampling."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from leman import ops
from leman.graph import Graph, GraphSet
from leman.graph.arrays import offsets_of
from leman.ops.normalization import inverse_roots
from leman.ops.pattern import Pattern
from leman.walks import Walker

# Weights further than this from the median count as if they were not, so that float32 holds their sums.
_WIDEST_RATIO = 1e15


class WalkGraph:
    """A graph as walks see it: without direction, self-loops or edges of weight 0.

    Attributes:
        strengths: The sum of each node's weights, in units of the median weight, which is `unit`.
    """

    def __init__(self, data: Graph | GraphSet, device: str = "cpu") -> None:
        self.walker, self.is_set = Walker(data), isinstance(data, GraphSet)
        self.graph = data.graph if isinstance(data, GraphSet) else data
        plain = self.graph.undirected()
        kept = plain.indices != plain.destinations
        self.unit, values = 1.0, None
        if plain.weights is not None:
            kept &= plain.weights > 0
            weights = plain.weights[kept].astype(np.float64)
            self.unit = float(np.median(weights)) if len(weights) else 1.0
            values = (
                (weights.clip(max=self.unit * _WIDEST_RATIO) / self.unit)
                .clip(1 / _WIDEST_RATIO)
                .astype(np.float32)
            )
        indptr = offsets_of(kept)[plain.indptr]
        self.adjacency = ops.Adjacency.from_csr(indptr, plain.indices[kept], plain.num_nodes, values).to(
            device
        )
        self.device = self.adjacency.device
        self.strengths = ops.spmm(self.adjacency, torch.ones(plain.num_nodes, device=device))

    @property
    def pattern(self) -> Pattern:
        return self.adjacency.pattern

    @cached_property
    def degrees(self) -> Tensor:
        return self.pattern.indptr.diff()

    def mean(self, x: Tensor) -> Tensor:
        """The mean of x where a walk is after one step. An isolated node gets zeros."""
        return ops.spmm(self.adjacency, x).div_(self.strengths.clamp(min=1e-30)[:, None])

    def normalized(self, extra: Tensor) -> tuple[ops.Adjacency, Tensor]:
        """D^-½ A D^-½ where D holds the strengths plus `extra`, and `extra` / D."""
        scale, pattern = inverse_roots(self.strengths + extra, "into", signed=False), self.pattern
        values = scale.index_select(0, pattern.rows())
        if self.adjacency.values is not None:
            values *= self.adjacency.values
        values *= scale.index_select(0, pattern.indices)
        return ops.Adjacency(pattern, values, symmetric=True), extra * scale * scale
