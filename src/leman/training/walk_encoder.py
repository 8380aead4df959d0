"""GraLSP as its paper trains it: node vectors from walks alone, without labels."""

import copy
import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from leman import nn, ops, walks
from leman.encoding.scaling import Matrix
from leman.errors import DataError, LemanError
from leman.graph import Graph, GraphSet
from leman.learning.progress import progress_bar
from leman.limits import check_memory
from leman.ops.transfers import checks_deferred, send
from leman.training.batching import as_features
from leman.training.guards import memory_errors, seeded
from leman.training.optimizer import Adam

# `transform` holds about so many walks at a time.
_WALKS_PER_BLOCK = 2**17
# The triples of the walk loss are drawn once, from the distributions of at most so many nodes.
_TRIPLES, _NODES_FOR_TRIPLES = 2**16, 2**13
# The learning rate falls to 0 over this last share of the steps.
_COOLING = 0.5
# Reading a loss back makes the host wait for the GPU.
_STEPS_PER_REPORT = 10


class Step(NamedTuple):
    """One line of a training's history. `loss` is `node_loss` plus a share of `walk_loss`."""

    number: int
    loss: float
    node_loss: float
    walk_loss: float


class WalkEncoder:
    """Layers of `GraLSPConv` that share their pattern vectors. The last is linear, with rows of unit length.

    Each node has `walks_per_node` walks, which are made anew whenever they are needed. A step takes
    `batch_size` of them for the skip-gram loss, and computes each layer once, for the nodes that the loss
    depends on, from `samples` walks of each. `transform` uses all the walks.

    Attributes:
        history: A `Step` for each step. It is empty after loading, and if the graph has no edge to walk.
    """

    def __init__(self, inputs: int, settings: Mapping[str, Any], seed: int) -> None:
        self.inputs, self.settings, self.seed = inputs, settings, seed
        self.history: list[Step] = []
        self.widths = [inputs, *[settings["hidden"]] * (settings["layers"] - 1), settings["dimensions"]]
        switches = {name: settings[name] for name in ("radius", "attention", "amplification")}
        with seeded(seed):
            self.patterns = nn.PatternVectors(settings["walk_length"], settings["pattern_width"])
            self.layers = torch.nn.ModuleList(
                nn.GraLSPConv(before, after, self.patterns, **switches)
                for before, after in pairwise(self.widths)
            ).float()

    @classmethod
    def fit(
        cls,
        graph: Graph | GraphSet,
        x: Matrix,
        settings: Mapping[str, Any],
        seed: int = 0,
        verbose: bool = False,
        device: str = "cpu",
    ) -> Self:
        """Train on a graph whose nodes have the rows of x as their inputs."""
        with memory_errors():
            encoder = cls(x.shape[1], settings, seed)
            features, walker = encoder._features(graph, x, device), walks.Walker(graph)
            if walker.degrees.any():
                encoder.layers.to(device)
                encoder._train(walker, features, verbose)
                encoder.layers.cpu()
        return encoder

    @torch.no_grad()
    def transform(self, graph: Graph | GraphSet, x: Matrix, device: str = "cpu") -> np.ndarray:
        """A vector for each node of any graph."""
        states, walker, settings = self._features(graph, x, device), walks.Walker(graph), self.settings
        nodes, each = walker.num_nodes, settings["walks_per_node"]
        needed = 4 * nodes * (2 * settings["hidden"] + settings["dimensions"])
        check_memory(needed, f"the states of {nodes:,} nodes", "lower hidden or dimensions")
        size = max(_WALKS_PER_BLOCK // each, 1)
        for depth, layer in enumerate(copy.deepcopy(self.layers).to(device)):
            found = torch.empty(nodes, self.widths[depth + 1], dtype=torch.float32, device=device)
            for start in range(0, nodes, size):
                block = self._walks(walker, np.arange(start, min(start + size, nodes)), each, 0)
                found[start : start + size] = self._activate(layer(states, block), depth)
            states = found
        if not (finite := np.isfinite(vectors := found.numpy(force=True)).all(1)).all():
            raise DataError("the model's output overflows on these inputs", row=int(finite.argmin()))
        return vectors

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The weights. Those that the layers share occur once."""
        return {name: weight.detach().numpy().copy() for name, weight in self.layers.named_parameters()}

    @classmethod
    def from_arrays(
        cls, inputs: int, settings: Mapping[str, Any], seed: int, arrays: Mapping[str, np.ndarray]
    ) -> Self:
        """Undo `to_arrays`."""
        encoder = cls(inputs, settings, seed)
        weights = dict(encoder.layers.named_parameters())
        if {name: array.shape for name, array in arrays.items()} != {n: w.shape for n, w in weights.items()}:
            raise LemanError("the stored weights do not fit the model's settings")
        for name, weight in weights.items():
            weight.data = torch.tensor(arrays[name], dtype=torch.float32)
        return encoder

    def _features(self, graph: Graph | GraphSet, x: Matrix, device: str) -> ops.Features:
        shape = (graph.graph if isinstance(graph, GraphSet) else graph).num_nodes, self.inputs
        if x.shape != shape:
            raise LemanError(f"the inputs must have the shape {shape}, not {x.shape}")
        x = (
            np.require(x, np.float32, ["C", "W"])
            if isinstance(x, np.ndarray)
            else x.astype(np.float32, copy=False)
        )
        return as_features(x, device)

    def _walks(self, walker: walks.Walker, starts: Any, each: int, first: int) -> nn.SampledWalks:
        length = self.settings["walk_length"]
        return nn.SampledWalks.sample(walker, length, each, self.seed, starts=starts, first=first)

    def _some_walks(
        self, walker: walks.Walker, starts: Any, each: int, rng: np.random.Generator
    ) -> nn.SampledWalks:
        """A random run of each start's walks."""
        total = self.settings["walks_per_node"]
        each = min(each, total)
        return self._walks(walker, starts, each, int(rng.integers(total - each + 1)))

    def _activate(self, states: Tensor, depth: int) -> Tensor:
        return states.relu() if depth + 1 < len(self.layers) else torch.nn.functional.normalize(states)

    def _encode(self, walker: walks.Walker, x: ops.Features, nodes: Any, rng: np.random.Generator) -> Tensor:
        """The vectors of the `nodes`, from their receptive field alone."""
        blocks = []
        for depth in reversed(range(len(self.layers))):
            sampled = self._some_walks(walker, nodes, self.settings["samples"], rng)
            visits = sampled.visits(self.settings["radius"])
            if depth:  # the first layer reads its rows of x where they are
                nodes, visits = visits.renumbered()
            blocks.append(visits.to(x.device))
        for depth, (layer, visits) in enumerate(zip(self.layers, reversed(blocks), strict=True)):
            x = states = self._activate(layer(x, visits), depth)
        return states

    def _triples(self, walker: walks.Walker, nodes: np.ndarray, rng: np.random.Generator) -> Tensor:
        starts = rng.choice(nodes, min(len(nodes), _NODES_FOR_TRIPLES), replace=False)
        length, each = self.settings["walk_length"], self.settings["walks_per_node"]
        shares = walks.distribution(walker, length, each, self.seed, starts=starts)
        return nn.pattern_triples(shares, _TRIPLES, self.seed)

    @torch.enable_grad()
    def _train(self, walker: walks.Walker, x: ops.Features, verbose: bool) -> None:
        settings, rng = self.settings, np.random.default_rng(self.seed)
        steps, size = settings["steps"], settings["batch_size"]
        linked, chances = np.flatnonzero(walker.degrees), np.cumsum(walker.degrees**0.75)
        triples = self._triples(walker, linked, rng)
        weights = list(self.layers.parameters())
        optimizer = Adam(weights, settings["learning_rate"], settings.get("weight_decay", 0.0), weights)
        losses: list[Tensor] = []
        with progress_bar("gralsp", steps, "", verbose) as show, checks_deferred():
            for number in range(1, steps + 1):
                starts = rng.choice(linked, min(size, len(linked)), replace=False)
                batch = self._some_walks(walker, starts, size // len(starts), rng).nodes.flatten(0, 1).numpy()
                # Walks share a pool of negatives, which keeps the receptive field small.
                pool = chances.searchsorted(
                    rng.random(max(size, settings["negatives"])) * chances[-1], "right"
                )
                drawn = np.hstack([batch, rng.choice(pool, (len(batch), settings["negatives"]))])
                nodes, places = np.unique(drawn, return_inverse=True)
                paths, negatives = send(places.reshape(drawn.shape), x.device).hsplit([batch.shape[1]])
                vectors = self._encode(walker, x, nodes, rng)
                node_loss = nn.skip_gram_loss(vectors, paths, negatives, settings["window"])
                chosen = rng.choice(len(triples), min(4 * size, len(triples)))
                walk_loss = nn.walk_loss(self.patterns.weight, send(triples[chosen], x.device))
                loss = node_loss + settings["walk_loss"] * walk_loss
                loss.backward()
                left = (steps - number + 1) / steps
                optimizer.learning_rate = settings["learning_rate"] * min(1, left / _COOLING)
                optimizer.step()
                losses.append(torch.stack([loss, node_loss, walk_loss]).detach())
                if number == steps or not number % _STEPS_PER_REPORT:
                    self._report(losses, show)

    def _report(self, losses: list[Tensor], show: Callable[[str, float], None]) -> None:
        """Move the `losses` into the history."""
        for found in torch.stack(losses).tolist():
            self.history.append(step := Step(len(self.history) + 1, *found))
            if not math.isfinite(step.loss):
                raise LemanError(f"training diverged in step {step.number}: try a smaller learning_rate")
            show(f"loss {step.loss:.4f}", math.nan)
        losses.clear()
