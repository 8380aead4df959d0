"""The immutable `Graph` and `GraphSet`, and conversions to and from other libraries."""

from leman.graph.arrays import owners, ranges
from leman.graph.columns import Categories, Column
from leman.graph.convert import as_graph, as_graph_set
from leman.graph.graph import Graph
from leman.graph.graph_set import GraphSet
from leman.graph.targets import TEST, TRAIN, UNUSED, VALIDATION, as_targets, is_missing

__all__ = [
    "TEST",
    "TRAIN",
    "UNUSED",
    "VALIDATION",
    "Categories",
    "Column",
    "Graph",
    "GraphSet",
    "as_graph",
    "as_graph_set",
    "as_targets",
    "is_missing",
    "owners",
    "ranges",
]
