"""Many graphs from tables in which a column says which graph each row belongs to."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leman.errors import LemanError
from leman.graph import Graph, GraphSet
from leman.graph.arrays import offsets_of
from leman.io.arrow import factorize, from_text, is_empty, take, to_numpy, to_objects
from leman.io.columns import read_split, read_targets
from leman.io.edge_list import EdgeList, read_edge_list
from leman.io.layout import Clues
from leman.io.lookalikes import warn_of_lookalikes
from leman.io.node_table import Nodes, find_id_column, match_ids, read_nodes
from leman.io.numbers import looks_numeric
from leman.io.options import ReadOptions
from leman.io.scopes import scoped, unscoped
from leman.io.table import Table, name_key, require_any
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

_USUAL = "graphid"


def graph_table_clues(options: ReadOptions) -> Clues:
    given = [options.graph_column, options.split_column, *options.target]
    wanted = {name_key(name) for name in given if name and not looks_numeric(name)} | {_USUAL, "id"}
    return Clues(
        is_header=lambda row: not wanted.isdisjoint(map(name_key, row)),
        is_data=lambda row, others: False,
        default=lambda row: True,
    )


def find_graph_columns(
    tables: Sequence[Table], options: ReadOptions, ignored: Sequence[set[str]]
) -> list[str | None]:
    """The column that names each row's graph, in each table that has one that no option puts to other use."""
    if options.graph_column is not None:
        return require_any(tables, options.graph_column, "--graph-column")
    uses = [
        *(options.source_column, options.destination_column, options.weight_column, options.id_column),
        *(*options.target, *options.edge_feature, *options.categorical),
    ]
    return [
        table.find_usual([_USUAL], without={*left_out, *(table.find(name) or name for name in uses if name)})
        for table, left_out in zip(tables, ignored, strict=True)
    ]


def read_graph_tables(
    tables: Sequence[Table],
    graph_columns: Sequence[str | None],
    graph_table: Table | None,
    options: ReadOptions,
    ignored: Sequence[set[str]],
) -> GraphSet:
    """`tables` are the edge list and, if there is one, the node table."""
    path = tables[0].path
    options.refuse(["features", "bipartite"], path, "to tables of many graphs")
    keyed = [(table, name) for table, name in zip(tables, graph_columns, strict=True) if name][::-1]
    if graph_table is not None:
        usual = graph_table.find(keyed[0][1]) or graph_table.find_usual([_USUAL, "id"])
        keyed.insert(0, (graph_table, usual or next(iter(graph_table.columns))))
    names, owners = _number_graphs(keyed, listed=graph_table is not None)
    facts = _facts_of_graphs([table for table, _ in keyed], owners, names, options)

    spent = [
        left_out | {name} if name else set(left_out)
        for name, left_out in zip(graph_columns, ignored, strict=True)
    ]
    for name in facts.columns:
        holders = [(table, own) for (table, _), own in zip(keyed, owners, strict=True) if table.find(name)]
        for table, owner in holders:
            # A copy of a target must not become a feature, but a column may merely share its name.
            if table is not graph_table and (table is holders[0][0] or _is_copy(table, name, owner, names)):
                spent[tables.index(table)].add(table.require(name, "--target"))
    if graph_table and (unused := [n for n in graph_table.columns if n != keyed[0][1] and not facts.find(n)]):
        logger.info("%s: left out %s (%s)", graph_table.path, count(len(unused), "column"), listing(unused))
    edges = read_edge_list(tables[0], options, spent[0], graph_columns[0])
    nodes, homes, edges = _read_nodes(tables, graph_columns, edges, options, spent)
    if not len(names):
        raise LemanError(f"{path}: the table has a header but no rows.")

    home = to_numpy(pc.index_in(homes, names))
    if len(crossing := np.flatnonzero(home[edges.sources] != home[edges.destinations])):
        joined = take(homes, np.array([edges.sources[crossing[0]], edges.destinations[crossing[0]]]))
        raise tables[0].error(f"this edge joins two graphs, {listing(joined.to_pylist())}.", row=crossing[0])
    if len(empty := np.flatnonzero(np.bincount(home, minlength=len(names)) == 0)):
        logger.warning(
            "%s: %s in no other table, and kept without nodes, such as %s",
            *(keyed[0][0].path, count(len(empty), "graph"), listing(take(names, empty[:3]).to_pylist())),
        )
    order = np.argsort(home, kind="stable")
    places = np.argsort(order)
    graph = Graph.from_edges(
        places[edges.sources],
        places[edges.destinations],
        directed=options.directed,
        weights=edges.weights,
        edge_columns=edges.columns,
        ids=to_objects(take(nodes.ids, order)),
        node_columns={name: column[order] for name, column in nodes.padded(len(order)).columns.items()},
    )
    targets = [facts.require(name, "--target") for name in options.target]
    categorical = {name for name in map(facts.find, options.categorical) if name}
    return GraphSet(
        graph,
        offsets_of(np.bincount(home, minlength=len(names))),
        names=to_objects(names),
        targets=read_targets(facts, targets, categorical) if targets else None,
        target_names=tuple(targets),
        split=read_split(facts, facts.require(options.split_column, "")) if options.split_column else None,
    )


def _number_graphs(keyed: Sequence[tuple[Table, str]], listed: bool) -> tuple[pa.Array, list[np.ndarray]]:
    """The graphs' names, and the graph of each table's rows. If `listed`, the first has a row per graph."""
    cells = [table.text(name) for table, name in keyed]
    for (table, name), column in zip(keyed, cells, strict=True):
        if (empty := is_empty(column)).any():
            raise table.error("the graph's id is empty.", name, int(np.argmax(empty)))
    codes, names = factorize(
        pa.chunked_array([part for column in cells for part in column.chunks], pa.string())
    )
    owners = np.split(codes, np.cumsum([len(column) for column in cells])[:-1])
    table, name = keyed[0]
    warn_of_lookalikes(table.place(name), "graphs", names)
    if listed and len(repeats := np.flatnonzero(owners[0] != np.arange(len(table)))):
        earlier = table.locate(int(owners[0][repeats[0]]))
        cause = f"the graph {quote(table.cell(name, repeats[0]))} is already on {earlier}. Give each one row."
        raise table.error(cause, name, repeats[0])
    if listed and (lacking := len(names) - len(table)):
        examples = listing(names[len(table) :][:3].to_pylist())
        if not len(table) or 2 * lacking > len(np.unique(codes[len(table) :])):
            raise table.error(f"most graphs are not found here, such as {examples}.", name)
        logger.warning(
            "%s: no row, and so no target, for %s, such as %s", table.path, count(lacking, "graph"), examples
        )
    return names, owners


def _facts_of_graphs(
    tables: Sequence[Table], owners: Sequence[np.ndarray], names: pa.Array, options: ReadOptions
) -> Table:
    """The targets and the split with a row per graph, each from the first of `tables` that has it."""
    columns: dict[str, pa.ChunkedArray] = {}
    origin = tables[0]
    wishes = [("--target", name) for name in options.target]
    for option, wanted in wishes + (
        [("--split-column", options.split_column)] if options.split_column else []
    ):
        found = require_any(tables, wanted, option)
        origin, name, owner = next((t, n, o) for t, n, o in zip(tables, found, owners, strict=True) if n)
        if name in columns:
            raise origin.error(f"named by --target, and again by {option}.", name)
        columns[name] = _one_per_graph(origin, name, owner, names)
    return replace(origin, columns=columns, locate=lambda row: f"graph {quote(names[row].as_py())}")


def _one_per_graph(table: Table, name: str, owner: np.ndarray, names: pa.Array) -> pa.ChunkedArray:
    """A graph's rows may repeat its value or leave it out, but not disagree."""
    codes, cells = factorize(table.text(name))
    filled = np.flatnonzero(~is_empty(cells)[codes])
    graphs, firsts = np.unique(owner[filled], return_index=True)
    chosen = np.full(len(names), len(cells))
    chosen[graphs] = codes[filled[firsts]]
    if len(differing := filled[codes[filled] != chosen[owner[filled]]]):
        row = differing[0]
        first = filled[firsts[np.searchsorted(graphs, owner[row])]]
        raise table.error(
            f"graph {quote(names[owner[row]].as_py())} has {quote(table.cell(name, row))} here, but "
            f"{quote(table.cell(name, first))} on {table.locate(int(first))}. In tables of many graphs, "
            "a target or a split holds for a whole graph.",
            name,
            row,
        )
    return take(pa.chunked_array([cells, from_text([""])]), chosen)


def _is_copy(table: Table, name: str, owner: np.ndarray, names: pa.Array) -> bool:
    """Whether a column has one value in each graph, and is not an end of the edges."""
    try:
        _one_per_graph(table, table.require(name, "--target"), owner, names)
    except LemanError:
        return False
    return name_key(name) not in ("source", "target")


def _read_nodes(
    tables: Sequence[Table],
    graph_columns: Sequence[str | None],
    edges: EdgeList,
    options: ReadOptions,
    spent: Sequence[set[str]],
) -> tuple[Nodes, pa.Array, EdgeList]:
    """The nodes, the name of each one's graph, and the edges between their positions."""
    if len(tables) == 1:
        warn_of_lookalikes(str(tables[0].path), "nodes", edges.ids)
        homes, ids = unscoped(edges.ids)
        return Nodes(ids), homes, edges
    table, column = tables[1], graph_columns[1]
    if column is None:
        raise table.error(
            f"the edges have the column {quote(graph_columns[0] or '')}, so the nodes need it too. "
            f"If they are of one graph, pass --ignore {quote(graph_columns[0] or '')}."
        )
    targets = set(map(str.casefold, options.target))
    options = replace(
        options,
        target=(),
        split_column=None,
        categorical=tuple(
            name
            for name in options.categorical
            if name.casefold() not in targets or table.find(name) not in {None, *spent[1]}
        ),
    )
    id_name = find_id_column(table, options, spent[1], after=spent[1])
    if graph_columns[0] is not None:
        table = replace(
            table, columns=table.columns | {id_name: scoped(table.text(column), table.text(id_name))}
        )
    keys, positions = match_ids(table, id_name, edges)
    warn_of_lookalikes(str(table.path), "nodes", keys)
    if graph_columns[0] is not None:
        homes, ids = unscoped(keys)
    elif len(keys) > len(table):
        lacking = listing(keys[len(table) :][:3].to_pylist())
        raise table.error(f"there is no row, and so no graph, for {lacking} of the edge list.")
    else:
        homes, ids = pa.concat_arrays(table.text(column).chunks), keys
    return read_nodes(table, ids, options, spent[1] | {id_name}), homes, edges.renumbered(ids, positions)
