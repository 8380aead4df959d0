"""Bipartite tables, in which user 7 and item 7 are two nodes."""

import logging
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leman.graph import Categories
from leman.io.arrow import factorize, from_text, take, to_numpy
from leman.io.scopes import scoped, unscoped
from leman.io.table import Table, name_key
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

UNNAMED_SIDES = ("source", "destination")
SIDE = "side"
# Kinds of things that others rate, buy, write or join.
_THING = re.compile(
    "item|movie|film|product|song|track|artist|album|book|isbn|asin|game|video|article|paper|business|recipe"
    "|course|tag|group|event|venue|repo|project|disease|anime|news"
)
_FEWEST_EDGES_TO_TELL = 50


def side_names(table: Table, source: str, destination: str) -> tuple[str, str]:
    """The sides are called as the columns of the ends are."""
    return UNNAMED_SIDES if table.unnamed & {source, destination} else (source, destination)


def suggest_sides(table: Table, ends: tuple[str, str], distinct: tuple[int, int], shared: int) -> None:
    """Say so if the columns `ends`, with so many `distinct` ids and `shared` ones, look like two kinds."""
    first, second = (set(_THING.findall(name_key(name))) for name in ends)
    if shared and first != second and not first & second:
        logger.warning(
            "%s: %s and %s share %s, and each was read as one node; if they are different things, "
            "pass --bipartite",
            *(table.path, *map(quote, ends), count(shared, "id")),
        )
    elif not shared and min(distinct) > 1 and len(table) >= max(_FEWEST_EDGES_TO_TELL, sum(distinct)):
        logger.info(
            "%s: no id is at both ends of edges; if these are two kinds of node, pass --bipartite, "
            "so that links are sought only between the two",
            table.path,
        )


def scope_by_side(table: Table, id_name: str, sides: tuple[str, str]) -> tuple[Table, np.ndarray]:
    """The node table with each id tied to its side, and the sides that it describes."""
    if (column := table.find_usual([SIDE], without=[id_name])) is None:
        if (side := _find_side(id_name, sides)) is None:
            raise table.error(
                "with --bipartite, a node table must say which side each row is on. Add a column "
                f"{quote(SIDE)} that holds {' or '.join(map(quote, sides))}, or name the column of ids so."
            )
        codes = np.full(len(table), side)
    else:
        codes, cells = factorize(table.text(column))
        found = [_find_side(cell, sides) for cell in cells.to_pylist()]
        if None in found:
            row = int(np.argmax(codes == found.index(None)))
            cause = f"{quote(table.cell(column, row))} is not one of the sides, {listing(sides)}."
            raise table.error(cause, column, row)
        codes = np.array(found)[codes]
    columns = {name: cells for name, cells in table.columns.items() if name != column}
    columns[id_name] = scoped(take(from_text(sides), codes), table.text(id_name))
    return replace(table, columns=columns), np.unique(codes)


def split_sides(keys: pa.Array, sides: tuple[str, str]) -> tuple[Categories, pa.Array]:
    """Each node's side, and its id as typed."""
    scopes, ids = unscoped(keys)
    return Categories(to_numpy(pc.index_in(scopes, from_text(sides))), sides), ids


def _find_side(text: str, sides: tuple[str, str]) -> int | None:
    """`User` and `user_id` name one side, and `source` always names the first."""
    if text in sides:
        return sides.index(text)
    for names in (sides, UNNAMED_SIDES):
        stems = [name_key(name).removesuffix("id") for name in names]
        if stems.count(stem := name_key(text).removesuffix("id")) == 1 and stem:
            return stems.index(stem)
    return None
