"""Which links are held out, and the unlinked pairs that they are scored against."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leman.errors import DataError, LemanError
from leman.graph import Graph, as_graph
from leman.graph.links import Links, checked_pairs


class HeldOut(NamedTuple):
    """Pairs of node positions, of shape (pairs, 2): those that are linked, and those that are not."""

    links: np.ndarray
    non_links: np.ndarray

    @property
    def pairs(self) -> np.ndarray:
        return np.concatenate(self)

    @property
    def linked(self) -> np.ndarray:
        """1 or 0 for each of the `pairs`."""
        return np.repeat([1, 0], [len(self.links), len(self.non_links)])

    @classmethod
    def against_random(cls, graph: Graph, links: np.ndarray, seed: int = 0) -> "HeldOut":
        """Some links, and as many pairs, if there are so many, that neither they nor an edge join."""
        ends = np.concatenate([np.stack([graph.indices, graph.destinations], axis=1), links])
        known = Links(Graph.from_edges(ends, num_nodes=graph.num_nodes, directed=True, sides=graph.sides))
        return cls(links, known.unlinked(min(len(links), known.num_unlinked), np.random.default_rng(seed)))

    def checked(self, name: str, graph: Graph) -> "HeldOut":
        """As arrays, if the pairs suit the graph. The links may be missing from it."""
        part = HeldOut(*(checked_pairs(f"the {name} pairs", pairs, graph.num_nodes) for pairs in self))
        if len(loops := part.pairs[part.pairs[:, 0] == part.pairs[:, 1]]):
            raise LemanError(f"the {name} pairs join node {loops[0, 0]} to itself")
        if len(wrong := part.non_links[Links(graph).find(part.non_links) >= 0]):
            raise LemanError(f"{wrong[0].tolist()} is among the {name} non-links, but an edge joins the two")
        return part


class LinkSplit(NamedTuple):
    """The links that are held out of a graph. All its other edges are for training."""

    validation: HeldOut
    test: HeldOut

    def training_graph(self, graph: Graph) -> Graph:
        """The graph without any edge, in either direction, between the ends of a held-out link."""
        return Links(graph).without_pairs(np.concatenate([self.validation.links, self.test.links]))

    def sizes(self, graph: Graph) -> tuple[int, int, int]:
        """The numbers of distinct edges for training, validation and test."""
        return self.training_graph(graph).num_edges, len(self.validation.links), len(self.test.links)

    def checked(self, graph: Graph) -> "LinkSplit":
        """As arrays, if it can be a split of this graph."""
        validation, test = (HeldOut(*part).checked(name, graph) for name, part in self._asdict().items())
        validated = Links(Graph.from_edges(validation.links, num_nodes=graph.num_nodes))
        if len(shared := test.links[validated.find(test.links) >= 0]):
            raise LemanError(f"the link {shared[0].tolist()} is held out for both validation and test")
        return LinkSplit(validation, test)


def random_links(data: Any, *, seed: int = 0, fractions: Sequence[float] = (0.85, 0.05, 0.1)) -> LinkSplit:
    """Hold out links at random, each part with as many unlinked pairs, or its share if there are too few.

    All the edges between two nodes make one link, and self-loops make none.

    Args:
        fractions: The shares of training, validation and test. A part is empty only if its share is 0.

    >>> ring = Graph.from_edges([(node, (node + 1) % 100) for node in range(100)])
    >>> split = random_links(ring)
    >>> len(split.test.links), len(split.test.non_links), split.training_graph(ring).num_edges
    (10, 10, 85)
    """
    if len(fractions) != 3 or min(fractions) < 0 or not math.isclose(sum(fractions), 1, abs_tol=1e-6):
        raise LemanError(f"fractions must be three shares that add up to 1, not {tuple(fractions)}")
    links, rng = Links(as_graph(data)), np.random.default_rng(seed)
    sizes = [max(round(share * len(links)), 1) if share else 0 for share in fractions[1:]]
    if sum(sizes) >= len(links):
        raise DataError(
            f"too few links to hold {sum(sizes)} out and train on the rest: there are {len(links)}, "
            "without self-loops and repeats",
            "edges",
        )
    if links.num_unlinked < np.count_nonzero(sizes):
        raise DataError(
            f"all pairs of nodes{' but one' * links.num_unlinked} are linked, "
            "so there is too little to tell links from",
            "edges",
        )
    chosen = rng.choice(len(links), sum(sizes), replace=False)
    validation, test = links.edges(chosen[: sizes[0]]), links.edges(chosen[sizes[0] :])
    wanted = len(validation) + len(test)
    non_links = links.unlinked(min(wanted, links.num_unlinked), rng)
    cut = min(max(len(validation) * len(non_links) // wanted, 1), len(validation)) if wanted else 0
    return LinkSplit(HeldOut(validation, non_links[:cut]), HeldOut(test, non_links[cut:]))
