"""What a node table's columns mean, and how its rows meet the ids of an edge list."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leman.graph import UNUSED, Categories, Column
from leman.io.arrow import factorize, first_rows, is_empty, take, to_numpy
from leman.io.columns import read_features, read_split, read_targets
from leman.io.edge_list import EdgeList
from leman.io.layout import Clues
from leman.io.numbers import looks_numeric
from leman.io.options import ReadOptions
from leman.io.sides import scope_by_side, split_sides
from leman.io.table import Table, name_key
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

_ID_NAMES = ("id", "node", "nodeid")


@dataclass(frozen=True)
class Nodes:
    """All nodes' ids. The other fields cover the first nodes only: those that the table lists."""

    ids: pa.Array
    columns: dict[str, Column] = field(default_factory=dict)
    targets: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    split: np.ndarray | None = None

    def padded(self, length: int) -> "Nodes":
        """With gaps in the rows of the nodes that the table lacks."""
        return replace(
            self,
            columns={name: _pad_column(column, length) for name, column in self.columns.items()},
            targets=None if self.targets is None else _pad_targets(self.targets, length),
            split=None if self.split is None else _pad(self.split, length, UNUSED),
        )


def node_table_clues(options: ReadOptions, edge_table: Table) -> Clues:
    given = [
        options.id_column,
        options.split_column,
        options.graph_column,
        *options.target,
        *options.categorical,
    ]
    wanted = {name.casefold() for name in given if name and not looks_numeric(name)}

    def is_header(row: Sequence[str]) -> bool:
        return any(cell.casefold() in wanted or name_key(cell) in (*_ID_NAMES, "graphid") for cell in row)

    def is_data(row: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
        return not is_header(row[:1]) and bool(row[0]) and edge_table.holds(row[0])

    return Clues(is_header, is_data, default=lambda row: True)


def read_node_table(
    table: Table, edges: EdgeList, options: ReadOptions, ignored: set[str]
) -> tuple[Nodes, EdgeList]:
    """The nodes, and the edges between their positions."""
    table, id_name, ids, positions = match_table(table, edges, options, ignored)
    return read_nodes(table, ids, options, ignored | {id_name}), edges.renumbered(ids, positions)


def match_table(
    table: Table, edges: EdgeList, options: ReadOptions, ignored: set[str]
) -> tuple[Table, str, pa.Array, np.ndarray]:
    """The table without a column of sides, its column of ids, and what `match_ids` gives."""
    id_name = find_id_column(table, options, ignored, usual=edges.sides or ())
    expected: np.ndarray | bool = True
    if edges.sides:
        table, described = scope_by_side(table, id_name, edges.sides)
        expected = np.isin(split_sides(edges.ids, edges.sides)[0].codes, described)
    return table, id_name, *match_ids(table, id_name, edges, expected)


def find_id_column(
    table: Table,
    options: ReadOptions,
    ignored: set[str],
    *,
    usual: Iterable[str] = (),
    after: Collection[str] = (),
) -> str:
    """The column that an option names, else one with a `usual` name, else the first but for `after`."""
    if not len(table):
        raise table.error("the table has a header but no rows.")
    if table.unsure_of_header:
        logger.info("%s: took the first row for a header; --no-header overrules it", table.path)
    id_name, *others = table.claim(
        ignored,
        ("--id-column", options.id_column),
        ("--split-column", options.split_column),
        *(("--target", name) for name in options.target),
    )
    if id_name:
        return id_name
    taken = ignored | {name for name in others if name}
    first = next((name for name in table.columns if name not in after), next(iter(table.columns)))
    name = table.find_usual([*_ID_NAMES, *map(name_key, usual)], without=taken) or first
    if name in taken:
        raise table.error("the first column holds the ids, unless --id-column names another.", name)
    return name


def read_nodes(table: Table, ids: pa.Array, options: ReadOptions, spent: set[str]) -> Nodes:
    """Read all columns but the `spent` ones, of a table whose rows are the first of `ids`."""
    split_name, *found = table.claim(
        spent, ("--split-column", options.split_column), *(("--target", name) for name in options.target)
    )
    targets = [name for name in found if name]
    categorical = {
        table.require(name, "--categorical")
        for name in options.categorical
        if table.find(name) or not options.is_edge_feature(name)
    }
    if misplaced := categorical & {split_name, *spent}:
        raise table.error("--categorical applies only to a feature or a target.", misplaced.pop())

    names = [name for name in table.columns if name not in {split_name, *targets, *spent}]
    if options.columns is not None:
        wanted = {table.require(name, "the feature") for name in options.columns}
        names = [name for name in names if name in wanted]
    if table.has_header and (unnamed := [name for name in names if name in table.unnamed - categorical]):
        logger.info("%s: left out %s without a name", table.path, count(len(unnamed), "column"))
        names = [name for name in names if name not in unnamed]
    return Nodes(
        ids,
        columns=read_features(table, names, categorical),
        targets=read_targets(table, targets, categorical) if targets else None,
        target_names=tuple(targets),
        split=read_split(table, split_name) if split_name else None,
    )


def match_ids(
    table: Table, name: str, edges: EdgeList, expected: np.ndarray | bool = True
) -> tuple[pa.Array, np.ndarray]:
    """All ids, the table's first, and the position among them of each of the edge list's.

    Args:
        expected: Which of the edge list's ids the table is meant to have rows for.
    """
    listed = table.text(name)
    codes, ids = factorize(pa.chunked_array([*listed.chunks, edges.ids]))
    rows, positions = codes[: len(listed)], codes[len(listed) :]
    size = rows.max() + 1
    ends = edges.sources, edges.destinations
    degrees = np.sum([np.bincount(end, minlength=len(positions)) for end in ends], axis=0) * expected
    if 2 * degrees[positions < size].sum() < degrees.sum():
        raise table.error(
            _explain_mismatch(table, name, edges.ids, degrees, (positions >= size) & (degrees > 0)), name
        )
    if (empty := is_empty(listed)).any():
        raise table.error("the id is empty.", name, int(np.argmax(empty)))
    if size < len(listed):
        row = int(np.argmax(rows != np.arange(len(rows))))
        earlier = table.locate(int(first_rows(rows)[rows[row]]))
        cause = f"the id {quote(table.cell(name, row))} is already on {earlier}. Give each node one row."
        raise table.error(cause, name, row)

    edgeless = np.ones(len(ids), bool)
    edgeless[positions] = False
    _note_unmatched(table, take(ids, np.flatnonzero(edgeless)), ids[size:])
    if edgeless[size - 1] and name_key(table.cell(name, size - 1)) in (
        "total",
        "totals",
        "sum",
        "grandtotal",
    ):
        logger.warning("%s: read as a node; if it is a row of totals, delete it", table.place(row=size - 1))
    return ids, positions


def _explain_mismatch(
    table: Table, name: str, ends: pa.Array, degrees: np.ndarray, absent: np.ndarray
) -> str:
    def share(column: str) -> float:
        found = to_numpy(pc.is_in(ends, table.text(column).combine_chunks()))
        return float(degrees[found].sum() / degrees.sum())

    examples = listing(take(ends, np.flatnonzero(absent)[:3]).to_pylist())
    cause = f"most edge ends are not found here ({1 - share(name):.0%}), such as {examples}."
    best = max(
        (name for name, cells in table.columns.items() if not pa.types.is_nested(cells.type)), key=share
    )
    if share(best) >= 0.5:
        return (
            f"{cause} Column {quote(best)} holds {share(best):.0%} of them: pass --id-column {quote(best)}."
        )
    return (
        f"{cause} This column has {listing(table.text(name)[:3].to_pylist())}, and no other matches either. "
        "Ids are compared as typed, and the table needs a row for most nodes."
    )


def _note_unmatched(table: Table, only_in_table: pa.Array, only_in_edges: pa.Array) -> None:
    if len(only_in_table):
        logger.info("%s: %s in no edge, and kept as isolated", table.path, count(len(only_in_table), "node"))
    if len(only_in_edges):
        logger.warning(
            "%s: no row, and so missing features, for %s of the edge list, such as %s",
            *(table.path, count(len(only_in_edges), "node"), listing(only_in_edges[:3].to_pylist())),
        )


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
