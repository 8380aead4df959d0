"""What is special about the supervised model `gralsp`."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import leman
from leman import Graph, GraphSet
from leman.datasets import triads
from leman.errors import LemanError, LimitError


def test_it_finds_the_triangles_of_an_unseen_regular_graph():
    model = leman.NodeClassifier("gralsp", epochs=60).fit(triads(300))
    assert model.rounds_ is None
    assert model.score(triads(300, seed=1)) >= 0.95


def test_weights_steer_the_walks():
    """Each centre's target is the number on the leaf that its heavy edge leads to."""
    rng, centres = np.random.default_rng(0), np.arange(0, 600, 3)
    x, y, heavy = rng.normal(size=600), np.full(600, np.nan), rng.integers(2, size=200)
    x[centres], y[centres] = 0, x[centres + 1 + heavy]
    ends, weights = (np.r_[centres, centres], np.r_[centres + 1, centres + 2]), np.r_[1 - heavy, heavy] + 0.01
    graph = Graph.from_edges(*ends, weights=weights, features=x[:, None], targets=y)
    found = leman.evaluate(graph, "gralsp", preset="paper", metric="r2", epochs=40, dropout=0)
    assert found.summary()["test"] > 0.9


@pytest.mark.parametrize("directed", [False, True])
def test_a_weighted_graph_scores_the_same_in_any_company(directed):
    rng = np.random.default_rng(0)
    graphs = [
        Graph.from_edges(*rng.integers(size, size=(2, 20)), weights=rng.random(20), directed=directed)
        for size in range(6, 12)
    ]
    model = leman.GraphRegressor("gralsp", epochs=2).fit(GraphSet.from_graphs(graphs), np.arange(6.0))
    assert_allclose([model.predict([graph])[0] for graph in graphs], model.predict(graphs), atol=1e-4)


def test_only_training_draws_fresh_walks():
    graph = triads(60)
    learner = leman.NodeClassifier("gralsp", epochs=1, dropout=0).fit(graph).learner_
    network, batch = learner.network, learner._batcher(graph).batch(np.arange(60))
    assert torch.equal(network.eval()(batch), network(batch))
    assert not torch.equal(network.train()(batch), network(batch))


@pytest.mark.parametrize("walk_length", [2, 3])
def test_the_shortest_walks_work(walk_length):
    model = leman.NodeClassifier("gralsp", epochs=1, walk_length=walk_length).fit(triads(60))
    assert np.isfinite(model.predict_proba(triads(60))).all()


def test_what_cannot_work_is_refused():
    with pytest.raises(LimitError, match="smaller length"):
        leman.NodeClassifier("gralsp", walk_length=25).fit(triads(60))
    with pytest.raises(LemanError, match="inner must be one of"):
        leman.NodeClassifier("ngnn", inner="gralsp").fit(triads(60))
