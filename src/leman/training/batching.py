"""From positions of nodes or graphs to a network's input."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from leman import ops
from leman.graph import ranges
from leman.graph.arrays import offsets_of
from leman.models import Batch
from leman.ops.pattern import Pattern, index_type
from leman.ops.transfers import send

# Graphs are scored in batches of about this many nodes, whose states stay in the processor's cache.
_NODES_PER_BATCH = 8192
# A GPU would spend such a batch's time on launching its kernels.
_NODES_PER_GPU_BATCH = 65_536


def as_features(matrix: np.ndarray | scipy.sparse.csr_array, device: torch.device | str) -> ops.Features:
    return (
        send(matrix, device)
        if isinstance(matrix, np.ndarray)
        else ops.Adjacency.from_scipy(matrix).to(device)
    )


class Batcher:
    """Encoded features and a graph in each of its directions, ready to be cut into batches.

    Batches are cut on the device where those are. Positions stay on the host, which so knows every shape.

    Args:
        hops: How many layers use the graph.
        offsets: For a set of graphs, where each one's nodes start. Without it, positions name nodes.
        whole_graph: Never cut a graph down to the nodes that a batch depends on.
        edge_features: A row per edge, in the edge order that the `directions` share.
    """

    def __init__(
        self,
        features: ops.Features,
        directions: Sequence[ops.Adjacency],
        hops: int,
        offsets: np.ndarray | None = None,
        whole_graph: bool = False,
        edge_features: np.ndarray | None = None,
    ) -> None:
        self.x = ops.constant(features) if isinstance(features, Tensor) else features
        self.directions, self.hops, self.offsets = tuple(directions), hops, offsets
        self.whole_graph, self.device = whole_graph, features.device
        self.edge_attr = None if edge_features is None else send(edge_features, self.device)

    def batch(self, rows: np.ndarray) -> Batch:
        """The input that yields an output for each of the distinct `rows`, in their order."""
        return self._of_nodes(rows) if self.offsets is None else self._of_graphs(rows, self.offsets)

    def _of_nodes(self, rows: np.ndarray) -> Batch:
        nodes = torch.tensor(rows, dtype=torch.int64)
        if not self.hops:
            return Batch(self._features(nodes), [])
        # For so many rows nearly every node would be needed, so a copy does not pay.
        if self.whole_graph or 2 * len(rows) >= self.x.shape[0]:
            edges = None if self.edge_attr is None else [(self.edge_attr,) * len(self.directions)] * self.hops
            return Batch(self.x, [self.directions] * self.hops, rows=send(nodes, self.device), edges=edges)
        nodes, blocks = ops.receptive_field(self.directions, nodes, self.hops)
        return Batch(self._features(nodes), blocks, edges=self._edges(nodes, blocks))

    def _of_graphs(self, rows: np.ndarray, offsets: np.ndarray) -> Batch:
        starts, stops = offsets[rows], offsets[rows + 1]
        nodes, bounds = (
            torch.from_numpy(ranges(starts, stops)),
            (torch.from_numpy(starts), torch.from_numpy(stops)),
        )
        parts = tuple(ops.take_blocks(graph, *bounds) for graph in self.directions)
        # Both arrays count up, so they need no check.
        dtype = index_type(len(nodes))
        members = (
            torch.from_numpy(offsets_of(stops - starts)).to(dtype),
            torch.arange(len(nodes), dtype=dtype),
        )
        pool = ops.Adjacency(Pattern(*members, len(nodes))).to(self.device)
        blocks = [parts] * self.hops
        return Batch(self._features(nodes), blocks, pool, edges=self._edges(nodes, blocks))

    def batches(self, rows: np.ndarray) -> Iterator[Batch]:
        """Batches for scoring `rows`, of bounded size where they can be computed apart."""
        if self.offsets is None:
            yield self.batch(rows)
            return
        size = _NODES_PER_BATCH if self.device.type == "cpu" else _NODES_PER_GPU_BATCH
        ends = np.cumsum(self.offsets[rows + 1] - self.offsets[rows]) // size
        yield from map(self.batch, np.split(rows, np.flatnonzero(np.diff(ends)) + 1))

    def _features(self, nodes: Tensor) -> ops.Features:
        if isinstance(self.x, ops.Adjacency):
            return self.x.take_rows(nodes)
        return ops.constant(self.x.index_select(0, send(nodes, self.device)))

    def _edges(
        self, nodes: Tensor, blocks: Sequence[tuple[ops.Adjacency, ...]]
    ) -> list[tuple[Tensor, ...]] | None:
        """The features of each block's edges. Its rows are those of the first `nodes`, entry for entry."""
        if self.edge_attr is None:
            return None
        by_direction = []
        for graph, parts in zip(self.directions, zip(*blocks, strict=True), strict=True):
            entries, order = graph.pattern.take_rows(nodes[: parts[0].shape[0]]).order, graph.pattern.order
            assert entries is not None
            rows = self.edge_attr.index_select(0, entries if order is None else order[entries])
            # Layers on one block get one tensor, so that they can share what they derive from it.
            by_direction.append([rows if part is parts[0] else rows[: part.num_entries] for part in parts])
        return list(zip(*by_direction, strict=True))
