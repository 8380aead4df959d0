"""The fused aggregation of GraLSP: each type of entry scales the channels of its message in its own way."""

from typing import Any, cast

import torch
from torch import Tensor

from leman.errors import LemanError
from leman.ops._operator import FLOATS, check_devices, operator
from leman.ops.adjacency import Adjacency
from leman.ops.aggregate import working_type
from leman.ops.coerce import as_adjacency
from leman.ops.cpu import gated
from leman.ops.linear import Features, is_sparse
from leman.ops.pattern import TRANSPOSED, Pattern, check_indices


def gated_spmm(
    adjacency: Adjacency, x: Features, gates: Tensor, types: Tensor, *, values: Tensor | None = None
) -> Features:
    """For each destination v, the sum of A[v, u] gates[the edge's type] ⊙ x[u] over its entries.

    Sparse features give sparse sums, as an `Adjacency` that `linear` takes. They are made dense first if they
    need a gradient, off the CPU and under `torch.compile`.

    >>> adjacency = Adjacency.from_edge_index(torch.tensor([[0, 2], [1, 1]]), num_nodes=3)
    >>> x, gates = torch.tensor([[1.0], [2.0], [4.0]]), torch.tensor([[10.0], [100.0]])
    >>> gated_spmm(adjacency, x, gates, torch.tensor([0, 1])).tolist()
    [[0.0], [410.0], [0.0]]

    Args:
        x: Shape (sources, width).
        gates: Shape (types, width).
        types: Each edge's row of `gates`, in the caller's edge order.
        values: Edge values in the caller's edge order, in place of the adjacency's.
    """
    _check(adjacency, x, gates, types)
    adjacency = adjacency if values is None else adjacency.with_values(values)
    x = as_adjacency(x) if is_sparse(x) else x
    numbers = x.values if isinstance(x, Adjacency) else x
    dtype, working = working_type(adjacency, x=numbers, gates=gates)
    pattern = adjacency.pattern
    factors = gates.to(working), _values(adjacency, working)
    entries = adjacency.in_entry_order(types).to(pattern.indices.dtype), pattern.indptr, pattern.indices
    if isinstance(x, Adjacency):
        if gates.is_cpu and dtype in FLOATS and not (x.requires_grad or torch.compiler.is_compiling()):
            stored = x.pattern.indptr, x.pattern.indices
            rows = (tensor.numpy() for tensor in (pattern.indptr, pattern.indices, *stored))
            starts, columns = map(torch.from_numpy, gated.reached_columns(x.shape[1], *rows))
            sums = _sparse_sum(_values(x, working), *factors, *entries, *stored, starts, columns)
            return Adjacency(Pattern(starts, columns, x.shape[1]), sums)
        x = x.to_dense()
    return _sum(x.to(working), *factors, *entries, *pattern.transposed_for(x)).to(dtype)


def _values(matrix: Adjacency, dtype: torch.dtype) -> Tensor:
    if matrix.values is None:
        return torch.ones(matrix.num_entries, dtype=dtype, device=matrix.device)
    return matrix.values.to(dtype)


def _check(adjacency: Adjacency, x: Features, gates: Tensor, types: Tensor) -> None:
    check_devices("the graph", adjacency.device, x=cast(Tensor, x))
    if gates.dim() != 2 or tuple(x.shape) != (adjacency.shape[1], gates.shape[1]):
        raise LemanError(
            f"x must have a row for each of {adjacency.shape[1]} sources and gates one for each type, of "
            f"one width, not the shapes {tuple(x.shape)} and {tuple(gates.shape)}"
        )
    adjacency.check_edge_rows(types, "types")
    if types.dim() != 1:
        raise LemanError(f"types must have one number per edge, not the shape {tuple(types.shape)}")
    if torch.compiler.is_compiling():
        torch._assert_async(((types >= 0) & (types < gates.shape[0])).all(), "a type has no row in gates")
    else:
        check_indices(types, gates.shape[0], "types")


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, gates, values, types, indptr, indices, t_indptr, t_indices, t_order = ctx.saved_tensors
    needs, grad = ctx.needs_input_grad, grad.contiguous()
    grad_x = grad_gates = grad_values = None
    if needs[0]:
        moved = values.index_select(0, t_order), types.index_select(0, t_order)
        # Only a second derivative walks the transpose's transpose.
        back = (indptr, indices, t_order.argsort()) if torch.is_grad_enabled() else (None,) * 3
        grad_x = _sum(grad, gates, *moved, t_indptr, t_indices, *back)
    if needs[1] or needs[2]:
        grad_gates, grad_values = _sum_backward(grad, x, gates, values, types, indptr, indices)
    return grad_x, grad_gates, grad_values, *[None] * 6


def _sparse_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return None, *_sparse_sum_backward(grad, *ctx.saved_tensors), *[None] * 7


_sum = operator(gated.gated_sum, save=_save, backward=_backward, for_backward=TRANSPOSED)
_sum_backward = operator(gated.gated_sum_backward)
_sparse_sum = operator(gated.sparse_gated_sum, save=_save, backward=_sparse_backward)
_sparse_sum_backward = operator(gated.sparse_gated_sum_backward)
