"""`read`: from a path to the reader of its format."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from leman.graph import Graph, GraphSet
from leman.io.exp import is_exp, read_exp
from leman.io.files import TextFile
from leman.io.frames import Frame, as_source
from leman.io.graph6 import is_graph6, read_graph6
from leman.io.graph_files import is_graph_file, read_graph_file
from leman.io.molecules import is_molecule_file, read_molecule_file
from leman.io.options import ReadOptions
from leman.io.planetoid import is_planetoid, read_planetoid
from leman.io.table_reader import may_be_text
from leman.io.tabular import read_tables
from leman.io.tu import is_tu_set, read_tu_set
from leman.io.wording import count

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)


def read(
    path: "str | Path | DataFrame",
    *,
    nodes: "str | Path | DataFrame | None" = None,
    graphs: "str | Path | DataFrame | None" = None,
    features: str | Path | None = None,
    target: str | Iterable[str] | None = None,
    split_column: str | None = None,
    id_column: str | None = None,
    ignore: str | Iterable[str] = (),
    columns: str | Iterable[str] | None = None,
    edge_feature: str | Iterable[str] = (),
    directed: bool | None = None,
    bipartite: bool = False,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    source_column: str | None = None,
    destination_column: str | None = None,
    weight_column: str | None = None,
    graph_column: str | None = None,
    smiles_column: str | None = None,
    categorical: str | Iterable[str] = (),
) -> Graph | GraphSet:
    """Read one graph as a `Graph`, or many as a `GraphSet`. A data frame may stand for any table.

    What is dropped, merged or guessed is logged. Columns of a table without a header are "1", "2", ...

    Args:
        path: The edge list (CSV, TSV, whitespace-separated, Parquet or xlsx), a table of molecules, the
            folder of a set, or a file of a graph format such as GraphML, Matrix Market or graph6.
        nodes: A table with a row per node, whose other columns become features.
        graphs: A table with a row per graph, for tables with a `graph_id` column: its targets and split.
        features: A matrix (.npy, .npz), or JSON from id to feature indices.
        target: The column or columns of `nodes` to predict.
        split_column: The column of `nodes` that says train, val or test.
        id_column: The column of `nodes` that holds the ids; by default `id`, `node` or the first.
        ignore: Columns to leave out, of either table.
        columns: Of the other columns of `nodes`, read only those with these names. Of a table of
            molecules, the columns to use as features.
        edge_feature: Columns of the edge list, or attributes of the edges, to keep as features.
        directed: Whether an edge points one way only. By default it does not, unless the format says so.
        bipartite: Whether the two ends of an edge are two kinds of node, each with ids of its own.
        sep: One character, "tab" or "whitespace".
        header: Whether the first row names the columns.
        encoding: The text encoding, if it is not UTF-8.
        source_column, destination_column, weight_column: Columns of the edge list.
        graph_column: The column that says which graph a row belongs to; by default `graph_id`.
        smiles_column: The column of molecules; by default the one with "smiles" in its name.
        categorical: Columns of `nodes` to read as text, though they hold numbers.

    Raises:
        LemanError: If a file is malformed or ambiguous, or an option does not apply to it.
    """
    source = as_source(path, "the data frame")
    path = source.path if isinstance(source, Frame) else source
    options = ReadOptions(
        nodes=None if nodes is None else as_source(nodes, "the data frame of nodes"),
        graphs=None if graphs is None else as_source(graphs, "the data frame of graphs"),
        features=None if features is None else Path(features),
        target=_names(target),
        split_column=split_column,
        id_column=id_column,
        ignore=_names(ignore),
        columns=None if columns is None else _names(columns),
        edge_feature=_names(edge_feature),
        directed=bool(directed),
        bipartite=bipartite,
        sep=sep,
        header=header,
        encoding=encoding,
        source_column=source_column,
        destination_column=destination_column,
        weight_column=weight_column,
        graph_column=graph_column,
        smiles_column=smiles_column,
        categorical=_names(categorical),
    )
    data = _read_by_format(source, options)
    if directed is False and isinstance(data, Graph):
        data = data.undirected()
    graph = data.graph if isinstance(data, GraphSet) else data
    if graph.duplicate_edges:
        logger.info("%s: merged %s", path, count(graph.duplicate_edges, "repeated edge"))
    return data


def _read_by_format(path: Path | Frame, options: ReadOptions) -> Graph | GraphSet:
    """Whatever no other format claims is a table."""
    if isinstance(path, Frame):
        return read_tables(path, options)
    if is_planetoid(path):
        return read_planetoid(path, options)
    if is_graph_file(path):
        return read_graph_file(path, options)
    if is_tu_set(path):
        return read_tu_set(path, options)
    file = TextFile(path, options.encoding)
    if is_molecule_file(path):
        return read_molecule_file(file, options)
    if may_be_text(path) and is_graph6(file, options):
        return read_graph6(file, options)
    if may_be_text(path) and is_exp(file, options):
        return read_exp(file, options)
    return read_tables(file, options)


def _names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else () if given is None else tuple(map(str, given))
