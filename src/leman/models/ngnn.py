"""The nested network of Zhang & Li (2021)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import Identity, Module, ModuleList, Parameter

from leman import ops, registry
from leman.errors import LemanError
from leman.learning.settings import Rule, one_of, whole
from leman.models.gin import GIN
from leman.models.network import Batch, Layout, Network
from leman.nn import BatchNormReLU, Linear
from leman.ops.local import subgraphs
from leman.structure.rooted import checked_radii

# About how many tensors of states each inner layer keeps for the backward pass.
_STATES_PER_LAYER = 6
_PAPER: dict[str, Any] = {"radius": 3, "inner_layers": 4, "inner_pooling": "mean", "layers": 1}


def _inner(name: Any) -> type[Network]:
    def nests(model: registry.Model) -> bool:
        return model.is_network and "graph" in model.tasks and model.name not in ("ngnn", "gralsp", "mlp")

    if name not in (choices := [model.name for model in registry.available().values() if nests(model)]):
        raise LemanError(f"inner must be one of {', '.join(choices)}, not {name!r}")
    return registry.find(name, "graph").load()


class NGNN(GIN):
    """The model `inner` reads each node's rooted subgraph as it would a graph, and gives the root's state.

    That is the first of the `layers`. The others are GIN's, on the whole graph, which see further than a
    subgraph does. The inner model's own settings are this one's too.
    """

    whole_graph = True
    own_settings: ClassVar[dict[str, Any]] = {
        "inner": "gin", "radius": 2, "inner_layers": 3, "inner_pooling": "sum", "resistance": False,
        "train_eps": False, "edge_features": True,
    }  # fmt: skip
    rules: ClassVar[dict[str, Any]] = {
        "radius": Rule("a whole number, or several", lambda value: bool(checked_radii(value))),
        "inner_layers": whole(1),
        "inner_pooling": one_of("sum", "mean", "max"),
    }
    presets: ClassVar[dict[str, Any]] = {
        "default": {
            "node": {"radius": 1, "inner_layers": 2},
            "graph": {"layers": 3, "dropout": 0.1, "halve_every": 20, "freeze_norms": 60},
        },
        "paper": {
            "node": _PAPER,
            "graph": _PAPER | {"pooling": "mean", "halve_every": None, "freeze_norms": None},
        },
    }

    @classmethod
    def borrowed(cls, chosen: Mapping[str, Any]) -> tuple[Mapping[str, Any], Mapping[str, Rule]]:
        inner = _inner(chosen.get("inner", cls.own_settings["inner"]))
        return {**inner.own_settings, **inner.presets.get("default", {}).get("graph", {})}, inner.rules

    def rounds(self) -> None:
        return None

    def build(self) -> None:
        super().build()
        layout, settings, hidden = self.layout, self.settings, self.settings["hidden"]
        self.embed = Linear(layout.inputs, hidden, weight_initializer="glorot")
        self._store_by_feature(self.embed)
        self.nests = ModuleList(
            _Nest(radius, layout, settings) for radius in checked_radii(settings["radius"])
        )
        self.join = BatchNormReLU(hidden, (1 + len(self.nests)) * hidden)
        ends_here = layout.task == "node" and settings["layers"] == 1
        self.out = Linear(hidden, layout.outputs) if ends_here else Identity()

    def layer_at(self, depth: int, inputs: int, outputs: int) -> Module:
        return super().layer_at(depth, inputs, outputs) if depth else Identity()

    def decayed_parameters(self) -> list[Parameter]:
        return list((self.embed if self.settings["decay"] == "first" else self).parameters())

    def _step(self, layer: Any, x: ops.Features, batch: Batch, depth: int) -> Tensor:
        if depth:
            return super()._step(layer, x, batch, depth)
        state, edge_attr = self.embed(x), batch.edges[0][0] if batch.edges else None
        roots = [nest(state, batch.blocks[0][0], edge_attr) for nest in self.nests]
        return self.out(self.join(torch.cat([state, *roots], 1)))


class _Nest(Module):
    """The inner network for one radius."""

    def __init__(self, radius: int, layout: Layout, settings: Mapping[str, Any]) -> None:
        super().__init__()
        kind, hidden, self.radius = _inner(settings["inner"]), settings["hidden"], radius
        edge_inputs = layout.edge_inputs if "edge_features" in kind.own_settings else 0
        inside = {"layers": settings["inner_layers"], "pooling": settings["inner_pooling"]}
        self.network = kind(
            Layout("graph", hidden, hidden, layout.directions, edge_inputs=edge_inputs),
            {**settings, **inside, "dropout": 0.0, "head": "linear"},
        )
        self.distances = Parameter(torch.randn(radius + 1, hidden))
        self.resistance = Linear(1, hidden, bias=False) if settings["resistance"] else None

    def forward(self, state: Tensor, adjacency: ops.Adjacency, edge_attr: Tensor | None) -> Tensor:
        network, depth = self.network, self.network.settings["layers"]
        copy_bytes = _STATES_PER_LAYER * depth * state.shape[1] * state.element_size()
        both_ways = network.layout.directions > 1
        rooted = subgraphs(adjacency, self.radius, both_ways, self.resistance is not None, copy_bytes)
        x = ops.spmm(rooted.inputs, torch.cat([state, self.distances]))
        if self.resistance is not None and rooted.resistances is not None:
            x = x + self.resistance(rooted.resistances.to(x.dtype))
        # A transpose's edge order is that of the original's entries, so both directions share their features.
        sides = rooted.adjacency, *([rooted.adjacency.transpose()] if both_ways else [])
        blocks, edges = tuple(map(network.wire, sides)), None
        if edge_attr is not None and network.layout.edge_inputs:
            edges = [(edge_attr.index_select(0, rooted.edges),) * len(blocks)] * depth
        return network(Batch(x, [blocks] * depth, rooted.pool, edges=edges))
