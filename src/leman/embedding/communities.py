"""Where in its graph a node lies."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from leman import ops
from leman.embedding.algebra import sample_rows, unit_rows, whiten
from leman.embedding.walk_graph import WalkGraph
from leman.learning.progress import progress_bar

# This share of the mean degree is added to each strength, or every dangling tree would pass for a community.
_REGULARIZATION = 0.3
# The weight of one step, beside 1 for two and for three. In a dense graph those reach nearly everywhere.
_FIRST_STEP = 0.3
# New nodes take their places in so many rounds, each of which reaches three steps further.
_ROUNDS_FOR_NEW_NODES = 3


class Communities(NamedTuple):
    """A point on a sphere for each node, near the points of the nodes that its walks reach.

    As in skip-gram, walks pull points together and something must keep them apart. Here that is whitening,
    in place of negative samples, so a round is three sparse products and draws nothing at random.
    """

    points: Tensor

    @classmethod
    def fit(
        cls, around: WalkGraph, settings: Mapping[str, Any], width: int, verbose: bool = False
    ) -> tuple["Communities", Tensor]:
        """The fitted part, and what `transform` gives on this graph."""
        pull, nodes = _puller(around), around.graph.num_nodes
        points, rows = torch.randn(nodes, width).to(around.device), sample_rows(nodes)
        with progress_bar("communities", settings["iterations"], "", verbose) as show:
            for _ in range(settings["iterations"]):
                points = unit_rows(whiten(pull(points), rows))
                show("", math.nan)
        return cls(points.cpu()), pull(points)

    def transform(self, around: WalkGraph, known: Tensor) -> Tensor:
        """`known` has each node's row in `points`, or -1. Known nodes place the new ones near them."""
        pull, new = _puller(around), (known < 0).to(around.device)
        points = self.points[known].to(around.device).masked_fill_(new[:, None], 0)
        for _ in range(_ROUNDS_FOR_NEW_NODES if new.any() else 0):
            points[new] = pull(points)[new]
        return pull(points)


def _puller(around: WalkGraph) -> Callable[[Tensor], Tensor]:
    matrix, _ = around.normalized(_REGULARIZATION * around.degrees.float().mean())

    def pull(points: Tensor) -> Tensor:
        # Walks of an even and an odd length, so that the two sides of a bipartite graph come together.
        first = ops.spmm(matrix, points)
        further = ops.spmm(matrix, first, add=first)
        return unit_rows(ops.spmm(matrix, further, add=first.mul_(_FIRST_STEP)))

    return pull
