"""Many graphs, stored as one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, TypeAlias, overload

import numpy as np

from leman.errors import IndexRangeError, LemanError
from leman.graph import checks
from leman.graph.arrays import frozen, index_dtype, integers, offsets_of, owners, ranges
from leman.graph.graph import Graph
from leman.graph.record import Record
from leman.graph.union import disjoint_union

Selection: TypeAlias = slice | np.ndarray | range | list[int] | list[bool]


@dataclass(frozen=True, eq=False, repr=False)
class GraphSet(Record):
    """A set of graphs as one block-diagonal `graph`: number i holds nodes `offsets[i]` to `offsets[i + 1]`.

    An integer index gives a `Graph`. A slice, positions or a mask give a `GraphSet`, so scikit-learn's
    splitters take a set as they take an array.

    Attributes:
        names: The user's name for each graph, or None where graphs are known by position.
        targets, target_names, split: As in `Graph`, with a row per graph.
        smiles: For molecules, each one's SMILES as it was given.
        table: For molecules, the Arrow table that they were read from. A subset has none.
    """

    graph: Graph
    offsets: np.ndarray
    names: np.ndarray | None = None
    targets: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    split: np.ndarray | None = None
    smiles: np.ndarray | None = None
    table: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.graph, Graph):
            raise LemanError("GraphSet takes one block-diagonal Graph; for a list, use GraphSet.from_graphs")
        offsets = checks.offsets("offsets", self.offsets, self.graph.num_nodes)
        self._store({"offsets": frozen(offsets, np.int64)})
        self._check_blocks()
        self._adopt(self._fields())

    def _adopt(self, changes: dict[str, Any]) -> None:
        """Check and store changes to the fields that have a row per graph."""
        for name in changes.keys() & {"names", "smiles"}:
            changes = changes | {name: checks.names(name, changes[name], len(self), "graph")}
        self._store(changes | checks.supervision(changes, self._fields(), len(self), "graph"))

    def _check_blocks(self) -> None:
        home = owners(self.offsets)
        sources, destinations = home[self.graph.indices], owners(self.graph.indptr[self.offsets])
        if len(crossing := np.flatnonzero(sources != destinations)):
            entry = crossing[0]
            raise LemanError(
                f"an edge joins node {self.graph.indices[entry]} of graph {sources[entry]} to node "
                f"{self.graph.destinations[entry]} of graph {destinations[entry]} (all counted from 0)"
            )

    @classmethod
    def from_graphs(cls, graphs: Iterable[Any], targets: Any = None, names: Any = None) -> "GraphSet":
        """Gather graphs, of any kind that `as_graph` takes, into a set, which is directed if any of them is.

        Categories are merged by value. A column that a graph lacks is a gap there, and a missing weight is 1.
        Feature matrices must have one width.

        >>> graphs = GraphSet.from_graphs([Graph.from_edges([(0, 1)]), Graph.from_edges([(0, 1), (1, 2)])])
        >>> len(graphs), graphs[1]
        (2, Graph(nodes=3, edges=2))
        """
        from leman.graph.convert import convert_each

        members = convert_each(graphs)
        offsets = offsets_of([graph.num_nodes for graph in members])
        return cls.unchecked(graph=disjoint_union(members), offsets=offsets).replace(
            targets=targets, names=names
        )

    @classmethod
    def from_smiles(cls, smiles: Iterable[Any], targets: Any = None, names: Any = None) -> "GraphSet":
        """Convert SMILES, or RDKit's molecules. One that RDKit rejects keeps its place, as an empty graph.

        >>> GraphSet.from_smiles(["CCO", "[Na+].[Cl-]"])
        GraphSet(graphs=2, nodes=5, edges=2)
        """
        from leman.graph import smiles_format
        from leman.graph.convert import members_of

        molecules = smiles_format.to_graph_set(members_of(smiles))
        smiles_format.warn_of_rejected(molecules)
        return molecules.replace(targets=targets, names=names)

    @classmethod
    def from_networkx(
        cls,
        graphs: Iterable[Any],
        *,
        target: str | Sequence[str] | None = None,
        node_columns: Sequence[str] = (),
        edge_columns: Sequence[str] = (),
    ) -> "GraphSet":
        """Convert as `Graph.from_networkx` does. Here `target` names attributes of the graphs themselves."""
        from leman.graph import networkx_format

        return networkx_format.to_graph_set(graphs, target, node_columns, edge_columns)

    def to_networkx(self) -> list[Any]:
        """One networkx graph per member, with its name and targets as graph attributes."""
        from leman.graph import networkx_format

        return networkx_format.from_graph_set(self)

    @classmethod
    def from_scipy(cls, matrices: Iterable[Any], targets: Any = None, names: Any = None) -> "GraphSet":
        """Convert adjacency matrices. The set is directed unless all are symmetric."""
        from leman.graph.convert import convert_each

        return cls.from_graphs(convert_each(matrices, Graph.from_scipy), targets, names)

    def to_scipy(self) -> list[Any]:
        """One adjacency matrix per member."""
        return [graph.to_scipy() for graph in self]

    @classmethod
    def from_pyg(cls, graphs: Any) -> "GraphSet":
        """Convert a PyG `Dataset`, `Batch` or list of `Data`. A graph-level y becomes the targets."""
        from leman.graph import pyg_format

        return pyg_format.to_graph_set(graphs)

    def to_pyg(self) -> list[Any]:
        """One PyG `Data` per member, with its targets as y."""
        from leman.graph import pyg_format

        return pyg_format.from_graph_set(self)

    def replace(self, **changes: Any) -> "GraphSet":
        """Return a set with some fields changed. Only those are checked, and the others are shared."""
        fields = self._fields()
        if changes.keys() - (fields.keys() - {"graph", "offsets"}):
            return GraphSet(**fields | changes)
        graphs = GraphSet.unchecked(**fields)
        graphs._adopt(changes)
        return graphs

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def sizes(self) -> np.ndarray:
        """The number of nodes in each graph."""
        return np.diff(self.offsets)

    @property
    def rejected(self) -> np.ndarray:
        """A mask of the rows whose SMILES is no molecule."""
        return (self.sizes == 0) & (self.smiles is not None)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Graph]:
        return map(self._member, range(len(self)))

    @overload
    def __getitem__(self, key: int | np.integer) -> Graph: ...

    @overload
    def __getitem__(self, key: Selection | tuple[Selection, EllipsisType]) -> "GraphSet": ...

    def __getitem__(self, key: Any) -> "Graph | GraphSet":
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]
        if isinstance(key, slice):
            return self._gather(np.arange(*key.indices(len(self))))
        rows = np.asarray(key)
        if rows.dtype == bool and rows.ndim == 1:
            checks.length("a mask", len(rows), len(self), "graph")
            return self._gather(np.flatnonzero(rows))
        positions = integers("an index into a GraphSet", np.atleast_1d(rows)).astype(np.int64)
        if len(outside := positions[(positions < -len(self)) | (positions >= len(self))]):
            raise IndexRangeError(f"there is no graph {outside[0]} in a set of {len(self)}")
        positions[positions < 0] += len(self)
        return self._gather(positions) if rows.ndim else self._member(positions[0])

    def _member(self, i: int) -> Graph:
        start, stop = self.offsets[i : i + 2].tolist()
        indptr = self.graph.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return self._part(
            slice(start, stop), entries, indptr - indptr[0], self.graph.indices[entries] - start
        )

    def _gather(self, rows: np.ndarray) -> "GraphSet":
        whole = self.graph
        starts, stops = self.offsets[rows], self.offsets[rows + 1]
        first, last = whole.indptr[starts], whole.indptr[stops]
        nodes, entries, offsets = ranges(starts, stops), ranges(first, last), offsets_of(stops - starts)
        dtype = index_dtype(len(entries))
        indptr = offsets_of(whole.indptr[nodes + 1] - whole.indptr[nodes]).astype(dtype)
        indices = (whole.indices[entries] + np.repeat(offsets[:-1] - starts, last - first)).astype(dtype)
        return GraphSet.unchecked(
            graph=self._part(nodes, entries, indptr, indices),
            offsets=offsets,
            target_names=self.target_names,
            **_rows_of(self, ("names", "targets", "split", "smiles"), rows),
        )

    def _part(self, nodes: Any, entries: Any, indptr: np.ndarray, indices: np.ndarray) -> Graph:
        whole = self.graph
        return Graph.unchecked(
            indptr=indptr,
            indices=indices,
            directed=whole.directed,
            node_columns={name: column[nodes] for name, column in whole.node_columns.items()},
            edge_columns={name: column[entries] for name, column in whole.edge_columns.items()},
            target_names=whole.target_names,
            open_features=whole.open_features,
            **_rows_of(whole, ("ids", "features", "targets", "split"), nodes),
            **_rows_of(whole, ("weights",), entries),
        )

    def __repr__(self) -> str:
        return f"GraphSet(graphs={len(self)}, nodes={self.graph.num_nodes}, edges={self.graph.num_edges})"


def _rows_of(record: Record, names: tuple[str, ...], rows: np.ndarray | slice) -> dict[str, Any]:
    return {name: array[rows] for name in names if (array := getattr(record, name)) is not None}
