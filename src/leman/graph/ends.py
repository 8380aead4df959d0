"""The ends of listed edges, by position or by name, as node positions."""

from typing import Any

import numpy as np

from leman.errors import IndexRangeError, LemanError
from leman.graph import checks
from leman.graph.arrays import check_range, integers, object_array
from leman.graph.columns import as_label
from leman.graph.entries import MAX_NODES


def locate_ends(
    sources: Any, destinations: Any, num_nodes: int | None, ids: Any, described: int | None
) -> tuple[np.ndarray, np.ndarray, int, Any]:
    """Return the positions of sources and destinations, the number of nodes, and their ids.

    `described` is the number of rows in the features, columns or targets that come with the edges, if any do.
    """
    if destinations is None:
        sources, destinations = unzip(sources)
    sources, destinations = _as_array(sources), _as_array(destinations)
    checks.length("destinations", len(destinations), len(sources), "source")
    if sources.dtype == object or destinations.dtype == object:
        if ids is None and described is not None:
            raise LemanError("the edges name their nodes, so pass ids= to say which node each row describes")
        sources, destinations, ids = _look_up(sources, destinations, ids)

    if num_nodes is None:
        num_nodes = described if ids is None else len(ids)
    if num_nodes is None:
        num_nodes = int(max(sources.max(initial=-1), destinations.max(initial=-1))) + 1
    if not 0 <= num_nodes <= MAX_NODES:
        raise IndexRangeError(
            f"a graph has from 0 to {MAX_NODES:,} nodes, not {num_nodes:,}. "
            "Integers are read as positions; pass them as text if they are names"
        )
    check_range("sources", sources, num_nodes)
    check_range("destinations", destinations, num_nodes)
    return sources, destinations, int(num_nodes), ids


def unzip(pairs: Any) -> tuple[Any, Any]:
    advice = "edges must be pairs, of shape (edges, 2); or pass sources and destinations as two arrays"
    if hasattr(pairs, "shape"):
        array = np.asarray(pairs)
        if array.size and array.shape[1:] != (2,):
            raise LemanError(f"{advice}. Found the shape {array.shape}")
        sources, destinations = array.reshape(-1, 2).T
        return sources, destinations
    pairs = list(pairs)
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise LemanError(f"{advice}. Found {pair!r}")
    return [source for source, _ in pairs], [destination for _, destination in pairs]


def _as_array(ends: Any) -> np.ndarray:
    """Integers if the ends are positions, and objects if they are names."""
    array = np.asarray(ends) if hasattr(ends, "__array__") else object_array(ends)
    if array.dtype.kind not in "iuf":
        labels: list[Any] = list(map(as_label, array))
        if None in labels:
            raise LemanError(f"edge {labels.index(None)} lacks an end")
        if not all(type(label) in (int, float) for label in labels):
            return object_array(labels)
        array = np.array(labels)
    if array.dtype.kind == "f":  # as np.loadtxt gives them
        whole = (array == np.floor(array)) & (np.abs(array) < 2**53)
        if not whole.all():
            raise LemanError(f"the end of an edge must be a position or a name, not {array[~whole][0]}")
        array = array.astype(np.int64)
    return integers("the ends of edges", array)


def _look_up(sources: np.ndarray, destinations: np.ndarray, ids: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    names = np.stack([sources, destinations], axis=1).ravel().tolist()
    if ids is None:
        ids = list(dict.fromkeys(names))
    position_of = {name: position for position, name in enumerate(ids)}
    if len(position_of) < len(ids):
        raise LemanError("ids must be distinct for edges to refer to them")
    try:
        positions = np.fromiter((position_of[name] for name in names), np.int64, len(names))
    except KeyError as error:
        raise LemanError(f"the edges mention the node {error}, which is not in ids") from None
    return positions[::2], positions[1::2], ids
