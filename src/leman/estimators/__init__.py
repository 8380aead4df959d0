"""scikit-learn style fronts for the models, and their file. Only a network loads torch."""

from leman.estimators.base import Estimator
from leman.estimators.embedding import GraLSP
from leman.estimators.links import LinkPredictor
from leman.estimators.loading import load
from leman.estimators.supervised import (
    Classifier,
    GraphClassifier,
    GraphRegressor,
    NodeClassifier,
    NodeRegressor,
    estimator_for,
)

__all__ = [
    "Classifier",
    "Estimator",
    "GraLSP",
    "GraphClassifier",
    "GraphRegressor",
    "LinkPredictor",
    "NodeClassifier",
    "NodeRegressor",
    "estimator_for",
    "load",
]
