"""Classifiers and regressors, for nodes and for graphs."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from leman.encoding import ClassEncoding, ValueEncoding
from leman.estimators.base import Estimator


class Classifier(ClassifierMixin, Estimator):
    classifies = True
    _encoding = ClassEncoding
    score = Estimator.score

    @property
    def classes_(self) -> np.ndarray | list[np.ndarray]:
        """The classes met in training, in order; for several targets, a list of them."""
        check_is_fitted(self)
        return self._classes[0] if self._one_target else self._classes

    @property
    def _classes(self) -> list[np.ndarray]:
        return self.learner_.targets.classes  # type: ignore[union-attr]

    def predict(self, data: Any) -> np.ndarray:
        """The likeliest class of each node or graph, in the shape of the training targets."""
        return self._shaped(self._likeliest(self._outputs(data)))

    def predict_proba(self, data: Any) -> np.ndarray | list[np.ndarray]:
        """A row per node or graph and a column per class; for several targets, a list of such arrays."""
        probabilities = self._by_target(self._outputs(data))
        return probabilities[0] if self._one_target else probabilities

    def _columns(self, outputs: np.ndarray, suffixes: list[str]) -> dict[str, np.ndarray]:
        likeliest = self._likeliest(np.nan_to_num(outputs))
        if (gaps := np.isnan(outputs[:, :, 0])).any():  # as objects, or class 1 would become 1.0
            likeliest = np.where(gaps, np.array(None), likeliest)
        columns = dict(zip([f"prediction{s}" for s in suffixes], likeliest.T, strict=True))
        for suffix, classes, probabilities in zip(
            suffixes, self._classes, self._by_target(outputs), strict=True
        ):
            for value, column in zip(classes, probabilities.T, strict=True):
                name = f"probability{suffix}_{value}"
                while name in columns:  # classes that print alike, as 1 and "1" do
                    name += "_"
                columns[name] = column.astype(np.float32)
        return columns

    def _likeliest(self, outputs: np.ndarray) -> np.ndarray:
        return self.learner_.targets.inverse(np.where(np.isnan(outputs[:, :, 0]), -1, outputs.argmax(axis=2)))

    def _by_target(self, outputs: np.ndarray) -> list[np.ndarray]:
        return [outputs[:, target, : len(classes)] for target, classes in enumerate(self._classes)]


class Regressor(RegressorMixin, Estimator):
    classifies = False
    _encoding = ValueEncoding
    score = Estimator.score

    def predict(self, data: Any) -> np.ndarray:
        """The value of each node or graph, in the shape of the training targets."""
        return self._shaped(self._outputs(data))

    def _columns(self, outputs: np.ndarray, suffixes: list[str]) -> dict[str, np.ndarray]:
        return {f"prediction{suffix}": column for suffix, column in zip(suffixes, outputs.T, strict=True)}


class NodeClassifier(Classifier):
    """Learns classes of nodes from those that have one. See `Estimator` for the parameters.

    >>> from leman.datasets import communities
    >>> model = NodeClassifier("gcn").fit(communities())
    >>> model.predict_proba(communities(nodes=50)).shape
    (50, 4)
    """

    task = "node"


class NodeRegressor(Regressor):
    """Learns numbers on nodes from those that have one. See `Estimator` for the parameters."""

    task = "node"


class GraphClassifier(Classifier):
    """Learns classes of whole graphs. See `Estimator` for the parameters.

    >>> from leman.datasets import motifs
    >>> model = GraphClassifier("gin", epochs=10).fit(motifs(seed=0))
    >>> model.score(motifs(seed=1)) > 0.95
    True
    """

    task = "graph"


class GraphRegressor(Regressor):
    """Learns numbers on whole graphs. See `Estimator` for the parameters."""

    task = "graph"


SUPERVISED = NodeClassifier, NodeRegressor, GraphClassifier, GraphRegressor


def estimator_for(task: str, classify: bool) -> type[Estimator]:
    return next(kind for kind in SUPERVISED if (kind.task, kind.classifies) == (task, classify))
