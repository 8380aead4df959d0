"""What a node's surroundings look like, wherever in whichever graph it lies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from leman import walks
from leman.embedding.algebra import principal_axes, sample_rows, spread
from leman.embedding.walk_graph import WalkGraph
from leman.structure.cores import core_numbers

_QUANTILES = 257
# A degree becomes so many overlapping bumps, so that a linear model can single out a range of degrees.
_BUMPS, _BUMP_WIDTH = 12, 0.18
_FITTED_NODES, _COMMONEST_PATTERNS, _PATTERN_AXES = 8192, 512, 16
_WALKS_AT_ONCE = 1 << 24
# For a node's degrees, its neighbours' and its patterns: the share, and the least spread that is scaled up
# to it. Below that, a graph's nodes are nearly alike in this respect, and should stay so.
_SHARES, _LEAST_SPREADS = (0.87, 0.43, 0.25), (0.5, 0.25, 0.1)


class Roles(NamedTuple):
    """Describes a node by its degree, its neighbours' degrees, and the patterns of its anonymous walks.

    Attributes:
        quantiles: A row for each kind of degree: plain, the core number, and in, out and weighted where
            the graph has them.
        patterns: The numbers of the patterns that count.
        axes: Their main directions of variation between nodes, each shrunk by its share of sampling noise.
        sized: Whether the last row is the size of a node's graph, as it is for a set.
        gains: What each of the three blocks is multiplied by.
    """

    quantiles: Tensor
    patterns: Tensor
    axes: Tensor
    sized: Tensor
    gains: Tensor

    @classmethod
    def fit(cls, around: WalkGraph, settings: Mapping[str, Any], seed: int) -> tuple["Roles", Tensor]:
        """The fitted part, and what `transform` gives on this graph."""
        degrees = _degrees(around, around.is_set)
        quantiles = np.quantile(degrees, np.linspace(0, 1, _QUANTILES), axis=1, method="nearest").T.copy()
        starts = sample_rows(around.graph.num_nodes, _FITTED_NODES).numpy()
        first, second = (_roots(around, starts, settings, draw) for draw in (seed, seed ^ 1))
        counts = (first * first).sum(0)
        patterns = np.sort(np.argsort(-counts, kind="stable")[: min(_COMMONEST_PATTERNS, (counts > 0).sum())])
        axes = _signal_axes(*(torch.from_numpy(roots[:, patterns].toarray()) for roots in (first, second)))
        roles = cls(
            torch.from_numpy(quantiles),
            torch.from_numpy(patterns),
            axes,
            torch.tensor(around.is_set),
            torch.ones(3),
        )
        blocks = roles._blocks(around, degrees, settings, seed)
        triples = zip(blocks, _SHARES, _LEAST_SPREADS, strict=True)
        roles = roles._replace(gains=torch.tensor([share / max(spread(b), low) for b, share, low in triples]))
        return roles, roles._joined(blocks)

    def transform(self, around: WalkGraph, settings: Mapping[str, Any], seed: int) -> Tensor:
        return self._joined(self._blocks(around, _degrees(around, bool(self.sized)), settings, seed))

    def _joined(self, blocks: list[Tensor]) -> Tensor:
        return torch.cat(
            [block.mul_(gain) for block, gain in zip(blocks, self.gains.tolist(), strict=True)], 1
        )

    def _blocks(
        self, around: WalkGraph, degrees: np.ndarray, settings: Mapping[str, Any], seed: int
    ) -> list[Tensor]:
        bumps = torch.cat(list(map(_bumps, degrees, self.quantiles.numpy())), 1).to(around.device)
        nodes, step = np.arange(len(bumps)), max(_WALKS_AT_ONCE // settings["walks_per_node"], 1)
        patterns = [
            _roots(around, starts, settings, seed)[:, self.patterns.numpy()] @ self.axes.numpy()
            for starts in np.split(nodes, nodes[step::step])
        ]
        return [bumps, around.mean(bumps), torch.from_numpy(np.concatenate(patterns)).to(around.device)]


def _degrees(around: WalkGraph, sized: bool) -> np.ndarray:
    graph, pattern = around.graph, around.pattern.on_host()
    cores = core_numbers(pattern.indptr.numpy(), pattern.indices.numpy())
    kinds = [pattern.indptr.diff().numpy(), cores]
    if graph.directed:
        proper = graph.indices != graph.destinations
        kinds += [np.bincount(ends, proper, graph.num_nodes) for ends in (graph.destinations, graph.indices)]
    if graph.weights is not None:
        kinds.append(around.strengths.double().numpy(force=True) * around.unit)
    if sized:
        kinds.append(np.repeat(sizes := np.diff(around.walker.offsets), sizes))
    return np.stack(kinds, dtype=np.float64)


def _bumps(degrees: np.ndarray, quantiles: np.ndarray) -> Tensor:
    """A degree's place is half its rank, which spreads the common ones, and half its logarithm, for hubs."""
    rank = (quantiles.searchsorted(degrees) + quantiles.searchsorted(degrees, "right")) / (2 * len(quantiles))
    least, most = quantiles[quantiles > 0][[0, -1]] if quantiles[-1] else (1.0, 1.0)
    size = np.log1p(degrees / least) / np.log1p(most / least)
    place = torch.from_numpy((rank + np.minimum(size, 1.5)) / 2).float()
    return (place[:, None] - torch.linspace(0, 1, _BUMPS)).div_(_BUMP_WIDTH).square_().mul_(-0.5).exp_()


def _roots(
    around: WalkGraph, starts: np.ndarray, settings: Mapping[str, Any], seed: int
) -> scipy.sparse.csr_array:
    """√p(pattern | node). The root gives common and rare patterns about the same sampling noise."""
    length, count = settings["walk_length"], settings["walks_per_node"]
    return walks.distribution(around.walker, length, count, seed, starts=starts).sqrt()


def _signal_axes(first: Tensor, second: Tensor) -> Tensor:
    """Two independent samples share their signal but not their noise, so their covariance is the signal's."""
    first, second = first - first.mean(0), second - second.mean(0)
    signal, axes = principal_axes((first.T @ second + second.T @ first) / (2 * len(first)), _PATTERN_AXES)
    observed = ((first @ axes).square().mean(0) + (second @ axes).square().mean(0)) / 2
    return axes * signal / observed
