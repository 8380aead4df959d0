"""Messages value × gates[type] ⊙ x[u]. Sparse features are `x`, `x_indptr` and `x_indices`."""

import torch
from torch import Tensor

from leman.ops.reference.sparse import row_sums
from leman.ops.reference.structure import entry_rows


def gated_sum(
    x: Tensor, gates: Tensor, values: Tensor, types: Tensor, indptr: Tensor, indices: Tensor
) -> Tensor:
    """Each row's sum of its entries' messages."""
    return row_sums(values[:, None] * gates.index_select(0, types) * x.index_select(0, indices), indptr)


def gated_sum_backward(
    grad: Tensor, x: Tensor, gates: Tensor, values: Tensor, types: Tensor, indptr: Tensor, indices: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients for gates and values. That for x is `gated_sum` on the transpose."""
    products = grad.index_select(0, entry_rows(indptr, indices.shape[0])) * x.index_select(0, indices)
    grad_gates = gates.new_zeros(gates.shape).index_add(0, types.long(), values[:, None] * products)
    return grad_gates, (products * gates.index_select(0, types)).sum(1)


def _dense(values: Tensor, indptr: Tensor, indices: Tensor, width: int) -> Tensor:
    places = entry_rows(indptr, indices.shape[0]), indices
    return torch.index_put(values.new_zeros(indptr.shape[0] - 1, width), places, values, accumulate=True)


def sparse_gated_sum(
    x: Tensor, gates: Tensor, values: Tensor, types: Tensor, indptr: Tensor, indices: Tensor,
    x_indptr: Tensor, x_indices: Tensor, starts: Tensor, columns: Tensor,
) -> Tensor:  # fmt: skip
    """`gated_sum` of sparse features, at the places that the CSR rows `starts` and `columns` name."""
    sums = gated_sum(_dense(x, x_indptr, x_indices, gates.shape[1]), gates, values, types, indptr, indices)
    return sums[entry_rows(starts, columns.shape[0]), columns]


def sparse_gated_sum_backward(
    grad: Tensor, x: Tensor, gates: Tensor, values: Tensor, types: Tensor, indptr: Tensor, indices: Tensor,
    x_indptr: Tensor, x_indices: Tensor, starts: Tensor, columns: Tensor,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The gradients for gates and values."""
    width = gates.shape[1]
    grad, x = _dense(grad, starts, columns, width), _dense(x, x_indptr, x_indices, width)
    return gated_sum_backward(grad, x, gates, values, types, indptr, indices)
