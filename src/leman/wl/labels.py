"""The first colours of nodes and edges: equal integers for equal labels."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import pairwise

import numpy as np
import scipy.sparse

from leman.graph import Categories, Column, Graph
from leman.graph.columns import comparable


def numbered(keys: Iterable[Hashable]) -> np.ndarray:
    """Number distinct keys from 0, in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.int64)


def node_labels(graph: Graph, features: bool) -> np.ndarray:
    """One integer per node for its categorical columns, and with `features` for its numbers too."""
    columns = _columns(graph.node_columns, features)
    if features and isinstance(graph.features, np.ndarray):
        columns += list(comparable(graph.features).T)
    elif features and graph.features is not None:
        matrix = scipy.sparse.csr_array(graph.features, copy=True)
        matrix.eliminate_zeros()
        cells = np.stack([matrix.indices, comparable(matrix.data)], axis=1)
        columns.append(numbered(cells[a:b].tobytes() for a, b in pairwise(matrix.indptr.tolist())))
    return _number_rows(columns, graph.num_nodes)


def edge_labels(graph: Graph, features: bool) -> np.ndarray:
    """One integer per entry for its categorical columns, and with `features` for its numbers and weight."""
    columns = _columns(graph.edge_columns, features)
    if features and graph.weights is not None:
        columns.append(graph.weights)
    return _number_rows(columns, len(graph.indices))


def _columns(table: Mapping[str, Column], numeric: bool) -> list[np.ndarray]:
    return [comparable(column) for column in table.values() if numeric or isinstance(column, Categories)]


def _number_rows(columns: list[np.ndarray], size: int) -> np.ndarray:
    if not columns:
        return np.zeros(size, np.int64)
    if len(columns) == 1:
        return np.unique(columns[0], return_inverse=True)[1]
    table = np.stack(columns, axis=1) + 0  # -0.0 and 0.0 must have the same bytes
    return numbered(row.tobytes() for row in table)
