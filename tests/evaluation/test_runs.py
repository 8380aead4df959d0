import math

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, root_mean_squared_error

import leman
from leman import LemanError
from leman.datasets import communities, motifs
from leman.splits import Split


@pytest.mark.parametrize(
    ("objective", "dummy", "metric"),
    [
        ("classification", DummyClassifier, accuracy_score),
        ("regression", DummyRegressor, root_mean_squared_error),
    ],
)
def test_scores_and_baselines_are_scikit_learns(objective, dummy, metric):
    graph = communities(300)
    graph = graph.replace(targets=np.minimum(graph.targets, 2))
    result = leman.evaluate(graph, "mlp", objective=objective, epochs=10)
    (train, _, test), y = result.estimator.split_, graph.targets
    assert (len(train), len(test)) == (240, 30)
    summary = result.summary()
    assert summary["test"] == pytest.approx(metric(y[test], result.estimator.predict(graph)[test]))
    assert summary["baseline"] == pytest.approx(metric(y[test], dummy().fit(train, y[train]).predict(test)))


def test_each_fold_runs_with_each_seed_and_test_labels_choose_nothing():
    graphs, first, second = motifs(90), np.arange(40), np.arange(40, 70)
    folds = [Split(first, second, np.arange(70, 90)), Split(second, first, np.arange(70, 90))]
    flipped = graphs.replace(targets=np.r_[graphs.targets[:70], 1 - graphs.targets[70:]])
    result, other = (
        leman.evaluate(data, splits=folds, runs=2, seed=5, epochs=4) for data in (graphs, flipped)
    )
    assert [run.seed for run in result.runs] == [5, 5, 6, 6]
    assert result.estimator.scores_["validation"] == max(run.validation for run in result.runs)
    assert result.summary()["test_std"] == pytest.approx(np.std([run.test for run in result.runs], ddof=1))
    np.testing.assert_array_equal(
        result.estimator.predict_proba(graphs), other.estimator.predict_proba(graphs)
    )
    assert result.summary()["test"] == pytest.approx(1 - other.summary()["test"])


def test_shuffled_targets_score_at_chance():
    graph = communities(2000)
    shuffled = graph.replace(targets=np.random.default_rng(0).permutation(graph.targets))
    assert leman.evaluate(shuffled, "sage", runs=3).summary()["test"] == pytest.approx(0.25, abs=0.06)


def test_without_test_rows_there_is_no_test_score():
    summary = leman.evaluate(communities(50), splits=Split(range(30), range(30, 50), []), epochs=1).summary()
    assert math.isnan(summary["test"])


def test_the_kind_of_target():
    graph = communities(100)

    def objective(targets, **options):
        return leman.evaluate(graph.replace(targets=targets), epochs=1, **options).summary()["objective"]

    assert objective(graph.targets) == "classification"
    assert objective(graph.targets + 0.5) == objective(graph.targets, metric="mae") == "regression"
    with pytest.raises(LemanError, match="some targets are text and some are quantities"):
        objective([["ab"[i % 2], i / 7] for i in range(100)])


def test_the_papers_gcn_on_cora(data):
    folder = data / "cora-csv"
    graph = leman.read(
        folder / "edges.csv", nodes=folder / "nodes.csv.gz", target="label", split_column="split"
    )
    assert leman.evaluate(graph, "gcn", preset="paper", runs=10).summary()["test"] > 0.805
