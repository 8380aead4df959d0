"""`write`: from a graph or a set of graphs to the format that a suffix names."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from leman.errors import LemanError
from leman.graph import Graph, GraphSet, owners
from leman.graph.convert import as_graph_or_set
from leman.io import fields
from leman.io.atomic import atomic_path
from leman.io.graph6 import FORMAT_OF_SUFFIX, write_graph6
from leman.io.graph_files import FORMATS
from leman.io.table_writer import check_table_path, write_table
from leman.io.wording import count
from leman.limits import check_memory

logger = logging.getLogger(__name__)

_GRAPH_ID = "graph_id"
_Columns = dict[str, np.ndarray]


def check_graph_paths(
    path: Path, nodes: Path | None = None, graphs: Path | None = None, inputs: Iterable[Path] = ()
) -> None:
    """Raise now if `write` could not write these files later, or one of them is among the `inputs`."""
    inputs = list(inputs)
    check_table_path(path, inputs, also=[*FORMATS, *FORMAT_OF_SUFFIX])
    for table in nodes, graphs:
        check_table_path(table, inputs)
    paths = [output.resolve() for output in (path, nodes, graphs) if output]
    if len(set(paths)) < len(paths):
        raise LemanError(f"cannot write {max(paths, key=paths.count)} twice: give each output its own file.")


def write(
    data: object, path: str | Path, *, nodes: str | Path | None = None, graphs: str | Path | None = None
) -> list[str]:
    """Write a graph or a set of graphs in the format of the path's suffix.

    Args:
        path: An edge list (.csv, .tsv, .parquet); for one graph also .graphml, .gml, .gexf, .net, .mtx,
            .mat or .npz; or .g6, .s6 or .d6.
        nodes: Where to write a table with a row per node as well.
        graphs: Where to write a table with a row per graph of a set as well.

    Returns:
        Phrases for what the files cannot hold. They are logged too.
    """
    data, path = as_graph_or_set(data), Path(path)
    nodes, graphs = (None if table is None else Path(table) for table in (nodes, graphs))
    check_graph_paths(path, nodes, graphs)
    if graphs and not isinstance(data, GraphSet):
        raise LemanError(f"cannot write {graphs}: a table of graphs is for a set, and this is one graph.")
    suffix, lost = path.suffix.lower(), list[str]()
    kind = FORMATS.get(suffix)
    if kind and isinstance(data, GraphSet) and len(data) != 1:
        raise LemanError(
            f"cannot write {path}: {kind.name} holds one graph, and there are {len(data):,}. "
            "Write a .csv, .tsv or .parquet file, or for their bare edges a .s6 or .d6 file."
        )
    if isinstance(data, GraphSet) and _names_clash(data) and not graphs:
        lost.append("the graphs' names, some of which repeat or are empty (--graphs-output writes them)")
    tables = {}
    if nodes:
        first_row = kind.first_row if kind else None
        tables[nodes] = _node_table(data, first_row, lost, alone=kind is not None)
    if graphs and isinstance(data, GraphSet):
        originals = [("original_id", data.names)] if data.names is not None and _names_clash(data) else []
        tables[graphs] = fields.renamed(
            [(_GRAPH_ID, _names(data)), *originals, *fields.supervision_fields(data)], (), lost
        )

    if kind:
        whole = data.graph if isinstance(data, GraphSet) else data
        with atomic_path(path) as temporary:
            lost += kind.write(_bare_nodes(whole) if nodes else whole, temporary)
        lost += _lost_of_graphs(data, graphs)
    elif suffix in FORMAT_OF_SUFFIX:
        lost += _write_lines(data, path, has_nodes=nodes is not None) + _lost_of_graphs(data, graphs)
    else:
        write_table(_edge_table(data, lost, has_nodes=nodes is not None, has_graphs=graphs is not None), path)
    for table_path, columns in tables.items():
        write_table(columns, table_path)
    if lost := list(dict.fromkeys(lost)):
        logger.warning("%s cannot hold %s", path, "; nor ".join(lost))
    return lost


def _bare_nodes(graph: Graph) -> Graph:
    return graph.replace(node_columns={}, features=None, targets=None, split=None)


def _names(graphs: GraphSet) -> np.ndarray:
    return np.arange(1, len(graphs) + 1) if graphs.names is None or _names_clash(graphs) else graphs.names


def _names_clash(graphs: GraphSet) -> bool:
    """Graphs that share a name, as molecules may, would be read back as one."""
    return graphs.names is not None and len(set(map(str, graphs.names.tolist())) - {""}) < len(graphs)


def _lost_of_graphs(data: Graph | GraphSet, table: Path | None) -> list[str]:
    if table or not isinstance(data, GraphSet):
        return []
    numbered = list(map(str, _names(data).tolist())) == list(map(str, range(1, len(data) + 1)))
    findings = {"names": not numbered, "targets": data.targets is not None, "split": data.split is not None}
    parts = [part for part, found in findings.items() if found]
    return [f"the graphs' {' and '.join(parts)} (--graphs-output writes them)"] if parts else []


def _node_keys(data: Graph | GraphSet) -> _Columns:
    if not isinstance(data, GraphSet):
        return {"id": data.node_ids}
    home = owners(data.offsets)
    ids = data.graph.node_ids - data.offsets[home] if data.graph.ids is None else data.graph.ids
    return {_GRAPH_ID: _names(data)[home], "id": ids}


def _node_table(data: Graph | GraphSet, first_row: int | None, lost: list[str], *, alone: bool) -> _Columns:
    """Beside a file of one graph, which is `alone`, the ids are those that the file will have."""
    graph = data.graph if isinstance(data, GraphSet) else data
    keys, columns = _node_keys(graph if alone else data), fields.node_fields(graph)
    if alone:
        ids = fields.distinct_ids(graph, []) if first_row is None else fields.row_numbers(graph, first_row)
        if list(map(str, ids)) != list(map(str, keys["id"])):
            columns.append(("original_id", keys["id"]))
            keys["id"] = np.array(list(map(str, ids)), object)
    if (matrix := graph.features) is not None:
        check_memory(
            24 * np.prod(matrix.shape, dtype=float), "a column for each feature", "write a .mat file"
        )
        dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        columns += [(f"feature_{j}", column) for j, column in enumerate(dense.T)]
    lost += fields.lost_in_any_text(graph, nodes=True)
    return keys | fields.renamed(columns, keys, lost)


def _edge_table(data: Graph | GraphSet, lost: list[str], *, has_nodes: bool, has_graphs: bool) -> _Columns:
    graph, keys = data.graph if isinstance(data, GraphSet) else data, _node_keys(data)
    entries = fields.once(graph)
    sources, destinations = graph.indices[entries], graph.destinations[entries]
    names = ("source", "target") if graph.sides is None else tuple(map(str, graph.sides.values))
    if graph.sides is not None and graph.sides.codes[sources].any():
        raise LemanError("an edge list cannot hold edges both ways between two sides. Write a .graphml file.")
    columns = {_GRAPH_ID: keys[_GRAPH_ID][sources]} if _GRAPH_ID in keys else {}
    columns |= {names[0]: keys["id"][sources], names[1]: keys["id"][destinations]}
    columns |= {} if graph.weights is None else {"weight": graph.weights[entries]}
    others = [(name, fields.plain(column[entries])) for name, column in graph.edge_columns.items()]
    if isinstance(data, GraphSet) and not has_graphs:
        home = owners(data.offsets)[sources]
        others = [(name, values[home]) for name, values in fields.supervision_fields(data)] + others
        if edgeless := len(data) - len(np.unique(home)):
            lost.append(f"{count(edgeless, 'graph')} without edges (--graphs-output lists all)")
    columns |= fields.renamed(others, [*columns, "weight"], lost)

    if not has_nodes:
        unlisted = graph.num_nodes - len(np.union1d(sources, destinations))
        if of_nodes := [f"{count(unlisted, 'node')} without edges"] * bool(unlisted) + fields.lost_of_nodes(
            graph
        ):
            lost.append(f"{', '.join(of_nodes)} (--nodes-output writes a node table)")
    lost += ["that the edges are directed (read it with --directed)"] * graph.directed
    lost += ["that there are two sides (read it with --bipartite)"] * (graph.sides is not None)
    lost += fields.lost_in_any_text(graph)
    return columns


def _write_lines(data: Graph | GraphSet, path: Path, *, has_nodes: bool) -> list[str]:
    """graph6 and its kin, which hold bare edges."""
    graph = data.graph if isinstance(data, GraphSet) else data
    offsets = data.offsets if isinstance(data, GraphSet) else np.array([0, graph.num_nodes])
    bare = Graph.unchecked(indptr=graph.indptr, indices=graph.indices, directed=graph.directed)
    write_graph6(GraphSet.unchecked(graph=bare, offsets=offsets), path)
    lost = ["the ids"] * (graph.ids is not None and not has_nodes) + ["the weights"] * (
        graph.weights is not None
    )
    lost += ["that the edges are undirected"] * (
        FORMAT_OF_SUFFIX[path.suffix.lower()] == "digraph6" and not graph.directed
    )
    return lost + fields.lost_without_attributes(_bare_nodes(graph) if has_nodes else graph)
