"""The spectral network of Bruna, Zaremba, Szlam & LeCun (2014)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import Module

from leman import ops, wl
from leman.errors import DataError
from leman.graph import Graph
from leman.io.wording import count
from leman.learning.settings import whole
from leman.models.network import Batch, Layout, Network
from leman.nn.spectral_conv import SpectralConv
from leman.ops.spectrum import Spectrum, spectrum


class Spectral(Network):
    """Layers of `SpectralConv`. With `skip`, each also has weights of its own for a node's own state.

    The filters are fitted to one graph's eigenvalues, so it refuses any other graph. It knows its own by a
    hash and by those eigenvalues, neither of which depends on the nodes' order, names or features. As an
    encoder of links it is trained on ever other edges, and so takes any graph.
    """

    uses_weights = True
    whole_graph = True
    own_settings: ClassVar[dict[str, Any]] = {"frequencies": 128, "coefficients": 2, "skip": True}
    rules: ClassVar[dict[str, Any]] = {"frequencies": whole(1), "coefficients": whole(1)}
    presets: ClassVar[dict[str, Any]] = {
        "default": {"node": {"weight_decay": 1e-3}},
        # The paper classifies images, not nodes, so it fixes the layer and not the training.
        "paper": {"node": {"coefficients": 4, "skip": False}},
    }

    graph_hash: Tensor
    graph_size: Tensor
    graph_spectrum: Tensor

    def __init__(self, layout: Layout, settings: Mapping[str, Any]) -> None:
        # Both directions of a graph have the same eigenvectors.
        super().__init__(layout._replace(directions=1), settings)
        # All three are zeros until the training graph fills them.
        self.register_buffer("graph_hash", torch.zeros(16, dtype=torch.uint8))
        self.register_buffer("graph_size", torch.zeros(2, dtype=torch.int64))
        self.register_buffer("graph_spectrum", torch.zeros(4))
        self._accepted: Spectrum | None = None  # holding it spares the next prediction the solver

    def rounds(self) -> None:
        return None

    def layer(self, inputs: int, outputs: int) -> Module:
        settings = self.settings
        return SpectralConv(
            inputs, outputs, settings["frequencies"], settings["coefficients"], settings["skip"]
        )

    def meet(self, graph: Graph) -> None:
        if not graph.num_nodes or self.layout.graph_varies:
            return
        text = wl.graph_hash(Graph(graph.indptr, graph.indices, graph.directed))
        found = torch.tensor(list(bytes.fromhex(text)), dtype=torch.uint8)
        size = [graph.num_nodes, graph.num_edges]
        if not self.graph_size.any():
            self.graph_hash.copy_(found)
            self.graph_size.copy_(torch.tensor(size))
        elif size != self.graph_size.tolist():
            raise self._refusal(f"has {_size(*size)}")
        elif not torch.equal(found, self.graph_hash.cpu()):
            raise self._refusal("has other edges or self-loops")

    def wire(self, adjacency: ops.Adjacency) -> ops.Adjacency:
        if adjacency.shape[0] and not self.layout.graph_varies:
            found = spectrum(adjacency, self.settings["frequencies"], self.graph_spectrum.dtype)
            if found is not self._accepted:
                self._accept(found)
        return adjacency

    def forward(self, batch: Batch) -> Tensor:
        return super().forward(batch._replace(blocks=[batch.blocks[0][:1]] * len(batch.blocks)))

    def _accept(self, found: Spectrum) -> None:
        """Eigenvalues notice what the hash cannot: other weights, or another regular graph of one size."""
        counts = found.values.new_tensor([found.null.shape[0], len(found.values)])
        summary = torch.cat([counts, torch.stack([found.values.sum(), found.values.square().sum()])])
        if not self.graph_spectrum.any():
            self.graph_spectrum.copy_(summary)
        elif not torch.allclose(summary, self.graph_spectrum.cpu(), rtol=1e-5, atol=1e-9):
            raise self._refusal("has other edges or weights")
        self._accepted = found

    def _refusal(self, difference: str) -> DataError:
        return DataError(
            f"a spectral model works only on the graph that it was trained on, of "
            f"{_size(*self.graph_size.tolist())}, and this one {difference}. "
            "Train it again, or use cheb, which carries over to other graphs",
            "edges",
        )


def _size(nodes: int, edges: int) -> str:
    return f"{count(nodes, 'node')} and {count(edges, 'edge')}"
