"""Small learning tasks, generated from a seed."""

import numpy as np

from leman.errors import LemanError
from leman.graph import Categories, Graph, GraphSet, owners
from leman.graph.arrays import offsets_of

_FEATURES, _SIGNAL = 16, 1.2
_EDGES_PER_NODE, _INSIDE = 5, 0.8


def communities(nodes: int = 1000, classes: int = 4, seed: int = 0) -> Graph:
    """A planted partition, in which the task is to find each node's community.

    A node has about ten neighbours, four in five of them drawn from its own community. Its 16 noisy features
    say little on their own, so a model that uses the edges does far better than one that does not.

    >>> communities(nodes=100).features.shape
    (100, 16)
    """
    if not 1 <= classes <= nodes:
        raise LemanError(f"classes must be from 1 to the number of nodes ({nodes}), not {classes}")
    rng = np.random.default_rng(seed)
    community = rng.permutation(nodes) % classes
    members, starts = np.argsort(community, kind="stable"), offsets_of(np.bincount(community))
    sources = np.repeat(np.arange(nodes), _EDGES_PER_NODE)
    peers = members[rng.integers(starts[community[sources]], starts[community[sources] + 1])]
    destinations = np.where(rng.random(len(sources)) < _INSIDE, peers, rng.integers(nodes, size=len(sources)))
    proper = sources != destinations

    centres = rng.standard_normal((classes, _FEATURES))
    centres *= _SIGNAL / np.linalg.norm(centres, axis=1, keepdims=True)
    features = (centres[community] + rng.standard_normal((nodes, _FEATURES))).astype(np.float32)
    graph = Graph.from_edges(sources[proper], destinations[proper], features=features, targets=community)
    return graph.replace(target_names=("community",), duplicate_edges=0)


def motifs(graphs: int = 400, seed: int = 0) -> GraphSet:
    """Molecule-like trees, in which the task is to tell whether the one "N" is bonded to the one "O".

    Trees have 8 to 20 nodes, and the others are "C". Sizes and label counts say nothing about the class
    (1 for bonded, in half of the graphs), and one round of message passing says all.

    >>> len(motifs(graphs=10))
    10
    """
    if graphs < 1:
        raise LemanError(f"graphs must be at least 1, not {graphs}")
    rng = np.random.default_rng(seed)
    offsets = offsets_of(rng.integers(8, 21, size=graphs))
    roots, nodes = offsets[:-1], np.arange(offsets[-1])
    # A node hangs from one of the three before it in its tree, and a root from itself.
    parents = np.maximum(nodes - rng.integers(1, 4, size=len(nodes)), roots[owners(offsets)])

    bonded = rng.permutation(graphs) % 2
    oxygen = rng.integers(roots + 4, offsets[1:])  # far enough from the root to have a grandparent
    nitrogen = np.where(bonded, parents[oxygen], parents[parents[oxygen]])
    elements = np.zeros(len(nodes), np.int32)
    elements[nitrogen], elements[oxygen] = 1, 2

    children = nodes[parents != nodes]
    columns = {"element": Categories(elements, ("C", "N", "O"))}
    forest = Graph.from_edges(children, parents[children], node_columns=columns)
    return GraphSet(forest, offsets, targets=bonded, target_names=("bonded",))
