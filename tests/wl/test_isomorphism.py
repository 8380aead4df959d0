from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

from leman.graph import Graph
from leman.wl import isomorphism, isomorphism_classes


def random_multigraph(rng, kind):
    graph = kind()
    size = rng.integers(4)
    graph.add_nodes_from((node, {"label": int(rng.random() < 0.2)}) for node in range(size))
    for _ in range(rng.integers(4) if size else 0):
        graph.add_edge(*rng.integers(size, size=2).tolist(), label="ab"[int(rng.random() < 0.3)])
    return graph


def same_labels(a, b):
    return sorted(edge["label"] for edge in a.values()) == sorted(edge["label"] for edge in b.values())


@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("one_bucket", [False, True])
def test_matches_networkx(kind, one_bucket, monkeypatch):
    if one_bucket:  # the exact step must be right without the invariant's help
        monkeypatch.setattr(isomorphism, "_invariants", lambda graphs, *_: np.zeros(len(graphs)))
    rng = np.random.default_rng(0)
    graphs = [random_multigraph(rng, kind) for _ in range(200)]
    classes = isomorphism_classes(graphs)
    for (a, i), (b, j) in combinations(zip(graphs, classes, strict=True), 2):
        assert (i == j) == nx.is_isomorphic(a, b, dict.__eq__, same_labels)


def test_regular_graphs_and_their_shuffles():
    rng = np.random.default_rng(0)
    cubic = [nx.random_regular_graph(3, 8, seed=seed) for seed in range(25)]
    classes = isomorphism_classes([Graph.from_edges(rng.permutation(8)[np.array(g.edges)]) for g in cubic])
    for (a, i), (b, j) in combinations(zip(cubic, classes, strict=True), 2):
        assert (i == j) == nx.is_isomorphic(a, b)


@pytest.mark.parametrize(
    "fields",
    [
        lambda x: {"weights": x[:2]},
        lambda x: {"edge_columns": {"length": x[:2]}},
        lambda x: {"node_columns": {"a": [x[0], np.nan, x[1]]}},
        lambda x: {"features": [[x[0], np.nan], [0, 0], [x[1], np.nan]]},
        lambda x: {"features": scipy.sparse.csr_array([[x[0], 1], [0, 0], [x[1], 1]])},
    ],
)
def test_numbers_count_only_when_asked(fields):
    graphs = [Graph.from_edges([(0, 1), (1, 2)], **fields(x)) for x in ([0.0, 2], [2, -0.0], [0, 3])]
    assert isomorphism_classes(graphs).tolist() == [0, 0, 0]
    assert isomorphism_classes(graphs, features=True).tolist() == [0, 0, 1]


def test_no_graphs():
    assert isomorphism_classes([]).tolist() == []
