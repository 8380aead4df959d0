import itertools
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import leman
from leman import Graph, LemanError, LinkPredictor, registry
from leman.datasets import communities
from leman.graph.links import Links
from leman.splits import HeldOut, random_links
from leman.training import link_search
from leman.training.links import LinkLearner

STORED = Path(__file__).with_name("stored") / "links"


def messy(directed, features=True, size=70):
    """Loops, edges both ways, parallel edges, weights, an edge column and isolated nodes."""
    rng = np.random.default_rng(0)
    sources = rng.integers(size - 3, size=200)
    edges = np.stack([sources, (sources + rng.integers(-4, 9, 200)) % (size - 3)], axis=1)
    return Graph.from_edges(
        edges, num_nodes=size, directed=directed, multigraph=True, weights=rng.random(200),
        edge_columns={"time": rng.random(200)}, features=rng.random((size, 3)) if features else None,
    )  # fmt: skip


def edges_of(graph):
    return set(zip(graph.indices.tolist(), graph.destinations.tolist(), strict=True))


def weights(model):
    return model.learner_.trainable.state_dict()


@pytest.mark.parametrize("model", [name for name, model in registry.MODELS.items() if "node" in model.tasks])
def test_every_network_for_nodes_trains_and_is_saved(model, tmp_path):
    graph, pairs = messy(directed=False), [(0, 1), (5, 69), (69, 5)]
    fitted = LinkPredictor(model, epochs=2).fit(graph)
    fitted.save(tmp_path / "m.leman")
    found = leman.load(tmp_path / "m.leman").predict_proba(graph, pairs)
    assert found.tolist() == fitted.predict_proba(graph, pairs).tolist()
    assert 0 < found[1] == found[2] < 1


def test_a_registered_model_is_an_encoder(monkeypatch):
    monkeypatch.setattr(registry, "REGISTERED", {})
    leman.register_model("stack", leman.nn.SAGEConv)
    assert leman.evaluate(communities(200), "stack", task="link", epochs=20).summary()["test"] > 0.6


@pytest.mark.parametrize(
    ("model", "directed", "features"), [("gcn", False, False), ("gcn", True, True), ("gin", True, False)]
)
def test_held_out_edges_and_targets_change_no_weight(model, directed, features):
    graph = messy(directed, features)
    split = random_links(graph, fractions=(0.7, 0, 0.3))
    seen = split.training_graph(graph)
    others = split.test.non_links
    added = np.concatenate([others, others[:, ::-1], others])
    once = (seen.indices <= seen.destinations) | directed
    changed = Graph.from_edges(
        np.concatenate([np.stack([seen.indices, seen.destinations], axis=1)[once], added]),
        num_nodes=graph.num_nodes, directed=directed, multigraph=True, features=graph.features,
        weights=np.append(seen.weights[once], np.full(len(added), 1e3)), targets=np.arange(graph.num_nodes),
        edge_columns={"time": np.append(seen.edge_columns["time"][once], np.full(len(added), -50.0))},
    )  # fmt: skip
    first = LinkPredictor(model, epochs=5).fit(graph, split=split)
    second = clone(first).fit(changed, split=split._replace(test=HeldOut(others, split.test.links)))
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


def test_a_step_sees_none_of_the_links_that_it_learns(monkeypatch):
    graph, steps, forward = messy(directed=True), [], leman.models.links.LinkNetwork.forward
    monkeypatch.setattr(
        leman.models.links.LinkNetwork, "forward", lambda *a: steps.append(a[1]) or forward(*a)
    )
    LinkPredictor(epochs=3, validation_fraction=0, batch_size=10).fit(graph)
    assert len(steps) > 3
    for batch in steps:
        pairs = set(map(tuple, batch.pairs.tolist()))
        assert pairs & edges_of(graph)
        for adjacency in (*batch.scene.nodes.blocks[0], batch.scene.neighbours):
            assert pairs.isdisjoint(map(tuple, adjacency.edge_index().T.tolist()))


@pytest.mark.parametrize(("directed", "structure"), [(False, True), (True, True), (True, False)])
def test_the_top_links_are_those_of_brute_force(directed, structure, monkeypatch):
    monkeypatch.setattr(link_search, "_PAIRS_PER_BLOCK", 1)
    monkeypatch.setattr(link_search, "_PAIRS_PER_BATCH", 100)
    monkeypatch.setattr(link_search, "_GROUP", 8)
    graph = messy(directed)
    model = LinkPredictor(epochs=15, structure=structure).fit(graph)
    pairs = np.array(sorted(set(itertools.permutations(range(graph.num_nodes), 2)) - edges_of(graph)))
    scores = model.predict_proba(graph, pairs)
    for k in (1, 4, 1000):
        top = model.top_links(graph, k)
        found = np.stack([top["source"], top["destination"]], axis=1)
        assert len(set(map(tuple, found.tolist())) - edges_of(graph)) == len(found)
        assert top["probability"].tolist() == model.predict_proba(graph, found).tolist()
        for node in range(graph.num_nodes):
            expected, own = np.sort(scores[pairs[:, 0] == node])[::-1][:k], top["source"] == node
            np.testing.assert_allclose(top["probability"][own], expected, rtol=1e-5)
            assert top["rank"][own].tolist() == list(range(1, len(expected) + 1))


@pytest.mark.parametrize("size", [0, 1, 2])
def test_a_graph_without_edges_gets_predictions(size):
    model = LinkPredictor(epochs=1).fit(messy(directed=False, features=False).replace(weights=None))
    graph = Graph.from_edges([], num_nodes=size)
    assert len(model.top_links(graph)["rank"]) == size * (size - 1)
    assert model.predict_proba(graph, []).shape == (0,)


def test_direction_is_learned_and_edges_are_not_returned_where_none_was():
    rng = np.random.default_rng(0)
    sources = rng.integers(100, size=600)
    graph = Graph.from_edges(sources, 100 + (sources + rng.integers(12, size=600)) % 100, directed=True)
    result = leman.evaluate(graph, task="link", epochs=40)
    model, links = result.estimator, result.estimator.split_.test.links
    seen = model.split_.training_graph(graph)
    assert (model.predict_proba(seen, links) > model.predict_proba(seen, links[:, ::-1])).mean() > 0.95
    top = model.top_links(graph, 1)
    assert edges_of(graph).isdisjoint(zip(top["destination"].tolist(), top["source"].tolist(), strict=True))


def test_the_scores_are_those_of_scikit_learn_and_networkx_on_the_training_graph():
    graph = Graph.from_networkx(nx.watts_strogatz_graph(300, 4, 0.1, seed=0))
    result = leman.evaluate(graph, task="link", epochs=40)
    model, summary = result.estimator, result.summary()
    test, seen = model.split_.test, model.split_.training_graph(graph)
    assert model.split_.sizes(graph) == (510, 30, 60)
    heuristic = [score for *_, score in nx.adamic_adar_index(seen.to_networkx(), test.pairs.tolist())]
    assert summary["adamic_adar"] == pytest.approx(roc_auc_score(test.linked, heuristic))
    assert summary["test"] == pytest.approx(roc_auc_score(test.linked, model.predict_proba(seen, test.pairs)))
    with_test = Links(graph).without_pairs(model.split_.validation.links)
    assert summary["test"] == model.score(with_test, test.links, test.non_links) > summary["adamic_adar"]
    assert summary["test"] == pytest.approx(model.score(graph, test.links), abs=0.06)
    assert summary["validation"] == pytest.approx(model.score(seen, model.split_.validation))
    assert summary["baseline"] == 0.5


def test_folds_are_shared_among_models():
    graph = communities(100)
    folds = [random_links(graph, seed=seed) for seed in (3, 4)]
    gcn, mlp = (leman.evaluate(graph, name, task="link", splits=folds, epochs=1) for name in ("gcn", "mlp"))
    assert [run.adamic_adar for run in gcn.runs] == [run.adamic_adar for run in mlp.runs]
    assert len(gcn.runs) == 2


def test_predictions_follow_the_ids_and_not_the_order_of_the_nodes():
    edges = [(f"n{u}", f"n{v}") for u, v in nx.karate_club_graph().edges]
    model, pairs = LinkPredictor(epochs=5).fit(Graph.from_edges(edges)), [("n0", "n9"), ("n33", "n5")]
    found = [model.predict_proba(Graph.from_edges(listed), pairs) for listed in (edges, edges[::-1])]
    np.testing.assert_allclose(*found, rtol=1e-5)
    with pytest.raises(LemanError, match="'n99', which the graph lacks"):
        model.predict(Graph.from_edges(edges), [("n0", "n99")])


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([(0, 0)], {}, "no edge joins|too few links"),
        ([(0, 1), (1, 2), (0, 2)], {}, "all pairs of nodes are linked"),
        ([(0, 1), (1, 2)], {"model": "wl"}, "no model 'wl' for links"),
        ([(0, 1), (1, 2)], {"metric": "rmse"}, "does not suit links"),
        ([(0, 1), (1, 2)], {"hide": 0}, "hide must be above 0"),
    ],
)
def test_what_cannot_be_learned_is_refused(edges, options, message):
    with pytest.raises(LemanError, match=message):
        LinkPredictor(**options).fit(Graph.from_edges(edges))


@pytest.mark.parametrize("edges", [[(0, 1), (1, 2), (2, 3)], list(itertools.combinations(range(12), 2))[2:]])
def test_tiny_and_dense_graphs_are_scored(edges):
    assert 0 <= leman.evaluate(Graph.from_edges(edges), task="link", epochs=3).summary()["test"] <= 1


def test_a_model_that_sees_no_edges_has_a_decoder_that_sees_none():
    settings = LinkLearner.resolve("mlp", "link", "default", {})
    assert not any(settings[name] for name in ("propagation", "diffusion", "structure"))


def test_components_that_look_alike_are_not_near_each_other():
    graph = Graph.from_edges([(0, 1), (2, 3), (4, 5), (5, 6)])
    places = LinkPredictor(epochs=1).fit(graph).learner_._view(graph).scene.places
    assert places.any(1).tolist() == [False] * 4 + [True] * 3


def test_score_checks_plain_pairs_too():
    graph = Graph.from_edges([(node, node + 1) for node in range(30)])
    model = LinkPredictor(epochs=1).fit(graph)
    for arguments in ([(0, 1)], [(1, 2)]), ([(0, 0)],), ([],), (model.split_,), (None,), ((0, 1),):
        with pytest.raises(leman.LemanError):
            model.score(graph, *arguments)


def stored_input(directed):
    """Written out, so that no generator can alter it."""
    edges = [(0, 1), (1, 0), (1, 2), (2, 0), (2, 3), (4, 3), (4, 5), (5, 1), (6, 5)]
    columns = {} if directed else {"size": [0.5, 2, np.nan, 7, 1, 3, 4, 0]}
    return Graph.from_edges(edges, num_nodes=8, directed=directed, node_columns=columns)


@pytest.mark.parametrize("name", ["undirected", "directed"])
def test_stored_files_keep_their_predictions(name):
    """Never write these files anew: they stand for what users have stored."""
    model, pairs = leman.load(STORED / f"{name}.leman"), list(itertools.permutations(range(8), 2))
    expected = json.loads((STORED / "predictions.json").read_text())[name]
    np.testing.assert_allclose(
        model.predict_proba(stored_input(name == "directed"), pairs), expected, atol=1e-5
    )


def test_cora(data):
    summary = leman.evaluate(leman.read(data / "planetoid" / "cora"), task="link").summary()
    assert summary["test"] > 0.94 > 0.8 > summary["adamic_adar"]
