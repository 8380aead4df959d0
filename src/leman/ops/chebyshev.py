"""Chebyshev polynomials of a sparse matrix, applied to features.

Tₖ = 2 L Tₖ₋₁ − Tₖ₋₂ subtracts, where `spmm` can only add. With the signs + + − − + + ..., the terms
Sₖ = ±Tₖ obey Sₖ = Mₖ Sₖ₋₁ + Sₖ₋₂ with Mₖ = L, −2L, 2L, −2L, ..., so each takes one pass of one kernel.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from leman.ops.aggregate import spmm
from leman.ops.laplacian import Laplacian
from leman.ops.linear import Features, inner, is_sparse, linear, suits_kernel


def chebyshev(matrix: Laplacian, x: Features, weights: Sequence[Tensor], bias: Tensor | None) -> Tensor:
    """Σₖ Tₖ(matrix) x weights[k]ᵀ + bias, with the sparse products on the narrower side of the weights."""
    weights = [-weight if k & 2 else weight for k, weight in enumerate(weights)]
    if isinstance(x, Tensor) and not x.is_floating_point():
        x = x.to(weights[0].dtype)
    if _takes_own_gradient(matrix, x, weights[0]):
        return _Filter.apply(matrix, x, bias, *weights)
    return _evaluate(matrix, x, weights, bias)


class _Filter(torch.autograd.Function):
    """The gradient is the same polynomial of the transpose, so no term is stored and none is accumulated."""

    @staticmethod
    def forward(ctx: Any, matrix: Laplacian, x: Tensor, bias: Tensor | None, *weights: Tensor) -> Tensor:
        ctx.reverse = Laplacian(matrix.edges.transpose(), matrix.diagonal)
        ctx.save_for_backward(x, *weights)
        return _evaluate(matrix, x, weights, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, *weights), (_, _, needs_bias, *needs_weights) = ctx.saved_tensors, ctx.needs_input_grad
        grad, grad_x, grad_weights = grad.contiguous(), None, []
        terms = chain([grad], signed_terms(ctx.reverse, grad, len(weights) - 1))
        for term, weight, needed in zip(terms, weights, needs_weights, strict=True):
            grad_x = linear(term, weight.T, grad_x)
            grad_weights.append(
                None if not needed else inner(term, x) if suits_kernel(x, weight) else term.T @ x
            )
        return None, grad_x, grad.sum(0) if needs_bias else None, *grad_weights


def _takes_own_gradient(matrix: Laplacian, x: Features, weight: Tensor) -> bool:
    """Whether `_Filter` applies and pays. Its backward pass has the outputs' width."""
    return (
        not torch.compiler.is_compiling()
        and torch.is_grad_enabled()
        and x.requires_grad
        and not is_sparse(x)
        and len(x.shape) == 2
        and weight.shape[0] <= weight.shape[1]
        and not matrix.edges.requires_grad
        and not (torch.amp.is_autocast_available(x.device.type) and torch.is_autocast_enabled(x.device.type))
        and forward_ad._current_level < 0
    )


def _evaluate(matrix: Laplacian, x: Features, weights: Sequence[Tensor], bias: Tensor | None) -> Tensor:
    if is_sparse(x) or _weights_first(x, weights[0]):
        return _clenshaw(matrix, x, weights, bias)
    assert isinstance(x, Tensor)
    out = linear(x, weights[0], bias)
    for term, weight in zip(_kept_terms(matrix, x, len(weights) - 1), weights[1:], strict=True):
        out = linear(term, weight, out)
    return out


def signed_terms(matrix: Laplacian, x: Tensor, order: int) -> Iterator[Tensor]:
    """Sₖ x for k from 1 to `order`."""
    before = None
    for k in range(1, order + 1):
        before, x = x, _step(matrix, k, x, before)
        yield x


def _step(matrix: Laplacian, k: int, x: Tensor, add: Tensor | None) -> Tensor:
    """Mₖ x + add."""
    if k > 1:
        factor, plain = 2 if k % 2 else -2, matrix
        matrix = plain.edges.derived(("times", factor), lambda: plain.times(factor))
    return spmm(matrix.edges, x, own=matrix.diagonal, add=add)


def _clenshaw(matrix: Laplacian, x: Features, weights: Sequence[Tensor], bias: Tensor | None) -> Tensor:
    """The same recurrence from the last weight to the first, on the outputs."""
    out, before = linear(x, weights[-1]), None
    for k in range(len(weights) - 1, 0, -1):
        before, out = out, _step(matrix, k, out, linear(x, weights[k - 1], before))
    return out if bias is None else out + bias


def _kept_terms(matrix: Laplacian, x: Tensor, order: int) -> Iterator[Tensor]:
    """`signed_terms`, computed once for an x from `constant`."""
    kept = getattr(x, "leman_aggregates", None)
    if kept is None or matrix.edges.requires_grad:
        return signed_terms(matrix, x, order)
    key = "chebyshev", matrix.edges.pattern, order
    if key not in kept or kept[key][0] is not matrix:
        kept[key] = matrix, list(signed_terms(matrix, x, order))
    return iter(kept[key][1])


def _weights_first(x: Features, weight: Tensor) -> bool:
    """Both orders have the same dense products, so only the sparse ones count, the backward pass's too."""
    if hasattr(x, "leman_aggregates"):
        return False
    outputs, inputs = weight.shape
    passes_on = torch.is_grad_enabled() and x.requires_grad
    learns = torch.is_grad_enabled() and weight.requires_grad
    return outputs * (1 + (learns or passes_on)) < inputs * (1 + passes_on)
