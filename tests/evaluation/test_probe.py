import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

from leman import Graph, LemanError, splits
from leman.evaluation.probe import score_vectors

X = np.random.default_rng(0).standard_normal((200, 5))
NOISY = X + np.random.default_rng(1).standard_normal((200, 5))


@pytest.mark.parametrize(
    ("targets", "model"),
    [
        (NOISY.argmax(1), LogisticRegression()),
        ((NOISY > 0.8).astype(int), OneVsRestClassifier(LogisticRegression())),
    ],
)
def test_scores_equal_scikit_learns(targets, model):
    expected = []
    for seed in range(30, 40):
        train, _, test = splits.random(
            Graph.from_edges([], targets=targets), seed=seed, fractions=(0.3, 0, 0.7)
        )
        assert (len(train), len(test)) == (60, 140)
        guesses = model.fit(X[train], targets[train]).predict(X[test])
        expected.append([f1_score(targets[test], guesses, average=kind) for kind in ("micro", "macro")])
    scores = score_vectors(X, targets, seed=3)
    assert [scores["micro_f1"], scores["macro_f1"]] == pytest.approx(np.mean(expected, 0))


def test_unlabelled_rows_are_left_out():
    targets = np.array(list("abcde"), object)[NOISY.argmax(1)]
    gappy = np.where(np.arange(200) < 120, targets, None)
    assert score_vectors(X, gappy) == score_vectors(X[:120], targets[:120])


def test_the_spelling_of_labels_changes_no_score():
    has = NOISY > 0.8
    scores = [score_vectors(X, np.where(has, *words)) for words in [(1, 0), ("Yes", "no"), ("true", "FALSE")]]
    assert scores[0] == scores[1] == scores[2]
    named = [score_vectors(X, np.where(has, *words)) for words in [("fraud", "ok"), ("scam", "ok")]]
    assert named[0] == pytest.approx(named[1])


def test_classes_and_quantities_do_not_mix():
    with pytest.raises(LemanError, match="one kind at a time"):
        score_vectors(X, np.array([["ab"[row % 2], X[row, 0]] for row in range(200)], object))


def test_quantities_get_r2():
    assert score_vectors(X, X @ np.arange(5) * 1000)["r2"] > 0.99


def test_vectors_that_say_nothing_score_at_chance():
    assert score_vectors(X, np.arange(200) % 2)["micro_f1"] == pytest.approx(0.5, abs=0.05)


def test_too_few_labels_are_an_error():
    with pytest.raises(LemanError, match="there are 2"):
        score_vectors(X[:3], ["a", "b", None])
