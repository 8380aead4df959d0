import numpy as np
import pytest
from sklearn import metrics as oracle

from leman import metrics
from leman.errors import LemanError

ORACLES = {
    "accuracy": lambda y, p: oracle.accuracy_score(y, p.argmax(1)),
    "f1": lambda y, p: oracle.f1_score(y, p.argmax(1), average="binary" if p.shape[1] == 2 else "macro"),
    "roc_auc": lambda y, p: oracle.roc_auc_score(y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"),
    "rmse": oracle.root_mean_squared_error,
    "mae": oracle.mean_absolute_error,
    "r2": oracle.r2_score,
}


@pytest.mark.parametrize("name", ["accuracy", "f1", "roc_auc"])
def test_classes_match_scikit_learn(name):
    rng = np.random.default_rng(0)
    truth, output, expected = np.full((200, 3), -1), np.zeros((200, 3, 4)), []
    for target, classes in enumerate([2, 4]):
        truth[:, target] = rng.integers(-1, classes, 200)
        votes = rng.integers(1, 4, (200, classes))  # with many ties
        output[:, target, :classes] = votes / votes.sum(1, keepdims=True)
        known = truth[:, target] >= 0
        expected.append(ORACLES[name](truth[known, target], output[known, target, :classes]))
    assert metrics.get(name).score(truth, output) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("name", ["rmse", "mae", "r2"])
def test_values_match_scikit_learn(name):
    truth, output = np.random.default_rng(0).normal(size=(2, 50, 2)) + 1e6
    truth[:9, 1] = np.nan
    expected = ORACLES[name](truth[:, 0], output[:, 0]), ORACLES[name](truth[9:, 1], output[9:, 1])
    assert metrics.get(name).score(truth, output) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("guess", [0, 1])
def test_an_unseen_class_is_wrong(guess):
    truth, output = np.array([[0], [1], [-2]]), np.eye(2)[[0, 1, guess], None]
    for name in ("accuracy", "f1", "roc_auc"):
        assert metrics.get(name).score(truth, output) < 1


def test_undefined_scores():
    assert np.isnan(metrics.get("roc_auc").score(np.ones((3, 1), int), np.full((3, 1, 2), 0.5)))
    assert np.isnan(metrics.get("r2").score(np.full((3, 1), 0.1), np.zeros((3, 1))))
    assert np.isnan(metrics.get("mae").score(np.zeros((0, 1)), np.zeros((0, 1))))
    assert np.isnan(metrics.get("accuracy").score(np.zeros((1, 1), int), np.full((1, 1, 2), np.nan)))
    with pytest.raises(LemanError, match="accuracy, roc_auc"):
        metrics.get("auc")


def test_trivial_output():
    assert (
        metrics.trivial_output(np.array([[1], [-1], [1], [0], [1]]), 2, 3).tolist() == [[[0.25, 0.75, 0]]] * 2
    )
    assert metrics.trivial_output(np.array([[1], [np.nan], [3]]), 2, None).tolist() == [[2]] * 2
