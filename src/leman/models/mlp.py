"""The baseline that sees no edges."""

from torch.nn import Module

from leman.models.network import Network
from leman.nn import Linear


class MLP(Network):
    """A perceptron on each node's features. If it does as well as the others, the edges do not help."""

    uses_edges = False

    def layer(self, inputs: int, outputs: int) -> Module:
        return Linear(inputs, outputs)
