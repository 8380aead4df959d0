import logging
import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leman
from leman import GraLSP, Graph, GraphSet, LemanError
from leman.datasets import communities, motifs, triads
from leman.errors import LimitError
from leman.evaluation.probe import score_vectors

PAPER = {"preset": "paper", "steps": 3, "walks_per_node": 10, "batch_size": 50}
presets = pytest.mark.parametrize("settings", [{}, PAPER], ids=["default", "paper"])


def f1(vectors, targets):
    return score_vectors(vectors, targets, splits=2)["micro_f1"]


def part_of(graph, nodes):
    features = None if graph.features is None else graph.features[nodes]
    return Graph.from_scipy(graph.to_scipy()[nodes][:, nodes], features, ids=nodes).replace(weights=None)


def test_one_default_keeps_both_communities_and_roles():
    """Two triad graphs, joined by a few swapped edges: a node has a side, and lies in a triangle or not."""
    halves = [triads(360, seed).to_networkx() for seed in (0, 1)]
    joined = nx.disjoint_union(*halves)
    for (a, b), (c, d) in zip(*(list(half.edges)[::30] for half in halves), strict=True):
        joined.remove_edges_from([(a, b), (c + 360, d + 360)])
        joined.add_edges_from([(a, c + 360), (b, d + 360)])
    vectors = GraLSP().fit_transform(Graph.from_edges(list(joined.edges)))
    in_triangle = np.array([nx.triangles(joined, node) > 0 for node in range(720)])
    assert f1(vectors, in_triangle) > 0.97
    graph = communities().replace(features=None)
    assert f1(GraLSP().fit_transform(graph), graph.targets) > 0.95
    assert f1(GraLSP(communities=0).fit_transform(graph), graph.targets) < 0.4
    assert f1(GraLSP(roles=0).fit_transform(triads()), triads().targets) < 0.75


def test_a_nodes_own_features_survive_where_its_neighbours_are_unlike_it():
    size = np.random.default_rng(0).standard_normal(1000)
    graph = communities().replace(features=None, node_columns={"size": size})
    assert score_vectors(GraLSP().fit_transform(graph), size, splits=2)["r2"] > 0.98


@pytest.mark.parametrize("beside", ["categories", "words"])
def test_a_measurement_is_not_drowned_by_many_rare_columns(beside):
    rng = np.random.default_rng(0)
    columns, words = {"size": rng.standard_normal(1000)}, None
    if beside == "words":
        words = scipy.sparse.random_array((1000, 500), density=0.03, random_state=0) > 0
    else:
        columns |= {name: rng.integers(60, size=1000).astype(str) for name in "abc"}
    vectors = GraLSP().fit_transform(communities().replace(features=words, node_columns=columns))
    assert score_vectors(vectors, columns["size"], splits=2)["r2"] > 0.95


def test_random_edges_cost_the_features_little():
    digits, targets = load_digits(return_X_y=True)
    edges = np.random.default_rng(0).integers(len(digits), size=(9000, 2))
    assert f1(GraLSP().fit_transform(Graph.from_edges(edges, features=digits)), targets) > 0.92


def test_one_huge_weight_spoils_no_other_node():
    graph = communities().replace(features=None)
    weights = np.where((graph.indices == 0) | (graph.destinations == 0), 1e200, 1.0)
    assert f1(GraLSP().fit_transform(graph.replace(weights=weights)), graph.targets) > 0.93


def test_a_graph_that_shares_a_few_ids_is_another_graph(caplog):
    first, second = (communities(400, seed=seed).replace(features=None) for seed in (0, 1))
    model = GraLSP().fit(first)
    assert f1(model.transform(second.replace(ids=np.arange(399, 799))), second.targets) > 0.9
    model.transform(GraphSet.from_graphs([first, second]).graph)
    assert "400 new nodes are near no known one" in caplog.text


def test_weights_and_direction_count():
    rng = np.random.default_rng(0)
    ends, side = rng.integers(400, size=(2, 4000)), np.arange(400) % 2
    heavy = Graph.from_edges(*ends, weights=np.where(side[ends[0]] == side[ends[1]], 20.0, 1.0))
    assert f1(GraLSP().fit_transform(heavy), side) > 0.95
    assert f1(GraLSP(weighted=False).fit_transform(heavy), side) < 0.6
    for unit in 1e-30, 1e30:
        scaled = heavy.replace(weights=heavy.weights * unit)
        assert f1(GraLSP().fit_transform(scaled), side) > 0.95
    one_way = Graph.from_edges(*np.where(side[ends[0]], ends, ends[::-1]), directed=True)
    assert f1(GraLSP().fit_transform(one_way), side) > 0.9


@pytest.mark.parametrize("features", [False, True])
def test_new_nodes_land_where_a_classifier_of_the_old_ones_expects_them(features, caplog):
    graph = communities() if features else communities().replace(features=None)
    old, shuffled = np.arange(800), np.random.default_rng(0).permutation(1000)
    model = GraLSP()
    classifier = LogisticRegression().fit(model.fit_transform(part_of(graph, old)), graph.targets[old])
    with caplog.at_level(logging.INFO):
        vectors = model.transform(part_of(graph, shuffled))
    assert "200 of 1,000 nodes are new" in caplog.text
    assert classifier.score(vectors[shuffled >= 800], graph.targets[shuffled[shuffled >= 800]]) > 0.93


def test_roles_carry_over_to_a_new_graph_and_its_own_communities_are_found(caplog):
    first, second = triads(seed=0), triads(seed=1)
    model = GraLSP()
    classifier = LogisticRegression().fit(model.fit_transform(first), first.targets)
    with caplog.at_level(logging.INFO):
        assert classifier.score(model.transform(second), second.targets) > 0.98
    assert "not the graph that the model was fitted on" in caplog.text
    other = communities(seed=1).replace(features=None)
    assert f1(GraLSP().fit(communities().replace(features=None)).transform(other), other.targets) > 0.9


@presets
def test_vectors_repeat_exactly_and_read_no_target(settings, tmp_path):
    graph, model = communities(200), GraLSP(16, **settings)
    state = torch.get_rng_state()
    vectors = model.fit_transform(graph, graph.targets)
    assert (vectors.shape, vectors.dtype) == ((200, 16), np.float32)
    assert torch.equal(state, torch.get_rng_state())
    model.save(tmp_path / "m.leman")
    for again in (
        model.transform(graph),
        leman.load(tmp_path / "m.leman").transform(graph),
        pickle.loads(pickle.dumps(model)).transform(graph),
        clone(model).fit_transform(graph.replace(targets=graph.targets[::-1].copy())),
    ):
        np.testing.assert_array_equal(again, vectors)
    assert not np.allclose(clone(model).set_params(seed=1).fit_transform(graph), vectors)
    other = communities(50, seed=1)
    np.testing.assert_array_equal(leman.load(tmp_path / "m.leman").transform(other), model.transform(other))


@presets
def test_a_graph_of_a_set_gets_the_same_vector_among_any_others(settings):
    graphs = motifs(40)
    model = GraLSP(8, **settings)
    vectors = model.fit_transform(graphs)
    assert vectors.shape == (40, 8)
    np.testing.assert_allclose(model.transform(graphs[30:]), vectors[30:], atol=1e-5)
    np.testing.assert_allclose(
        model.transform(graphs[7]).mean(0) * model.embedder_.gain, vectors[7], atol=1e-5
    )


def test_an_empty_graph_keeps_its_row():
    graphs = GraphSet.from_graphs([nx.path_graph(3), nx.star_graph(4), nx.Graph()])
    model = GraLSP(4).fit(graphs)
    assert model.transform(graphs)[2].tolist() == [0] * 4
    assert model.transform(nx.Graph()).shape == (0, 4)
    with pytest.raises(LemanError, match="no nodes"):
        GraLSP().fit(nx.Graph())


@presets
@given(
    edges=st.lists(
        st.tuples(st.integers(0, 5), st.integers(0, 5), st.sampled_from([0.0, 1.0, 9.0])), max_size=9
    ),
    kinds=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    dimensions=st.sampled_from([1, 40]),
)
def test_any_small_graph_gets_finite_vectors(settings, edges, kinds, dimensions):
    (directed, weighted, featured), table = kinds, np.array(edges).reshape(-1, 3)
    nodes = int(table[:, :2].max(initial=0)) + 1
    graph = Graph.from_edges(
        table[:, :2].astype(int), num_nodes=nodes, directed=directed,
        weights=table[:, 2] if weighted else None, features=np.arange(nodes)[:, None] if featured else None,
    )  # fmt: skip
    model = GraLSP(dimensions, **settings)
    vectors = model.fit_transform(graph)
    assert vectors.shape == (nodes, dimensions)
    assert np.abs(vectors).max() < 20
    np.testing.assert_array_equal(model.transform(graph), vectors)


def test_it_is_a_step_of_a_pipeline():
    graph = communities(300)
    pipeline = make_pipeline(GraLSP(32), StandardScaler(), LogisticRegression()).fit(graph, graph.targets)
    assert pipeline.score(graph, graph.targets) > 0.9
    frame = GraLSP(2).set_output(transform="pandas").fit_transform(graph)
    assert list(frame.columns) == ["dimension_0", "dimension_1"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dimensions": 0}, "dimensions must be a whole number"),
        ({"preset": "best"}, "no preset 'best'"),
        ({"radius": False}, "--preset paper"),
        ({"epochs": 3}, "no setting 'epochs'"),
        ({"roles": 0, "communities": 0, "features": 0}, "nothing is left"),
    ],
)
def test_bad_settings_are_named(parameters, message):
    with pytest.raises(LemanError, match=message):
        GraLSP(**parameters).fit(communities(50))


@presets
@pytest.mark.parametrize("size", [{"walk_length": 30}, {"dimensions": 10**10}])
def test_what_would_not_fit_is_refused(settings, size):
    with pytest.raises(LimitError):
        GraLSP(**settings | size).fit(communities(50))
