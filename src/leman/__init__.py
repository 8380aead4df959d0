"""Learning on graphs. Every public name is imported on first use, so `import leman` is instant."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from leman import _jit  # its thread policy must be in place before torch is loaded

if TYPE_CHECKING:
    from leman import datasets, metrics, models, nn, ops, splits, structure, walks, wl
    from leman.errors import LemanError
    from leman.estimators import GraphClassifier, GraphRegressor, NodeClassifier, NodeRegressor, load
    from leman.estimators.embedding import GraLSP
    from leman.estimators.links import LinkPredictor
    from leman.evaluation import audit, evaluate
    from leman.graph import Graph, GraphSet
    from leman.io import read, write
    from leman.models import register_model
    from leman.ops import Adjacency
    from leman.overview import describe
    from leman.wl.features import WLFeatures

__version__ = "0.1.0"

_HOMES = {
    "Adjacency": "ops",
    "GraLSP": "estimators",
    "Graph": "graph",
    "GraphClassifier": "estimators",
    "GraphRegressor": "estimators",
    "GraphSet": "graph",
    "LemanError": "errors",
    "LinkPredictor": "estimators",
    "NodeClassifier": "estimators",
    "NodeRegressor": "estimators",
    "WLFeatures": "wl.features",
    "audit": "evaluation",
    "describe": "overview",
    "evaluate": "evaluation",
    "load": "estimators",
    "read": "io",
    "register_model": "models",
    "write": "io",
}
_SUBMODULES = ("datasets", "metrics", "models", "nn", "ops", "splits", "structure", "walks", "wl")

__all__ = sorted(_HOMES)

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"leman.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"leman.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'leman' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_SUBMODULES})
