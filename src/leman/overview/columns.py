"""How a network would use each column, as read off the encodings that training fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leman.encoding import FeatureEncoding
from leman.encoding.blocks import Degrees, Numbers, OneHot
from leman.graph import TEST, TRAIN, VALIDATION, Column, Graph, GraphSet, owners


def column_facts(data: Graph | GraphSet) -> dict[str, Any]:
    graph, rows = data.graph if isinstance(data, GraphSet) else data, _training_nodes(data)
    nodes, edges = FeatureEncoding.fit(graph, rows), FeatureEncoding.fit_edges(graph, rows)
    return {
        "node_column_uses": _uses(graph.node_columns, nodes),
        "edge_column_uses": _uses(graph.edge_columns, edges),
        "node_inputs": nodes.width,
        "edge_inputs": edges.width,
        "inputs_are_degrees": isinstance(nodes.blocks[0], Degrees),
        "encoding_notes": nodes.notes + edges.notes,
    }


def _training_nodes(data: Graph | GraphSet) -> np.ndarray | None:
    """Those that an encoding sees under the data's own split. Without one, all."""
    if data.split is None:
        return None
    if isinstance(data, GraphSet):
        rows = np.flatnonzero((data.split == TRAIN)[owners(data.offsets)])
    else:
        rows = np.flatnonzero(~np.isin(data.split, [VALIDATION, TEST]))
    return rows if len(rows) else None


def _uses(columns: Mapping[str, Column], encoding: FeatureEncoding) -> dict[str, dict[str, Any]]:
    uses: dict[str, dict[str, Any]] = {
        name: {"use": "left out", "reason": reason} for name, reason in encoding.left_out.items()
    }
    for block in encoding.blocks:
        if isinstance(block, Numbers):
            for name, heavy, flag in zip(block.names, block.scaling.heavy, block.scaling.flag, strict=True):
                uses[name] = {"use": "number", "logarithmic": bool(heavy), "gaps": bool(flag >= 0)}
        elif isinstance(block, OneHot):
            for name, values in block.values.items():
                gaps = values[-1] is None
                uses[name] = {"use": "category", "categories": len(values) - gaps, "gaps": gaps}
    return {name: uses[name] for name in columns}
