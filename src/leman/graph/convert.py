"""The one conversion that is applied wherever a graph, or a set of graphs, is expected."""

import sys
from collections.abc import Iterable, Mapping
from itertools import filterfalse
from os import PathLike
from typing import Any

import scipy.sparse

from leman.errors import LemanError
from leman.graph.graph import Graph
from leman.graph.graph_set import GraphSet

_KINDS = "a leman.Graph, a networkx graph, a SciPy sparse matrix or a PyG Data"


def is_a(obj: Any, module: str, name: str) -> bool:
    """`isinstance` without an import: no object belongs to a library that is not loaded."""
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def is_pyg(obj: Any, name: str) -> bool:
    return is_a(obj, "torch_geometric.data", name)


def is_one_graph(obj: Any) -> bool:
    is_data = is_pyg(obj, "Data") and not is_pyg(obj, "Batch")
    return isinstance(obj, Graph) or scipy.sparse.issparse(obj) or is_a(obj, "networkx", "Graph") or is_data


def _advice(obj: Any) -> str:
    if isinstance(obj, str | PathLike):
        return ". To read a file, call leman.read"
    if isinstance(obj, GraphSet) or is_pyg(obj, "Dataset") or is_pyg(obj, "Batch"):
        return ". Pick one graph by its index, or use an estimator for graphs"
    if hasattr(obj, "shape") or isinstance(obj, list | tuple):
        return ". For a list of edges call Graph.from_edges, and for an adjacency matrix Graph.from_scipy"
    return ""


def as_graph(obj: Any) -> Graph:
    """Convert a networkx graph, a SciPy sparse matrix or a PyG `Data`. A `Graph` is returned as it is."""
    if not is_one_graph(obj):
        raise LemanError(f"expected one graph ({_KINDS}), not a {type(obj).__name__}{_advice(obj)}")
    if isinstance(obj, Graph):
        return obj
    if scipy.sparse.issparse(obj):
        return Graph.from_scipy(obj)
    return Graph.from_pyg(obj) if is_pyg(obj, "Data") else Graph.from_networkx(obj)


def as_graph_set(obj: Any) -> GraphSet:
    """Convert many graphs or SMILES, or a PyG `Dataset` or `Batch`. A `GraphSet` is returned as it is."""
    if isinstance(obj, GraphSet):
        return obj
    if is_pyg(obj, "Dataset") or is_pyg(obj, "Batch"):
        return GraphSet.from_pyg(obj)
    members = members_of(obj)
    if are_molecules(members):
        return GraphSet.from_smiles(members)
    for library, name, convert in (
        ("torch_geometric.data", "Data", GraphSet.from_pyg),
        ("networkx", "Graph", GraphSet.from_networkx),
    ):
        if members and all(is_a(member, library, name) for member in members):
            return convert(members)
    return GraphSet.from_graphs(members)


def are_molecules(members: list[Any]) -> bool:
    """Whether the first member that is no gap is a SMILES, or a molecule of RDKit's."""
    first = next(filterfalse(is_gap, members), None)
    return isinstance(first, str) or is_a(first, "rdkit.Chem", "Mol")


def is_gap(obj: Any) -> bool:
    return obj is None or (isinstance(obj, float) and obj != obj) or is_a(obj, "pandas.api.typing", "NAType")


def as_graph_or_set(obj: Any) -> Graph | GraphSet:
    """Convert one graph to a `Graph`, and a collection to a `GraphSet`."""
    return as_graph(obj) if is_one_graph(obj) else as_graph_set(obj)


def members_of(graphs: Any) -> list[Any]:
    """List a collection of graphs, refusing other things that can be iterated."""
    if is_one_graph(graphs):
        raise LemanError("expected many graphs, but got one. Put it in a list, or use an estimator for nodes")
    if is_a(graphs, "pandas", "DataFrame"):  # it would list its columns' names
        raise LemanError("expected graphs or SMILES, not a DataFrame. Pass one column, or call leman.read")
    if isinstance(graphs, str | Mapping) or not isinstance(graphs, Iterable):
        raise LemanError(f"expected a collection of graphs, not a {type(graphs).__name__}{_advice(graphs)}")
    return list(graphs)


def convert_each(graphs: Any, convert: Any = as_graph) -> list[Graph]:
    """Convert each member of a collection, and name the one that fails."""
    converted: list[Graph] = []
    for member in members_of(graphs):
        try:
            converted.append(convert(member))
        except LemanError as error:
            raise type(error)(f"graph {len(converted)} (from 0): {error}") from None
    return converted
