"""The graph isomorphism network of Xu et al. (2019)."""

from typing import Any, ClassVar

from torch.nn import Identity, LayerNorm, Module, ReLU, Sequential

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
        if self.layout.task == "node":
            steps = [Linear(inputs, hidden), LayerNorm(hidden), ReLU(), Linear(hidden, outputs)]
        else:
            steps = [BatchNormReLU(hidden, inputs), BatchNormReLU(outputs, hidden)]
        return GINConv(Sequential(*steps), train_eps=self.settings["train_eps"])

    def activation(self) -> Module:
        return Identity()  # the perceptron ends in one
