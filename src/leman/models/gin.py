"""The graph isomorphism network of Xu et al. (2019)."""

from typing import Any, ClassVar

from torch import Tensor
from torch.nn import Identity, LayerNorm, Module, ReLU, Sequential

from leman import ops
from leman.models.network import Network
from leman.nn import BatchNormReLU, GINConv, GINEConv, Linear

_PAPER: dict[str, Any] = {
    "hidden": 64,
    "layers": 4,
    "dropout": 0.5,
    "learning_rate": 0.01,
    "weight_decay": 0.0,
    "average": 0,
}
_PAPER |= {"epochs": 350, "patience": None, "halve_every": 50, "edge_features": False}


class GIN(Network):
    """Layers of `GINConv`, each with a perceptron of two layers. `train_eps` learns a node's own weight.

    If there are edge features, the layers are `GINEConv` (Hu et al. 2020).
    """

    own_settings: ClassVar[dict[str, Any]] = {"train_eps": False, "edge_features": True}
    presets: ClassVar[dict[str, Any]] = {
        "default": {},
        "paper": {"node": _PAPER, "graph": _PAPER | {"batch_size": 128, "head": "linear"}},
    }
    for_molecules: ClassVar[dict[str, Any]] = {"layers": 3, "dropout": 0.2, "patience": 20}

    def layer_at(self, depth: int, inputs: int, outputs: int) -> Module:
        hidden, train_eps = self.settings["hidden"], self.settings["train_eps"]
        if not self.layout.edge_inputs:
            return GINConv(self._perceptron(inputs, outputs), train_eps=train_eps)
        perceptron = self._perceptron(hidden, outputs)
        conv = GINEConv(perceptron, train_eps=train_eps, edge_dim=self.layout.edge_inputs)
        return conv if depth else _Embedded(Linear(inputs, hidden), conv)

    def _perceptron(self, inputs: int, outputs: int) -> Module:
        hidden = self.settings["hidden"]
        # Sums grow with degree, so they are normalised: for nodes one by one, since the nodes that a step
        # computes are no fair sample of the graph.
        if self.layout.task == "node":
            steps = [Linear(inputs, hidden), LayerNorm(hidden), ReLU(), Linear(hidden, outputs)]
        else:
            steps = [BatchNormReLU(hidden, inputs), BatchNormReLU(outputs, hidden)]
        return Sequential(*steps)

    def activation(self) -> Module:
        return Identity()  # the perceptron ends in one


class _Embedded(Module):
    """Edges are added to the states, which must not be a single column, nor thousands of sparse ones."""

    def __init__(self, embed: Linear, conv: GINEConv) -> None:
        super().__init__()
        self.embed, self.conv = embed, conv

    def forward(self, x: ops.Features, adjacency: ops.Adjacency, edge_attr: Tensor) -> Tensor:
        return self.conv(self.embed(x), adjacency, edge_attr)
