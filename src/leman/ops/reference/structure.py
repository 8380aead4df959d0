"""Operators on index arrays."""

import torch
from torch import Tensor


def group_by(keys: Tensor, items: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sort `items` stably by `keys` in range(size): each key's start, the items, and their old positions."""
    keys, order = torch.sort(keys, stable=True)
    indptr = torch.searchsorted(keys, torch.arange(size + 1, dtype=keys.dtype, device=keys.device))
    return indptr.to(keys.dtype), items[order], order.to(keys.dtype)


def entry_rows(indptr: Tensor, entries: int) -> Tensor:
    """The row of each entry."""
    return torch.repeat_interleave(indptr.diff(), output_size=entries)


def ranges(starts: Tensor, stops: Tensor) -> Tensor:
    moves = (stops - (stops - starts).cumsum(0)).repeat_interleave(stops - starts)
    return torch.arange(moves.shape[0], device=moves.device) + moves


def take_blocks(
    indptr: Tensor, indices: Tensor, starts: Tensor, stops: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Blocks of a block-diagonal matrix: `indptr`, `indices`, and the entries' old positions."""
    first, last = indptr[starts], indptr[stops]
    order, moves = ranges(first, last), (stops - starts).cumsum(0) - stops
    new_indptr = torch.nn.functional.pad(indptr.diff()[ranges(starts, stops)].cumsum(0), (1, 0))
    new_indices = indices[order] + moves.repeat_interleave(last - first)
    return new_indptr.to(indptr.dtype), new_indices.to(indptr.dtype), order.to(indptr.dtype)
