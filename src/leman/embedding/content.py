"""What a node's features say, and those of the nodes that its walks reach."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from leman import ops
from leman.embedding.algebra import unit_rows
from leman.embedding.walk_graph import WalkGraph, polynomial
from leman.encoding.scaling import Matrix, to_dense

# A sparse matrix of this width holds words or tags: rare ones say more, and their number says little.
_WORDS_FROM_WIDTH = 128
_POWER_STEPS = 3
_OWN_SHARE = 0.3


class Content(NamedTuple):
    """The features, reduced to the directions that vary most once they are averaged along walks.

    Attributes:
        rarity: For words, the inverse document frequency of each. Otherwise it is empty.
        axes: Features × the directions that are kept.
    """

    rarity: Tensor
    axes: Tensor

    @classmethod
    def fit(cls, around: WalkGraph, features: Matrix, settings: Mapping[str, Any], width: int) -> "Content":
        nodes, inputs = features.shape
        rarity = torch.zeros(0)
        if not isinstance(features, np.ndarray) and inputs >= _WORDS_FROM_WIDTH:
            uses = np.bincount(features.indices, minlength=inputs)
            rarity = torch.from_numpy(np.log((1 + nodes) / (1 + uses)) + 1).float()
        if inputs <= width:
            return cls(rarity, torch.eye(inputs))
        x, smooth = _weighted(features, rarity), _smoother(around, settings["hops"])
        transposed = x.transpose() if isinstance(x, ops.Adjacency) else x.T
        axes = torch.randn(inputs, width)
        for _ in range(_POWER_STEPS):
            axes = torch.linalg.qr(_times(transposed, smooth(smooth(_times(x, axes))))).Q
        return cls(rarity, axes.contiguous())

    def transform(
        self, around: WalkGraph, features: Matrix, settings: Mapping[str, Any]
    ) -> tuple[Tensor, Tensor]:
        """Each node's own reduced features, and their mean along its walks."""
        own, smooth = _times(_weighted(features, self.rarity), self.axes), _smoother(around, settings["hops"])
        nearby = smooth(own)
        if len(self.rarity):
            return unit_rows(own), unit_rows(nearby)
        return own, nearby.div_(smooth(torch.ones(len(own), 1)))


def _weighted(features: Matrix, rarity: Tensor) -> ops.Features:
    if not len(rarity):
        return torch.from_numpy(to_dense(features))
    words = ops.Adjacency.from_scipy(features)
    assert words.values is not None
    pattern = words.pattern
    values = words.values * rarity.index_select(0, pattern.indices)
    lengths = ops.spmm(ops.Adjacency(pattern, values.square()), torch.ones(len(rarity))).sqrt_()
    return ops.Adjacency(pattern, values / lengths.clamp_(min=1e-20).index_select(0, pattern.rows()))


def _times(x: ops.Features, matrix: Tensor) -> Tensor:
    return ops.linear(x, matrix.T)


def _smoother(around: WalkGraph, hops: int) -> Callable[[Tensor], Tensor]:
    """A walk may pause, as if along one more edge of the node's mean weight."""
    pauses = (around.strengths / around.degrees).where(around.strengths > 0, 1)
    matrix, diagonal = around.normalized(pauses)
    return lambda x: polynomial(matrix, diagonal, [_OWN_SHARE, *[1] * hops], x)
