"""GraLSP, of Jin, Song & Shi (2020), trained on labels."""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, ModuleList, Sequential

from leman import ops, walks
from leman.learning.settings import Rule, whole
from leman.models.network import Batch, Layout, Network
from leman.nn import BatchNormReLU, GCNConv, GraLSPConv, Linear, PatternVectors, SampledWalks
from leman.nn.sampled_walks import Visits, walker_of
from leman.ops.transfers import send
from leman.walks.anonymous import check_tables

_PAPER: dict[str, Any] = {"returns": False, "neighbours": False, "project": False, "layers": 2, "hidden": 100}


class GraLSP(Network):
    """Layers of `GraLSPConv` that share their walks and pattern vectors.

    Each training step draws fresh walks, so that the network cannot memorise their noise. Predictions always
    use the same ones, which depend on nothing but a node's own graph.

    With `returns`, the first layer also learns how often a node's walks come back to where they have been.
    With `neighbours`, each layer also hears all of a node's neighbours, which is exact and knows direction.
    """

    uses_weights = True
    whole_graph = True
    own_settings: ClassVar[dict[str, Any]] = {
        "walk_length": 8, "walks_per_node": 100, "samples": 20, "pattern_width": 30, "radius": True,
        "attention": True, "amplification": True, "project": True, "returns": True, "neighbours": True,
    }  # fmt: skip
    rules: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(("walks_per_node", "samples", "pattern_width"), whole(1)),
        "walk_length": whole(2),
        "direction": Rule("both, since walks ignore direction", lambda value: value == "both"),
    }
    presets: ClassVar[dict[str, Any]] = {
        "default": {"graph": {"layers": 3, "samples": 10, "walks_per_node": 50}},
        "paper": {"node": _PAPER, "graph": _PAPER | {"samples": 20}},
    }

    def rounds(self) -> None:
        return None

    def build(self) -> None:
        layout, settings = self.layout, self.settings
        hidden, depth, length = settings["hidden"], settings["layers"], settings["walk_length"]
        patterns = PatternVectors(length, settings["pattern_width"])
        widths = [layout.inputs, *[hidden] * (depth - 1), layout.outputs if layout.task == "node" else hidden]
        self.layers = ModuleList(
            _Layer(inputs, outputs, patterns, layout, settings) for inputs, outputs in pairwise(widths)
        )
        if settings["project"]:
            self._store_by_feature(self.layers[0])
        self.returns = None
        if settings["returns"] and length > 2:
            self.returns = Linear(_returns_table(length).shape[1], widths[1], bias=False)
        if layout.task == "graph":
            self.norms = ModuleList(self.activation() for _ in range(depth))
            self._build_head(layout.inputs + depth * hidden)

    def activation(self) -> Module:
        hidden = self.settings["hidden"]
        more = [BatchNormReLU(hidden, hidden)] if self.settings["neighbours"] else []
        return Sequential(BatchNormReLU(hidden), *more)

    def wire(self, adjacency: ops.Adjacency) -> ops.Adjacency:
        # A compiled network cannot sample, so it finds its walks waiting.
        if self.layout.task == "node" and not self.layout.graph_varies:
            self._walks(adjacency, None, fresh=False)
        return adjacency

    def forward(self, batch: Batch) -> Tensor:
        directions, offsets = (
            batch.blocks[0],
            None if batch.pool is None else batch.pool.pattern.on_host().indptr,
        )
        found = self._walks(directions[0], offsets, fresh=self.training)
        # The frame hands each layer its block, which here has the walks beside the graph.
        blocks: Any = [(directions, *found)] * len(self.layers)
        return super().forward(batch._replace(blocks=blocks))

    def _step(self, layer: Any, x: ops.Features, batch: Batch, depth: int) -> Tensor:
        directions, visits, returns = batch.blocks[depth]
        out = layer(x, directions, visits)
        return out if depth or self.returns is None else ops.linear(returns, self.returns.weight, out)

    def _walks(
        self, graph: ops.Adjacency, offsets: Tensor | None, fresh: bool
    ) -> tuple[Visits, Tensor | None]:
        settings, length = self.settings, self.settings["walk_length"]

        def draw(seed: int) -> tuple[Visits, Tensor | None]:
            walker = walker_of(graph, offsets)
            sampled = SampledWalks.sample(walker, length, settings["samples"], seed)
            visits = sampled.visits(settings["radius"], graph.device)
            if self.returns is None:
                return visits, None
            shares = walks.distribution(walker, length, settings["walks_per_node"], seed)
            return visits, send(np.sqrt(shares @ _returns_table(length)), graph.device).to(
                self.returns.weight
            )

        if fresh:
            return draw(int(torch.randint(1, 2**62, ())))
        key = "gralsp", length, settings["samples"], settings["walks_per_node"], settings["radius"]
        return graph.derived((*key, self.returns is None), lambda: draw(0))


@cache
def _returns_table(length: int) -> np.ndarray:
    """Patterns × pairs of positions: 1 where both hold one node, as the first and fourth do in a triangle."""
    check_tables(length, 4 * length**2)
    table, (earlier, later) = walks.patterns(length), np.triu_indices(length, 2)
    return np.ascontiguousarray(table[:, earlier] == table[:, later], np.float32)


class _Layer(Module):
    """`GraLSPConv`, and the neighbours in each direction: as in GCN for nodes, and summed for graphs."""

    def __init__(
        self, inputs: int, outputs: int, patterns: PatternVectors, layout: Layout, settings: Mapping[str, Any]
    ) -> None:
        super().__init__()
        switches = {name: settings[name] for name in ("radius", "attention", "amplification", "project")}
        self.conv = GraLSPConv(inputs, outputs, patterns, **switches)
        scaled = layout.task == "node"
        self.neighbours = ModuleList(
            GCNConv(inputs, outputs, add_self_loops=scaled, normalize=scaled, bias=False)
            for _ in range(layout.directions * settings["neighbours"])
        )

    def forward(self, x: ops.Features, directions: tuple[ops.Adjacency, ...], visits: Visits) -> Tensor:
        heard = (conv(x, graph) for conv, graph in zip(self.neighbours, directions, strict=False))
        return sum(heard, self.conv(x, visits))
