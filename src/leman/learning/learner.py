"""What an estimator asks of a model, whatever its kind."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from leman.encoding import TargetEncoding
from leman.graph import Graph, GraphSet
from leman.metrics import Metric

logger = logging.getLogger(__name__)


class Examples(NamedTuple):
    """Positions of nodes or graphs, and their targets."""

    rows: np.ndarray
    targets: np.ndarray


class Problem(NamedTuple):
    """What there is to learn. A learner reads no targets but those of `training` and `validation`.

    Attributes:
        held_out: The validation and test rows, which no encoding may see.
        targets: The encoding of the training targets.
        members: How many an `Ensemble` trains.
    """

    data: Graph | GraphSet
    training: Examples
    validation: Examples
    held_out: np.ndarray
    targets: TargetEncoding
    metric: Metric
    seed: int
    verbose: bool
    device: str = "cpu"
    members: int = 1


class Outcome(NamedTuple):
    """How a training went.

    Attributes:
        history: A record for each epoch, or for each candidate that was tried.
        scores: The `validation` score, and what it selected: `best_epoch` of `epochs`, or `chosen` settings.
        notes: What was left out of the data or filled in, and all that is `ignored`.
        ignored: The parts of the data that the model has no use for.
    """

    history: Sequence[Any]
    scores: dict[str, Any]
    notes: list[str]
    ignored: list[str]


class Needs(NamedTuple):
    """What a trained model expects of new data, for a reader to go by."""

    directed: bool
    weights: bool
    node_columns: list[str]
    categorical_columns: list[str]


class Learner(ABC):
    """A trained model, with all that turns a user's data into its inputs and its outputs into predictions."""

    def __init__(self, model: str, task: str, settings: Mapping[str, Any], targets: TargetEncoding) -> None:
        self.model, self.task, self.settings, self.targets = model, task, settings, targets

    @classmethod
    @abstractmethod
    def resolve(cls, model: str, task: str, preset: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting, checked: the user's choice, or else the preset's, or else the default."""

    @classmethod
    @abstractmethod
    def fit(cls, model: str, settings: Mapping[str, Any], problem: Problem) -> tuple[Self, Outcome]:
        """Train with the settings that `resolve` gave, and leave the global generators alone."""

    def on(self, device: str) -> Self:
        """The same model, to predict on the device. This one stays on the host, where it can be saved."""
        return self

    @abstractmethod
    def predict(self, data: Graph | GraphSet, rows: np.ndarray | None = None) -> np.ndarray:
        """Probabilities or values, as `leman.metrics` takes them, for the distinct `rows` or for all."""

    @property
    @abstractmethod
    def needs(self) -> Needs: ...

    @property
    @abstractmethod
    def rounds(self) -> int | None:
        """The rounds of 1-WL that bound what it can tell apart, or None if there is no such bound."""

    @abstractmethod
    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """All but the four attributes of this class: a description in JSON's types, and arrays."""

    @classmethod
    @abstractmethod
    def from_stored(
        cls, header: dict[str, Any], arrays: dict[str, np.ndarray], targets: TargetEncoding
    ) -> Self:
        """Undo `to_stored`. The header has `model`, `task` and `settings` too."""


def announce(model: str, notes: list[str], ignored: list[str]) -> list[str]:
    """Log the notes of an `Outcome`, and return them."""
    notes = notes + [f"{model} ignores the {what}" for what in ignored]
    for note in notes:
        logger.info(note)
    return notes


def directed_as_in_training(graph: Graph, directed: bool) -> Graph:
    """Drop the direction that a model never knew, or give an undirected edge both."""
    if graph.directed and not directed:
        logger.warning("the model was trained on an undirected graph, so edge directions are ignored")
        return graph.undirected()
    return graph if graph.directed == directed else graph.replace(directed=True)
