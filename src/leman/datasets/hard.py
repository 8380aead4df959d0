"""Tasks that no model bounded by 1-WL can learn, generated from a seed."""

from collections.abc import Sequence

import numpy as np

from leman.errors import LemanError
from leman.graph import Graph, GraphSet, owners
from leman.graph.arrays import offsets_of


def _shuffled_set(
    edges: list[np.ndarray], sizes: Sequence[int] | np.ndarray, rng: np.random.Generator
) -> GraphSet:
    """A set of the edge lists, each with its nodes in a random order."""
    if not edges:
        raise LemanError("graphs must be at least 1")
    offsets = offsets_of(sizes)
    ends = [
        start + rng.permutation(size)[pairs]
        for pairs, start, size in zip(edges, offsets, sizes, strict=False)
    ]
    return GraphSet(Graph.from_edges(np.concatenate(ends), num_nodes=int(offsets[-1])), offsets)


def circular_skip_links(
    graphs: int = 150,
    nodes: int = 41,
    skips: Sequence[int] = (2, 3, 4, 5, 6, 9, 11, 12, 13, 16),
    seed: int = 0,
) -> GraphSet:
    """Cycles in which each node is also linked to the one `skip` places on. The task is to tell the skip.

    The defaults are the CSL set of Murphy et al. (2019). All graphs of one class are isomorphic, so a random
    split, which keeps copies together, would hold whole classes out. The set brings a split of its own.

    >>> circular_skip_links().targets[:3].tolist()
    [2, 3, 4]
    """
    if not len(skips) or not all(1 < skip < nodes / 2 for skip in skips):
        raise LemanError(f"skips must lie above 1 and below half of {nodes} nodes, not {tuple(skips)}")
    targets, ring = np.resize(skips, max(graphs, 0)), np.arange(nodes)
    edges = [np.stack([np.tile(ring, 2), np.append(ring + 1, ring + skip) % nodes], 1) for skip in targets]
    split = np.resize([0, 0, 0, 1, 2], graphs)[np.arange(graphs) // len(skips)] if edges else None
    members = _shuffled_set(edges, [nodes] * graphs, np.random.default_rng(seed))
    return members.replace(targets=targets, target_names=("skip",), split=split)


def regular_graphs(graphs: int = 400, nodes: int = 16, degree: int = 3, seed: int = 0) -> GraphSet:
    """Random graphs in which every node has one degree. The task is to count their triangles.

    >>> set(np.diff(regular_graphs(5).graph.indptr).tolist())
    {3}
    """
    import networkx

    if not 0 < degree < nodes or nodes * degree % 2:
        raise LemanError(f"no graph of {nodes} nodes has the degree {degree} throughout")
    rng = np.random.default_rng(seed)
    edges = [np.array(networkx.random_regular_graph(degree, nodes, rng).edges) for _ in range(graphs)]
    return _with_triangle_counts(_shuffled_set(edges, [nodes] * graphs, rng))


def triangles(graphs: int = 1000, seed: int = 0) -> GraphSet:
    """Random graphs of 10 to 30 nodes, with a mean degree of 3 to 6. The task is to count their triangles.

    Degrees hint at the count, so a 1-WL model does better than the mean, but far from exactly.

    >>> triangles(10).target_names
    ('triangles',)
    """
    rng = np.random.default_rng(seed)
    sizes = rng.integers(10, 31, max(graphs, 0))
    edges = [
        np.argwhere(np.triu(rng.random((size, size)) < rng.uniform(3, 6) / (size - 1), 1)) for size in sizes
    ]
    return _with_triangle_counts(_shuffled_set(edges, sizes, rng))


def triads(nodes: int = 1800, seed: int = 0) -> Graph:
    """A random 3-regular graph without features. The task is to tell whether a node lies in a triangle.

    Half of the nodes do (class 1). All edges but the triangles' own are drawn without regard to class.

    >>> int(triads(60).targets.sum())
    30
    """
    if nodes < 12 or nodes % 6:
        raise LemanError(
            f"nodes must be 12 or a larger multiple of 6, so that half make triangles, not {nodes}"
        )
    rng = np.random.default_rng(
        [seed, 3]
    )  # or a split that is drawn from the same seed would follow the classes
    corners, others = np.split(rng.permutation(nodes), 2)
    sides = np.stack([corners, np.roll(corners.reshape(-1, 3), 1, axis=1).ravel()], 1)
    links = rng.permutation(np.append(corners, np.repeat(others, 3))).reshape(-1, 2)
    while (faulty := _short_cycles(np.concatenate([links, sides]))[: len(links)]).any():
        # Faulty links alone may have no sound way to pair their ends.
        faulty[rng.integers(len(links), size=2)] = True
        links[faulty] = rng.permutation(links[faulty].ravel()).reshape(-1, 2)
    graph = Graph.from_edges(np.concatenate([links, sides]), num_nodes=nodes)
    return graph.replace(targets=np.isin(np.arange(nodes), corners).astype(int), target_names=("triangle",))


def _short_cycles(edges: np.ndarray) -> np.ndarray:
    """Which edges of a 3-regular multigraph are loops, are repeated or lie in a triangle."""
    neighbours = edges[:, ::-1].ravel()[np.argsort(edges.ravel(), kind="stable")].reshape(-1, 3)
    left, right = neighbours[edges[:, 0]], neighbours[edges[:, 1]]
    repeated = (left == edges[:, 1:]).sum(axis=1) > 1
    return repeated | (left[:, :, None] == right[:, None]).any(axis=(1, 2))


def _with_triangle_counts(graphs: GraphSet) -> GraphSet:
    from leman.structure import overlaps  # it loads Numba

    home = owners(graphs.graph.indptr[graphs.offsets])
    counts = np.bincount(home, overlaps(graphs).nodes - 2, len(graphs)) / 6
    return graphs.replace(targets=counts, target_names=("triangles",))
