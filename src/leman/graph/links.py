"""A graph's links: the pairs of distinct nodes that some edge joins, whichever way it points."""

from typing import Any

import numpy as np

from leman.errors import LemanError
from leman.graph.arrays import check_range, integers, ranges
from leman.graph.ends import unzip
from leman.graph.graph import Graph


class Links:
    """Numbers the links of a graph, so that one can be taken out whole, and non-links drawn without retries.

    In a bipartite graph, only pairs across the two sides count as non-links.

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
        self._destinations = destinations
        self._members = (
            None if graph.sides is None else [np.flatnonzero(graph.sides.codes == s) for s in (0, 1)]
        )
        linked = self._ranks if graph.sides is None else self._ranks_across(graph.sides.codes)
        self._unlinked_before = linked - np.arange(len(starts))

    def _ranks_across(self, sides: np.ndarray) -> np.ndarray:
        """The links' places, in order, among the pairs of a node of the first side and one of the second."""
        places = np.where(sides, np.cumsum(sides) - 1, (np.cumsum(1 - sides) - 1) * sides.sum())
        entries = self._entries[self._bounds[:-1]]
        return np.sort(places[self.graph.indices[entries]] + places[self._destinations[entries]])

    def __len__(self) -> int:
        return len(self._ranks)

    @property
    def num_unlinked(self) -> int:
        if self._members:
            return len(self._members[0]) * len(self._members[1]) - len(self)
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
        """Pairs of distinct nodes that are not linked, all equally likely, each in a random direction.

        If all edges run from the first side to the second, so do these pairs.
        """
        draws = rng.choice(self.num_unlinked, count, replace=replace)
        ranks = draws + np.searchsorted(self._unlinked_before, draws, "right")
        if self._members:
            first, second = self._members
            pairs = np.stack([first[ranks // len(second)], second[ranks % len(second)]], axis=1)
        else:
            pairs = _pairs(ranks)
        if runs_one_way(self.graph):
            return pairs
        return np.where(rng.random((count, 1)) < 0.5, pairs, pairs[:, ::-1])

    def stand_ins(self, nodes: np.ndarray, allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each of some `allowed` nodes, a random one of the same side."""
        if self.graph.sides is None:
            return rng.choice(np.flatnonzero(allowed), len(nodes))
        drawn, sides = nodes.copy(), self.graph.sides.codes
        for side in np.unique(sides[nodes]):
            here = sides[nodes] == side
            drawn[here] = rng.choice(np.flatnonzero(allowed & (sides == side)), here.sum())
        return drawn

    def _entries_of(self, links: np.ndarray) -> np.ndarray:
        return self._entries[ranges(self._bounds[links], self._bounds[links + 1])]


def _ranks(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    """The place of each pair in the order {0, 1}, {0, 2}, {1, 2}, {0, 3}, ..."""
    high = np.maximum(first, second, dtype=np.int64)
    return high * (high - 1) // 2 + np.minimum(first, second)


def _pairs(ranks: np.ndarray) -> np.ndarray:
    """Undo `_ranks`."""
    # The root is within one of the greater node, and the comparisons settle which.
    high = np.sqrt(2.0 * ranks).astype(np.int64) + 1
    for _ in range(2):
        high -= _ranks(high, 0) > ranks
    return np.stack([ranks - _ranks(high, 0), high], axis=1)


def runs_one_way(graph: Graph) -> bool:
    """Whether the graph is bipartite, and each edge points from the first side to the second."""
    return graph.directed and graph.sides is not None and not graph.sides.codes[graph.indices].any()


def checked_pairs(name: str, pairs: Any, num_nodes: int) -> np.ndarray:
    """Pairs of positions below `num_nodes`, as a new array of shape (pairs, 2)."""
    array = np.asarray(pairs)
    if array.size and array.shape[1:] != (2,):
        raise LemanError(f"{name} must have the shape (pairs, 2), not {array.shape}")
    check_range(name, flat := integers(name, array.ravel()), num_nodes)
    return flat.astype(np.int64).reshape(-1, 2)


def locate_pairs(graph: Graph, pairs: Any) -> np.ndarray:
    """The positions of pairs of the graph's ids, which are positions if it has none.

    Of a bipartite graph's ids, the first of a pair is on the first side and the second on the second.
    """
    try:
        ends = [end.tolist() if isinstance(end, np.ndarray) else end for end in unzip(pairs)]
    except (LemanError, TypeError):
        raise LemanError(
            "pairs must be a list of (source, destination), or an array of two columns"
        ) from None
    found = []
    for names, (owner, nodes) in zip(ends, candidates(graph), strict=True):
        position_of = dict(zip(graph.node_ids[nodes].tolist(), nodes.tolist(), strict=True))
        try:
            found.append([position_of[name] for name in names])
        except KeyError as error:
            hint = f". Its ids are text, as in '{error.args[0]}'" if str(error.args[0]) in position_of else ""
            raise LemanError(f"the pairs mention the node {error}, which {owner} lacks{hint}") from None
    return np.array(found, np.int64).T.copy()


def candidates(graph: Graph) -> list[tuple[str, np.ndarray]]:
    """The nodes that the first and the second id of a pair may name, and what messages call them."""
    if graph.sides is None or graph.ids is None:
        return [("the graph", np.arange(graph.num_nodes))] * 2
    sides = graph.sides
    return [
        (f"the side {name!r}", np.flatnonzero(sides.codes == code)) for code, name in enumerate(sides.values)
    ]
