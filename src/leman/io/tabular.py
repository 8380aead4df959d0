"""One graph from an edge list, with or without a node table and a feature file."""

import numpy as np

from leman.errors import LemanError
from leman.graph import UNUSED, Categories, Column, Graph, GraphSet
from leman.io.arrow import to_objects
from leman.io.edge_list import edge_list_clues, read_edge_list
from leman.io.features import read_feature_file
from leman.io.files import TextFile, format_suffix
from leman.io.frames import Frame, open_source
from leman.io.layout import Dialect
from leman.io.lookalikes import warn_of_lookalikes
from leman.io.molecules import holds_molecules, or_molecules, read_molecules
from leman.io.node_table import Nodes, node_table_clues, read_node_table
from leman.io.options import ReadOptions
from leman.io.table import find_ignored
from leman.io.table_reader import PARQUET, WORKBOOK, read_table

_NO_NODE_TABLE = "to an edge list alone. Give the node table with --nodes, or for molecules --smiles-column"


def read_tables(file: TextFile, options: ReadOptions) -> Graph | GraphSet:
    path = file.path
    dialect = _check_options(file, options)
    tables = [read_table(file, dialect, or_molecules(edge_list_clues(options), options))]
    if holds_molecules(tables[0], options):
        return read_molecules(tables[0], options)
    if options.nodes is None:
        needing_table = ("target", "split_column", "id_column", "categorical", "columns")
        options.refuse(needing_table, path, _NO_NODE_TABLE)
    if options.nodes is not None:
        node_file = open_source(options.nodes, options.encoding)
        tables.append(read_table(node_file, dialect, node_table_clues(options, tables[0])))
    ignored = find_ignored(tables, options.ignore)

    edges = read_edge_list(tables[0], options, ignored[0])
    nodes, sources, destinations, table_rows = Nodes(edges.ids), edges.sources, edges.destinations, None
    if options.nodes is not None:
        nodes, positions = read_node_table(tables[1], edges, options, ignored[1])
        sources, destinations, table_rows = positions[sources], positions[destinations], len(tables[1])
    if not len(nodes.ids):
        raise LemanError(
            f"{path}: the table has a header but no rows. If that row is an edge, pass --no-header."
        )
    del tables  # their text is several times the size of the graph that is about to be built

    warn_of_lookalikes(str(path), "nodes", nodes.ids)
    ids = to_objects(nodes.ids)
    features = options.features and read_feature_file(options.features, ids, table_rows, options.encoding)
    ids = features.ids if features else ids
    return Graph.from_edges(
        sources,
        destinations,
        num_nodes=len(ids),
        directed=options.directed,
        weights=edges.weights,
        ids=ids,
        node_columns={name: _pad_column(column, len(ids)) for name, column in nodes.columns.items()},
        features=features.matrix if features else None,
        open_features=features.is_open if features else False,
        targets=None if nodes.targets is None else _pad_targets(nodes.targets, len(ids)),
        target_names=nodes.target_names,
        split=None if nodes.split is None else _pad(nodes.split, len(ids), UNUSED),
    )


def _check_options(file: TextFile, options: ReadOptions) -> Dialect:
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


def _pad(values: np.ndarray, length: int, gap: float | None) -> np.ndarray:
    if len(values) == length:
        return values
    return np.concatenate([values, np.full((length - len(values), *values.shape[1:]), gap, values.dtype)])


def _pad_column(column: Column, length: int) -> Column:
    if isinstance(column, Categories):
        return Categories(_pad(column.codes, length, -1), column.values)
    return _pad(column, length, np.nan)


def _pad_targets(targets: np.ndarray, length: int) -> np.ndarray:
    if targets.dtype.kind == "f" or len(targets) == length:
        return _pad(targets, length, np.nan)
    return _pad(targets.astype(object), length, None)
