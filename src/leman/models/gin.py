"""The graph isomorphism network of Xu et al. (2019)."""

from typing import Any, ClassVar

from torch.nn import LayerNorm, Module, ReLU, Sequential

from leman.models.network import Network
from leman.nn import BatchNormReLU, GINConv, Linear

_PAPER: dict[str, Any] = {
    "hidden": 64,
    "layers": 4,
    "dropout": 0.5,
    "learning_rate": 0.01,
    "weight_decay": 0.0,
    "average": 0,
}
_PAPER |= {"epochs": 350, "patience": None, "halve_every": 50}


class GIN(Network):
    """Layers of `GINConv`, each with a perceptron of two layers. `train_eps` learns a node's own weight."""

    own_settings: ClassVar[dict[str, Any]] = {"train_eps": False}
    presets: ClassVar[dict[str, Any]] = {
        "default": {},
        "paper": {"node": _PAPER, "graph": _PAPER | {"batch_size": 128, "head": "linear"}},
    }

    def layer(self, inputs: int, outputs: int) -> Module:
        hidden = self.settings["hidden"]
        # Sums grow with degree, so they are normalised: for nodes one by one, since the nodes that a step
        # computes are no fair sample of the graph.
        between = [BatchNormReLU(hidden)] if self.layout.task == "graph" else [LayerNorm(hidden), ReLU()]
        perceptron = Sequential(Linear(inputs, hidden), *between, Linear(hidden, outputs))
        return GINConv(perceptron, train_eps=self.settings["train_eps"])
