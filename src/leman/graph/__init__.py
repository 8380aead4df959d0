"""The immutable `Graph` and `GraphSet`, and conversions to and from other libraries."""

from leman.graph.columns import Categories, Column
from leman.graph.graph import Graph
from leman.graph.graph_set import GraphSet

__all__ = ["Categories", "Column", "Graph", "GraphSet"]
