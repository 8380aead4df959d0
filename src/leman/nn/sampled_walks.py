"""Random walks as a layer reads them."""

from collections.abc import Hashable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from leman import ops, walks
from leman.errors import IndexRangeError, LemanError
from leman.graph import Graph, GraphSet, ranges
from leman.graph.arrays import offsets_of
from leman.limits import check_memory
from leman.ops.pattern import Pattern, check_indices, index_type, remember
from leman.ops.transfers import send

# For each visit: its node, walk, type, weight and the weight's gradient, here and in the transpose.
_BYTES_PER_VISIT = 48


class Visits(NamedTuple):
    """The positions of some walks that lie within their radius.

    Attributes:
        length: That of the walks.
        starts: The node of each row, or None if the rows are all the nodes in order. It stays on the host.
        mean: Starts × nodes, with an entry per visit. A row's values are equal, and sum to 1.
        walks: For each visit, its walk's place in `walk_types`, counted through the rows.
        patterns: The numbers of the patterns that occur.
        types, walk_types: For each visit, and as starts × walks, the pattern's place in `patterns`. A walk
            without a pattern has the place after the last.
        counts: A column of each start's number of walks with a pattern.
    """

    length: int
    starts: Tensor | None
    mean: ops.Adjacency
    walks: Tensor
    patterns: Tensor
    types: Tensor
    walk_types: Tensor
    counts: Tensor

    def own(self, x: ops.Features) -> ops.Features:
        """The starts' rows of x."""
        if self.starts is None:
            return x
        if ops.is_sparse(x):
            return ops.as_adjacency(x).take_rows(self.starts)
        return x[send(self.starts, x.device)]  # type: ignore[index]

    def to(self, device: torch.device | str) -> "Visits":
        moved = {
            name: send(part, device)
            for name, part in self._asdict().items()
            if isinstance(part, Tensor) and name != "starts"
        }
        return self._replace(mean=self.mean.to(device), **moved)  # type: ignore[arg-type]

    def renumbered(self) -> tuple[Tensor, "Visits"]:
        """The nodes whose states a layer needs, in order, and the same visits to those nodes alone."""
        pattern = self.mean.pattern
        if self.starts is None:
            return torch.arange(pattern.shape[1], device=self.mean.device), self
        needed = torch.zeros(pattern.shape[1], dtype=torch.bool, device=self.mean.device)
        needed[pattern.indices] = needed[self.starts] = True
        nodes, places = needed.nonzero()[:, 0], pattern.indices.new_empty(len(needed))
        places[nodes] = torch.arange(len(nodes), dtype=places.dtype, device=places.device)
        pattern = Pattern(pattern.indptr, places.index_select(0, pattern.indices), len(nodes))
        return nodes, self._replace(starts=places[self.starts], mean=ops.Adjacency(pattern, self.mean.values))


class SampledWalks:
    """Equally many walks from each of some nodes, with their patterns. Build it once, for any layers.

    >>> walks = SampledWalks.sample(torch.tensor([[0], [1]]), length=3, walks_per_node=1, num_nodes=3)
    >>> walks.nodes.tolist(), walks.patterns.tolist()
    ([[[0, 1, 0]], [[1, 0, 1]], [[2, -1, -1]]], [[0], [0], [-1]])

    Args:
        nodes: Walks of your own, of the shape (starts, walks, length), which are copied. -1 fills up a walk
            that was cut short.

    Attributes:
        patterns: Each walk's row of `leman.walks.patterns`. Layers skip those that have none, marked -1.
    """

    def __init__(self, nodes: Tensor | np.ndarray, num_nodes: int) -> None:
        array = nodes.numpy(force=True) if isinstance(nodes, Tensor) else np.asarray(nodes)
        if array.ndim != 3 or not array.shape[1]:
            raise LemanError(f"walks must have the shape (starts, walks, length), not {array.shape}")
        self.patterns = torch.from_numpy(walks.numbers(array))
        if array.size and (array.min() < -1 or array.max() >= num_nodes):
            raise IndexRangeError(f"walks must hold nodes from 0 to below {num_nodes}, or -1 after their end")
        if (array[:, :, 0] != array[:, :1, 0]).any():
            raise LemanError("the walks in one row must all start at the same node")
        self.nodes, self.num_nodes = torch.from_numpy(array.astype(np.int32, order="C")), num_nodes
        check_indices(self.nodes[:, 0, 0], num_nodes, "the walks' first column")
        self._cache: dict[Hashable, Any] = {}

    @staticmethod
    def sample(
        graph: Any,
        length: int = 8,
        walks_per_node: int = 20,
        seed: int = 0,
        *,
        num_nodes: int | None = None,
        starts: Any = None,
        first: int = 0,
    ) -> "SampledWalks":
        """`leman.walks.sample` on whatever that takes, an `edge_index`, a sparse tensor or an `Adjacency`."""
        if isinstance(graph, Tensor | ops.Adjacency):
            graph = walker_of(ops.as_adjacency(graph, num_nodes))
        walker = graph if isinstance(graph, walks.Walker) else walks.Walker(graph)
        if num_nodes not in (None, walker.num_nodes):
            raise LemanError(f"num_nodes is {num_nodes}, but the graph has {walker.num_nodes} nodes")
        starts = starts.numpy(force=True) if isinstance(starts, Tensor) else starts
        found = walks.sample(walker, length, walks_per_node, seed, starts=starts, first=first)
        return SampledWalks(found.reshape(-1, walks_per_node, length), walker.num_nodes)

    def visits(self, radius: bool = True, device: torch.device | str = "cpu") -> Visits:
        """Each walk's first ⌊2 length / distinct nodes⌋ positions, or without `radius` all. It is kept."""
        return remember(self._cache, (radius, device), lambda: self._visits(radius).to(device))

    def _visits(self, radius: bool) -> Visits:
        nodes, numbers = self.nodes.numpy(), self.patterns.numpy().ravel()
        rows, each, length = nodes.shape
        # In each table, the walks without a pattern look up a last row of their own.
        reach = (_radii(length) if radius else np.sign(_radii(length)) * length)[numbers]
        occurs = np.zeros(len(_radii(length)), bool)
        occurs[numbers] = occurs[-1] = True
        offsets = offsets_of(reach)
        check_memory(
            _BYTES_PER_VISIT * offsets[-1], f"{len(numbers):,} walks in a layer", "take fewer walks per node"
        )
        firsts, sizes = np.arange(len(numbers)) * length, np.diff(offsets[::each])
        dtype = index_type(int(offsets[-1]), len(numbers), self.num_nodes)

        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(dtype)

        pattern = Pattern(
            tensor(offsets[::each]), tensor(nodes.take(ranges(firsts, firsts + reach))), self.num_nodes
        )
        shares = torch.from_numpy(np.repeat(1 / np.maximum(sizes, 1), sizes))
        owners, types = (
            Pattern(tensor(offsets), pattern.indices, 0).rows(),
            tensor((occurs.cumsum() - 1)[numbers]),
        )
        whole = rows == self.num_nodes and np.array_equal(nodes[:, 0, 0], np.arange(rows))
        return Visits(
            length, None if whole else tensor(nodes[:, 0, 0]), ops.Adjacency(pattern, shares), owners,
            tensor(np.flatnonzero(occurs[:-1])), types.index_select(0, owners), types.view(rows, each),
            (self.patterns >= 0).sum(1, keepdim=True),
        )  # fmt: skip

    def __repr__(self) -> str:
        return "SampledWalks(starts={}, walks_per_node={}, length={})".format(*self.nodes.shape)


@cache
def _radii(length: int) -> np.ndarray:
    """Each pattern's radius, and then 0."""
    distinct = walks.patterns(length).max(1).astype(np.int32)
    return np.append(np.minimum(2 * length // distinct, length), 0).astype(np.int8)


def walker_of(adjacency: ops.Adjacency, offsets: Tensor | None = None) -> walks.Walker:
    """The graph prepared for walking, with its values as weights. `offsets` cut it into a set of graphs."""
    if adjacency.shape[0] != adjacency.shape[1]:
        raise LemanError(f"walks need a whole graph, not a block of shape {adjacency.shape}")

    def derive() -> walks.Walker:
        pattern, values = (here := adjacency.on_host()).pattern, here.values
        graph = Graph(
            pattern.indptr.numpy(force=True),
            pattern.indices.numpy(force=True),
            directed=not adjacency.symmetric,
            weights=None if values is None else values.double().numpy(force=True),
        )
        return walks.Walker(graph if offsets is None else GraphSet(graph, offsets.numpy(force=True)))

    return adjacency.derived("walker", derive) if offsets is None else derive()
