"""The counts and column names of a graph or a set of graphs. `leman.overview` adds to them."""

from typing import Any

import numpy as np

from leman.graph import TEST, TRAIN, UNUSED, VALIDATION, Categories, Graph, GraphSet, is_missing

_PARTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST, "unused": UNUSED}


def describe(data: Graph | GraphSet) -> dict[str, Any]:
    """Counts and column names, as plain values. `edges` counts distinct edges without self-loops."""
    graph = data.graph if isinstance(data, GraphSet) else data
    columns = graph.node_columns
    return {
        "graphs": len(data) if isinstance(data, GraphSet) else 1,
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "self_loops": graph.num_self_loops,
        "duplicate_edges": graph.duplicate_edges,
        "isolated_nodes": graph.num_isolated_nodes,
        "directed": graph.directed,
        "weighted": graph.weights is not None,
        "numeric_columns": [name for name in columns if not isinstance(columns[name], Categories)],
        "categorical_columns": [name for name in columns if isinstance(columns[name], Categories)],
        "edge_columns": list(graph.edge_columns),
        "features": None if graph.features is None else graph.features.shape[1],
        "targets": list(data.target_names),
        "labelled": None if data.targets is None else _count_labelled(data.targets),
        "split": None if data.split is None else _count_parts(data.split),
    }


def _count_labelled(targets: np.ndarray) -> int:
    known = ~is_missing(targets)
    return int(np.count_nonzero(known if known.ndim == 1 else known.any(axis=1)))


def _count_parts(split: np.ndarray) -> dict[str, int]:
    return {name: int(np.count_nonzero(split == part)) for name, part in _PARTS.items()}
