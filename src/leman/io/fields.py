"""A graph's parts as plain named columns for the writers, and phrases for what a format then loses."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from leman.graph import Categories, Column, Graph, GraphSet
from leman.io.numbers import looks_numeric
from leman.io.sides import SIDE
from leman.io.wording import listing, quote

T = TypeVar("T")
Fields = list[tuple[str, np.ndarray]]

_PARTS = np.array(["train", "val", "test", None], object)


def plain(column: Column) -> np.ndarray:
    return column.to_array() if isinstance(column, Categories) else column


def once(graph: Graph) -> np.ndarray:
    """The entries, without the mirror images of undirected edges. Those kept start on the first side."""
    if graph.sides is not None and not graph.directed:
        return np.flatnonzero(graph.sides.codes[graph.indices] == 0)
    return np.flatnonzero((graph.indices <= graph.destinations) | graph.directed)


def supervision_fields(data: Graph | GraphSet) -> Fields:
    """The targets, and the split in words."""
    columns = [] if data.targets is None else list(np.atleast_2d(data.targets.T))
    unnamed = ["label"] if len(columns) == 1 else [f"label_{j + 1}" for j in range(len(columns))]
    fields = list(zip(data.target_names or unnamed, columns, strict=True))
    return fields + ([] if data.split is None else [("split", _PARTS[data.split])])


def node_fields(graph: Graph) -> Fields:
    """All that the nodes have, but their ids and the feature matrix."""
    sides = [] if graph.sides is None else [(SIDE, plain(graph.sides))]
    return sides + supervision_fields(graph) + [(name, plain(c)) for name, c in graph.node_columns.items()]


def renamed(
    fields: Iterable[tuple[str, T]], taken: Iterable[str], lost: list[str], spell: Callable[[str], str] = str
) -> dict[str, T]:
    """The fields under names that the format can `spell`, and that are not `taken`. Changes join `lost`."""
    result, used = {}, set(map(str.casefold, taken))
    for name, values in fields:
        free = spell(name)
        while free.casefold() in used:
            free += "_"
        if free != name:
            lost.append(f"the name {quote(name)} (written as {quote(free)})")
        used.add(free.casefold())
        result[free] = values
    return result


def distinct_ids(graph: Graph, lost: list[str]) -> list[str]:
    """The ids as text. If two sides share some, each follows its side, and that joins `lost`."""
    ids = list(map(str, graph.node_ids.tolist()))
    if len(set(ids)) == len(ids):
        return ids
    scopes = range(len(ids)) if graph.sides is None else plain(graph.sides)
    ids = list(map("{}:{}".format, scopes, ids))
    lost.append(f"an id that names two nodes (all are written like {quote(ids[0])})")
    return ids


def row_numbers(graph: Graph, first: int) -> np.ndarray:
    """Each node's row in a matrix, from `first`. Ids that number the nodes from 0 or 1 keep their order."""
    ids = list(map(str, graph.node_ids.tolist()))
    for start in 0, 1:
        if set(ids) == set(map(str, range(start, start + len(ids)))):
            return np.array(ids, np.int64) - start + first
    return np.arange(len(ids)) + first


def lost_in_any_text(graph: Graph, *, nodes: bool = False) -> list[str]:
    """What is written, but would be read back as something else. `nodes`: whether their columns are too."""
    columns = [*graph.edge_columns.items(), *(graph.node_columns.items() if nodes else ())]
    coded = [
        name
        for name, column in columns
        if isinstance(column, Categories)
        and column.values
        and all(looks_numeric(str(x)) for x in column.values)
    ]
    if not coded:
        return []
    names = listing([*dict.fromkeys(coded)])
    return [f"that the numbers in {names} are categories (read them with --categorical)"]


def lost_of_nodes(graph: Graph) -> list[str]:
    findings = {
        f"the node columns {listing([*graph.node_columns])}": bool(graph.node_columns),
        "the feature matrix": graph.features is not None,
        "the targets": graph.targets is not None,
        "the split": graph.split is not None,
    }
    return [phrase for phrase, found in findings.items() if found]


def lost_without_attributes(graph: Graph) -> list[str]:
    edges = [f"the edge columns {listing([*graph.edge_columns])}"] if graph.edge_columns else []
    return lost_of_nodes(graph) + ["the two sides"] * (graph.sides is not None) + edges
