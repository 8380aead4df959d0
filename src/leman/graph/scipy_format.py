"""Graphs to and from adjacency matrices, in which A[i, j] is the edge from i to j."""

from typing import Any

import numpy as np
import scipy.sparse

from leman.errors import LemanError
from leman.graph.graph import Graph


def to_graph(matrix: Any, **fields: Any) -> Graph:
    try:
        edges = scipy.sparse.coo_array(matrix, copy=True)
    except (TypeError, ValueError) as error:
        raise LemanError(f"an adjacency matrix must be a valid matrix of numbers: {error}") from None
    if edges.ndim != 2 or edges.shape[0] != edges.shape[1]:
        raise LemanError(f"an adjacency matrix must be square, not of shape {edges.shape}")
    edges = edges.tocsr().tocoo()  # sums repeats, as the matrix itself does
    edges.eliminate_zeros()
    weights = None if (edges.data == 1).all() else edges.data
    graph = Graph.from_edges(
        edges.row, edges.col, num_nodes=edges.shape[0], directed=True, weights=weights, **fields
    )
    return graph._undirected_if_symmetric()


def from_graph(graph: Graph) -> scipy.sparse.csr_array:
    values = np.ones(len(graph.indices)) if graph.weights is None else graph.weights
    shape = (graph.num_nodes, graph.num_nodes)
    return scipy.sparse.csr_array((values, (graph.indices, graph.destinations)), shape=shape)
