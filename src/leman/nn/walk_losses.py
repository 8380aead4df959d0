"""GraLSP's two losses, which need no labels."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn.functional import softplus

from leman.errors import LemanError
from leman.ops.pattern import check_indices


def skip_gram_loss(z: Tensor, walks: Tensor, negatives: Tensor, window: int = 5) -> Tensor:
    """The mean of −log σ(z_i·z_j) − Σ_n log σ(−z_i·z_n) over all i and j within `window` steps on a walk.

    >>> round(skip_gram_loss(torch.zeros(3, 4), torch.tensor([[0, 1]]), torch.tensor([[2]])).item(), 3)
    1.386

    Args:
        z: A vector for each node.
        walks: Rows of z, of the shape (walks, length). -1 fills up a walk that was cut short.
        negatives: The rows n for each walk's pairs, of the shape (walks, negatives). The paper draws them in
            proportion to degree^0.75.
    """
    if z.dim() != 2 or walks.dim() != 2 or negatives.dim() != 2 or len(walks) != len(negatives):
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in (z, walks, negatives))
        raise LemanError(f"z, walks and negatives must be matrices, the last two of one height, not {shapes}")
    if window < 1:
        raise LemanError(f"window must be 1 or more, not {window}")
    present, positions = walks != -1, torch.arange(walks.shape[1], device=walks.device)
    distances = (positions[:, None] - positions).abs()
    pairs = (distances > 0) & (distances <= window) & present[:, :, None] & present[:, None, :]
    states = _rows(z, walks * present, "walks")
    near = softplus(-states @ states.mT) * pairs
    far = softplus(states @ _rows(z, negatives, "negatives").mT).sum(2) * pairs.sum(2)
    return (near.sum() + far.sum()) / pairs.sum().clamp(min=1)


def walk_loss(u: Tensor, triples: Tensor) -> Tensor:
    """The mean of −log σ(u_j·u_k − u_j·u_n) over the rows (j, k, n) of `triples`; 0 if there are none.

    >>> round(walk_loss(torch.zeros(3, 4), torch.tensor([[0, 1, 2]])).item(), 3)
    0.693
    """
    if u.dim() != 2 or triples.dim() != 2 or triples.shape[1] != 3:
        raise LemanError(
            f"u must be a matrix and triples have 3 columns, not {tuple(u.shape)} and {tuple(triples.shape)}"
        )
    first, second, rare = _rows(u, triples, "triples").unbind(1)
    return softplus((first * (rare - second)).sum(1)).sum() / max(len(triples), 1)


def pattern_triples(distribution: Any, count: int, seed: int = 0) -> Tensor:
    """Up to `count` rows (j, k, n): at some node, j and k are more frequent than in the graph, and n is less.

    There are none if all nodes are alike.

    Args:
        distribution: Nodes × patterns, from `leman.walks.distribution`. Its mean row stands for the graph.
    """
    shares, rng = scipy.sparse.csr_array(distribution, dtype=np.float64), np.random.default_rng(seed)
    overall = shares.sum(0) / max(np.count_nonzero(np.diff(shares.indptr)), 1)
    margin = 1e-6 * overall  # for rounding
    above = shares.copy()
    above.data = above.data > (overall + margin)[above.indices]
    above.eliminate_zeros()
    sizes = np.diff(above.indptr)
    if not sizes.any() or not count:
        return torch.empty(0, 3, dtype=torch.int64)
    # A draw of n may be no rarer at its node, so there are spare ones.
    nodes, rare = rng.choice(np.flatnonzero(sizes), 4 * count), rng.choice(np.flatnonzero(overall), 4 * count)
    kept = np.flatnonzero(shares[nodes, rare] < (overall - margin)[rare])[:count]
    frequent = above.indices[
        above.indptr[nodes[kept]] + rng.integers(sizes[nodes[kept]], size=(2, len(kept)))
    ]
    return torch.from_numpy(np.column_stack([*frequent, rare[kept]]))


def _rows(table: Tensor, rows: Tensor, name: str) -> Tensor:
    if not torch.compiler.is_compiling():
        check_indices(rows, len(table), name)
    return table.index_select(0, rows.flatten().long()).view(*rows.shape, table.shape[1])
