"""A network together with all that turns a user's data into its inputs, and its outputs into predictions."""

import copy
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import torch

from leman import ops, registry
from leman._jit import only_kernels_threaded
from leman.encoding import FeatureEncoding, TargetEncoding
from leman.encoding.blocks import Degrees
from leman.encoding.scaling import to_dense
from leman.errors import DataError
from leman.graph import Graph, GraphSet, ranges
from leman.learning import Learner, Needs, Outcome, Problem
from leman.learning.learner import announce
from leman.learning.progress import progress_bar
from leman.limits import check_memory
from leman.models import Layout, Network
from leman.ops.cpu import dense
from leman.training.batching import Batcher, as_features
from leman.training.guards import memory_errors, seeded
from leman.training.loop import Epoch, Schedule, Trainable, infer, shuffled, train, validator
from leman.training.objectives import Objective, objective_for
from leman.training.settings import resolve
from leman.training.wiring import Wiring

# With fewer numbers than this in a layer's states, all the heavy work of a step is in Leman's own kernels.
_SMALL_STEP = 1_000_000


class NetworkLearner(Learner):
    """Building one draws the network's first weights from torch's generator.

    Attributes:
        edge_features: Their encoding, or None if the network does not ask for them. It may have no width.
        trainable: What holds all the weights: the `network`, or a module round it.
        device: Where those are. Between calls it is the host.
    """

    _task_on_one_graph: ClassVar[str] = "node"
    device = torch.device("cpu")

    def __init__(
        self,
        model: str,
        task: str,
        settings: Mapping[str, Any],
        targets: TargetEncoding,
        features: FeatureEncoding,
        wiring: Wiring,
        edge_features: FeatureEncoding | None = None,
    ) -> None:
        super().__init__(model, task, settings, targets)
        self.features, self.wiring, self.edge_features = features, wiring, edge_features
        layout = Layout(
            task, features.width, 0, max(len(wiring.directions), 1), features.sparse,
            edge_features.width if edge_features else 0,
        )  # fmt: skip
        self.objective, self.network, self.trainable = self._build(registry.find(model, task).load(), layout)
        self.trainable.float().eval()

    def _build(self, kind: type[Network], layout: Layout) -> tuple[Objective, Network, Trainable]:
        objective = objective_for(self.targets)
        network = kind(layout._replace(outputs=objective.outputs), self.settings)
        return objective, network, network

    @classmethod
    def resolve(cls, model: str, task: str, preset: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return resolve(model, registry.find(model, task).load(), task, preset, chosen)

    @classmethod
    def fit(cls, model: str, settings: Mapping[str, Any], problem: Problem) -> tuple[Self, Outcome]:
        with seeded(problem.seed, problem.device), memory_errors():
            learner = cls._untrained(model, settings, problem)
            ignored = learner._ignored(problem.data)
            if learner.edge_features:  # its notes say what it left out, and why
                notes = announce(model, learner.features.notes + learner.edge_features.notes, [])
            else:
                notes = announce(model, learner.features.notes, ignored)
            history, best = learner._move(problem.device)._train(problem)
            learner._move("cpu")
        scores = {"validation": best.validation_score, "best_epoch": best.number, "epochs": len(history)}
        return learner, Outcome(history, scores, notes, ignored)

    def on(self, device: str) -> Self:
        if torch.device(device) == self.device:
            return self
        moved = copy.copy(self)
        moved.network, moved.trainable = copy.deepcopy((self.network, self.trainable))
        return moved._move(device)

    def _move(self, device: str) -> Self:
        self.device = torch.device(device)
        self.trainable.to(self.device)
        return self

    @classmethod
    def _untrained(cls, model: str, settings: Mapping[str, Any], problem: Problem) -> Self:
        """A learner whose encodings have seen no row that is held out."""
        data, training = problem.data, problem.training
        if isinstance(data, GraphSet):
            task, graph = "graph", data.graph
            nodes = ranges(data.offsets[training.rows], data.offsets[training.rows + 1])
        else:
            task, graph = cls._task_on_one_graph, data
            nodes = np.delete(np.arange(data.num_nodes), problem.held_out)
        network = registry.find(model, task).load()
        features = FeatureEncoding.fit(graph, nodes, normalize_rows=settings["normalize_features"])
        wiring = Wiring.fit(
            graph, nodes, settings["direction"] if network.uses_edges else None, network.uses_weights
        )
        edge_features = None
        if network.uses_edges and settings.get("edge_features"):
            edge_features = FeatureEncoding.fit_edges(graph, nodes, weights=not network.uses_weights)
        return cls(model, task, settings, problem.targets, features, wiring, edge_features)

    def _ignored(self, data: Graph | GraphSet) -> list[str]:
        graph = data.graph if isinstance(data, GraphSet) else data
        used = self.edge_features.columns if self.edge_features else []
        unused = [f"edge column {name!r}" for name in graph.edge_columns if name not in used]
        if graph.weights is not None and not self.needs.weights:
            unused.insert(0, "edge weights")
        return unused

    @torch.enable_grad()
    def _train(self, problem: Problem) -> tuple[list[Epoch], Epoch]:
        data, metric = problem.data, problem.metric
        schedule, batches = self._course(problem)
        nodes: float = data.graph.num_nodes if isinstance(data, GraphSet) else data.num_nodes
        if isinstance(data, GraphSet):
            nodes *= min(1, (self.settings["batch_size"] or len(data)) / len(data))
        small = nodes * self.settings["hidden"] < _SMALL_STEP and dense.AVAILABLE
        with (
            only_kernels_threaded() if small else nullcontext(),
            progress_bar(self.model, self.settings["epochs"], metric.name, problem.verbose) as show,
        ):
            return train(
                self.trainable, schedule, self.objective, metric,
                validator(batches, self.objective, metric, problem.validation),
                report=lambda epoch: show(f"loss {epoch.loss:.4f}", epoch.validation_score),
            )  # fmt: skip

    def _course(self, problem: Problem) -> tuple[Schedule, Callable[[np.ndarray], Iterable[Any]]]:
        """What to train on, and the way from validation rows to their batches."""
        batcher, (rows, targets) = self._batcher(problem.data), problem.training
        goal = self.objective.goal(targets).to(self.device)
        schedule = shuffled(batcher, rows, goal, self.settings["batch_size"])
        return schedule, batcher.batches

    def predict(self, data: Graph | GraphSet, rows: np.ndarray | None = None) -> np.ndarray:
        if rows is None:
            rows = np.arange(len(data) if isinstance(data, GraphSet) else data.num_nodes)
        outputs = infer(self.network, self._batcher(data).batches(rows)).cpu()
        if not (finite := outputs.isfinite().all(1).numpy()).all():
            raise DataError("the model's output overflows on these inputs", row=int(rows[finite.argmin()]))
        return self.objective.predict(outputs)

    def _batcher(self, data: Graph | GraphSet) -> Batcher:
        graph, offsets = (data.graph, data.offsets) if isinstance(data, GraphSet) else (data, None)
        return self._batcher_of(self.wiring.conform(graph), offsets)

    def _batcher_of(
        self, graph: Graph, offsets: np.ndarray | None = None, features: ops.Features | None = None
    ) -> Batcher:
        """For a graph that the wiring has passed. Its `features` are encoded, unless they are given."""
        hops = self.settings["layers"] if self.wiring.directions else 0
        self.network.meet(graph)
        if features is None:
            features = as_features(self.features.transform(graph), self.device)
        directions = [self.network.wire(side).to(self.device) for side in self.wiring.adjacencies(graph)]
        whole_graph = self.network.whole_graph or self.network.takes_edge_index
        return Batcher(features, directions, hops, offsets, whole_graph, self._edge_attr(graph))

    def _edge_attr(self, graph: Graph) -> np.ndarray | None:
        if not self.edge_features or not self.edge_features.width:
            return None
        entries, width = len(graph.indices), self.edge_features.width
        what = f"{width:,} features for each of {entries:,} edge ends"
        check_memory(8 * entries * width, what, "leave out the edge columns with many categories")
        return to_dense(self.edge_features.transform(graph))

    @property
    def needs(self) -> Needs:
        weighted, features = self.wiring.weight_unit is not None, self.features
        weighted |= self.edge_features is not None and self.edge_features.needs_weights
        return Needs(self.wiring.directed, weighted, features.columns, features.categorical_columns)

    @property
    def rounds(self) -> int | None:
        rounds = self.network.rounds()
        return None if rounds is None else rounds + isinstance(self.features.blocks[0], Degrees)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        description: dict[str, Any] = {"features": self.features.to_dict(), "wiring": self.wiring._asdict()}
        if self.model not in registry.MODELS:  # for messages only: nothing is imported on a file's word
            description["registered_class"] = type(self.network).__name__
        if self.edge_features and self.edge_features.width:
            description["edge_features"] = self.edge_features.to_dict()
        return description, {name: tensor.numpy() for name, tensor in self.trainable.state_dict().items()}

    @classmethod
    def from_stored(
        cls, header: dict[str, Any], arrays: dict[str, np.ndarray], targets: TargetEncoding
    ) -> Self:
        features, wiring = FeatureEncoding.from_dict(header["features"]), Wiring(**header["wiring"])
        edges = FeatureEncoding.from_dict(header["edge_features"]) if "edge_features" in header else None
        with seeded(0):
            learner = cls(
                header["model"], header["task"], header["settings"], targets, features, wiring, edges
            )
        learner.trainable.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return learner
