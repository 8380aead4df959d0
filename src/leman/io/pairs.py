"""A table of pairs of nodes, such as those that a model of links is asked about."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leman.graph import Graph
from leman.graph.links import candidates
from leman.io.arrow import from_text, take, to_numpy
from leman.io.edge_list import edge_list_clues, find_columns, has_usual_ends
from leman.io.files import TextFile
from leman.io.frames import as_source, open_source
from leman.io.graph_files import is_graph_file
from leman.io.layout import Dialect
from leman.io.lookalikes import lookalike
from leman.io.options import ReadOptions
from leman.io.table import Table
from leman.io.table_reader import read_table
from leman.io.wording import count, listing, quote

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)


def read_pairs(
    path: "str | Path | DataFrame",
    graph: Graph,
    edges: Path | None = None,
    *,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    source_column: str | None = None,
    destination_column: str | None = None,
) -> np.ndarray:
    """The positions in `graph` of the pairs in a table that is laid out as an edge list, in its order.

    `edges` is the graph's own file. The names of its two ends, and the options that it was read with, count
    where they fit this one.
    """
    file = open_source(as_source(path, "the data frame of pairs"), encoding)
    path, ids = file.path, [str(name) for name in graph.node_ids.tolist()]
    known = set(ids)
    options = ReadOptions(source_column=source_column, destination_column=destination_column)
    # The graph's ids settle what an edge list has to guess: a row that holds one is no header.
    usual = edge_list_clues(options)
    clues = replace(
        usual,
        # pandas heads its column of row numbers with nothing.
        is_header=lambda row: usual.is_header(row) or (len(row) > 2 and not row[0] and all(row[1:])),
        is_data=lambda row, others: not known.isdisjoint(row[:2]),
        default=known.isdisjoint,
    )
    dialect = Dialect(sep, header, encoding, shared=True)
    table = read_table(file, dialect, clues)
    if table.unsure_of_header and table.has_header:
        if not len(table):
            raise table.error(f"its only row names no node of the graph: {listing([*table.columns])}.")
        logger.warning(
            "%s: %s name no nodes, so they are taken for a header", path, listing([*table.columns])
        )
    sides = [] if graph.sides is None else [table.find(str(side)) for side in graph.sides.values]
    if sides and all(sides):
        source_column, destination_column = sides
    elif (
        table.has_header
        and edges
        and edges.is_file()
        and not is_graph_file(edges)
        and not has_usual_ends(table)
    ):
        own = read_table(TextFile(edges, encoding), dialect, usual)
        if own.has_header:
            source_column, destination_column, _ = find_columns(own, options, set())
    names = from_text(ids)
    ends = _ends(table, source_column, destination_column, names)
    if unused := [name for name in table.columns if name not in ends]:
        logger.info("%s: left out %s (%s)", path, count(len(unused), "column"), listing(unused))
    owners, nodes = zip(*candidates(graph), strict=True)
    found = [
        pc.index_in(table.text(name), value_set=take(names, nodes[end])) for end, name in enumerate(ends)
    ]
    if len(bad := np.argwhere(np.stack([to_numpy(pc.is_null(column)) for column in found], axis=1))):
        row, name = bad[0, 0], ends[bad[0, 1]]
        cell, rows = table.cell(name, row), count(len(np.unique(bad[:, 0])), "such row")
        cause = f"{owners[bad[0, 1]]} has no node {quote(cell)}" if cell else "this is empty"
        twin = cell and lookalike(cell, (ids[node] for node in nodes[bad[0, 1]]))
        hint = f" Ids count as typed, and {cell!a} is not {twin!a}." if twin else ""
        raise table.error(f"{cause} ({rows}).{hint}", name, row)
    return np.stack([nodes[end][to_numpy(found[end])] for end in (0, 1)], axis=1, dtype=np.int64)


def _ends(table: Table, source: str | None, destination: str | None, ids: pa.Array) -> tuple[str, str]:
    if (source or destination) and all(name is None or table.find(name) for name in (source, destination)):
        return find_columns(table, ReadOptions(source_column=source, destination_column=destination), set())[
            :2
        ]
    if table.has_header and len(table) and not has_usual_ends(table):
        named = [
            name
            for name in table.columns
            if name not in table.unnamed and not pa.types.is_nested(table.columns[name].type)
        ]
        fitting = [name for name in named if pc.all(pc.is_in(table.text(name), value_set=ids)).as_py()]
        if len(fitting) > 2:
            raise table.error(
                f"any two of {listing(fitting)} could be the pair. Name them as the graph's edge list does, "
                "or source and destination."
            )
        if len(fitting) == 2:
            return fitting[0], fitting[1]
    return find_columns(table, ReadOptions(), set())[:2]
