"""Degrees, components and the sizes of graphs."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from leman.graph import Graph, GraphSet, owners
from leman.graph.arrays import offsets_of


class Edges(NamedTuple):
    """Ordered by destination. An undirected edge is here in both directions."""

    sources: np.ndarray
    destinations: np.ndarray


def distinct_edges(graph: Graph) -> Edges:
    """Without self-loops, and with parallel edges as one."""
    sources, destinations = graph.indices, graph.destinations
    kept = sources != destinations
    kept[1:] &= (sources[1:] != sources[:-1]) | (destinations[1:] != destinations[:-1])
    return Edges(sources[kept], destinations[kept])


def shape_facts(data: Graph | GraphSet, edges: Edges) -> dict[str, Any]:
    graph = data.graph if isinstance(data, GraphSet) else data
    nodes, directed = graph.num_nodes, graph.directed
    outward, inward = (np.bincount(ends, minlength=nodes) for ends in edges)
    matrix = np.ones(len(edges.sources)), edges.sources, offsets_of(inward)
    # The strong components of a symmetric matrix are its weak ones, and need no transpose.
    count, component = connected_components(
        scipy.sparse.csr_array(matrix, shape=(nodes, nodes)), connection="weak" if directed else "strong"
    )
    facts: dict[str, Any] = {
        "degrees": summary(inward + outward if directed else inward),
        "in_degrees": summary(inward) if directed else None,
        "out_degrees": summary(outward) if directed else None,
        "components": int(count),
        "largest_component": int(np.bincount(component).max(initial=0)),
        **dict.fromkeys(["graph_sizes", "empty_graphs", "disconnected_graphs", "rejected_molecules"]),
    }
    if isinstance(data, GraphSet):
        home = np.zeros(count, np.int64)
        home[component] = owners(data.offsets)
        facts["graph_sizes"] = summary(data.sizes)
        facts["empty_graphs"] = int(np.count_nonzero(data.sizes == 0))
        facts["disconnected_graphs"] = int(np.count_nonzero(np.bincount(home) > 1))
        facts["rejected_molecules"] = None if data.smiles is None else int(data.rejected.sum())
    return facts


def summary(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    median, mean = float(np.median(values)), float(values.mean())
    return {"min": values.min().item(), "median": median, "mean": mean, "max": values.max().item()}
