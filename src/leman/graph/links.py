"""A graph's links: the pairs of distinct nodes that some edge joins, whichever way it points."""

from typing import Any

import numpy as np

from leman.errors import LemanError
from leman.graph.arrays import check_range, integers, ranges
from leman.graph.ends import unzip
from leman.graph.graph import Graph


class Links:
    """Numbers the links of a graph, so that one can be taken out whole, and non-links drawn without retries.

    >>> links = Links(Graph.from_edges([(0, 1), (1, 0), (2, 1), (2, 2)], directed=True))
    >>> len(links), links.num_unlinked, links.edges(np.array([0])).tolist()
    (2, 1, [[1, 0], [0, 1]])
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        sources, destinations = graph.indices, graph.destinations
        self._entries = np.flatnonzero(sources != destinations)
        ranks = _ranks(sources[self._entries], destinations[self._entries])
        order = np.argsort(ranks, kind="stable")
        self._entries, ranks = self._entries[order], ranks[order]
        starts = np.flatnonzero(np.diff(ranks, prepend=-1))
        self._ranks, self._bounds = ranks[starts], np.append(starts, len(ranks))
        self._unlinked_before = self._ranks - np.arange(len(starts))
        self._destinations = destinations

    def __len__(self) -> int:
        return len(self._ranks)

    @property
    def num_unlinked(self) -> int:
        return self.graph.num_nodes * (self.graph.num_nodes - 1) // 2 - len(self)

    def find(self, pairs: np.ndarray) -> np.ndarray:
        """The link that joins each pair of positions, or -1."""
        ranks = _ranks(*pairs.T)
        places = np.searchsorted(self._ranks, ranks)
        found = (np.append(self._ranks, -1)[places] == ranks) & (pairs[:, 0] != pairs[:, 1])
        return np.where(found, places, -1)

    def edges(self, links: np.ndarray) -> np.ndarray:
        """The sources and destinations of some links: one row each, or two for directed edges both ways."""
        entries = self._entries_of(links)
        pairs = np.stack([self.graph.indices[entries], self._destinations[entries]], axis=1, dtype=np.int64)
        kept = (pairs[:, 0] < pairs[:, 1]) | self.graph.directed
        kept[1:] &= (pairs[1:] != pairs[:-1]).any(axis=1)
        return pairs[kept]

    def without(self, links: np.ndarray) -> Graph:
        """The graph without any edge of these links: reverse and parallel ones go too."""
        kept = np.ones(len(self.graph.indices), bool)
        kept[self._entries_of(links)] = False
        return self.graph._with_entries(self.graph._entries()[kept], self.graph.directed)

    def without_pairs(self, pairs: np.ndarray) -> Graph:
        """The graph in which none of these pairs is linked."""
        found = self.find(pairs)
        return self.without(found[found >= 0])

    def unlinked(self, count: int, rng: np.random.Generator, *, replace: bool = False) -> np.ndarray:
        """Pairs of distinct nodes that are not linked, all equally likely, each in a random direction."""
        draws = rng.choice(self.num_unlinked, count, replace=replace)
        ranks = draws + np.searchsorted(self._unlinked_before, draws, "right")
        # The root is within one of the greater node, and the comparisons settle which.
        high = np.sqrt(2.0 * ranks).astype(np.int64) + 1
        for _ in range(2):
            high -= _ranks(high, 0) > ranks
        pairs = np.stack([ranks - _ranks(high, 0), high], axis=1)
        return np.where(rng.random((count, 1)) < 0.5, pairs, pairs[:, ::-1])

    def _entries_of(self, links: np.ndarray) -> np.ndarray:
        return self._entries[ranges(self._bounds[links], self._bounds[links + 1])]


def _ranks(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    """The place of each pair in the order {0, 1}, {0, 2}, {1, 2}, {0, 3}, ..."""
    high = np.maximum(first, second, dtype=np.int64)
    return high * (high - 1) // 2 + np.minimum(first, second)


def checked_pairs(name: str, pairs: Any, num_nodes: int) -> np.ndarray:
    """Pairs of positions below `num_nodes`, as a new array of shape (pairs, 2)."""
    array = np.asarray(pairs)
    if array.size and array.shape[1:] != (2,):
        raise LemanError(f"{name} must have the shape (pairs, 2), not {array.shape}")
    check_range(name, flat := integers(name, array.ravel()), num_nodes)
    return flat.astype(np.int64).reshape(-1, 2)


def locate_pairs(graph: Graph, pairs: Any) -> np.ndarray:
    """The positions of pairs of the graph's ids, which are positions if it has none."""
    try:
        ends = [end.tolist() if isinstance(end, np.ndarray) else end for end in unzip(pairs)]
    except (LemanError, TypeError):
        raise LemanError(
            "pairs must be a list of (source, destination), or an array of two columns"
        ) from None
    position_of = {name: position for position, name in enumerate(graph.node_ids.tolist())}
    try:
        return np.array([[position_of[name] for name in names] for names in ends], np.int64).T.copy()
    except KeyError as error:
        as_text = f". Its ids are text, as in '{error.args[0]}'" if str(error.args[0]) in position_of else ""
        raise LemanError(f"the pairs mention the node {error}, which the graph lacks{as_text}") from None
