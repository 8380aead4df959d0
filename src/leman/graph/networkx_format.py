"""Graphs to and from networkx.

Only `label`, `weight` and `features` are read unasked: another attribute may well be what is to be predicted.
So that a round trip loses nothing, a written graph lists its other attributes in `graph["leman"]`, as JSON
text, which networkx's file formats can hold.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from leman.errors import LemanError
from leman.graph.arrays import object_array
from leman.graph.columns import Categories, Column, as_label
from leman.graph.convert import convert_each, is_a, members_of
from leman.graph.graph import Graph
from leman.graph.graph_set import GraphSet
from leman.graph.targets import UNUSED

Attributes = list[dict[str, Any]]


def to_graph(
    source: Any, target: str | Sequence[str] | None, node_columns: Sequence[str], edge_columns: Sequence[str]
) -> Graph:
    if not is_a(source, "networkx", "Graph"):
        raise LemanError(f"expected a networkx graph, not a {type(source).__name__}")
    layout = _layout(source)
    target_names = layout.get("targets", []) if target is None else _names(target)
    nodes = [attributes for _, attributes in source.nodes(data=True)]
    position = {node: i for i, node in enumerate(source)}
    listed = list(source.edges(data=True))
    edges = [attributes for *_, attributes in listed]

    fields = _read_supervision(nodes, target_names, layout.get("split", False), "node")
    wanted = layout.get("nodes", {}) | dict.fromkeys(_names(node_columns))
    fields["node_columns"] = _read_columns(nodes, wanted, leave_out=target_names)
    if "features" not in {*target_names, *wanted}:
        fields["features"] = _read_vectors(nodes, "node")
    wanted = layout.get("edges", {}) | dict.fromkeys(_names(edge_columns))
    columns = _read_columns(edges, wanted, leave_out=[])
    if "features" not in wanted and (vectors := _read_vectors(edges, "edge")) is not None:
        columns |= {f"features_{j}": column for j, column in enumerate(vectors.T)}
    if "weight" not in wanted and any("weight" in edge for edge in edges):
        fields["weights"] = [edge.get("weight", 1) for edge in edges]
    by_position = all(type(node) is int and node == i for node, i in position.items())
    return Graph.from_edges(
        np.array([position[u] for u, _, _ in listed], dtype=np.int64),
        np.array([position[v] for _, v, _ in listed], dtype=np.int64),
        num_nodes=len(nodes),
        directed=source.is_directed(),
        multigraph=source.is_multigraph(),
        ids=None if by_position else list(position),
        edge_columns=columns,
        **fields,
    )


def to_graph_set(
    sources: Any, target: str | Sequence[str] | None, node_columns: Sequence[str], edge_columns: Sequence[str]
) -> GraphSet:
    sources = members_of(sources)
    members = convert_each(sources, lambda source: to_graph(source, None, node_columns, edge_columns))
    layout = _layout(sources[0]) if sources else {}
    attributes = [source.graph for source in sources]
    target_names = layout.get("graph_targets", []) if target is None else _names(target)
    names = [graph.get("name") for graph in attributes]
    graphs = GraphSet.from_graphs(members, names=None if None in names or not names else names)
    return graphs.replace(**_read_supervision(attributes, target_names, layout.get("graph_split"), "graph"))


def _layout(source: Any) -> dict[str, Any]:
    return json.loads(source.graph.get("leman", "{}"))


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _read_columns(rows: Attributes, wanted: dict[str, bool | None], leave_out: list[str]) -> dict[str, Any]:
    """`wanted` says of each attribute whether it is categorical, or None where its values must tell."""
    columns = {}
    for name, categorical in ({"label": True} | wanted).items():
        values = [row.get(name) for row in rows]
        if name not in leave_out and (name in wanted or any(value is not None for value in values)):
            columns[name] = Categories.from_values(values) if categorical else values
    return columns


def _read_vectors(rows: Attributes, unit: str) -> np.ndarray | None:
    present = {i: row["features"] for i, row in enumerate(rows) if row.get("features") is not None}
    if not present:
        return None
    try:
        known = np.array([np.ravel(vector) for vector in present.values()], dtype=np.float64)
    except (TypeError, ValueError):
        raise LemanError(f"the attribute 'features' must hold equally many numbers on every {unit}") from None
    matrix = np.full((len(rows), known.shape[1]), np.nan)
    matrix[list(present)] = known
    return matrix


def _read_supervision(
    rows: Attributes, names: list[str], has_split: bool | None, unit: str
) -> dict[str, Any]:
    fields: dict[str, Any] = {"split": [row.get("split", UNUSED) for row in rows]} if has_split else {}
    if names:
        columns = [object_array(as_label(row.get(name)) for row in rows) for name in names]
        if rows and not any(name in row for name in names for row in rows):
            raise LemanError(f"no {unit} has the attribute {names[0]!r}, which was given as the target")
        if len(names) > 1:
            return fields | {"targets": np.stack(columns, axis=1), "target_names": names}
        if width := max((len(value) for value in columns[0] if isinstance(value, tuple)), default=0):
            return fields | {"targets": [(None,) * width if row is None else row for row in columns[0]]}
        fields |= {"targets": columns[0], "target_names": names}
    return fields


def from_graph(graph: Graph, **layout: Any) -> Any:
    import networkx

    ids = graph.node_ids.tolist()
    if len(set(ids)) < len(ids):
        raise LemanError("networkx would merge the nodes that share an id")
    sources, destinations = graph.indices, graph.destinations
    parallel = ((sources[1:] == sources[:-1]) & (destinations[1:] == destinations[:-1])).any()
    kinds = (networkx.MultiGraph, networkx.MultiDiGraph) if parallel else (networkx.Graph, networkx.DiGraph)

    target_names, supervision = _supervision(graph)
    node_values = [*graph.node_columns.items(), *supervision]
    if graph.features is not None:
        matrix = graph.features
        node_values.append(("features", matrix if isinstance(matrix, np.ndarray) else matrix.toarray()))
    edge_values = [
        *graph.edge_columns.items(),
        *([] if graph.weights is None else [("weight", graph.weights)]),
    ]
    listed = np.flatnonzero((sources <= destinations) | graph.directed)

    layout |= {
        "nodes": _kinds(graph.node_columns),
        "edges": _kinds(graph.edge_columns),
        "targets": target_names,
        "split": graph.split is not None,
    }
    result = kinds[graph.directed]()
    if layout := {key: value for key, value in layout.items() if value}:
        result.graph["leman"] = json.dumps(layout)
    result.add_nodes_from(zip(ids, _attributes(node_values, len(ids)), strict=True))
    edges = _attributes([(name, column[listed]) for name, column in edge_values], len(listed))
    ends = zip(sources[listed].tolist(), destinations[listed].tolist(), edges, strict=True)
    result.add_edges_from((ids[u], ids[v], attributes) for u, v, attributes in ends)
    return result


def from_graph_set(graphs: GraphSet) -> list[Any]:
    target_names, values = _supervision(graphs)
    values += [] if graphs.names is None else [("name", graphs.names)]
    results = [
        from_graph(g, graph_targets=target_names, graph_split=graphs.split is not None) for g in graphs
    ]
    for result, attributes in zip(results, _attributes(values, len(graphs)), strict=True):
        result.graph.update(attributes)
    return results


def _kinds(columns: Mapping[str, Column]) -> dict[str, bool]:
    return {name: isinstance(column, Categories) for name, column in columns.items()}


def _supervision(data: Graph | GraphSet) -> tuple[list[str], list[tuple[str, Column]]]:
    """The names of the targets, and the named columns that hold them and the split."""
    columns = [] if data.targets is None else list(np.atleast_2d(data.targets.T))
    default = ["target"] if len(columns) == 1 else [f"target_{j}" for j in range(len(columns))]
    names = list(data.target_names) or default
    return names, [
        *zip(names, columns, strict=True),
        *([] if data.split is None else [("split", data.split)]),
    ]


def _attributes(columns: Iterable[tuple[str, Column]], size: int) -> Attributes:
    """One dictionary per row, without the gaps."""
    rows: Attributes = [{} for _ in range(size)]
    taken = set()
    for name, column in columns:
        if name in taken:
            raise LemanError(f"two different things would become the attribute {name!r}; rename one of them")
        taken.add(name)
        values = column.to_array() if isinstance(column, Categories) else column
        for row, value in zip(rows, values.tolist(), strict=True):
            if value is not None and value == value:
                row[name] = value
    return rows
