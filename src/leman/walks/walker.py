"""A graph, prepared for walking."""

from typing import Any

import numpy as np
from numpy import ndarray, uint64

from leman._jit import Kernel, step
from leman._rows import share_of_rows
from leman.errors import DataError, LemanError
from leman.graph import Graph, GraphSet, owners
from leman.graph.arrays import check_range, frozen, index_dtype, integers, offsets_of
from leman.graph.convert import as_graph_or_set
from leman.graph.union import disjoint_union

_ONE = uint64(1)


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
        self.directed, self.weighted = bool(directed), bool(weighted) and whole.weights is not None
        self._has_direction = whole.directed
        if self.weighted:
            _check_weights(whole, data)
        whole = Graph.unchecked(
            indptr=whole.indptr,
            indices=whole.indices,
            directed=whole.directed,
            weights=whole.weights if self.weighted else None,
            edge_columns=whole.edge_columns,  # they keep parallel edges apart
        )
        whole = whole.reverse() if directed else _undirected(whole, self.offsets)

        weights = frozen(np.zeros(0) if whole.weights is None else whole.weights, np.float64)
        edges = whole.indptr, whole.indices, weights
        self.degrees = np.empty(whole.num_nodes, whole.indptr.dtype)
        _count_choices(len(whole.indices), *edges, self.degrees)
        self.degrees.flags.writeable = False
        # Node v has row v + 1. A dead end leads to "node" -1, and so does row 0: a step needs no branch.
        rows = offsets_of(np.append(1, np.maximum(self.degrees, 1)))
        self._rows = rows.astype(index_dtype(rows[-1]))
        # With weights a row is an alias table: each entry has a node, another, and the first's chance.
        self._choices = np.empty((rows[-1], 3 if self.weighted else 1), np.int32)
        self._choices[0] = -1
        _list_choices(len(whole.indices) + 20 * len(weights), *edges, self._rows, self._choices)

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


def _undirected(whole: Graph, offsets: ndarray) -> Graph:
    if not whole.directed:
        return whole
    with np.errstate(over="ignore"):
        # Parallel edges change how a graph's two directions are joined, which must not affect other graphs.
        if len(offsets) > 2 and whole.num_edges + whole.num_self_loops < len(whole.indices):
            members = GraphSet.unchecked(graph=whole, offsets=offsets)
            whole = disjoint_union([member.undirected() for member in members])
        whole = whole.undirected()
    if whole.weights is not None and np.isinf(whole.weights).any():
        raise DataError("the weights of an edge's two directions add up to infinity", "edges")
    return whole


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
    raise DataError(
        f"the edge from {source!r} to {destination!r}{place} has the weight {whole.weights[entry]:g}, "
        "but a walk takes weights for chances. Make them 0 or more, or ignore them with "
        "weighted=False (embed --set weighted=false)",
        "edges",
    )


@step
def _is_followed(indices: ndarray, weights: ndarray, node: int, entry: int) -> bool:
    return (indices[entry] != node) & (len(weights) == 0 or weights[entry] > 0)


@Kernel
def _count_choices(
    part: int, parts: int, indptr: ndarray, indices: ndarray, weights: ndarray, degrees: ndarray
) -> None:
    first, last = share_of_rows(indptr, part, parts)
    for node in range(first, last):
        degree = 0
        for entry in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            degree += _is_followed(indices, weights, node, entry)
        degrees[node] = degree


@Kernel
def _list_choices(
    part: int,
    parts: int,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    rows: ndarray,
    choices: ndarray,
) -> None:
    first, last = share_of_rows(indptr, part, parts)
    longest = 0
    for node in range(first, last if len(weights) else first):
        longest = max(longest, indptr[node + 1] - indptr[node])
    chances, order = np.empty(longest), np.empty(longest, uint64)
    for node in range(first, last):
        start, degree, largest = uint64(rows[node + 1]), uint64(0), 0.0
        choices[start, 0] = -1
        for entry in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            if _is_followed(indices, weights, node, entry):
                choices[start + degree, 0] = indices[entry]
                if len(weights):
                    chances[degree], largest = weights[entry], max(largest, weights[entry])
                degree += _ONE
        if choices.shape[1] > 1:
            choices[start, 1], choices[start, 2] = -1, 0
            _add_aliases(choices, start, degree, chances, largest, order)


@step
def _add_aliases(
    choices: ndarray, start: uint64, degree: uint64, chances: ndarray, largest: float, order: ndarray
) -> None:
    """Complete a row's alias table by Vose's method. `chances` has its weights, and `order` is scratch."""
    total = 0.0
    for i in range(degree):
        chances[i] /= largest  # so that the sum cannot overflow, and equal weights need no alias
        total += chances[i]
        choices[start + i, 1], choices[start + i, 2] = choices[start + i, 0], 0
    lights, scale = uint64(0), degree / total
    for i in range(degree):  # light entries to the front, heavy ones to the back
        chances[i] *= scale
        order[lights] = order[degree - _ONE - (i - lights)] = i
        lights += uint64(chances[i] < 1)
    if lights == degree:
        return
    light, heavy, left = uint64(0), lights, chances[order[lights]]
    # A heavy entry fills up light ones until it is light itself. What rounding leaves at the end is full.
    while (light < lights) if left >= 1 else (heavy + _ONE < degree):
        if left >= 1:
            filled, chance = order[light], chances[order[light]]
            light += _ONE
        else:
            filled, chance = order[heavy], left
            heavy += _ONE
            left = chances[order[heavy]]
        left = left + chance - 1
        choices[start + filled, 1] = choices[start + order[heavy], 0]
        choices[start + filled, 2] = np.int64(chance * 2.0**32)
