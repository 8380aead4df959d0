"""Aggregation and a layer's weights together, in the order that costs least."""

import torch
from torch import Tensor

from leman.ops.adjacency import Adjacency
from leman.ops.aggregate import spmm
from leman.ops.linear import Features, is_sparse, linear

# A multiply-add on a fetched row costs about as much as this many inside a dense product.
_FETCH_COST = 6


def constant(x: Tensor) -> Tensor:
    """A view of x, with the promise that it never changes: `propagate` then aggregates it once per graph."""
    view = x.detach()
    if not x.is_cpu:  # there, comparing with what was kept costs more than aggregating anew
        return view
    view.leman_aggregates = {}  # type: ignore[attr-defined]
    return view


def propagate(
    adjacency: Adjacency,
    x: Features,
    weight: Tensor,
    reduce: str = "sum",
    *,
    own: Tensor | None = None,
    add: Tensor | None = None,
) -> Tensor:
    """`spmm(adjacency, x, reduce, own=own) @ weight.T + add`."""
    if isinstance(x, Tensor) and not x.is_floating_point():
        x = x.to(weight.dtype)
    if reduce == "max":
        x = x.to_dense() if is_sparse(x) else x
    elif is_sparse(x) or _weights_first(adjacency, x, weight):
        return spmm(adjacency, linear(x, weight), reduce, own=own, add=add)
    assert isinstance(x, Tensor)
    kept = getattr(x, "leman_aggregates", None)
    if kept is None or adjacency.requires_grad or (own is not None and own.requires_grad):
        return linear(spmm(adjacency, x, reduce, own=own), weight, add)
    before = kept.get((adjacency, reduce))
    if before is None or not _same(before[0], own):
        before = kept[adjacency, reduce] = (
            None if own is None else own.clone(),
            spmm(adjacency, x, reduce, own=own),
        )
    return linear(before[1], weight, add)


def _same(left: Tensor | None, right: Tensor | None) -> bool:
    return left is right if left is None or right is None else torch.equal(left, right)


def _weights_first(adjacency: Adjacency, x: Features, weight: Tensor) -> bool:
    """Compare the two orders' multiply-adds, those of the backward pass included."""
    if hasattr(x, "leman_aggregates"):
        return False
    (destinations, sources), (outputs, inputs) = adjacency.shape, weight.shape
    fetches = _FETCH_COST * (adjacency.num_entries + destinations)
    learns = torch.is_grad_enabled() and weight.requires_grad
    passes_on = torch.is_grad_enabled() and x.requires_grad
    dense = inputs * outputs * (1 + learns + passes_on)
    before = sources * dense + fetches * outputs * (1 + (learns or passes_on))
    after = destinations * dense + fetches * inputs * (1 + passes_on)
    return before <= after
