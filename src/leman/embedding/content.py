"""What a node's features say, and those of the nodes that its walks reach."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from leman import ops
from leman.embedding.algebra import unit_rows
from leman.embedding.walk_graph import WalkGraph
from leman.encoding import FeatureEncoding
from leman.encoding.blocks import FeatureMatrix, Numbers
from leman.encoding.scaling import Matrix
from leman.ops.polynomial import polynomial
from leman.training.batching import as_features

# So many sparse columns are words or tags: rare ones say more, and their number says little.
_FEWEST_WORDS = 128
_POWER_STEPS = 3
_OWN_SHARE = 0.3
# From this correlation between neighbours' features on, the mean along walks says more than a node's own.
_FULL_AGREEMENT = 0.05


def column_groups(encoding: FeatureEncoding) -> dict[str, np.ndarray]:
    """The encoded columns that are "words", and those of a "table": measurements and categories."""
    is_word = np.concatenate([
        np.pad(~block.scaling.centred, (0, block.width - block.scaling.inputs))
        if isinstance(block, Numbers | FeatureMatrix) else np.zeros(block.width, bool)
        for block in encoding.blocks
    ])  # fmt: skip
    is_word &= encoding.sparse and is_word.sum() >= _FEWEST_WORDS
    groups = {"words": np.flatnonzero(is_word), "table": np.flatnonzero(~is_word)}
    return {name: columns for name, columns in groups.items() if len(columns)}


class Content(NamedTuple):
    """Some of the features, reduced to the directions that vary most.

    Attributes:
        rarity: For words, the inverse document frequency of each. Otherwise it is empty.
        axes: `columns` × the directions that are kept.
    """

    columns: Tensor
    rarity: Tensor
    axes: Tensor

    @classmethod
    def fit(
        cls, around: WalkGraph, features: Matrix, columns: np.ndarray, words: bool, hops: int, width: int
    ) -> tuple["Content", float]:
        """The fitted part, and how far neighbours agree in these features, from 0 to 1."""
        rarity = torch.zeros(0)
        if words:
            uses = (features != 0).sum(0)[columns]
            rarity = torch.from_numpy(np.log((1 + features.shape[0]) / (1 + uses)) + 1).float()
        content = cls(torch.from_numpy(columns), rarity, torch.randn(len(columns), width))
        x, axes, smooth = (
            content._chosen(features, around.device),
            content.axes.to(around.device),
            _smoother(around, hops),
        )
        agreement = min(max(_correlation(around, _times(x, axes)) / _FULL_AGREEMENT, 0), 1)
        if len(columns) <= width:
            return content._replace(axes=torch.eye(len(columns))), agreement
        transposed = x.transpose() if isinstance(x, ops.Adjacency) else x.T
        for _ in range(_POWER_STEPS):
            reduced = _times(x, axes)
            axes = torch.linalg.qr(
                _times(transposed, smooth(smooth(reduced)) if agreement > 0.5 else reduced)
            ).Q
        return content._replace(axes=axes.contiguous().cpu()), agreement

    def transform(self, around: WalkGraph, features: Matrix, hops: int) -> tuple[Tensor, Tensor]:
        """Each node's own reduced features, and their mean along its walks."""
        own, smooth = (
            _times(self._chosen(features, around.device), self.axes.to(around.device)),
            _smoother(around, hops),
        )
        nearby = smooth(own)
        if len(self.rarity):
            return unit_rows(own), unit_rows(nearby)
        return own, nearby.div_(smooth(own.new_ones(len(own), 1)))

    def _chosen(self, features: Matrix, device: torch.device) -> ops.Features:
        features = features if len(self.columns) == features.shape[1] else features[:, self.columns.numpy()]
        x, rarity = as_features(features, device), self.rarity.to(device)
        if isinstance(x, Tensor) or not len(rarity):
            return x
        assert x.values is not None
        pattern, values = x.pattern, x.values * rarity.index_select(0, x.pattern.indices)
        lengths = ops.spmm(ops.Adjacency(pattern, values.square()), torch.ones_like(rarity)).sqrt_()
        return ops.Adjacency(pattern, values / lengths.clamp_(min=1e-20).index_select(0, pattern.rows()))


def _times(x: ops.Features, matrix: Tensor) -> Tensor:
    return ops.linear(x, matrix.T)


def _correlation(around: WalkGraph, x: Tensor) -> float:
    """Of each node's row with its neighbours' mean. It overwrites x."""
    x -= x.mean(0)
    return float((around.mean(x).mul_(x)).sum() / x.square().sum().clamp(min=1e-20))


def _smoother(around: WalkGraph, hops: int) -> Callable[[Tensor], Tensor]:
    """A walk may pause, as if along one more edge of the node's mean weight."""
    pauses = (around.strengths / around.degrees).where(around.strengths > 0, 1)
    matrix, diagonal = around.normalized(pauses)
    return lambda x: polynomial(matrix, diagonal, [_OWN_SHARE, *[1] * hops], x)
