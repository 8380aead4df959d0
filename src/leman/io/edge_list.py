"""What an edge list's columns mean."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from leman.graph import Column
from leman.io.arrow import factorize, first_rows, is_empty, take
from leman.io.columns import read_features
from leman.io.layout import Clues
from leman.io.numbers import looks_numeric, parse_numbers
from leman.io.options import ReadOptions
from leman.io.scopes import scoped
from leman.io.sides import side_names, suggest_sides
from leman.io.table import Table, name_key
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

_DIRECTIONS = [
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("from", "to"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("citing", "cited"),
    ("follower", "followee"),
]
_END_NAMES = [
    *(
        (source + tail, destination + tail)
        for tail in ("", "id", "node", "nodeid")
        for source, destination in _DIRECTIONS
    ),
    ("startid", "endid"),
]
# These may as well be the ids of a first edge, so they make a header only if the rows below agree.
_ID_LIKE_NAMES = [
    ("u", "v"),
    *((stem + a, stem + b) for stem in ("node", "id", "nodeid") for a, b in ("12", "ab")),
]
_WEIGHT_NAMES = ("weight", "weights", "edgeweight")
# From here on, a compiled hash table saves more time than loading Numba takes.
_ROWS_FOR_KERNEL = 2_000_000
_BLOCK = 1 << 16


@dataclass(frozen=True)
class EdgeList:
    """Edges as positions in `ids`, which are in order of first appearance.

    Attributes:
        sides: The names of the two sides of a bipartite list, whose ids are `scoped` by them.
    """

    ids: pa.Array
    sources: np.ndarray
    destinations: np.ndarray
    weights: np.ndarray | None
    columns: dict[str, Column]
    sides: tuple[str, str] | None = None

    def renumbered(self, ids: pa.Array, positions: np.ndarray) -> "EdgeList":
        """The same edges among other `ids`, in which the present ones have these positions."""
        return replace(
            self, ids=ids, sources=positions[self.sources], destinations=positions[self.destinations]
        )


def edge_list_clues(options: ReadOptions) -> Clues:
    given = [
        options.source_column,
        options.destination_column,
        options.weight_column,
        options.graph_column,
        *options.edge_feature,
    ]
    wanted = {name.casefold() for name in given if name and not looks_numeric(name)}

    def is_header(row: Sequence[str]) -> bool:
        keys = set(map(name_key, row))
        if keys & {"smiles", "graphid"} or (len(row) > 1 and wanted & {cell.casefold() for cell in row}):
            return True
        return any(map(keys.issuperset, _END_NAMES)) or not {*map(name_key, row[2:])}.isdisjoint(
            _WEIGHT_NAMES
        )

    def is_data(row: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
        return all(row[:2]) and any(cell in row[:2] for other in others for cell in other[:2])

    def default(row: Sequence[str]) -> bool:
        return any(map(set(map(name_key, row)).issuperset, _ID_LIKE_NAMES))

    return Clues(is_header, is_data, default)


def read_edge_list(
    table: Table, options: ReadOptions, ignored: set[str], graph_column: str | None = None
) -> EdgeList:
    """With a `graph_column`, the ids are `scoped` by their graphs."""
    source, destination, weight = find_columns(table, options, ignored)
    if graph_column:
        keys = {name: scoped(table.text(graph_column), table.text(name)) for name in (source, destination)}
        table = replace(table, columns=table.columns | keys)
    sides = side_names(table, source, destination) if options.bipartite else None
    ids, sources, destinations = _number_ends(table, source, destination, sides)
    if table.unsure_of_header and not table.has_header and not sides:
        _warn_if_first_edge_stands_alone(table, ids, sources, destinations)
    values = read_edge_values(table, weight, options, {source, destination, *ignored})
    return EdgeList(ids, sources, destinations, *values, sides)


def read_edge_values(
    table: Table, weight: str | None, options: ReadOptions, spent: set[str]
) -> tuple[np.ndarray | None, dict[str, Column]]:
    """The weights and the features. Whatever else is not `spent` is left out, with a note."""
    weights = None if weight is None else _read_weights(table, weight)
    features = [table.require(name, "--edge-feature") for name in options.edge_feature]
    categorical = {name for name in map(table.find, options.categorical) if name}
    if unused := [name for name in table.columns if name not in {weight, *features, *spent}]:
        hint = "pass --edge-feature" if weight else "pass --weight-column or --edge-feature"
        logger.info(
            "%s: left out %s (%s); to use one, %s",
            table.path,
            count(len(unused), "column"),
            listing(unused),
            hint,
        )
    return weights, read_features(table, features, categorical)


def find_columns(table: Table, options: ReadOptions, ignored: set[str]) -> tuple[str, str, str | None]:
    source, destination, weight, *_ = given = table.claim(
        ignored,
        ("--source-column", options.source_column),
        ("--destination-column", options.destination_column),
        ("--weight-column", options.weight_column),
        *(("--edge-feature", name) for name in options.edge_feature),
    )
    taken = ignored | {name for name in given if name}
    weight = weight or usual_weight(table, taken)
    free = [name for name in table.columns if name not in taken and name != weight]
    for pair in _END_NAMES + _ID_LIKE_NAMES:
        start, end = (table.find_usual([key]) for key in pair)
        if (start == source if source else start in free) and (
            end == destination if destination else end in free
        ):
            source, destination = start, end
            break
    named_ends = {name for name in (source, destination) if name}
    if source and destination:
        return source, destination, weight

    _refuse_matrix(table)
    # An unnamed column beside named ones is the row number that pandas and R write.
    free.sort(key=table.unnamed.__contains__)
    if len(free) + len(named_ends) < 2:
        raise table.error(
            f"an edge list needs two columns of node ids, and this has only {listing([*named_ends, *free])}. "
            "If the rows were split in the wrong place, pass --sep; if this is garbled, check --encoding."
        )
    source, destination = source or free.pop(0), destination or free.pop(0)
    if table.has_header and (free or table.find_usual(["id", "node"])):
        logger.warning(
            "%s: took %s and %s for the ends of the edges; "
            "--source-column and --destination-column overrule it",
            *(table.path, quote(source), quote(destination)),
        )
    return source, destination, weight


def usual_weight(table: Table, taken: set[str]) -> str | None:
    return table.find_usual(_WEIGHT_NAMES, without=taken)


def has_usual_ends(table: Table) -> bool:
    return any(all(table.find_usual([key]) for key in pair) for pair in _END_NAMES + _ID_LIKE_NAMES)


def _refuse_matrix(table: Table) -> None:
    names = list(table.columns)
    if len(table) < 3 or len(names) - len(table) not in (0, 1):
        return
    if table.text(names[0]).to_pylist() == names[1:] or (
        len(table) > 3
        and all(set(table.text(name).to_pylist()) <= {"0", "1", "0.0", "1.0"} for name in names)
    ):
        raise table.error(
            "this looks like an adjacency matrix, not a list with one edge a row. "
            "If it is such a list, pass --source-column and --destination-column."
        )


def _number_ends(
    table: Table, source: str, destination: str, sides: tuple[str, str] | None
) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Hash each column on a thread of its own, then merge the two far shorter lists of distinct ids."""
    number = factorize
    if len(table) >= _ROWS_FOR_KERNEL:
        from leman.io.numbering import factorize_many

        number = factorize_many

    def distinct(name: str) -> tuple[np.ndarray, pa.Array, np.ndarray]:
        codes, ids = number(table.text(name))
        rows = first_rows(codes)
        if len(empty := rows[is_empty(ids)]):
            raise table.error("this end of the edge is empty.", name, empty[0])
        return codes, ids, rows

    with ThreadPoolExecutor(2) as pool:
        (sources, source_ids, source_rows), (ends, end_ids, end_rows) = pool.map(
            distinct, (source, destination)
        )
    if sides:
        ids = pa.concat_arrays([scoped(sides[0], source_ids), scoped(sides[1], end_ids)])
        return ids, sources, ends + len(source_ids)
    order = np.argsort(np.concatenate([source_rows, end_rows]), kind="stable")
    codes, ids = number(take(pa.chunked_array([source_ids, end_ids]), order))
    suggest_sides(table, (source, destination), (len(source_ids), len(end_ids)), len(codes) - len(ids))
    merged = np.empty_like(codes)
    merged[order] = codes
    for local, places in (sources, merged), (ends, merged[len(source_ids) :]):
        for start in range(0, len(local), _BLOCK):  # in place, as fresh memory costs more than the look-up
            local[start : start + _BLOCK] = places.take(local[start : start + _BLOCK])
    return ids, sources, ends


def _warn_if_first_edge_stands_alone(
    table: Table, ids: pa.Array, sources: np.ndarray, destinations: np.ndarray
) -> None:
    last = destinations[0]
    if len(sources) > 1 and min(sources[1:].min(), destinations[1:].min()) > last:
        logger.warning(
            "%s: read as an edge, though %s are in no other; if it is a header, pass --header",
            *(table.place(row=0), listing(ids[: last + 1].to_pylist())),
        )


def _read_weights(table: Table, name: str) -> np.ndarray:
    weights = parse_numbers(table, name).values
    if len(bad := np.flatnonzero(np.isnan(weights))):
        cell = table.cell(name, bad[0])
        raise table.error(
            f"a weight must be a finite number, and this is {quote(cell) if cell else 'empty'} "
            f"({count(len(bad), 'such row')}). To read no weights, pass --ignore {quote(name)}.",
            name,
            bad[0],
        )
    return weights
