"""A self-loop on every node, as attention layers give it."""

from typing import NamedTuple

import torch
from torch import Tensor

from leman.ops.adjacency import Adjacency
from leman.ops.pattern import Pattern


class Looped(NamedTuple):
    """A graph whose edge order is the old one without self-loops, and then one loop for each node.

    Attributes:
        kept: The old edges' positions in the old order.
        destinations: The nodes that they lead to.
    """

    adjacency: Adjacency
    kept: Tensor
    destinations: Tensor

    def kept_by_destination(self) -> Adjacency:
        """Destinations × the old edges."""
        edges = torch.arange(self.kept.shape[0], device=self.kept.device)
        return Adjacency(
            Pattern.from_pairs(self.destinations, edges, (self.adjacency.shape[0], edges.shape[0]))
        )


def with_self_loops(adjacency: Adjacency) -> Looped:
    """Replace any self-loops with exactly one for each node that is both a source and a destination."""

    def derive() -> Looped:
        edges = adjacency.ends()
        kept = adjacency.pattern.select(lambda pattern: torch.ne(*Adjacency(pattern).ends())).to(
            edges[0].dtype
        )
        nodes = torch.arange(min(adjacency.shape), dtype=kept.dtype, device=kept.device)
        sources, destinations = (torch.cat([ends.index_select(0, kept), nodes]) for ends in edges)
        looped = Adjacency(Pattern.from_pairs(destinations, sources, adjacency.shape))
        return Looped(looped, kept, destinations[: kept.shape[0]])

    return adjacency.derived("loops", derive)
