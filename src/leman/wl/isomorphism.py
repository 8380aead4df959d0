"""Exact classes of isomorphic graphs."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from leman.graph import GraphSet, as_graph_set, owners
from leman.wl.labels import edge_labels, node_labels, numbered

_ROUNDS = 3


def isomorphism_classes(graphs: Any, *, features: bool = False) -> np.ndarray:
    """Give each graph a number that it shares with exactly the graphs isomorphic to it.

    Categorical columns of nodes and edges, direction, parallel edges and self-loops count. With `features`,
    so do numeric columns, the feature matrix and weights. Classes are numbered in order of appearance.

    >>> from leman.graph import Graph
    >>> edges = [(0, 1), (1, 2)], [(0, 1), (1, 2), (2, 0)], [(0, 1), (0, 2)]
    >>> isomorphism_classes([Graph.from_edges(pairs) for pairs in edges]).tolist()
    [0, 1, 0]
    """
    graphs = as_graph_set(graphs)
    nodes, edges = node_labels(graphs.graph, features), edge_labels(graphs.graph, features)
    _, buckets, sizes = np.unique(_invariants(graphs, nodes, edges), return_inverse=True, return_counts=True)
    if len(doubtful := np.flatnonzero(sizes[buckets] > 1)):
        buckets[doubtful] = len(sizes) + numbered(_canonical_forms(graphs, nodes, edges, doubtful))
    return numbered(buckets.tolist())


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's step, which makes a sum of its results a hash of their multiset."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values ^ (values >> np.uint64(31))


def _sum_by(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    sums = np.zeros(size, np.uint64)
    np.add.at(sums, groups, values)
    return sums


def _invariants(graphs: GraphSet, nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """A number that isomorphic graphs of this set share, from a few rounds of colour refinement."""
    graph = graphs.graph
    ends = (graph.indices, graph.destinations)
    colors, marks = _mix(nodes.astype(np.uint64)), edges.astype(np.uint64)
    for _ in range(_ROUNDS):
        for senders, receivers in (ends, ends[::-1]) if graph.directed else (ends,):
            colors = _mix(colors + _sum_by(receivers, _mix(colors[senders] + marks), len(colors)))
    return _sum_by(owners(graphs.offsets), colors, len(graphs))


def _canonical_forms(
    graphs: GraphSet, nodes: np.ndarray, edges: np.ndarray, chosen: np.ndarray
) -> Iterator[Hashable]:
    """A key for each chosen graph that is equal exactly for isomorphic ones."""
    graph = graphs.graph
    ends = np.stack([graph.indices, graph.destinations], axis=1)
    listed = (ends[:, 0] <= ends[:, 1]) | graph.directed
    # BLISS knows only simple graphs with coloured nodes, and answers wrongly for others. So every edge but
    # a lone one with the commonest label gets a coloured node in its middle.
    parallel = (ends[1:] == ends[:-1]).all(axis=1)
    special = (edges != np.bincount(edges, minlength=1).argmax()) | (ends[:, 0] == ends[:, 1])
    special[1:] |= parallel
    special[:-1] |= parallel
    middle_colors = edges + nodes.max(initial=0) + 1
    plain, split = listed & ~special, listed & special
    for i in chosen:
        start, stop = graphs.offsets[i : i + 2]
        entries = slice(graph.indptr[start], graph.indptr[stop])
        pairs, is_split = ends[entries] - start, split[entries]
        colors = nodes[start:stop].tolist() + middle_colors[entries][is_split].tolist()
        links = pairs[plain[entries]].tolist()
        for middle, (source, destination) in enumerate(pairs[is_split].tolist(), start=stop - start):
            links.append((source, middle))
            if source != destination:
                links.append((middle, destination))
        yield _canonical_form(colors, links, graph.directed)


def _canonical_form(colors: list[int], links: list[Any], directed: bool) -> Hashable:
    import igraph

    graph = igraph.Graph(len(colors), links, directed, vertex_attrs={"color": colors})
    graph = graph.permute_vertices(graph.canonical_permutation(color=colors))
    ordered = np.array(sorted(graph.get_edgelist()), dtype=np.int32)
    return tuple(graph.vs["color"]) if colors else (), ordered.tobytes()
