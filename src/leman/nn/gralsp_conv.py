"""The GraLSP layer of Jin, Song & Shi (2020)."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from leman import ops
from leman.errors import LemanError
from leman.nn._arguments import count
from leman.nn.linear import Linear
from leman.nn.pattern_vectors import BYTES_PER_NUMBER, PatternVectors
from leman.nn.sampled_walks import SampledWalks, Visits
from leman.walks.anonymous import check_tables


class GraLSPConv(torch.nn.Module):
    """h'_v = U h_v + V a_v + b, where a_v = mean over v's walks w and positions p ≤ r_w of λ_w q_w ⊙ h[w_p].

    With u_w the vector of the walk's pattern, and l its length:

        radius         r_w = ⌊2l / distinct nodes in w⌋, at most l       Off: l
        attention      λ_w = softmax over v's walks of P·u_w, scaled to a mean of 1       Off: 1
        amplification  q_w = sigmoid(Q u_w + r)       Off: 1

    The output has a row for each start of the walks. An isolated node has a_v = 0. Given a graph in place of
    walks, the layer takes those of `SampledWalks.sample`, always the same.

    >>> edge_index = torch.tensor([[0, 1, 2], [1, 2, 0]])
    >>> GraLSPConv(8, 4)(torch.ones(3, 8), SampledWalks.sample(edge_index, seed=1)).shape
    torch.Size([3, 4])

    Args:
        patterns: The vectors u, which fix l. By default the layer has its own, of width 30 for l = 8.
        project: Amplify V h, and not h as the paper does. That is cheaper for wide inputs.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        patterns: PatternVectors | None = None,
        radius: bool = True,
        attention: bool = True,
        amplification: bool = True,
        project: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.radius, self.project = radius, project
        self.patterns = patterns = PatternVectors() if patterns is None else patterns
        gated = out_channels if project else in_channels
        if amplification:
            if gated <= 0:
                raise LemanError("amplification needs the number of in_channels, or project=True")
            check_tables(patterns.length, BYTES_PER_NUMBER * (patterns.width + gated))
        self.lin_self = Linear(in_channels, out_channels, bias, weight_initializer="glorot")
        self.lin_walks = Linear(in_channels, out_channels, bias=False, weight_initializer="glorot")
        # A bias would cancel in the softmax.
        self.attention = Linear(patterns.width, 1, bias=False) if attention else None
        self.amplification = Linear(patterns.width, gated) if amplification else None

    def reset_parameters(self) -> None:
        for module in self.children():
            module.reset_parameters()  # type: ignore[operator]

    def forward(self, x: ops.Features, walks: SampledWalks | Visits | Tensor | ops.Adjacency) -> Tensor:
        visits = self._visits(x, walks)
        vectors = self.patterns.weight.index_select(0, visits.patterns)
        exact = torch.promote_types(vectors.dtype, torch.float32)
        mean = visits.mean.to(exact)
        if self.attention is not None:
            scores = pad(self.attention(vectors)[:, 0].to(exact), (0, 1), value=torch.finfo(exact).min)
            by_walk = scores.index_select(0, visits.walk_types.flatten()).view(visits.walk_types.shape)
            weights = (by_walk.softmax(1) * visits.counts).flatten()
            assert mean.values is not None
            mean = ops.Adjacency(mean.pattern, weights.index_select(0, visits.walks) * mean.values)
        own, weight = self.lin_self(visits.own(x)), self.lin_walks.weight_for(x)
        if self.amplification is None:
            return ops.propagate(mean, x, weight, add=own)
        gates = self.amplification(vectors).sigmoid()
        if self.project:
            return own + ops.gated_spmm(mean, ops.linear(x, weight), gates, visits.types)
        return ops.linear(ops.gated_spmm(mean, x, gates, visits.types), weight, own)

    def _visits(self, x: ops.Features, walks: SampledWalks | Visits | Tensor | ops.Adjacency) -> Visits:
        length = self.patterns.length
        if not isinstance(walks, SampledWalks | Visits):
            graph = ops.as_adjacency(walks, count(x))
            walks = graph.derived(("walks", length), lambda: SampledWalks.sample(graph, length))
        visits = walks if isinstance(walks, Visits) else walks.visits(self.radius, x.device)
        if visits.length != length:
            raise LemanError(f"the layer has patterns of length {length}, but the walks have {visits.length}")
        if len(x.shape) != 2 or x.shape[0] != visits.mean.shape[1]:
            raise LemanError(
                f"x must have a row for each of the graph's {visits.mean.shape[1]} nodes, "
                f"not the shape {tuple(x.shape)}"
            )
        return visits

    def __repr__(self) -> str:
        return f"GraLSPConv({self.in_channels}, {self.out_channels}, length={self.patterns.length})"
