"""A method of embedding, together with all that turns a user's data into its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
import torch

from leman.embedding.algebra import spread
from leman.embedding.blend import Blend
from leman.embedding.content import column_groups
from leman.encoding import FeatureEncoding
from leman.encoding.blocks import Degrees
from leman.encoding.lookup import find_weights
from leman.errors import LemanError
from leman.graph import Graph, GraphSet
from leman.learning import Needs
from leman.learning.learner import announce, directed_as_in_training
from leman.limits import check_memory
from leman.training.guards import memory_errors, seeded
from leman.training.walk_encoder import WalkEncoder

_MOST_GAIN = 10.0


@dataclass(frozen=True)
class Embedder:
    """Gives a vector to each node of a graph, or to each graph of a set: the mean of its nodes'.

    Attributes:
        features: Their encoding, or None if the method gets none.
        gain: What a graph's mean is multiplied by, since means vary less than the nodes do.
    """

    method: Blend | WalkEncoder
    features: FeatureEncoding | None
    directed: bool
    weighted: bool
    gain: float

    @classmethod
    def fit(
        cls,
        data: Graph | GraphSet,
        preset: str,
        settings: Mapping[str, Any],
        seed: int,
        verbose: bool,
        device: str,
    ) -> tuple[Self, np.ndarray, list[str]]:
        """The embedder, the vectors of `data`, and notes on what was left out of it. It reads no target."""
        graph = data.graph if isinstance(data, GraphSet) else data
        if not graph.num_nodes:
            raise LemanError("there are no nodes to learn from")
        width, nodes = settings["dimensions"], graph.num_nodes
        # Working copies of the vectors, and of a covariance matrix.
        needed = 24 * width * (nodes + 10 * width)
        check_memory(needed, f"{width:,} dimensions for {nodes:,} nodes", "ask for fewer dimensions")
        weighted = settings["weighted"] and graph.weights is not None
        features, notes = None, []
        if settings.get("features", True):
            features = FeatureEncoding.fit(graph, normalize_rows=settings.get("normalize_features", False))
            notes = features.notes
            if preset != "paper" and isinstance(features.blocks[0], Degrees):
                features, notes = None, notes[:-1]  # the roles hold the degrees already
        notes = announce("GraLSP", notes, [f"edge column {name!r}" for name in graph.edge_columns])
        data, x = _inputs(data, features, graph.directed, weighted)
        method: Blend | WalkEncoder
        with seeded(seed), memory_errors():
            if preset == "paper":
                method = WalkEncoder.fit(data, x, settings, seed, verbose, device)
                vectors = method.transform(data, x, device)
            else:
                method, vectors = Blend.fit(
                    data, x, column_groups(features) if features else {}, settings, seed, verbose, device
                )
        gain = 1.0
        if isinstance(data, GraphSet):
            nodes_spread, graphs_spread = (
                spread(torch.from_numpy(x)) for x in (vectors, _pooled(data, vectors, 1))
            )
            gain = min(2 * nodes_spread / max(graphs_spread, 1e-9), _MOST_GAIN) or 1.0
        return cls(method, features, graph.directed, weighted, gain), _pooled(data, vectors, gain), notes

    def transform(self, data: Graph | GraphSet, device: str) -> np.ndarray:
        if not (data.graph if isinstance(data, GraphSet) else data).num_nodes:
            return _pooled(data, np.zeros((0, self.method.settings["dimensions"]), np.float32), 1)
        data, x = _inputs(data, self.features, self.directed, self.weighted)
        with seeded(self.method.seed), memory_errors():
            return _pooled(data, self.method.transform(data, x, device), self.gain)

    @property
    def needs(self) -> Needs:
        columns = (self.features.columns, self.features.categorical_columns) if self.features else ([], [])
        return Needs(self.directed, self.weighted, *columns)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        description = {
            "method": type(self.method).__name__,
            "settings": dict(self.method.settings),
            "seed": self.method.seed,
            "features": self.features and self.features.to_dict(),
            "directed": self.directed,
            "weighted": self.weighted,
            "gain": self.gain,
        }
        return description, self.method.to_arrays()

    @classmethod
    def from_stored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        features = header["features"] and FeatureEncoding.from_dict(header["features"])
        stored = header["settings"], header["seed"], arrays
        is_paper = {"Blend": False, "WalkEncoder": True}[header["method"]]
        method = WalkEncoder.from_arrays(features.width, *stored) if is_paper else Blend.from_arrays(*stored)
        return cls(method, features, header["directed"], header["weighted"], header["gain"])


def _inputs(
    data: Graph | GraphSet, features: FeatureEncoding | None, directed: bool, weighted: bool
) -> tuple[Any, Any]:
    """The data with the direction and weights that the model knows, and its encoded features."""
    graph = directed_as_in_training(data.graph if isinstance(data, GraphSet) else data, directed)
    if weighted:
        graph = graph.replace(weights=find_weights(graph)) if graph.weights is None else graph
    elif graph.weights is not None:
        graph = graph.replace(weights=None)
    data = GraphSet.unchecked(**data._fields() | {"graph": graph}) if isinstance(data, GraphSet) else graph
    return data, features and features.transform(graph)


def _pooled(data: Graph | GraphSet, vectors: np.ndarray, gain: float) -> np.ndarray:
    if isinstance(data, Graph):
        return vectors
    sizes = np.diff(data.offsets)
    shares = np.repeat(gain / np.maximum(sizes, 1), sizes).astype(np.float32)
    means = scipy.sparse.csr_array((shares, np.arange(len(vectors)), data.offsets), (len(data), len(vectors)))
    return means @ vectors
