"""All the facts, in one dictionary."""

from typing import Any

from leman import io
from leman.graph import GraphSet
from leman.graph.convert import as_graph_or_set
from leman.overview.columns import column_facts
from leman.overview.shape import distinct_edges, shape_facts
from leman.overview.targets import target_facts


def describe(data: Any) -> dict[str, Any]:
    """What `leman info --json` prints of a graph or a set, as plain values.

    >>> from leman import Graph
    >>> facts = describe(Graph.from_edges([(0, 1), (1, 2), (3, 4)], targets=["a", "a", "a", "b", "b"]))
    >>> facts["components"], facts["degrees"]["max"], facts["target_details"][0]["homophily"]
    (2, 2, 1.0)
    """
    data = as_graph_or_set(data)
    edges = distinct_edges(data.graph if isinstance(data, GraphSet) else data)
    return io.describe(data) | shape_facts(data, edges) | target_facts(data, edges) | column_facts(data)
