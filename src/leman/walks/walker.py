"""A graph, prepared for walking."""

from typing import Any

import numpy as np
from numpy import ndarray

from leman._jit import Kernel
from leman._rows import share_of_rows
from leman.errors import LemanError
from leman.graph import Graph, GraphSet, owners
from leman.graph.arrays import check_range, frozen, index_dtype, integers, offsets_of
from leman.graph.convert import as_graph_or_set


class Walker:
    """A graph or a set of graphs, prepared once for any number of calls to `sample` and `distribution`.

    A step follows one of its node's edges, with a chance in proportion to the weight. Self-loops and edges
    of weight 0 are never followed, and parallel edges each count.

    >>> Walker(Graph.from_edges([(0, 1), (1, 2), (2, 2)])).degrees.tolist()
    [1, 2, 1]

    Args:
        directed: Follow edges only from source to destination. If false, walk on `Graph.undirected`.
        weighted: If false, take every weight for 1.

    Attributes:
        degrees: The number of edges that a walk may leave each node by.
        offsets: Where each graph's nodes start, and where the last one's end.
    """

    def __init__(
        self, graph: Graph | GraphSet | Any, directed: bool = False, *, weighted: bool = True
    ) -> None:
        data = as_graph_or_set(graph)
        whole = data.graph if isinstance(data, GraphSet) else data
        self.offsets = data.offsets if isinstance(data, GraphSet) else np.array([0, whole.num_nodes])
        if weighted:
            _check_weights(whole, data)
        elif whole.weights is not None:
            whole = Graph.unchecked(**whole._fields() | {"weights": None})
        self.directed, self.weighted = bool(directed), whole.weights is not None
        self._has_direction = whole.directed
        whole = whole.reverse() if directed else whole.undirected()

        followed = whole.indices != whole.destinations
        if whole.weights is not None:
            followed &= whole.weights > 0
        indptr = offsets_of(followed)[whole.indptr]
        self.degrees = frozen(np.diff(indptr))
        # Node v has row v + 1. A dead end leads to "node" -1, and so does row 0: a step needs no branch.
        stops = np.append(0, indptr[:-1][self.degrees == 0])
        choices = np.insert(whole.indices[followed].astype(np.int32), stops, -1)
        self._rows = offsets_of(np.append(1, np.maximum(self.degrees, 1))).astype(index_dtype(len(choices)))
        self._choices = choices[:, None]
        if whole.weights is not None:
            weights = np.insert(whole.weights[followed].astype(np.float64), stops, 1.0)
            self._choices = np.empty((len(choices), 3), np.int32)
            _alias_tables(20 * len(choices), self._rows, choices, weights, self._choices)

    @property
    def num_nodes(self) -> int:
        return len(self.degrees)

    def locate(self, starts: Any) -> tuple[ndarray, ndarray, ndarray]:
        """The checked `starts` (all nodes for None), the graph of each, and its position in that graph."""
        if starts is None:
            nodes, homes = np.arange(self.num_nodes), owners(self.offsets)
        else:
            nodes = integers("starts", starts)
            check_range("starts", nodes, self.num_nodes)
            homes = np.searchsorted(self.offsets, nodes, side="right") - 1
        return nodes.astype(np.int32), homes, (nodes - self.offsets[homes]).astype(np.int32)

    def __repr__(self) -> str:
        return f"Walker(nodes={self.num_nodes}, directed={self.directed}, weighted={self.weighted})"


def as_walker(graph: Any, directed: bool, weighted: bool) -> Walker:
    """Prepare a graph. A `Walker` keeps its own options, and refuses those that it cannot honour."""
    if not isinstance(graph, Walker):
        return Walker(graph, directed, weighted=weighted)
    if directed and graph._has_direction and not graph.directed:
        raise LemanError("this Walker has dropped the edges' direction. Give directed=True to Walker itself")
    if graph.weighted and not weighted:
        raise LemanError("this Walker follows the edges' weights. Give weighted=False to Walker itself")
    return graph


def _check_weights(whole: Graph, data: Graph | GraphSet) -> None:
    if whole.weights is None or not (negative := whole.weights < 0).any():
        return
    entry = int(np.argmax(negative))
    ends, place = np.array([whole.indices[entry], whole.destinations[entry]]), ""
    ends = ends if whole.directed else np.sort(ends)
    if isinstance(data, GraphSet):
        home = np.searchsorted(data.offsets, ends[0], side="right") - 1
        place = f" in graph {home} (from 0)"
        ends -= data.offsets[home] if whole.ids is None else 0
    source, destination = whole.node_ids[ends].tolist()
    raise LemanError(
        f"the edge from {source!r} to {destination!r}{place} has the weight {whole.weights[entry]:g}, "
        "but a walk takes weights for chances. Make them 0 or more, or ignore them with weighted=False"
    )


@Kernel
def _alias_tables(
    part: int, parts: int, rows: ndarray, neighbours: ndarray, weights: ndarray, table: ndarray
) -> None:
    """Give each entry its own node, another, and its own one's chance in 32 bits. Overwrites `weights`.

    One sweep pairs the light entries with the heavy (Hübschle-Schneider & Sanders), so it needs no stacks.
    """
    first, last = share_of_rows(rows, part, parts)
    for row in range(first, last):
        start, stop = np.int64(rows[row]), np.int64(rows[row + 1])
        largest, total = 0.0, 0.0
        for entry in range(start, stop):
            largest = max(largest, weights[entry])
        for entry in range(start, stop):
            weights[entry] /= largest  # so that the sum cannot overflow
            total += weights[entry]
        for entry in range(start, stop):
            weights[entry] *= (stop - start) / total
            table[entry, 0], table[entry, 1], table[entry, 2] = neighbours[entry], neighbours[entry], 0
        heavy = start
        while heavy < stop and weights[heavy] <= 1:
            heavy += 1
        left = weights[heavy] if heavy < stop else 0.0
        for light in range(start, stop):
            if weights[light] > 1 or heavy == stop:
                continue
            giver, chance = light, weights[light]
            while True:
                if chance < 1:
                    table[giver, 1], table[giver, 2] = neighbours[heavy], np.int64(chance * 2.0**32)
                left -= 1 - chance
                if left >= 1:
                    break
                # The heavy entry has turned light, and the next one fills it up.
                giver, chance = heavy, max(left, 0.0)
                heavy += 1
                while heavy < stop and weights[heavy] <= 1:
                    heavy += 1
                if heavy == stop:
                    break
                left = weights[heavy]
