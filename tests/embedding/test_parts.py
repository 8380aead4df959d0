import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

from leman import Graph
from leman.embedding.algebra import whiten
from leman.embedding.anchors import Anchors
from leman.embedding.communities import Communities
from leman.embedding.content import Content
from leman.embedding.roles import Roles
from leman.embedding.walk_graph import WalkGraph
from leman.structure.cores import core_numbers

WALKS = {"walk_length": 6, "walks_per_node": 300}
pairs = st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)), max_size=60)


def unit(x):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-20)


def weighted_graph():
    """With a self-loop, an edge of weight 0 and an isolated node."""
    rng = np.random.default_rng(0)
    matrix = np.triu(rng.random((30, 30)) * (rng.random((30, 30)) < 0.2) * 50, 1)
    matrix[:, -1] = 0
    rows, columns = matrix.nonzero()
    weights = [*matrix[rows, columns], 3.0, 0.0]
    return Graph.from_edges([*rows, 4, 29], [*columns, 4, 0], weights=weights), matrix + matrix.T


@given(pairs)
def test_core_numbers_equal_networkx(edges):
    reference = nx.empty_graph(15)
    reference.add_edges_from((a, b) for a, b in edges if a != b)
    graph = Graph.from_networkx(reference)
    found = core_numbers(graph.indptr.copy(), graph.indices.copy())
    assert dict(enumerate(found.tolist())) == nx.core_number(reference)


def test_whitening_gives_unit_covariance_and_drops_empty_directions():
    x = torch.randn(500, 3) @ torch.randn(3, 5) + 7
    variances = np.linalg.eigvalsh(np.cov(whiten(x, torch.arange(500)).T, ddof=0))
    np.testing.assert_allclose(variances, [0, 0, 1, 1, 1], atol=1e-3)


def test_communities_follow_the_dense_formula():
    graph, matrix = weighted_graph()
    part, places = Communities.fit(WalkGraph(graph), {"iterations": 2}, 8)
    degrees = matrix.sum(1) + 0.3 * (matrix > 0).sum(1).mean() * np.median(matrix[matrix > 0])
    step = matrix / np.sqrt(np.outer(degrees, degrees))
    expected = unit((0.3 * step + step @ step + step @ step @ step) @ part.points.numpy())
    np.testing.assert_allclose(places, expected, atol=1e-5)


@pytest.mark.parametrize("words", [False, True])
def test_content_follows_the_dense_formula(words):
    graph, matrix = weighted_graph()
    x = np.random.default_rng(1).random((30, 200)).astype(np.float32)
    x = (x < 0.1).astype(np.float32) if words else x
    features, around = scipy.sparse.csr_array(x) if words else x, WalkGraph(graph)
    part, agreement = Content.fit(around, features, np.arange(200), words, 2, 6)
    own, nearby = part.transform(around, features, 2)

    linked = (matrix > 0).sum(1)
    paused = matrix + np.diag(np.where(linked, matrix.sum(1) / np.maximum(linked, 1), 1))
    step = paused / np.sqrt(np.outer(paused.sum(1), paused.sum(1)))
    smooth = 0.3 * np.eye(30) + step + step @ step
    x = unit(x * (np.log(31 / (1 + x.sum(0))) + 1)) if words else x
    reduced = x @ part.axes.numpy()
    np.testing.assert_allclose(own, unit(reduced) if words else reduced, atol=1e-4)
    expected = unit(smooth @ reduced) if words else smooth @ reduced / smooth.sum(1, keepdims=True)
    np.testing.assert_allclose(nearby, expected, atol=1e-4)
    judged = smooth @ x if agreement > 0.5 else x
    best = (np.linalg.svd(judged, compute_uv=False)[:6] ** 2).sum()
    assert ((judged @ part.axes.numpy()) ** 2).sum() > 0.85 * best


def test_roles_do_not_magnify_sampling_noise():
    def spread(graph):
        return float(Roles.fit(WalkGraph(Graph.from_networkx(graph)), WALKS, 0)[1].var(0).sum().sqrt())

    assert spread(nx.grid_2d_graph(40, 40, periodic=True)) < 0.1
    assert spread(nx.barabasi_albert_graph(1600, 2, seed=0)) > 0.9


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: nx.barabasi_albert_graph(300, 2, seed=seed),
        lambda seed: nx.gnp_random_graph(300, 0.5, seed=seed),
    ],
)
def test_anchors_tell_a_grown_graph_from_another_with_the_same_ids(make):
    def around(graph):
        return WalkGraph(Graph.from_edges([(str(a), str(b)) for a, b in graph.edges]))

    first = make(0)
    fitted = around(first)
    anchors = Anchors.fit(fitted)
    assert anchors.locate(around(make(1))) is None

    grown = nx.Graph([("new", 5), *list(first.edges)[::-1][20:]])
    known, ids = anchors.locate(around(grown)).tolist(), around(grown).graph.ids.tolist()
    assert [fitted.graph.ids[row] if row >= 0 else "new" for row in known] == ids
