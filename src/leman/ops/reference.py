"""Every kernel in plain torch: the definition, the test oracle, and the form for other devices and types.

A CSR matrix is `indptr`, `indices` and `values`, where no values means ones.
"""

import torch
from torch import Tensor

# Odd constants of a 32-bit mixing function with low bias (Wellons' hash prospector).
MIX_MULTIPLIERS = 0x21F0AAAD, 0x735A2D97


def group_by(keys: Tensor, items: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sort `items` stably by `keys` in range(size): each key's start, the items, and their old positions."""
    keys, order = torch.sort(keys, stable=True)
    indptr = torch.searchsorted(keys, torch.arange(size + 1, dtype=keys.dtype, device=keys.device))
    return indptr.to(keys.dtype), items[order], order.to(keys.dtype)


def entry_rows(indptr: Tensor, entries: int) -> Tensor:
    """The row of each entry."""
    return torch.repeat_interleave(indptr.diff(), output_size=entries)


def _ranges(starts: Tensor, stops: Tensor) -> Tensor:
    moves = (stops - (stops - starts).cumsum(0)).repeat_interleave(stops - starts)
    return torch.arange(moves.shape[0], device=moves.device) + moves


def take_blocks(
    indptr: Tensor, indices: Tensor, starts: Tensor, stops: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Blocks of a block-diagonal matrix: `indptr`, `indices`, and the entries' old positions."""
    first, last = indptr[starts], indptr[stops]
    order, moves = _ranges(first, last), (stops - starts).cumsum(0) - stops
    new_indptr = torch.nn.functional.pad(indptr.diff()[_ranges(starts, stops)].cumsum(0), (1, 0))
    new_indices = indices[order] + moves.repeat_interleave(last - first)
    return new_indptr.to(indptr.dtype), new_indices.to(indptr.dtype), order.to(indptr.dtype)


def _messages(x: Tensor, indices: Tensor, values: Tensor | None) -> Tensor:
    messages = x.index_select(0, indices)
    return messages if values is None else messages * values[:, None]


def _row_sums(messages: Tensor, indptr: Tensor) -> Tensor:
    out = messages.new_zeros(indptr.shape[0] - 1, messages.shape[1])
    return out.index_add(0, entry_rows(indptr, messages.shape[0]).long(), messages)


def spmm_sum(
    x: Tensor, indptr: Tensor, indices: Tensor, values: Tensor | None, own: Tensor | None, add: Tensor | None
) -> Tensor:
    """(A + diag(own)) x + add. `own` has one number, or one for each place on the diagonal."""
    out = _row_sums(_messages(x, indices, values), indptr)
    if own is not None:
        diagonal = own[:, None] * x[: out.shape[0]]
        out = out + torch.nn.functional.pad(diagonal, (0, 0, 0, out.shape[0] - diagonal.shape[0]))
    return out if add is None else out + add


def spmm_max(x: Tensor, indptr: Tensor, indices: Tensor, values: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each row's largest message by column, and the first entry that sent it; 0 and -1 in an empty row."""
    messages, entries = _messages(x, indices, values), indices.shape[0]
    rows = entry_rows(indptr, entries).long()[:, None].expand_as(messages)
    blank = messages.new_zeros(indptr.shape[0] - 1, x.shape[1])
    best = blank.scatter_reduce(0, rows, messages.detach(), "amax", include_self=False)
    wins = (messages == best.gather(0, rows)) | messages.isnan()
    candidates = torch.where(wins, torch.arange(entries, device=x.device)[:, None], entries)
    winners = torch.full_like(blank, entries, dtype=torch.int64).scatter_reduce(0, rows, candidates, "amin")
    out = torch.nn.functional.pad(messages, (0, 0, 0, 1)).gather(0, winners)
    return out, winners.masked_fill(winners == entries, -1).to(indptr.dtype)


def spmm_winners(
    grad: Tensor, winners: Tensor, indptr: Tensor, indices: Tensor, order: Tensor, values: Tensor | None
) -> Tensor:
    """The gradient of `spmm_max` for x. It walks the transpose, whose entries `order` maps back."""
    messages = _messages(grad, indices, None if values is None else values.index_select(0, order))
    return _row_sums(messages.where(winners.index_select(0, indices) == order[:, None], 0), indptr)


def entry_dots(left: Tensor, x: Tensor, indptr: Tensor, indices: Tensor, winners: Tensor | None) -> Tensor:
    """left[row] · x[column] for each entry; with `winners`, over the columns that the entry won."""
    rows = entry_rows(indptr, indices.shape[0])
    products = left.index_select(0, rows) * x.index_select(0, indices)
    if winners is not None:
        entries = torch.arange(indices.shape[0], device=x.device)
        products = products.where(winners.index_select(0, rows) == entries[:, None], 0)
    return products.sum(1)


def linear(x: Tensor, weight: Tensor, add: Tensor | None) -> Tensor:
    """x @ weightᵀ + add."""
    if add is None or add.dim() == 1:
        return torch.nn.functional.linear(x, weight, add)
    return torch.addmm(add, x, weight.T) if x.dim() == 2 else add + x @ weight.T


def inner(left: Tensor, right: Tensor) -> Tensor:
    """leftᵀ @ right."""
    return left.T @ right


def _mix(value: Tensor) -> Tensor:
    for shift, multiplier in zip((16, 15), MIX_MULTIPLIERS, strict=True):
        value = (value ^ (value >> shift)) * multiplier & 0xFFFFFFFF
    return value ^ (value >> 15)


def mask(x: Tensor, gate: Tensor | None, keys: Tensor | None, rate: float, scale: float) -> Tensor:
    """scale * x, but 0 where gate <= 0 and at a share `rate` of the positions, which two `keys` pick."""
    out = x.contiguous() * scale
    if gate is not None:
        out = out.masked_fill(gate <= 0, 0)
    if keys is not None:
        positions = torch.arange(x.numel(), device=x.device).view(x.shape) & 0xFFFFFFFF
        out = out.masked_fill(_mix(_mix(positions ^ keys[0]) ^ keys[1]) < int(rate * 2**32), 0)
    return out


def moments(x: Tensor) -> Tensor:
    """Two rows: each column's mean and biased variance."""
    return torch.stack(torch.var_mean(x, 0, correction=0)[::-1])


def normalize_relu(x: Tensor, weight: Tensor, bias: Tensor, statistics: Tensor, eps: float) -> Tensor:
    """ReLU of x, normalised by the `moments` in `statistics`, scaled and shifted."""
    return ((x - statistics[0]) * (weight * (statistics[1] + eps).rsqrt()) + bias).relu().contiguous()


def batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """`normalize_relu` by the moments of x itself, and those moments."""
    statistics = moments(x)
    return normalize_relu(x, weight, bias, statistics, eps), statistics.detach()


def batch_norm_relu_backward(
    grad: Tensor, out: Tensor, x: Tensor, weight: Tensor, statistics: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `batch_norm_relu` for x, weight and bias."""
    mean, variance = moments(x)  # not `statistics`: a second derivative must see that they depend on x
    precision = (variance + eps).rsqrt()
    normal, passed = (x - mean) * precision, grad.where(out > 0, 0)
    grad_weight, grad_bias = (passed * normal).sum(0), passed.sum(0)
    grad_x = (passed - (grad_bias + normal * grad_weight) / x.shape[0]) * (weight * precision)
    return grad_x.contiguous(), grad_weight, grad_bias


def linear_batch_norm_relu(
    x: Tensor, matrix: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm_relu` of x @ matrixᵀ, and that product."""
    mapped = linear(x, matrix, None)
    return *batch_norm_relu(mapped, weight, bias, eps), mapped.detach()


def linear_batch_norm_relu_backward(
    grad: Tensor, out: Tensor, mapped: Tensor, weight: Tensor, statistics: Tensor, x: Tensor,
    matrix: Tensor | None, eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    """The gradients for x, matrix, weight and bias. Without `matrix`, the first is left empty."""
    grad, grad_weight, grad_bias = batch_norm_relu_backward(grad, out, mapped, weight, statistics, eps)
    return x.new_empty(0) if matrix is None else grad @ matrix, inner(grad, x), grad_weight, grad_bias
