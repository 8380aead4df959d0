"""One graph, as a frozen record of arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse

from leman.graph.columns import Column


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph in CSR form by destination: the edges into v come from `indices[indptr[v]:indptr[v + 1]]`.

    An undirected edge has an entry at each end, and a self-loop has one.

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

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1
