"""The short paths between two nodes, which the classic scores of link prediction count."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy import ndarray, uint64

from leman._jit import Kernel, compiled, step
from leman._rows import share
from leman.graph import Graph, as_graph
from leman.graph.links import checked_pairs

# Paths of three steps avoid nodes with more neighbours than this. Such a path says little, and so the cost
# of a pair is at most this many times the smaller degree of its ends.
HUB = 256
# Bits that say which way the edges between a node and a neighbour point.
IN, OUT = 1, 2
_KINDS = "common", "adamic_adar", "resource_allocation", "three_steps", "three_steps_weighted"
_DIRECTED_KINDS = "forward", "backward", "shared_source", "shared_destination", "zigzag"


class Neighbourhoods:
    """Each node's distinct neighbours, whichever way the edges point, and without itself.

    Attributes:
        ways: For each neighbour, the bits `IN` and `OUT`.
        kinds: What `between` counts for a pair (u, v). Each common neighbour w, of degree d, adds 1 to
            `common`, 1 / log d to `adamic_adar` and 1 / d to `resource_allocation`. Each path u, a, b, v adds
            1 to `three_steps`, and 1 / √(d(a) d(b)) to `three_steps_weighted`. A directed graph also has
            1 / √d for u → w → v, u ← w ← v, u ← w → v and u → w ← v, and the weight of u → a ← b → v.

    >>> square = Neighbourhoods(Graph.from_edges([(0, 1), (1, 2), (2, 3), (3, 0)]))
    >>> square.between(np.array([[0, 2], [0, 1]])).round(2).tolist()
    [[2.0, 2.89, 1.0, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0, 0.5]]
    """

    def __init__(self, graph: Graph) -> None:
        size = graph.num_nodes
        proper = graph.indices != graph.destinations
        inward = scipy.sparse.csr_array((proper, graph.indices, graph.indptr), (size, size), copy=True)
        inward.sum_duplicates()
        inward.eliminate_zeros()
        ways = inward.astype(np.uint8)
        ways = ways * IN + ways.T * OUT if graph.directed else ways * (IN | OUT)
        # One set of types, so that the kernels are compiled once.
        self.indptr, self.indices = ways.indptr.astype(np.int64), ways.indices.astype(np.int32, copy=False)
        self.ways: ndarray = ways.data
        self.directed, self.degrees = graph.directed, np.diff(self.indptr)
        self.kinds = self.kinds_for(graph.directed)
        degrees = np.maximum(self.degrees, 2)  # a node between two others has no fewer
        weights = np.stack([1 / np.log(degrees), 1 / degrees, degrees**-0.5], axis=1)
        self._arrays = self.indptr, self.indices, self.ways, weights

    @staticmethod
    def kinds_for(directed: bool) -> tuple[str, ...]:
        return _KINDS + _DIRECTED_KINDS * directed

    def between(self, pairs: Any) -> ndarray:
        """A row for each pair of positions, and a column for each of the `kinds`."""
        pairs = checked_pairs("pairs", pairs, len(self.degrees))
        degrees = self.degrees[pairs]
        # The greater end's neighbours are marked, once for all its pairs, and the lesser end's are walked.
        side = ((degrees << 32) + pairs).argmax(axis=1)
        order = np.argsort(pairs[np.arange(len(pairs)), side])
        counts = np.zeros((len(pairs), len(self.kinds)))
        _count_between(32 * int(degrees.min(axis=1).sum()), *self._arrays, pairs, side, order, counts)
        return counts

    def around(self, start: int, stop: int) -> tuple[ndarray, ndarray]:
        """The pairs from the nodes `start` to `stop` that a path joins and no edge does, and their counts."""
        size = len(self.degrees)
        if not 0 <= start <= stop <= size:
            raise IndexError(f"{start} to {stop} is no range of {size} nodes")
        room = (stop - start) * size
        pairs, counts = np.empty((room, 2), np.int64), np.empty((room, len(self.kinds)), np.float32)
        found = _count_around(*self._arrays, start, stop, pairs, counts)
        return pairs[:found], counts[:found]


def adamic_adar(graph: Any, pairs: Any) -> ndarray:
    """For each pair of positions, the sum of 1 / log(degree) over the common neighbours.

    Directions, weights, self-loops and parallel edges play no part in it.
    """
    return Neighbourhoods(as_graph(graph)).between(pairs)[:, _KINDS.index("adamic_adar")]


@step
def _add_two_steps(counts: ndarray, row: int, weights: ndarray, via: int, first: int, last: int) -> None:
    """`first` and `last` are the ways in which the source and the destination have `via` as a neighbour."""
    counts[row, 0] += 1
    counts[row, 1] += weights[via, 0]
    counts[row, 2] += weights[via, 1]
    if counts.shape[1] > 5:
        counts[row, 5] += weights[via, 2] * (first & OUT != 0 and last & IN != 0)
        counts[row, 6] += weights[via, 2] * (first & IN != 0 and last & OUT != 0)
        counts[row, 7] += weights[via, 2] * (first & last & IN != 0)
        counts[row, 8] += weights[via, 2] * (first & last & OUT != 0)


@Kernel
def _count_between(
    part: int, parts: int, indptr: ndarray, indices: ndarray, ways: ndarray, weights: ndarray,
    pairs: ndarray, side: ndarray, order: ndarray, counts: ndarray,
) -> None:  # fmt: skip
    marks, passable = np.zeros(len(weights), np.uint8), np.zeros(len(weights))
    marked, directed = -1, counts.shape[1] > 5
    start, stop = share(len(order), part, parts)
    for row in order[start:stop]:
        greater, lesser = pairs[row, side[row]], pairs[row, 1 - side[row]]
        if greater != marked:
            if marked >= 0:
                for entry in range(indptr[marked], indptr[marked + 1]):
                    marks[indices[entry]], passable[indices[entry]] = 0, 0
            for entry in range(indptr[greater], indptr[greater + 1]):
                node = indices[entry]
                marks[node] = ways[entry]
                passable[node] = weights[node, 2] * (indptr[node + 1] - indptr[node] <= HUB)
            marked = greater
        # No path may use the pair's own link.
        kept, passable[lesser] = passable[lesser], 0
        own, other = (OUT, IN) if side[row] else (IN, OUT)
        for entry in range(indptr[lesser], indptr[lesser + 1]):
            via, way = indices[entry], ways[entry]
            if marks[via]:
                first, last = (way, marks[via]) if side[row] else (marks[via], way)
                _add_two_steps(counts, row, weights, via, first, last)
            if via == greater or indptr[via + 1] - indptr[via] > HUB:
                continue
            paths, weight = 0, 0.0
            for onward in range(uint64(indptr[via]), uint64(indptr[via + 1])):
                found = passable[uint64(indices[onward])]
                paths += found > 0
                weight += found
            counts[row, 3] += paths
            counts[row, 4] += weight * weights[via, 2]
            if directed and paths and way & own:
                for further in range(indptr[via], indptr[via + 1]):
                    if ways[further] & other and marks[indices[further]] & other:
                        counts[row, 9] += passable[indices[further]] * weights[via, 2]
        passable[lesser] = kept


@compiled
def _count_around(
    indptr: ndarray, indices: ndarray, ways: ndarray, weights: ndarray, start: int, stop: int,
    pairs: ndarray, counts: ndarray,
) -> int:  # fmt: skip
    size, kinds = len(weights), counts.shape[1]
    # The paths that end at each node, and those of two steps that may go on from it.
    sums, halfway = np.zeros((size, kinds)), np.zeros((size, 3))
    seen, reached = np.full(size, -1, np.int64), np.empty(size + 1, np.int64)
    adjacent, found = np.full(size, -1, np.int64), 0
    for source in range(start, stop):
        ends = 0
        adjacent[source] = source
        for entry in range(indptr[source], indptr[source + 1]):
            via, first = indices[entry], ways[entry]
            adjacent[via] = source
            for onward in range(indptr[via], indptr[via + 1]):
                node, way = indices[onward], ways[onward]
                reached[ends] = node
                ends += seen[node] != source
                seen[node] = source
                _add_two_steps(sums, node, weights, via, first, (way >> 1) | (way & 1) << 1)
                if indptr[via + 1] - indptr[via] <= HUB:
                    halfway[node, 0] += 1
                    halfway[node, 1] += weights[via, 2]
                    halfway[node, 2] += weights[via, 2] * (first & OUT != 0 and way & IN != 0)
        for place in range(ends):
            via = reached[place]
            paths, weight, zigzag = halfway[via, 0], halfway[via, 1], halfway[via, 2]
            halfway[via, 0], halfway[via, 1], halfway[via, 2] = 0, 0, 0
            if not paths or via == source or indptr[via + 1] - indptr[via] > HUB:
                continue
            for onward in range(indptr[via], indptr[via + 1]):
                node = indices[onward]
                reached[ends] = node
                ends += seen[node] != source
                seen[node] = source
                sums[node, 3] += paths
                sums[node, 4] += weight * weights[via, 2]
                if kinds > 5 and ways[onward] & OUT:
                    sums[node, 9] += zigzag * weights[via, 2]
        for place in range(ends):
            node = reached[place]
            pairs[found, 0], pairs[found, 1] = source, node
            for kind in range(kinds):
                counts[found, kind], sums[node, kind] = sums[node, kind], 0
            found += adjacent[node] != source
    return found
