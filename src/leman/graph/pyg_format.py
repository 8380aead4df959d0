"""Graphs to and from PyTorch Geometric's `Data`."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from leman.errors import LemanError
from leman.graph import checks
from leman.graph.columns import Categories, Column
from leman.graph.convert import convert_each, is_pyg, members_of
from leman.graph.graph import Graph
from leman.graph.graph_set import GraphSet
from leman.graph.targets import TEST, TRAIN, UNUSED, VALIDATION

logger = logging.getLogger(__name__)

_MASKS = {"train_mask": TRAIN, "val_mask": VALIDATION, "test_mask": TEST}
_MAX_ONE_HOT = 1024


def _array(data: Any, name: str) -> Any:
    """An attribute as a NumPy or SciPy array, or None."""
    value: Any = getattr(data, name, None)
    if not hasattr(value, "detach"):
        return None if value is None else np.asarray(value)
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return scipy.sparse.csr_array((tensor.values().numpy(), tuple(tensor.indices().numpy())), tensor.shape)


def _as_table(array: Any) -> Any:
    return array[:, None] if array is not None and array.ndim == 1 else array


def _squeezed(targets: np.ndarray) -> np.ndarray:
    return targets[:, 0] if targets.shape[1:] == (1,) else targets


def to_graph(data: Any, read_y: bool = True) -> Graph:
    if not is_pyg(data, "Data"):
        raise LemanError(f"expected a PyG Data, not a {type(data).__name__}")
    if (edges := _array(data, "edge_index")) is None:
        if "adj_t" in data or "adj" in data:
            raise LemanError("the Data has a sparse adjacency but no edge_index; leave out ToSparseTensor")
        edges = np.zeros((2, 0), np.int64)
    if edges.ndim != 2 or len(edges) != 2:
        raise LemanError(f"edge_index must have the shape (2, edges), not {edges.shape}")
    size = data.num_nodes or 0
    y = _array(data, "y") if read_y else None
    attributes = _as_table(_array(data, "edge_attr"))
    graph = Graph.from_edges(
        *edges,
        num_nodes=size,
        directed=True,
        weights=None if (weights := _array(data, "edge_weight")) is None else _squeezed(weights),
        edge_columns={} if attributes is None else {f"edge_attr_{j}": c for j, c in enumerate(attributes.T)},
        features=_as_table(_array(data, "x")),
        targets=_squeezed(y) if y is not None and y.shape[:1] == (size,) else None,
        split=_read_masks(data, size),
    )
    return graph._undirected_if_symmetric()


def _read_masks(data: Any, size: int) -> np.ndarray | None:
    masks = {name: _as_table(_array(data, name)) for name in _MASKS if name in data}
    if any(mask.shape[1] > 1 for mask in masks.values()):
        logger.warning("the masks hold several splits; the first is used")
    split = np.full(size, UNUSED)
    for name, mask in masks.items():
        checks.length(name, len(mask), size, "node")
        if not np.isin(mask, (0, 1)).all():
            raise LemanError(f"{name} must hold booleans, not positions")
        rows = np.flatnonzero(mask[:, 0])
        if len(shared := rows[split[rows] != UNUSED]):
            raise LemanError(f"node {shared[0]} is in {name} and in another mask")
        split[rows] = _MASKS[name]
    return split if masks else None


def to_graph_set(source: Any) -> GraphSet:
    members = source.to_data_list() if is_pyg(source, "Batch") else members_of(source)
    ys = [_array(data, "y") if is_pyg(data, "Data") else None for data in members]
    labelled = [(y, data.num_nodes) for y, data in zip(ys, members, strict=True) if y is not None]
    # A y belongs to the nodes if it always has a row for each, and that is not always one row.
    of_nodes = all(y.shape[:1] == (size,) for y, size in labelled) and any(size != 1 for _, size in labelled)
    graphs = GraphSet.from_graphs(convert_each(members, lambda data: to_graph(data, of_nodes)))
    if of_nodes or not labelled:
        return graphs
    if len(widths := {y.size for y, _ in labelled}) > 1:
        raise LemanError("y must have a row per node in every graph, or else the same size in every graph")
    gap = np.full(widths.pop(), None)
    return graphs.replace(targets=_squeezed(np.stack([gap if y is None else y.ravel() for y in ys])))


def from_graph(graph: Graph) -> Any:
    return _data(graph, _arrays(graph))


def from_graph_set(graphs: GraphSet) -> list[Any]:
    # Convert the whole set first, so that a category has the same code in every graph.
    arrays = _arrays(graphs.graph)
    y = None if graphs.targets is None else _codes(graphs.targets)
    results = []
    for i, graph in enumerate(graphs):
        nodes = slice(*graphs.offsets[i : i + 2])
        entries = slice(*graphs.graph.indptr[graphs.offsets[i : i + 2]])
        part = {name: array[entries if name.startswith("edge_") else nodes] for name, array in arrays.items()}
        results.append(_data(graph, part if y is None else part | {"y": y[i : i + 1]}))
    return results


def _data(graph: Graph, arrays: dict[str, np.ndarray]) -> Any:
    import torch
    from torch_geometric.data import Data

    edge_index = np.stack([graph.indices, graph.destinations], dtype=np.int64)
    tensors = {name: torch.tensor(array) for name, array in (arrays | {"edge_index": edge_index}).items()}
    return Data(num_nodes=graph.num_nodes, **tensors)


def _arrays(graph: Graph) -> dict[str, np.ndarray]:
    x, edge_attr = _blocks(graph.node_columns), _blocks(graph.edge_columns)
    if (features := graph.features) is not None:
        x.insert(0, features if isinstance(features, np.ndarray) else features.toarray())
    arrays = {name: np.hstack(b, dtype=np.float32) for name, b in (("x", x), ("edge_attr", edge_attr)) if b}
    if graph.weights is not None:
        arrays["edge_weight"] = graph.weights.astype(np.float32)
    if graph.targets is not None:
        arrays["y"] = _codes(graph.targets)
    if graph.split is not None:
        arrays |= {name: graph.split == part for name, part in _MASKS.items()}
    return arrays


def _blocks(columns: Mapping[str, Column]) -> list[np.ndarray]:
    """Numeric columns as they are, and categories one-hot, as in PyG's own data sets."""
    blocks = []
    for name, column in columns.items():
        if not isinstance(column, Categories):
            blocks.append(column[:, None])
        elif len(column.values) <= _MAX_ONE_HOT:
            blocks.append(column.codes[:, None] == np.arange(len(column.values)))
        else:
            logger.warning("left out the column %r, which has %d categories", name, len(column.values))
    return blocks


def _codes(targets: np.ndarray) -> np.ndarray:
    """Targets as a tensor can hold them: text becomes its rank among the classes, and its gaps -1."""
    if targets.dtype != object:
        return targets.astype(np.float32) if targets.dtype.kind == "f" else targets
    codes = [Categories.from_values(column).codes for column in np.atleast_2d(targets.T)]
    return np.stack(codes, axis=1, dtype=np.int64).reshape(targets.shape)
