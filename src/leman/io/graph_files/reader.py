"""From a file's content to a `Graph`. Its attributes go the way of a table's columns."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from leman.graph import Categories, Graph
from leman.io.arrow import from_text, take
from leman.io.edge_list import EdgeList, read_edge_values, usual_weight
from leman.io.features import gather_rows
from leman.io.files import format_suffix
from leman.io.frames import open_source
from leman.io.graph_files.content import Content
from leman.io.graph_files.formats import FORMATS
from leman.io.layout import Dialect
from leman.io.node_table import match_table, node_table_clues, read_nodes
from leman.io.options import ReadOptions
from leman.io.scopes import scoped
from leman.io.sides import SIDE
from leman.io.table import Table, find_ignored, require_any
from leman.io.table_reader import read_table
from leman.io.tabular import assemble
from leman.io.wording import listing, quote

logger = logging.getLogger(__name__)

# Where Leman, networkx and igraph keep a node's side.
_SIDE_NAMES = (SIDE, "bipartite", "type")


def read_graph_file(path: Path, options: ReadOptions) -> Graph:
    kind = FORMATS[format_suffix(path)]
    for_edge_lists = ["graphs", "graph_column", "source_column", "destination_column", "smiles_column"]
    for_text = [] if options.nodes else ["sep", "header", *["encoding"] * (not kind.takes_encoding)]
    options.refuse(for_edge_lists + for_text, path, f"to {kind.name}")
    content = kind.read(path, options)
    if options.directed and content.directed is False:
        logger.warning("%s: says that it is undirected, so --directed is not followed", path)
    if content.features and content.features[0].casefold() not in map(str.casefold, options.ignore):
        options.refuse(["features"], path, f"beside its own. Pass --ignore {content.features[0]}")
    options = _in_terms_of_columns(content, options)

    attributes = Table(path, content.nodes, frozenset(), lambda row: f"node {quote(content.ids[row])}")
    tables = [Table(path, content.edges, frozenset(), lambda row: _name_edge(content, row)), attributes]
    if options.nodes is not None:
        named = Table(path, {"id": pa.chunked_array([from_text(content.ids)])}, frozenset(), str)
        dialect = Dialect(options.sep, options.header, options.encoding)
        clues = node_table_clues(options, named)
        tables.append(read_table(open_source(options.nodes, options.encoding), dialect, clues))
    ignored = find_ignored(tables, options.ignore)
    for name in (*options.target, *filter(None, [options.split_column, options.id_column])):
        option = (
            "--target"
            if name in options.target
            else "--id-column"
            if name == options.id_column
            else "--split-column"
        )
        require_any(tables[1:], name, option)

    ids, sides, spent = _identify(content, attributes, options)
    edges = EdgeList(
        ids, content.sources, content.destinations, *_edge_values(tables[0], options, ignored[0]), sides
    )
    asked = [*options.target, *options.categorical, *(options.columns or ()), options.split_column or ""]
    unasked = {*content.names, *(name for names in content.labels.values() for name in names)}
    spent |= ignored[1] | unasked.difference(map(attributes.find, asked))
    positions, listed = np.arange(len(ids)), len(ids)
    if options.nodes is not None:
        table, id_name, ids, positions = match_table(tables[2], edges, _own(tables[2], options), ignored[2])
        edges, listed = edges.renumbered(ids, positions), len(table)
        attributes = _joined(table, attributes, spent, _inverse(positions, len(ids)))
        spent = ignored[2] | {id_name}
    graph = assemble(path, read_nodes(attributes, ids, options, spent), edges, options, listed)
    if content.features is None:
        return graph
    matrix = content.features[1].astype(np.result_type(content.features[1].dtype, np.float32))
    matrix = scipy.sparse.csr_array(matrix) if scipy.sparse.issparse(matrix) else matrix
    return graph.replace(features=gather_rows(matrix, _inverse(positions, graph.num_nodes)))


def _in_terms_of_columns(content: Content, options: ReadOptions) -> ReadOptions:
    """The options, with the file's own word on direction and target, and a matrix's name for its columns."""
    columns = {name.casefold(): names for name, names in content.labels.items()}

    def expanded(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(column for name in names for column in columns.get(name.casefold(), [name]))

    return replace(
        options,
        target=expanded(options.target or content.target),
        ignore=expanded(options.ignore),
        directed=options.directed if content.directed is None else content.directed,
    )


def _name_edge(content: Content, row: int) -> str:
    source, destination = (quote(content.ids[ends[row]]) for ends in (content.sources, content.destinations))
    return f"the edge from {source} to {destination}"


def _identify(
    content: Content, attributes: Table, options: ReadOptions
) -> tuple[pa.Array, tuple[str, str] | None, set[str]]:
    """The ids, which are scoped if there are sides; the sides' names; and the attributes that this spends."""
    id_name = attributes.find(options.id_column) if options.id_column else None
    ids = from_text(attributes.text(id_name).to_pylist() if id_name else content.ids)
    sides, side_name = content.sides, None
    if options.bipartite and sides is None:
        side_name = attributes.find_usual(_SIDE_NAMES)
        sides = Categories.from_values(attributes.text(side_name).to_pylist() if side_name else [])
        if len(sides.values) != 2 or "" in sides.values:
            raise attributes.error(
                f"--bipartite needs an attribute ({listing(_SIDE_NAMES)}) "
                "that puts each node on one of two sides."
            )
    names = None if sides is None else (str(sides.values[0]), str(sides.values[1]))
    if sides is not None and names is not None:
        if len(within := np.flatnonzero(sides.codes[content.sources] == sides.codes[content.destinations])):
            raise attributes.error(f"{_name_edge(content, within[0])} joins two nodes of one side.")
        ids = scoped(take(from_text(names), sides.codes), ids)
    counts = Counter(ids.to_pylist())
    if len(counts) < len(ids) or "" in counts:
        cause = (
            "is empty for some node"
            if "" in counts
            else f"{quote(counts.most_common(1)[0][0])} names several nodes"
        )
        raise attributes.error(f"the id {cause}.", id_name)
    return ids, names, {name for name in (id_name, side_name) if name}


def _edge_values(table: Table, options: ReadOptions, ignored: set[str]) -> tuple[np.ndarray | None, dict]:
    weight, *features = table.claim(
        ignored,
        ("--weight-column", options.weight_column),
        *(("--edge-feature", name) for name in options.edge_feature),
    )
    weight = weight or usual_weight(table, ignored | {name for name in features if name})
    if weight and pa.types.is_string((cells := table.columns[weight]).type):
        # These formats leave out a weight of 1.
        table = replace(table, columns=table.columns | {weight: pc.replace_substring_regex(cells, "^$", "1")})
    return read_edge_values(table, weight, options, ignored)


def _own(table: Table, options: ReadOptions) -> ReadOptions:
    """The options that name this table's columns, and not the graph's attributes."""

    def own(name: str | None) -> str | None:
        return name if name and table.find(name) else None

    return replace(
        options,
        target=tuple(filter(own, options.target)),
        split_column=own(options.split_column),
        id_column=own(options.id_column),
    )


def _inverse(positions: np.ndarray, size: int) -> np.ndarray:
    """Each node's row in the graph's file, or -1."""
    rows = np.full(size, -1)
    rows[positions] = np.arange(len(positions))
    return rows


def _joined(table: Table, attributes: Table, spent: set[str], rows: np.ndarray) -> Table:
    """The node table with a row for every node, and the attributes as further columns."""

    def gathered(source: Table, name: str, rows: np.ndarray) -> pa.ChunkedArray:
        cells = source.columns[name]
        gap = from_text([""]) if pa.types.is_string(cells.type) else pa.nulls(1, cells.type)
        return take(pa.chunked_array([*cells.chunks, gap]), np.where(rows < 0, len(cells), rows))

    names = [name for name in attributes.columns if name not in spent]
    if hidden := [name for name in names if table.find(name)]:
        logger.info(
            "%s: its columns %s replace the attributes of %s", table.path, listing(hidden), attributes.path
        )
    own = _inverse(np.arange(len(table)), len(rows))
    columns = {name: gathered(table, name, own) for name in table.columns}
    columns |= {name: gathered(attributes, name, rows) for name in names if name not in hidden}

    def locate(row: int) -> str:
        return (
            table.locate(row) if row < len(table) else f"{attributes.locate(rows[row])} of {attributes.path}"
        )

    return replace(table, columns=columns, locate=locate)
