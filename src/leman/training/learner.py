"""A network together with all that turns a user's data into its inputs, and its outputs into predictions."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from leman import registry
from leman._jit import only_kernels_threaded
from leman.encoding import FeatureEncoding
from leman.errors import DataError
from leman.graph import Graph, GraphSet, ranges
from leman.metrics import Metric
from leman.models import Layout
from leman.ops.cpu import dense
from leman.training.batching import Batcher
from leman.training.loop import Epoch, Examples, infer, train
from leman.training.objectives import Objective, fit_objective, load_objective
from leman.training.wiring import Wiring

# With fewer numbers than this in a layer's states, all the heavy work of a step is in Leman's own kernels.
_SMALL_STEP = 1_000_000


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw from `seed`, and leave torch's generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Learner:
    """Building one draws the network's first weights from torch's generator."""

    def __init__(
        self,
        model: str,
        task: str,
        settings: Mapping[str, Any],
        features: FeatureEncoding,
        wiring: Wiring,
        objective: Objective,
    ) -> None:
        self.model, self.task, self.settings = model, task, settings
        self.features, self.wiring, self.objective = features, wiring, objective
        layout = Layout(
            task, features.width, objective.outputs, max(len(wiring.directions), 1), features.sparse
        )
        self.network = registry.find(model, task).load()(layout, settings).float().eval()

    @classmethod
    def for_data(
        cls,
        model: str,
        settings: Mapping[str, Any],
        data: Graph | GraphSet,
        training: Examples,
        held_out: np.ndarray,
        classify: bool,
    ) -> "Learner":
        """An untrained learner, whose encodings have seen no row that is `held_out`."""
        if isinstance(data, GraphSet):
            task, graph = "graph", data.graph
            nodes = ranges(data.offsets[training.rows], data.offsets[training.rows + 1])
        else:
            task, graph = "node", data
            nodes = np.delete(np.arange(data.num_nodes), held_out)
        network = registry.find(model, task).load()
        features = FeatureEncoding.fit(graph, nodes, normalize_rows=settings["normalize_features"])
        wiring = Wiring.fit(
            graph, nodes, settings["direction"] if network.uses_edges else None, network.uses_weights
        )
        return cls(model, task, settings, features, wiring, fit_objective(classify, training.targets))

    @torch.enable_grad()
    def fit(
        self,
        data: Graph | GraphSet,
        training: Examples,
        validation: Examples,
        metric: Metric,
        report: Callable[[Epoch], None],
    ) -> tuple[list[Epoch], Epoch]:
        batcher = self._batcher(data)
        nodes: float = batcher.x.shape[0]
        if isinstance(data, GraphSet):
            nodes *= min(1, (self.settings["batch_size"] or len(data)) / len(data))
        small = nodes * self.settings["hidden"] < _SMALL_STEP and dense.AVAILABLE
        with only_kernels_threaded() if small else nullcontext():
            return train(self.network, batcher, self.objective, metric, training, validation, report)

    def predict(self, data: Graph | GraphSet, rows: np.ndarray | None = None) -> np.ndarray:
        """What the objective makes of the outputs for the distinct `rows`, or for all."""
        if rows is None:
            rows = np.arange(len(data) if isinstance(data, GraphSet) else data.num_nodes)
        outputs = infer(self.network, self._batcher(data).batches(rows))
        if not (finite := outputs.isfinite().all(1).numpy()).all():
            raise DataError("the model's output overflows on these inputs", row=int(rows[finite.argmin()]))
        return self.objective.predict(outputs)

    def _batcher(self, data: Graph | GraphSet) -> Batcher:
        graph, offsets = (data.graph, data.offsets) if isinstance(data, GraphSet) else (data, None)
        graph = self.wiring.conform(graph)
        hops = self.settings["layers"] if self.wiring.directions else 0
        return Batcher(self.features.transform(graph), self.wiring.adjacencies(graph), hops, offsets)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A description in JSON's types, and the weights. Every setting is kept, so defaults may change."""
        description = {
            "model": self.model,
            "task": self.task,
            "settings": dict(self.settings),
            "features": self.features.to_dict(),
            "wiring": self.wiring._asdict(),
            "targets": self.objective.encoding.to_dict(),
        }
        return description, {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], weights: dict[str, np.ndarray], classify: bool) -> "Learner":
        features, objective = (
            FeatureEncoding.from_dict(stored["features"]),
            load_objective(classify, stored["targets"]),
        )
        with seeded(0):
            learner = cls(
                stored["model"],
                stored["task"],
                stored["settings"],
                features,
                Wiring(**stored["wiring"]),
                objective,
            )
        learner.network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return learner
