"""Any network for nodes, with a decoder that scores pairs of them."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.functional import linear

from leman import ops
from leman.graph import Graph
from leman.graph.arrays import index_dtype, offsets_of
from leman.models.network import Batch, Network
from leman.ops.polynomial import polynomial
from leman.ops.transfers import send
from leman.structure import Neighbourhoods
from leman.structure.paths import IN, OUT
from leman.wl.color import number
from leman.wl.labelled import labelled_graph
from leman.wl.rounds import history

_DECODER_WIDTH = 32
# Rounds of 1-WL, after which few nodes of a real graph share a colour.
_ROUNDS = 4


class Scene(NamedTuple):
    """A graph as a `LinkNetwork` sees it.

    Attributes:
        nodes: The encoder's input, for all nodes.
        neighbours: Who is linked with whom, either way.
        degrees: Each node's number of neighbours, or of those that point at it and that it points at.
        places: Unit vectors that are alike for nodes near each other. They have no width without `diffusion`.
    """

    nodes: Batch
    neighbours: ops.Adjacency
    degrees: Tensor
    places: Tensor

    @classmethod
    def of(cls, nodes: Batch, around: Neighbourhoods, diffusion: int) -> "Scene":
        size, degrees = len(around.degrees), [around.degrees]
        if around.directed:
            totals = (offsets_of(around.ways & way > 0) for way in (IN, OUT))
            degrees = [np.diff(total[around.indptr]) for total in totals]
        plain = Graph.unchecked(
            indptr=around.indptr.astype(index_dtype(len(around.indices))), indices=around.indices.copy()
        )
        device = nodes.x.device
        neighbours = ops.Adjacency.from_graph(plain).to(device)
        places = _places(plain, neighbours, diffusion) if diffusion else torch.zeros(size, 0, device=device)
        return cls(nodes, neighbours, send(np.stack(degrees, axis=1, dtype=np.float32), device), places)


def _places(graph: Graph, neighbours: ops.Adjacency, steps: int) -> Tensor:
    """Random signs, spread over the graph, so that a dot product estimates how much two nodes' walks overlap.

    The signs are the bits of a node's colour. So they need no training, and ignore the nodes' order and ids.
    """
    *_, colors = history(labelled_graph(graph), _ROUNDS)
    x = send(np.unpackbits(colors.astype("<u8").view(np.uint8), axis=1), neighbours.device).float().sub_(0.5)
    x *= send(~_placeless(graph, colors), x.device)[:, None]
    matrix, own = ops.normalize(neighbours, 1.0, x.dtype)
    for _ in range(steps):
        x = ops.spmm(matrix, x, own=own)
    return _unit(x)


def _placeless(graph: Graph, colors: np.ndarray) -> np.ndarray:
    """The nodes that are isolated, or look like a node of another component, and so would seem near it."""
    _, components = connected_components(graph.to_scipy(), directed=False)
    numbers, firsts = number(colors)
    shared = np.bincount(numbers, components != components[firsts[numbers]]) > 0
    return shared[numbers] | (np.diff(graph.indptr) == 0)


def _unit(x: Tensor) -> Tensor:
    return x * (x.square().sum(1, keepdim=True) + 1e-10).rsqrt()


class PairBatch(NamedTuple):
    """Pairs of nodes in a scene.

    Attributes:
        pairs: Sources and destinations, of shape (pairs, 2).
        joined: The positions of those that a short path joins.
        paths: For these, the `Neighbourhoods.between` them.
    """

    scene: Scene
    pairs: Tensor
    joined: Tensor
    paths: Tensor


def pairs_on(
    device: torch.device, pairs: np.ndarray, around: Neighbourhoods | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The last three fields of a `PairBatch`. Without `around`, no pair counts as joined."""
    paths = around.between(pairs) if around else np.zeros((len(pairs), 0))
    joined = np.flatnonzero(paths.any(1))
    return send(pairs, device), send(joined, device), send(paths[joined], device)


class Ends(NamedTuple):
    """All that the decoder needs of each node."""

    sources: Tensor
    destinations: Tensor
    offsets: Tensor
    log_degrees: Tensor
    places: Tensor


class LinkNetwork(Module):
    """The encoder's vectors are smoothed over the graph and cut to unit length, and a pair's are multiplied.

    So are their places, and each end adds a term for its degree. A perceptron corrects the logit of a pair
    that a short path joins, and no other. So a search among all pairs is a matrix product and a sparse term.

    Attributes:
        log_reciprocity: The logarithm of the share of directed training edges whose reverse is one too.
    """

    log_reciprocity: Tensor

    def __init__(self, encoder: Network, directed: bool) -> None:
        super().__init__()
        self.encoder, self.settings, self.directed = encoder, encoder.settings, directed
        width, sides = encoder.layout.outputs, 1 + directed
        self.hops = Parameter(torch.ones(self.settings["propagation"] + 1))
        self.log_scale = Parameter(torch.tensor(1.0))
        self.log_place_scale = Parameter(torch.tensor(1.0))
        self.mixing = Parameter(torch.zeros(width, width) if directed else torch.zeros(width))
        if self.settings["structure"]:
            self.by_degree = _Perceptron(2 * sides, sides)
            clues = len(Neighbourhoods.kinds_for(directed)) + 2 * sides
            self.whitening, self.by_paths = _Whitening(clues), _Perceptron(clues + 1, 1)
        self.offset = Parameter(torch.tensor(-1.0))
        self.register_buffer("log_reciprocity", torch.zeros(()))

    def calibrate(self, batch: PairBatch, mutual: int, links: int) -> None:
        """Set what is counted and not learned, from a training step's pairs and the training graph's links.

        Args:
            mutual: How many of the `links` have an edge each way. Training hides both, so it cannot tell.
        """
        if self.directed:
            self.log_reciprocity.fill_(math.log((2 * mutual + 1) / (links + mutual + 1)))
        if self.settings["structure"]:
            self.whitening.fit(
                self._clues(batch.scene.degrees.log1p(), batch.pairs[batch.joined], batch.paths)
            )

    def forward(self, batch: PairBatch) -> Tensor:
        return self.decode(self.encode(batch.scene), batch.pairs, batch.joined, batch.paths)[:, None]

    def encode(self, scene: Scene) -> Ends:
        vectors = _unit(self._smoothed(_unit(self.encoder(scene.nodes)), scene.neighbours))
        mixed = vectors + (ops.linear(vectors, self.mixing) if self.directed else vectors * self.mixing)
        log_degrees = scene.degrees.log1p()
        offsets = self.offset.expand(len(vectors), 2)
        if self.settings["structure"]:
            offsets = offsets + self.by_degree(torch.cat([log_degrees, (scene.degrees + 1).reciprocal()], 1))
        return Ends(mixed * self.log_scale.exp(), vectors, offsets, log_degrees, scene.places)

    def decode(self, ends: Ends, pairs: Tensor, joined: Tensor, paths: Tensor) -> Tensor:
        """The pairs' logits, in the precision of the `ends`."""
        chosen = ops.Adjacency.from_edge_index(pairs.T, len(ends.sources))
        products = ops.sddmm(chosen, ends.destinations, ends.sources)
        if self.settings["diffusion"]:
            products = products + self.log_place_scale.exp() * ops.sddmm(chosen, ends.places, ends.places)
        logits = products + ends.offsets[:, 0].index_select(0, pairs[:, 0])
        logits = logits + ends.offsets[:, 1].index_select(0, pairs[:, 1])
        if not self.settings["structure"]:
            return logits
        added = self.correction(ends, pairs[joined], paths, logits.index_select(0, joined))
        return logits.index_add(0, joined, added)

    def factors(self, ends: Ends) -> tuple[Tensor, Tensor]:
        """Rows for sources and for destinations, whose product is the logit before its `correction`."""
        ones, weighted = ends.offsets.new_ones(len(ends.offsets), 1), ends.places * self.log_place_scale.exp()
        return (
            torch.cat([ends.sources, weighted, ends.offsets[:, :1], ones], 1),
            torch.cat([ends.destinations, ends.places, ones, ends.offsets[:, 1:]], 1),
        )

    def correction(self, ends: Ends, pairs: Tensor, paths: Tensor, logits: Tensor) -> Tensor:
        """What the short `paths` between the pairs add to their `logits`."""
        clues = self.whitening(self._clues(ends.log_degrees, pairs, paths))
        return self.by_paths(torch.cat([clues, logits[:, None] / 4], 1))[:, 0]

    def _clues(self, log_degrees: Tensor, pairs: Tensor, paths: Tensor) -> Tensor:
        first, second = (log_degrees.index_select(0, nodes) for nodes in pairs.T)
        if not self.directed:
            first, second = first.minimum(second), first.maximum(second)
        # Weighted counts are mostly below 1, where `log1p` alone would be no logarithm.
        return torch.cat([(10 * paths.to(first.dtype)).log1p_(), first / 2, second / 2], 1)

    def decayed_parameters(self) -> list[Parameter]:
        return self.encoder.decayed_parameters()

    def _smoothed(self, x: Tensor, neighbours: ops.Adjacency) -> Tensor:
        """A polynomial in GCN's matrix, with learned coefficients."""
        return polynomial(*ops.normalize(neighbours, 1.0, x.dtype), self.hops.unbind(), x)


class _Whitening(Module):
    """Counts of paths rise together, and what tells is their small differences. This brings those out."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("matrix", torch.eye(width))

    def fit(self, x: Tensor) -> None:
        if len(x) > x.shape[1]:
            variances, axes = torch.linalg.eigh(x.double().T.cov())
            self.mean.copy_(x.mean(0))
            self.matrix.copy_(axes * (variances + 0.01).rsqrt() @ axes.T / 2)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.matrix.to(x.dtype)


class _Perceptron(Module):
    """One hidden layer. It starts at zero, and computes in the precision of its input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.hidden = torch.nn.Linear(inputs, _DECODER_WIDTH)
        self.out = Parameter(torch.zeros(outputs, _DECODER_WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias, out = (p.to(x.dtype) for p in (self.hidden.weight, self.hidden.bias, self.out))
        return linear(linear(x, weight, bias).relu_(), out)
