"""Graphs from an edge list, with or without further tables and a feature file."""

from pathlib import Path

from leman.errors import LemanError
from leman.graph import Graph, GraphSet
from leman.io.arrow import to_objects
from leman.io.edge_list import EdgeList, edge_list_clues, read_edge_list
from leman.io.features import read_feature_file
from leman.io.files import TextFile, format_suffix
from leman.io.frames import Frame, open_source
from leman.io.graph_tables import find_graph_columns, graph_table_clues, read_graph_tables
from leman.io.layout import Dialect
from leman.io.lookalikes import warn_of_lookalikes
from leman.io.molecules import holds_molecules, or_molecules, read_molecules
from leman.io.node_table import Nodes, node_table_clues, read_node_table
from leman.io.options import ReadOptions
from leman.io.sides import split_sides
from leman.io.table import find_ignored
from leman.io.table_reader import PARQUET, WORKBOOK, read_table

_NO_NODE_TABLE = "to an edge list alone. Give the node table with --nodes, or for molecules --smiles-column"


def read_tables(file: TextFile, options: ReadOptions) -> Graph | GraphSet:
    path = file.path
    dialect = _dialect(file, options)
    tables = [read_table(file, dialect, or_molecules(edge_list_clues(options), options))]
    if holds_molecules(tables[0], options):
        return read_molecules(tables[0], options)
    if options.nodes is not None:
        node_file = open_source(options.nodes, options.encoding)
        tables.append(read_table(node_file, dialect, node_table_clues(options, tables[0])))
    else:
        options.refuse(["id_column", "columns"], path, _NO_NODE_TABLE)
        if not all(options.is_edge_feature(name) or name in options.target for name in options.categorical):
            options.refuse(["categorical"], path, _NO_NODE_TABLE)
    if options.graphs is not None:
        graph_file = open_source(options.graphs, options.encoding)
        tables.append(read_table(graph_file, dialect, graph_table_clues(options)))
    ignored = find_ignored(tables, options.ignore)
    graph_table = tables.pop() if options.graphs else None
    del ignored[len(tables) :]
    if any(graph_columns := find_graph_columns(tables, options, ignored)):
        return read_graph_tables(tables, graph_columns, graph_table, options, ignored)
    options.refuse(["graphs"], path, "to one graph. Name the column of graphs' ids with --graph-column")
    if options.nodes is None:
        options.refuse(["target", "split_column"], path, _NO_NODE_TABLE)

    edges = read_edge_list(tables[0], options, ignored[0])
    nodes, table_rows = Nodes(edges.ids), None
    if options.nodes is not None:
        nodes, edges = read_node_table(tables[1], edges, options, ignored[1])
        table_rows = len(tables[1])
    if not len(nodes.ids):
        raise LemanError(
            f"{path}: the table has a header but no rows. If that row is an edge, pass --no-header."
        )
    del tables  # their text is several times the size of the graph that is about to be built
    return assemble(path, nodes, edges, options, table_rows)


def assemble(path: Path, nodes: Nodes, edges: EdgeList, options: ReadOptions, listed: int | None) -> Graph:
    """Add the feature file, and build the graph. So many nodes are `listed` in an order of the user's."""
    sides, typed = split_sides(nodes.ids, edges.sides) if edges.sides else (None, nodes.ids)
    warn_of_lookalikes(str(path), "nodes", nodes.ids)
    if sides is not None:
        options.refuse(["features"], path, "to a bipartite graph. Put the features in the node table")
    ids = to_objects(typed)
    features = options.features and read_feature_file(options.features, ids, listed, options.encoding)
    ids = features.ids if features else ids
    nodes = nodes.padded(len(ids))
    return Graph.from_edges(
        edges.sources,
        edges.destinations,
        num_nodes=len(ids),
        directed=options.directed,
        weights=edges.weights,
        edge_columns=edges.columns,
        ids=ids,
        sides=sides,
        node_columns=nodes.columns,
        features=features.matrix if features else None,
        open_features=features.is_open if features else False,
        targets=nodes.targets,
        target_names=nodes.target_names,
        split=nodes.split,
    )


def _dialect(file: TextFile, options: ReadOptions) -> Dialect:
    path = file.path
    files = [file, *(open_source(table, None) for table in (options.nodes, options.graphs) if table)]
    suffixes = [format_suffix(table.path) for table in files if not isinstance(table, Frame)]
    with_rows = [suffix for suffix in suffixes if suffix not in PARQUET]
    if not with_rows:
        options.refuse(["header"], path, "to Parquet or to a data frame")
    if all(suffix in WORKBOOK for suffix in with_rows):
        has_json = options.features is not None and format_suffix(options.features) == ".json"
        options.refuse(
            ["sep"] if has_json else ["sep", "encoding"], path, "to Parquet, a workbook or a data frame"
        )
    return Dialect(options.sep, options.header, options.encoding, shared=len(with_rows) > 1)
