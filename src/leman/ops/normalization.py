"""The symmetric normalisation of graph convolutions."""

import torch
from torch import Tensor

from leman.errors import LemanError
from leman.ops.adjacency import Adjacency
from leman.ops.aggregate import spmm
from leman.ops.transfers import fails


def normalize(
    adjacency: Adjacency, loop: float | None, dtype: torch.dtype
) -> tuple[Adjacency, Tensor | None]:
    """D^-½ A D^-½, after each node without a self-loop has got one of weight `loop`, unless that is None.

    D holds the weighted in-degrees, in the whole graph if `adjacency` is a part of one. Returns the matrix
    and, if loops were asked for, its diagonal apart from it: the `own` of `spmm`.
    """
    dtype = torch.promote_types(dtype, torch.float32)

    def derive() -> tuple[Adjacency, Tensor | None]:
        if adjacency.origin is None:
            scale, own = _scales(adjacency, loop, dtype)
        else:
            whole, nodes = adjacency.origin
            scale, own = whole.derived(("scales", loop, dtype), lambda: _scales(whole, loop, dtype))
            scale, own = scale[nodes], None if own is None else own[nodes[: adjacency.shape[0]]]
        pattern = adjacency.pattern
        values = scale.index_select(0, pattern.rows()) * scale.index_select(0, pattern.indices)
        if adjacency.values is not None:
            values = values * adjacency.values.to(dtype)
        if loop is not None:
            values = values.index_fill_(0, pattern.loops(), 0)
        return Adjacency(pattern, values, adjacency.symmetric), own

    return adjacency.derived(("normalized", loop, dtype), derive)


def _scales(adjacency: Adjacency, loop: float | None, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
    """D^-½ and the normalised diagonal."""
    pattern, (rows, columns) = adjacency.pattern, adjacency.shape
    if rows != columns:
        raise LemanError(f"normalising needs one set of nodes, not {columns} sources and {rows} destinations")
    own = None
    if adjacency.values is None:
        degrees = pattern.indptr.diff().to(dtype)
    else:
        degrees = spmm(adjacency, torch.ones(rows, dtype=dtype, device=adjacency.device))
    if loop is not None:
        loops = pattern.loops()
        nodes = pattern.indices[loops].long()
        if adjacency.values is None:
            weights = degrees.new_ones(len(loops))
            own = degrees.new_full((rows,), loop).index_fill_(0, nodes, 1)
        else:
            # Of a node's loops the last counts. Plain assignment would let a GPU pick any.
            weights, ranks = adjacency.values[loops].to(dtype), torch.ones_like(nodes).cumsum(0)
            last = nodes.new_zeros(rows).scatter_reduce(0, nodes, ranks, "amax")
            own = torch.nn.functional.pad(weights, (1, 0), value=loop).index_select(0, last)
        degrees = degrees.index_add(0, nodes, -weights) + own
    scale = inverse_roots(degrees, "into", signed=adjacency.values is not None)
    return scale, None if own is None else own * scale * scale


def inverse_roots(degrees: Tensor, side: str, signed: bool) -> Tensor:
    """D^-½, with 0 for a degree of 0. `signed` degrees are checked; `side` is "into" or "out of"."""
    if signed and fails(~(degrees < 0)):
        node = int((degrees < 0).nonzero()[0])
        raise LemanError(f"the weights {side} node {node} have a negative sum, which cannot be normalised")
    isolated = degrees == 0
    return degrees.masked_fill(isolated, 1).rsqrt().masked_fill(isolated, 0)
