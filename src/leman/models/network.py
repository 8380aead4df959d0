"""The frame round a model's layers: what lies between them, the readout and the head."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module, ModuleList

from leman import ops
from leman.graph import Graph
from leman.learning.settings import Rule
from leman.models.pyg_style import call_as_in_pyg, is_pyg_layer
from leman.nn import BatchNormReLU, Linear


class Layout(NamedTuple):
    """What the data fixes about a network.

    Attributes:
        edge_inputs: The width of the edge features. It is 0 unless the setting `edge_features` is true, and
            the edges have columns or weights that vary.
        graph_varies: Whether the edges change from step to step, as they do when links are hidden.
    """

    task: str
    inputs: int
    outputs: int
    directions: int = 1
    sparse: bool = False
    edge_inputs: int = 0
    graph_varies: bool = False


class Batch(NamedTuple):
    """A network's input.

    Attributes:
        x: The features of the first layer's sources.
        blocks: For each layer, the graph that it runs on, in each direction.
        pool: For graph tasks, the matrix of graphs × their nodes.
        rows: For node tasks, the outputs to keep, if not all.
        edges: If the network takes edge features, those of each of the `blocks`, in its edge order.
    """

    x: ops.Features
    blocks: Sequence[tuple[ops.Adjacency, ...]]
    pool: ops.Adjacency | None = None
    rows: Tensor | None = None
    edges: Sequence[tuple[Tensor, ...]] | None = None


class Network(Module):
    """A stack of layers. A model says what its `layer` is, and which settings differ from the usual ones.

    For nodes, the last layer gives the outputs. For graphs, every layer's states are batch-normalised and
    pooled, and a head maps the pooled states to the outputs.

    Attributes:
        whole_graph: Whether a layer reaches further than a node's neighbours. If not, a step on a few nodes
            computes only the nodes that they depend on.
        takes_edge_index: Whether layers get dense features and PyG's `edge_index`, always of the whole graph,
            and `edge_attr` and `edge_weight` by name. It becomes true if any layer is one of PyG's.
        own_settings: Settings that only this model has, with their defaults.
        rules: The values that those may take.
        presets: For each preset and task, the settings that differ from `defaults.DEFAULTS`.
        for_molecules: The settings that overrule the default preset where the graphs are molecules.
    """

    uses_edges: ClassVar[bool] = True
    uses_weights: ClassVar[bool] = False
    whole_graph: ClassVar[bool] = False
    takes_edge_index: bool = False
    own_settings: ClassVar[Mapping[str, Any]] = {}
    rules: ClassVar[Mapping[str, Rule]] = {}
    presets: ClassVar[Mapping[str, Mapping[str, Mapping[str, Any]]]] = {"default": {}}
    for_molecules: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, layout: Layout, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.layout, self.settings = layout, settings
        self.build()
        self.takes_edge_index |= any(is_pyg_layer(type(module)) for module in self.modules())

    def build(self) -> None:
        """Create the modules. A model that is no plain stack overrides this, and `forward`."""
        layout, settings = self.layout, self.settings
        hidden, depth = settings["hidden"], settings["layers"]
        last = layout.outputs if layout.task == "node" else hidden
        widths = [layout.inputs, *[hidden] * (depth - 1), last]
        self.layers = ModuleList(
            ModuleList(self.layer_at(number, inputs, outputs) for _ in range(layout.directions))
            for number, (inputs, outputs) in enumerate(pairwise(widths))
        )
        self._store_by_feature(self.layers[0])
        if layout.task == "graph":
            self.norms = ModuleList(self.activation() for _ in range(depth))
            self._build_head(layout.inputs + depth * hidden)

    def layer(self, inputs: int, outputs: int) -> Module:
        """A module that is called as `layer(x, adjacency)`, or as `layer(x)` if the model uses no edges.

        If the layout has `edge_inputs`, the call is `layer(x, adjacency, edge_attr)`.
        """
        raise NotImplementedError

    def layer_at(self, depth: int, inputs: int, outputs: int) -> Module:
        """For a model whose layers are not all alike. `depth` counts from 0."""
        return self.layer(inputs, outputs)

    def between(self, x: Tensor) -> Tensor:
        """What lies between two layers in a network for nodes."""
        return ops.relu_dropout(x, self.settings["dropout"], self.training)

    def meet(self, graph: Graph) -> None:
        """Called with each graph before any batch of it, first with the training graph. It may refuse one."""

    def wire(self, adjacency: ops.Adjacency) -> ops.Adjacency:
        """The matrix that the layers get for a whole graph. Batches of it keep its values."""
        return adjacency

    def rounds(self) -> int | None:
        """The rounds of 1-WL that bound what it can tell apart, or None if there is no such bound."""
        return self.settings["layers"] if self.uses_edges else 0

    @classmethod
    def borrowed(cls, chosen: Mapping[str, Any]) -> tuple[Mapping[str, Any], Mapping[str, Rule]]:
        """Further settings and their rules, for a model that is built on another which the user chooses."""
        return {}, {}

    def activation(self) -> Module:
        """What follows each layer in a network for graphs."""
        return BatchNormReLU(self.settings["hidden"])

    def decayed_parameters(self) -> list[torch.nn.Parameter]:
        """Those that weight decay applies to."""
        return list((self.layers[0] if self.settings["decay"] == "first" else self).parameters())

    def forward(self, batch: Batch) -> Tensor:
        return self._for_nodes(batch) if batch.pool is None else self._for_graphs(batch, batch.pool)

    def _store_by_feature(self, first: Module) -> None:
        """A sparse product reads the `first` weights by feature, so they are stored that way round."""
        if self.layout.sparse and self.layout.task == "node":
            for linear in first.modules():
                if isinstance(linear, Linear) and linear.in_channels == self.layout.inputs:
                    linear.weight.data = linear.weight.data.T.contiguous().T

    def _build_head(self, pooled: int) -> None:
        hidden, deep = self.settings["hidden"], self.settings["head"] == "mlp"
        self.mix = BatchNormReLU(hidden, pooled) if deep else None
        self.head = Linear(hidden if deep else pooled, self.layout.outputs)

    def _apply_head(self, pooled: list[Tensor]) -> Tensor:
        state = torch.cat(pooled, 1)
        state = state if self.mix is None else self.mix(state)
        return self.head(ops.dropout(state, self.settings["dropout"], self.training))

    def _drop_inputs(self, x: Any) -> Any:
        """Dense columns are few and each may matter; sparse ones are words or tags, with many stand-ins."""
        return ops.dropout(x, self.settings["input_dropout"], self.training) if ops.is_sparse(x) else x

    def _for_nodes(self, batch: Batch) -> Tensor:
        x = self._drop_inputs(batch.x)
        for depth, layer in enumerate(self.layers):
            if depth:
                x = self.between(x)
            x = self._step(layer, x, batch, depth)
        return x if batch.rows is None else x.index_select(0, batch.rows)

    def _for_graphs(self, batch: Batch, pool: ops.Adjacency) -> Tensor:
        x, reduce = batch.x.to_dense(), self.settings["pooling"]
        pooled = [ops.spmm(pool, x, reduce)]
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            x, state = ops.pool_in_passing(pool, norm(self._step(layer, x, batch, depth)), reduce)
            pooled.append(state)
        return self._apply_head(pooled)

    def _step(self, layer: Any, x: ops.Features, batch: Batch, depth: int) -> Tensor:
        """A directed graph has a layer for each direction, so that a node can tell who points at whom."""
        if not self.uses_edges:
            return layer[0](x)
        if self.takes_edge_index:
            layer = [partial(call_as_in_pyg, conv) for conv in layer]
        edges = () if batch.edges is None else (batch.edges[depth],)
        first, *others = (conv(x, *on) for conv, *on in zip(layer, batch.blocks[depth], *edges, strict=True))
        return sum(others, first)
