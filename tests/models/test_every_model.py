"""What holds for each registered model, on nodes and on graphs."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import leman
from leman import Graph, GraphSet, registry
from leman.datasets import communities, motifs
from leman.estimators import estimator_for

NETWORKS = [name for name, model in registry.MODELS.items() if model.is_network]
WITH_EDGES = [name for name in NETWORKS if registry.MODELS[name].load().uses_edges]
# Bound to the graph that it was trained on.
BOUND = ["spectral"]
# Their walks depend on the nodes' order and ignore direction.
WALKERS = ["gralsp"]
every_network = pytest.mark.parametrize("model", NETWORKS)
every_graph_model = pytest.mark.parametrize(
    "model", [name for name, model in registry.MODELS.items() if "graph" in model.tasks]
)
every_model_and_task = pytest.mark.parametrize(
    ("model", "task"), [(name, task) for name, model in registry.MODELS.items() for task in model.tasks]
)


def settings(model, **for_networks):
    """`wl` has none of a network's settings, and is told to take random features as labels."""
    return for_networks if model in NETWORKS else {"numbers": "all", "C": 1000}


def noise(task, size=24):
    """Data whose random features tell all its nodes or graphs apart."""
    if task == "node":
        return communities(size).replace(features=np.random.default_rng(0).normal(size=(size, 32)))
    graphs = motifs(size)
    features = np.random.default_rng(0).normal(size=(graphs.graph.num_nodes, 8))
    return graphs.replace(graph=graphs.graph.replace(features=features))


@every_model_and_task
@pytest.mark.parametrize("kind", ["classes", "labels", "values"])
def test_it_can_overfit(model, task, kind):
    rng, data = np.random.default_rng(1), noise(task)
    y = {"classes": rng.choice(["a", "b", "c"], 24), "labels": rng.integers(2, size=(24, 3))}.get(kind)
    y = rng.normal(1000, 50, (24, 2)) if y is None else y
    estimator = estimator_for(task, kind != "values")(
        model, **settings(model, epochs=250, dropout=0, weight_decay=0)
    )
    predicted = estimator.fit(data, y).predict(data)
    assert predicted.shape == y.shape
    assert np.abs(predicted - y).mean() < 10 if kind == "values" else (predicted == y).mean() > 0.95


@every_model_and_task
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_seed_repeats_and_saving_changes_nothing(model, task, preset, tmp_path):
    data, preset = noise(task), "default" if model == "mlp" else preset
    first, again, other = (
        estimator_for(task, True)(model, preset=preset, seed=seed, **settings(model, epochs=3)).fit(data)
        for seed in (0, 0, 1)
    )
    first.save(tmp_path / "m.leman")
    for same in (again, leman.load(tmp_path / "m.leman")):
        assert_array_equal(same.predict_proba(data), first.predict_proba(data))
    if model in NETWORKS:  # a kernel machine has one optimum
        assert not np.allclose(other.predict_proba(data), first.predict_proba(data))


@every_network
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("width", [5, 300])
def test_node_order_and_pruning_change_nothing(model, directed, width):
    rng = np.random.default_rng(0)
    ends, weights, y = rng.integers(60, size=(2, 70)), rng.random(70), rng.integers(3, size=60)
    x, order = rng.random((60, width)) * (rng.random((60, width)) < 3 / width), rng.permutation(60)
    graph = Graph.from_edges(*ends, weights=weights, features=x, directed=directed)
    shuffled = Graph.from_edges(*order.argsort()[ends], weights=weights, features=x[order], directed=directed)
    many, slack = ({"samples": 2000, "walks_per_node": 2000}, 0.02) if model in WALKERS else ({}, 1e-5)
    estimator = leman.NodeClassifier(model, epochs=5, layers=3, **many).fit(graph, y)
    assert estimator.learner_.features.sparse == (width == 300)
    whole = estimator.predict_proba(graph)
    assert_allclose(estimator.predict_proba(shuffled), whole[order], atol=slack)
    rows = np.array([7, 3, 40])
    assert_allclose(estimator.learner_.predict(graph, rows)[:, 0], whole[rows], atol=1e-5)


@every_graph_model
@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_a_graph_scores_the_same_alone_and_in_a_batch(model, pooling):
    graphs = noise("graph", 700)  # enough for several batches
    estimator = leman.GraphClassifier(model, **settings(model, epochs=2, pooling=pooling)).fit(graphs[:60])
    together = estimator.predict_proba(graphs)
    assert_allclose(
        [estimator.predict_proba([graphs[i]])[0] for i in (0, 350, 699)], together[[0, 350, 699]], atol=1e-5
    )


@every_graph_model
@pytest.mark.parametrize("batch_size", [1, 64])
def test_empty_graphs_and_single_nodes_train(model, batch_size):
    empty, single = Graph.from_edges([], num_nodes=0), Graph.from_edges([], num_nodes=1)
    graphs = GraphSet.from_graphs([single, Graph.from_edges([(0, 1)], num_nodes=3), empty])
    estimator = leman.GraphRegressor(model, **settings(model, epochs=3, batch_size=batch_size))
    estimator.fit(graphs, [1.0, 2.0, 0.0])
    assert np.isfinite(estimator.predict(graphs)).tolist() == [True] * 3
    assert_allclose(estimator.predict([empty]), estimator.predict(graphs)[2:], atol=1e-5)
    assert estimator.predict(graphs[:0]).shape == (0,)


@every_network
def test_a_single_node_trains(model):
    empty, single = Graph.from_edges([], num_nodes=0), Graph.from_edges([], num_nodes=1)
    nodes = leman.NodeClassifier(model, epochs=3).fit(single, ["only"])
    assert nodes.predict(single).tolist() == ["only"]
    assert nodes.predict_proba(empty).shape == (0, 1)


@pytest.mark.parametrize("model", [name for name in WITH_EDGES if name not in BOUND])
def test_a_node_model_predicts_on_an_unseen_graph(model):
    """Both graphs have the same classes and features, but no node or edge in common."""
    graph = communities(1200)
    seen, unseen = (
        Graph.from_scipy(
            graph.to_scipy()[half][:, half], targets=graph.targets[half], **features_of(graph, half)
        )
        for half in np.split(np.random.default_rng(0).permutation(1200), 2)
    )
    scores = [leman.NodeClassifier(name, epochs=60).fit(seen).score(unseen) for name in (model, "mlp")]
    assert scores[0] > scores[1] + 0.1


def features_of(graph, rows):
    columns = {name: column[rows] for name, column in graph.node_columns.items()}
    return {"node_columns": columns, "features": None if graph.features is None else graph.features[rows]}


@pytest.mark.parametrize("model", [name for name in NETWORKS if name not in (*BOUND, "ngnn")])
def test_a_network_compiles_into_one_graph(model):
    graph = noise("node")
    learner = leman.NodeClassifier(model, epochs=1).fit(graph).learner_
    batch = learner._batcher(graph).batch(np.arange(24))
    batch = batch._replace(x=batch.x.clone().requires_grad_())
    torch.compiler.reset()
    compiled = torch.compile(learner.network, fullgraph=True, backend="aot_eager")
    found = [
        (out := run(batch), torch.autograd.grad(out.sum(), batch.x)) for run in (compiled, learner.network)
    ]
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("model", [*(name for name in WITH_EDGES if name not in BOUND), "wl"])
def test_structure_carries_over_to_unseen_graphs(model):
    trained = leman.GraphClassifier(model, **settings(model, epochs=15)).fit(motifs(300, seed=0))
    assert trained.score(motifs(200, seed=1)) > 0.95


@pytest.mark.parametrize("model", WITH_EDGES)
def test_edges_help(model):
    scores = [leman.evaluate(communities(), name, epochs=60).summary()["test"] for name in (model, "mlp")]
    assert scores[0] > scores[1] + 0.2


@pytest.mark.parametrize("model", [name for name in WITH_EDGES if name not in BOUND])
def test_a_directed_graph_is_heard_from_both_sides_apart(model):
    """Each centre's target is its successor's number less its predecessor's, which merging would lose."""
    centres = np.arange(0, 900, 3)
    x, y = np.random.default_rng(0).normal(size=900), np.full(900, np.nan)
    y[centres] = x[centres + 2] - x[centres + 1]
    ends = np.r_[centres + 1, centres], np.r_[centres, centres + 2]
    graph = Graph.from_edges(*ends, directed=True, features=x[:, None], targets=y)

    def score(direction):
        found = leman.evaluate(graph, model, metric="r2", dropout=0, epochs=150, direction=direction)
        return found.summary()["test"]

    assert score("both") > 0.95
    if model in WALKERS:
        with pytest.raises(leman.LemanError, match="ignore direction"):
            score("in")
    else:
        assert score("in") < 0.8


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_the_gradient_of_a_graph_network_matches_finite_differences(pooling):
    graphs = noise("graph", 4)
    learner = (
        leman.GraphRegressor("gin", epochs=1, hidden=3, layers=2, dropout=0, pooling=pooling)
        .fit(graphs)
        .learner_
    )
    network, batch = learner.network.double().train(), learner._batcher(graphs).batch(np.arange(4))
    x = batch.x.double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: network(batch._replace(x=x)), x, fast_mode=True)
