"""Graphs as refinement sees them: structure, and one colour for all the labels of a node or an edge."""

from collections.abc import Sequence
from itertools import chain, count, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from leman._rows import group_by
from leman.graph import Graph, GraphSet, owners, ranges
from leman.graph.arrays import index_dtype, offsets_of
from leman.graph.columns import as_label
from leman.graph.convert import are_molecules, as_graph, as_graph_set, convert_each, is_a, is_pyg, members_of
from leman.wl import labels
from leman.wl.labels import Digest


def _sealed(array: ndarray) -> ndarray:
    """Numba compiles anew for writable arrays, so all are made read-only, as a `Graph`'s are."""
    array.setflags(write=False)
    return array


_NO_LABELS = _sealed(np.zeros((0, 2), np.uint64))
_NO_ROWS = _sealed(np.zeros(0, np.int32))


class Labelled(NamedTuple):
    """A block-diagonal graph in the flat form that kernels take. Labels are empty where there are none.

    The rows `indptr`, `indices` and `edge_labels` hold the edges into each node. If the graph is directed,
    the `out_` rows hold those that leave it; otherwise they are empty.
    """

    offsets: ndarray
    node_labels: ndarray
    indptr: ndarray
    indices: ndarray
    edge_labels: ndarray
    out_indptr: ndarray = _NO_ROWS
    out_indices: ndarray = _NO_ROWS
    out_edge_labels: ndarray = _NO_LABELS

    @property
    def num_graphs(self) -> int:
        return len(self.offsets) - 1

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def directed(self) -> bool:
        return len(self.out_indptr) > 0

    @property
    def work(self) -> int:
        """What one round costs, in the unit of `Kernel`."""
        return 20 * len(self.indptr) + 4 * len(self.indices)

    def relabelled(
        self, node_labels: ndarray | None = None, edge_labels: ndarray | None = None
    ) -> "Labelled":
        """With other labels, where they are given."""
        nodes = self.node_labels if node_labels is None else node_labels
        edges = self.edge_labels if edge_labels is None else edge_labels
        return build(self.offsets, nodes, self.indptr, self.indices, edges, self.directed)

    def chosen(self, graphs: ndarray) -> "Labelled":
        starts, stops = self.offsets[graphs], self.offsets[graphs + 1]
        return self.rearranged(ranges(starts, stops), offsets_of(stops - starts))

    def rearranged(
        self,
        nodes: ndarray,
        offsets: ndarray,
        kept: ndarray | None = None,
        node_labels: ndarray | None = None,
    ) -> "Labelled":
        """The `nodes`, in their order and cut into graphs at `offsets`, with the entries that are `kept`."""
        starts, stops, dtype = self.indptr[nodes], self.indptr[nodes + 1], self.indices.dtype
        entries, indptr = ranges(starts, stops), offsets_of(stops - starts)
        if kept is not None:
            entries, indptr = entries[kept[entries]], offsets_of(kept[entries])[indptr]
        position = np.empty(self.num_nodes, dtype)
        position[nodes] = np.arange(len(nodes))
        labels = self.node_labels if node_labels is None else node_labels
        return build(
            offsets,
            labels[nodes] if len(labels) else None,
            indptr.astype(dtype),
            position[self.indices[entries]],
            self.edge_labels[entries] if len(self.edge_labels) else None,
            self.directed,
        )

    def as_one(self, node_labels: ndarray) -> "Labelled":
        """All the graphs as one, with other labels."""
        offsets = np.array([0, self.num_nodes], np.int64)
        return self._replace(offsets=_sealed(offsets), node_labels=_sealed(node_labels))


def labelled(
    graphs: Any, edge_labels: bool = True, features: bool = False, digest: Digest = labels.portable
) -> Labelled:
    """Take a set, or a list of graphs of any kinds.

    The members of a list are labelled one by one. In a `GraphSet` they would share their columns, and one
    graph's text would turn another's numbers into labels.
    """
    if isinstance(graphs, GraphSet) or is_pyg(graphs, "Batch"):
        graphs = as_graph_set(graphs)
        return _of_graph(graphs.graph, graphs.offsets, edge_labels, features, digest)
    if are_molecules(graphs := members_of(graphs)):
        return labelled(GraphSet.from_smiles(graphs), edge_labels, features, digest)
    members = convert_each(graphs, lambda g: g if _is_plain(g, features) else as_graph(g))
    parts = []
    for converted, run in groupby(members, lambda graph: isinstance(graph, Graph)):
        if converted:
            parts += [_of_graph(graph, None, edge_labels, features, digest) for graph in run]
        else:
            parts.append(_of_networkx(list(run), edge_labels, digest))
    return joined(parts) if parts else _of_networkx([], edge_labels, digest)


def labelled_graph(
    graph: Any, edge_labels: bool = True, features: bool = False, digest: Digest = labels.portable
) -> Labelled:
    """Take one graph."""
    if _is_plain(graph, features):
        return _of_networkx([graph], edge_labels, digest)
    return _of_graph(as_graph(graph), None, edge_labels, features, digest)


def joined(parts: Sequence[Labelled]) -> Labelled:
    """The graphs of all the parts, in order."""
    if len(parts) == 1:
        return parts[0]
    nodes, entries = [part.num_nodes for part in parts], [len(part.indices) for part in parts]
    starts, dtype = offsets_of(nodes), index_dtype(sum(entries))

    def shifted(arrays: list[ndarray], shifts: ndarray) -> ndarray:
        return np.concatenate(arrays) + np.repeat(shifts[:-1], list(map(len, arrays)))

    def filled(arrays: list[ndarray], sizes: list[int]) -> ndarray | None:
        if not any(map(len, arrays)):
            return None
        pairs = zip(arrays, sizes, strict=True)
        return np.concatenate([a if len(a) else np.zeros((size, 2), np.uint64) for a, size in pairs])

    return build(
        np.append(0, shifted([part.offsets[1:] for part in parts], starts)),
        filled([part.node_labels for part in parts], nodes),
        np.append(0, shifted([part.indptr[1:] for part in parts], offsets_of(entries))).astype(dtype),
        shifted([part.indices for part in parts], starts).astype(dtype),
        filled([part.edge_labels for part in parts], entries),
        any(part.directed for part in parts),
    )


def build(
    offsets: ndarray,
    node_labels: ndarray | None,
    indptr: ndarray,
    indices: ndarray,
    edge_labels: ndarray | None,
    directed: bool,
) -> Labelled:
    nodes = _NO_LABELS if node_labels is None else node_labels
    edges = _NO_LABELS if edge_labels is None else edge_labels
    arrays = [offsets, nodes, indptr, indices, edges]
    if directed:
        *rows, order = group_by(indices, owners(indptr), len(indptr) - 1)
        arrays += [*rows, edges.take(order, axis=0) if len(edges) else edges]
    return Labelled(*map(_sealed, arrays))


def _of_graph(
    graph: Graph, offsets: ndarray | None, edge_labels: bool, features: bool, digest: Digest
) -> Labelled:
    return build(
        np.array([0, graph.num_nodes], np.int64) if offsets is None else offsets,
        labels.of_nodes(graph, features, digest),
        graph.indptr,
        graph.indices,
        labels.of_edges(graph, edge_labels, features, digest),
        graph.directed,
    )


def _is_plain(graph: Any, features: bool) -> bool:
    """Whether this is a networkx graph of which only the attribute `label` counts."""
    if features or not is_a(graph, "networkx", "Graph"):
        return False
    return "leman" not in graph.graph and not hasattr(graph, "_graph")  # a view's rows need not be symmetric


def _of_networkx(graphs: list[Any], edge_labels: bool, digest: Digest) -> Labelled:
    """Building a checked `Graph` would cost several times what hashing a small one does."""
    offsets, indptr, indices = [0], [0], []
    nodes: list[dict[str, Any]] = []
    edges: list[dict[str, Any]] = []
    directed = False
    for graph in graphs:
        directed |= graph.is_directed()
        position = dict(zip(graph._node, count(len(nodes))))
        inward, parallel = graph._pred if graph.is_directed() else graph._adj, graph.is_multigraph()
        for node in position:
            row = inward[node]
            if parallel:
                indices += [position[other] for other, keyed in row.items() for _ in keyed]
                edges += chain.from_iterable(keyed.values() for keyed in row.values())
            else:
                indices += map(position.__getitem__, row)
                edges += row.values()
            indptr.append(len(indices))
        nodes += graph._node.values()
        offsets.append(len(nodes))
    dtype = index_dtype(len(indices))
    return build(
        np.array(offsets, np.int64),
        _attribute(nodes, digest),
        np.array(indptr, dtype),
        np.array(indices, dtype),
        _attribute(edges, digest) if edge_labels else None,
        directed,
    )


def _attribute(rows: list[dict[str, Any]], digest: Digest) -> ndarray | None:
    if not any(rows):
        return None
    return labels.of_labels("label", [as_label(row.get("label")) for row in rows], digest)
