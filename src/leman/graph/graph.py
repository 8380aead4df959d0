"""One graph, as a frozen record of arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from leman.errors import LemanError
from leman.graph import checks
from leman.graph.arrays import check_range, frozen, index_dtype, integers, owners
from leman.graph.bare_edges import mirrored_rows
from leman.graph.columns import Categories, Column
from leman.graph.ends import locate_ends
from leman.graph.entries import Entries, resolve_repeats
from leman.graph.record import Record


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Record):
    """A graph in CSR form by destination: the edges into v come from `indices[indptr[v]:indptr[v + 1]]`.

    An undirected edge has an entry at each end, and a self-loop has one. Each node's entries are sorted by
    source, and parallel edges repeat a source. All arrays are read-only, and checked when the graph is built.

    Attributes:
        ids: The user's name for each node, or None where nodes are known by position.
        weights: One number per entry.
        node_columns: Named columns with a row per node, as they were read.
        edge_columns: Named columns with a row per entry.
        features: A matrix with a row per node. A sparse one stays sparse (`scipy.sparse.csr_array`).
        targets: Shape (nodes,), or (nodes, targets). None or NaN marks an unlabelled node.
        target_names: One name per target.
        split: Per node, 0 for training, 1 for validation, 2 for test and -1 for none of them.
        duplicate_edges: How many listed edges repeated an earlier one and were merged into it.
        open_features: Whether `features` came from lists of indices, and so has no width of its own.
        sides: For a bipartite graph, which of two named sides each node is on. Every edge joins the two,
            and an id is unique only within its side.
    """

    indptr: np.ndarray
    indices: np.ndarray
    directed: bool = False
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None
    node_columns: Mapping[str, Column] = field(default_factory=dict)
    edge_columns: Mapping[str, Column] = field(default_factory=dict)
    features: np.ndarray | scipy.sparse.csr_array | None = None
    targets: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    split: np.ndarray | None = None
    duplicate_edges: int = 0
    open_features: bool = False
    sides: Categories | None = None

    def __post_init__(self) -> None:
        indices = integers("indices", self.indices)
        indptr = checks.offsets("indptr", self.indptr, len(indices))
        check_range("indices", indices, len(indptr) - 1)
        dtype = index_dtype(len(indices))
        self._store({"indptr": frozen(indptr, dtype), "indices": frozen(indices, dtype)})
        self._adopt(self._fields())
        entries = self._entries()
        if (entries.keys[1:] < entries.keys[:-1]).any():
            self._store(entries.sorted().fields(self.num_nodes))

    def _adopt(self, changes: dict[str, Any]) -> None:
        """Check and store changes to any fields but the CSR arrays."""
        nodes, entries = self.num_nodes, len(self.indices)
        checkers: dict[str, Callable[[Any], Any]] = {
            "directed": bool,
            "ids": lambda ids: checks.names("ids", ids, nodes, "node"),
            "weights": lambda weights: checks.weights(weights, entries),
            "node_columns": lambda table: checks.columns(table, nodes, "node"),
            "edge_columns": lambda table: checks.columns(table, entries, "edge"),
            "features": lambda matrix: checks.features(matrix, nodes),
            "duplicate_edges": int,
            "open_features": bool,
            "sides": lambda sides: checks.sides(sides, self.indptr, self.indices),
        }
        checked = {name: check(changes[name]) for name, check in checkers.items() if name in changes}
        self._store(changes | checked | checks.supervision(changes, self._fields(), nodes, "node"))
        may_be_asymmetric = not changes.keys().isdisjoint({"directed", "weights", "edge_columns"})
        if may_be_asymmetric and not self.directed and not self._entries().is_symmetric():
            raise LemanError(
                "an undirected graph must hold each edge at both ends, with equal weights and columns. "
                "Pass directed=True, or let Graph.from_edges add the mirror entries"
            )

    def _entries(self) -> Entries:
        return Entries.of(self.indices, self.destinations, self.weights, self.edge_columns)

    def _with_entries(self, entries: Entries, directed: bool) -> "Graph":
        return Graph.unchecked(**self._fields() | entries.fields(self.num_nodes) | {"directed": directed})

    def _undirected_if_symmetric(self) -> "Graph":
        return Graph.unchecked(**self._fields() | {"directed": not self._entries().is_symmetric()})

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        destinations: Any = None,
        *,
        num_nodes: int | None = None,
        directed: bool = False,
        weights: Any = None,
        edge_columns: Mapping[str, Any] | None = None,
        multigraph: bool = False,
        **other_fields: Any,
    ) -> "Graph":
        """Build a graph from two arrays of ends, or from pairs.

        Integers are node positions. Other names become `ids`, in order of appearance unless `ids` is given.

        Repeats in one direction are merged, and their weights summed. For an undirected graph, a list that
        is then symmetric is read as giving each edge both ways; otherwise the two directions are added.
        Repeats that differ in an edge column stay apart, as parallel edges. With `multigraph`, every row is
        an edge of its own.

        >>> graph = Graph.from_edges([("a", "b"), ("b", "c"), ("b", "a")], weights=[1, 5, 2])
        >>> graph.ids.tolist(), graph.weights.tolist(), graph.duplicate_edges
        (['a', 'b', 'c'], [3.0, 3.0, 5.0, 5.0], 1)
        """
        ids = other_fields.pop("ids", None)
        sources, destinations, num_nodes, ids = locate_ends(
            sources, destinations, num_nodes, ids, _described_nodes(other_fields)
        )
        weights = checks.weights(weights, len(sources))
        columns = checks.columns(edge_columns, len(sources), "edge")
        if not (directed or multigraph or columns) and weights is None:
            indptr, indices, duplicates = mirrored_rows(sources, destinations, num_nodes)
            graph = cls.unchecked(indptr=indptr, indices=indices, duplicate_edges=duplicates)
            return graph.replace(ids=ids, **other_fields)
        with np.errstate(over="ignore", invalid="ignore"):
            entries, duplicates = resolve_repeats(
                Entries.of(sources, destinations, weights, columns), directed=directed, multigraph=multigraph
            )
        if entries.weights is not None and not np.isfinite(entries.weights).all():
            raise LemanError("the weights of a repeated edge add up to infinity")
        graph = cls.unchecked(
            **entries.fields(num_nodes), directed=bool(directed), duplicate_edges=duplicates
        )
        return graph.replace(ids=ids, **other_fields)

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        target: str | Sequence[str] | None = None,
        node_columns: Sequence[str] = (),
        edge_columns: Sequence[str] = (),
    ) -> "Graph":
        """Convert a networkx graph, keeping its node order, direction and parallel edges.

        The attributes `label` (categorical), `features` and `weight` are read, and those that are named in
        `node_columns` and `edge_columns`. `target` names the node attributes to predict, never features.
        """
        from leman.graph import networkx_format

        return networkx_format.to_graph(graph, target, node_columns, edge_columns)

    def to_networkx(self) -> Any:
        """Convert to networkx, with an attribute for each column and target. `from_networkx` undoes it."""
        from leman.graph import networkx_format

        return networkx_format.from_graph(self)

    @classmethod
    def from_scipy(
        cls, matrix: Any, features: Any = None, targets: Any = None, **other_fields: Any
    ) -> "Graph":
        """Convert a matrix in which A[i, j] is the edge from i to j. It is directed unless symmetric."""
        from leman.graph import scipy_format

        return scipy_format.to_graph(matrix, features=features, targets=targets, **other_fields)

    def to_scipy(self) -> scipy.sparse.csr_array:
        """The matrix in which A[i, j] is the weight of the edges from i to j, or their number."""
        from leman.graph import scipy_format

        return scipy_format.from_graph(self)

    @classmethod
    def from_pyg(cls, data: Any) -> "Graph":
        """Convert a PyG `Data`: x, edge_weight, edge_attr, y and masks. It is directed unless symmetric."""
        from leman.graph import pyg_format

        return pyg_format.to_graph(data)

    def to_pyg(self) -> Any:
        """Convert to PyG. Columns join x and edge_attr, categories one-hot; text targets get codes."""
        from leman.graph import pyg_format

        return pyg_format.from_graph(self)

    def replace(self, **changes: Any) -> "Graph":
        """Return a graph with some fields changed. Only those are checked, and the others are shared."""
        fields = self._fields()
        if changes.keys() - (fields.keys() - {"indptr", "indices"}):
            return Graph(**fields | changes)
        graph = Graph.unchecked(**fields)
        graph._adopt(changes)
        return graph

    def reverse(self) -> "Graph":
        """The graph with every edge turned round."""
        return self._with_entries(self._entries().reversed().sorted(), True) if self.directed else self

    def undirected(self) -> "Graph":
        """The graph that `from_edges` makes of the same edges when it ignores their direction."""
        if not self.directed:
            return self
        listed = self._entries().sorted("stable")
        entries, _ = resolve_repeats(listed, directed=False, multigraph=len(listed.merged()) < len(listed))
        return self._with_entries(entries, False)

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def node_ids(self) -> np.ndarray:
        """The user's name for each node, or else its position."""
        return np.arange(self.num_nodes) if self.ids is None else self.ids

    def id_columns(self) -> dict[str, np.ndarray]:
        """The columns that name the nodes in a table: `id` and, for a bipartite graph, `side`."""
        return {"id": self.node_ids} | ({} if self.sides is None else {"side": self.sides.to_array()})

    @property
    def destinations(self) -> np.ndarray:
        """The node that each entry leads to; `indices` has the one that it comes from."""
        return owners(self.indptr)

    @cached_property
    def num_edges(self) -> int:
        """The number of distinct edges, without self-loops."""
        keys = self._entries().keys
        distinct = len(keys) - int(np.count_nonzero(keys[1:] == keys[:-1])) - self.num_self_loops
        return distinct if self.directed else distinct // 2

    @cached_property
    def num_self_loops(self) -> int:
        """The number of nodes with an edge to themselves."""
        return len(np.unique(self.indices[self.indices == self.destinations]))

    @cached_property
    def num_isolated_nodes(self) -> int:
        """The number of nodes with no neighbour but themselves, in either direction."""
        destinations = self.destinations
        proper = self.indices != destinations
        isolated = np.ones(self.num_nodes, bool)
        isolated[self.indices[proper]] = isolated[destinations[proper]] = False
        return int(isolated.sum())

    def __repr__(self) -> str:
        parts = [f"nodes={self.num_nodes}", f"edges={self.num_edges}"]
        details = {
            "directed": self.directed,
            "bipartite": self.sides is not None,
            "weighted": self.weights is not None,
            "node_columns": len(self.node_columns),
            "edge_columns": len(self.edge_columns),
            "features": self.features is not None and self.features.shape[1],
            "targets": self.targets is not None and int(np.prod(self.targets.shape[1:])),
        }
        return f"Graph({', '.join(parts + [f'{name}={value}' for name, value in details.items() if value])})"


def _described_nodes(fields: dict[str, Any]) -> int | None:
    """The number of rows in the first of `fields` that has a row per node."""
    columns = fields.get("node_columns")
    candidates = [fields.get(name) for name in ("features", "targets", "split")]
    for rows in candidates + ([] if columns is None else [column for _, column in columns.items()]):
        if rows is not None:
            return rows.shape[0] if hasattr(rows, "shape") else len(rows)
    return None
