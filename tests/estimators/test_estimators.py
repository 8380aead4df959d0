import pickle
import random
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import leman
from leman import Graph, GraphClassifier, GraphRegressor, LemanError, NodeClassifier, NodeRegressor
from leman.datasets import communities, motifs
from leman.splits import Split


@pytest.mark.parametrize("kind", [NodeClassifier, NodeRegressor, GraphClassifier, GraphRegressor])
def test_parameters_survive_cloning(kind):
    estimator = kind("sage", hidden=8, aggr="max", seed=3)
    copy = clone(estimator).set_params(layers=1, seed=4)
    assert copy.get_params() == estimator.get_params() | {"layers": 1, "seed": 4}
    assert "layers" not in estimator.get_params()
    assert "hidden=8" in repr(copy)
    assert (is_classifier(copy), is_regressor(copy)) == (kind.classifies, not kind.classifies)
    with pytest.raises(NotFittedError):
        copy.predict(motifs(2) if kind.task == "graph" else communities(9))


def test_cross_validation_search_and_pipelines():
    graphs = motifs(240)
    estimator = GraphClassifier(epochs=12, batch_size=16)
    assert cross_val_score(estimator, graphs, graphs.targets, cv=2, scoring="roc_auc").min() > 0.95
    pipeline = make_pipeline(FunctionTransformer(lambda graphs: graphs.to_networkx()), estimator)
    search = GridSearchCV(
        pipeline, {"graphclassifier__model": ["mlp", "gin"], "graphclassifier__hidden": [32]}, cv=2
    )
    assert search.fit(graphs, graphs.targets).best_params_["graphclassifier__model"] == "gin"


def test_regression_on_a_plain_list_of_networkx_graphs():
    graphs = [nx.gnm_random_graph(12, 5 + seed % 40, seed=seed) for seed in range(120)]
    y = [graph.number_of_edges() for graph in graphs]
    assert r2_score(y, cross_val_predict(GraphRegressor(epochs=40, batch_size=16), graphs, y, cv=2)) > 0.9


def test_scores_are_scikit_learns_on_the_labelled_rows():
    graph = communities(200)
    y = np.where(np.arange(200) % 2, np.nan, graph.targets)
    for kind, metric in ((NodeClassifier, accuracy_score), (NodeRegressor, r2_score)):
        model = kind("mlp", epochs=5).fit(graph, y)
        assert model.score(graph, y) == pytest.approx(metric(y[::2], model.predict(graph)[::2]), abs=1e-6)
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(graph), model.predict(graph))


def test_whole_number_classes_with_gaps_stay_whole():
    graph = communities(20)
    model = NodeClassifier(epochs=1).fit(graph, [3, 10, None, 3] * 5)
    assert list(model.predict_table(graph)) == ["id", "prediction", "probability_3", "probability_10"]


def test_several_targets_with_gaps_and_different_classes():
    graph = communities(400)
    y = np.array([["even", "odd"][t % 2] for t in graph.targets], object)
    y = np.stack([y, graph.targets.astype(object)], axis=1)
    gappy = y.copy()
    gappy[::2, 0] = gappy[1::2, 1] = None
    model = NodeClassifier("sage", epochs=80).fit(graph, gappy)
    assert (model.predict(graph) == y).mean() > 0.9
    assert [classes.tolist() for classes in model.classes_] == [["even", "odd"], [0, 1, 2, 3]]
    for probabilities, width in zip(model.predict_proba(graph), (2, 4), strict=True):
        assert probabilities.shape == (400, width)
        assert_allclose(probabilities.sum(1), 1)


@pytest.mark.parametrize("kind", [NodeClassifier, NodeRegressor, GraphClassifier, GraphRegressor])
def test_held_out_targets_never_reach_the_weights(kind):
    data = communities(120) if kind.task == "node" else motifs(120)
    split = Split(*np.split(np.arange(120), [60, 90]))

    def history(changed):
        y = data.targets.copy()
        y[changed] = 77
        model = kind(epochs=6).fit(data, y, split=split)
        return model.history_, model.predict(data).tolist()

    assert history(split.test) == history([])
    assert [epoch.loss for epoch in history(split.validation)[0]] == [epoch.loss for epoch in history([])[0]]


@pytest.mark.parametrize("classes", [list("abc"), [1, 2, 3], [0.5, 1.5, 2.5]])
def test_a_column_that_repeats_y_is_no_feature(classes, caplog):
    y = np.random.default_rng(0).choice(classes, 300)
    network = nx.gnm_random_graph(300, 900, seed=0)
    nx.set_node_attributes(network, dict(enumerate(y.tolist())), "label")
    table = communities(300).replace(node_columns={"answer": y, "other": y[::-1]})
    for graph, kept in ((network, []), (table, ["other"])):
        model = NodeClassifier(epochs=30).fit(graph, y, split=Split(range(150), [], range(150, 300)))
        assert model.learner_.features.columns == kept
        assert model.score(graph, y, rows=range(150, 300)) < 0.5
    assert "as the target itself: 'answer'" in caplog.text


def test_settings_are_attributes():
    model = NodeClassifier(hidden=8, epochs=1)
    model.hidden *= 2
    model.layers = 1
    assert model.fit(communities(9)).settings_.items() >= {"hidden": 16, "layers": 1}.items()
    with pytest.raises(LemanError, match="no setting 'task'"):
        NodeClassifier(task="graph")


def test_named_targets_are_scored_by_name():
    graph = communities(50)
    y = pd.DataFrame({"a": graph.targets, "b": graph.features[:, 0] * 100})
    model = NodeRegressor(epochs=3).fit(graph, y)
    assert model.score(graph, y[["b", "a"]]) == model.score(graph, y)
    with pytest.raises(LemanError, match="fitted on 2 targets"):
        model.score(graph, y["a"])


def test_suspect_targets_and_splits_are_said(caplog):
    caplog.set_level("INFO")
    NodeClassifier(epochs=1).fit(
        communities(40), [0] * 20 + [1] * 20, split=Split(range(10), [], range(10, 20))
    )
    assert "20 labelled rows are in no part" in caplog.text
    assert "all training rows have the same class" in caplog.text
    NodeClassifier(epochs=1).fit(communities(40), np.arange(40) / 7)
    assert "a class of their own" in caplog.text


def test_held_out_features_never_reach_the_encoding():
    split = Split(np.arange(10), np.arange(10, 15), np.arange(15, 20))
    encodings = [
        NodeClassifier(epochs=1)
        .fit(communities(20).replace(node_columns={"age": np.r_[np.arange(10.0), [late] * 10]}), split=split)
        .learner_.features.to_dict()
        for late in (1, 1e6)
    ]
    assert encodings[0] == encodings[1]


def test_a_graphs_own_split_is_kept_and_validation_comes_out_of_training():
    graph = communities(200).replace(split=np.repeat([0, 2, -1], [100, 50, 50]))
    train, validation, test = NodeClassifier(epochs=1).fit(graph).split_
    assert (sorted([*train, *validation]), len(validation)) == (list(range(100)), 10)
    assert test.tolist() == list(range(100, 150))
    with pytest.raises(LemanError, match="row 1 is in two parts"):
        NodeClassifier().fit(graph, split=Split([0, 1], [2], [1]))


def test_global_state_is_left_alone(tmp_path, capsys):
    def state():
        numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return torch.get_rng_state().tolist(), numpy, random.getstate(), torch.get_num_threads()

    before = state()
    with torch.no_grad():
        GraphClassifier(epochs=2, threads=1).fit(motifs(80)).save(tmp_path / "m.leman")
    leman.load(tmp_path / "m.leman").predict(motifs(3))
    assert state() == before
    assert capsys.readouterr() == ("", "")


def test_weights_are_used_in_any_unit_or_said_to_be_ignored():
    rng = np.random.default_rng(0)
    ends, weights = rng.integers(50, size=(2, 200)), rng.random(200)
    x, y = rng.normal(size=(50, 3)), rng.normal(size=50)

    def graph(weights):
        return Graph.from_edges(*ends, weights=weights, features=x, targets=y)

    def predictions(weights):
        return NodeRegressor("gcn", epochs=3).fit(graph(weights)).predict(graph(weights))

    assert_allclose(predictions(weights * 1e-60), predictions(weights), atol=1e-4)
    assert not np.allclose(predictions(None), predictions(weights), atol=1e-3)
    assert NodeRegressor("sage", epochs=1).fit(graph(-weights)).notes_ == ["sage ignores the edge weights"]
    with pytest.raises(LemanError, match=r"the edge from .* has the weight -"):
        predictions(weights - 0.5)
    with pytest.raises(LemanError, match=r"has the weight 1e\+60"):
        predictions(np.r_[1e60, weights[1:]])
    with pytest.raises(LemanError, match="trained with edge weights"):
        NodeRegressor("gcn", epochs=1).fit(graph(weights)).predict(graph(None))


def test_wrong_data_is_named():
    with pytest.raises(LemanError, match="no targets"):
        NodeClassifier().fit(nx.path_graph(3))
    with pytest.raises(LemanError, match="no training row has a target"):
        NodeClassifier().fit(nx.path_graph(3), [None] * 3)
    with pytest.raises(LemanError, match="estimator for graphs"):
        NodeClassifier().fit(motifs(5))
    with pytest.raises(LemanError, match="estimator for nodes"):
        GraphClassifier().fit(communities(5))


def test_imports_are_lazy():
    script = """
import sys, leman
assert not {"numpy", "numba", "torch"} & set(sys.modules)
leman.GraphClassifier("gin", hidden=8), leman.evaluate, leman.read
assert not {"numba", "torch"} & set(sys.modules)
leman.NodeClassifier(epochs=1).fit(leman.datasets.communities(9))
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
