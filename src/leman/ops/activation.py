"""What lies between two layers, each as one step: ReLU with dropout, and batch normalisation with ReLU."""

from typing import Any

import torch
from torch import Tensor

from leman.errors import LemanError
from leman.ops._operator import operator
from leman.ops.adjacency import Adjacency, FeaturesT
from leman.ops.cpu import dropout as cpu_dropout
from leman.ops.cpu import norm


def dropout(x: FeaturesT, p: float, training: bool = True) -> FeaturesT:
    """Dropout that stores no mask. Of sparse features, it touches only the stored values."""
    if not _drops(p, training):
        return x
    if isinstance(x, Adjacency):
        values = torch.ones(x.num_entries, device=x.device) if x.values is None else x.values
        return Adjacency(x.pattern, dropout(values, p))
    return _mask(x, None, _keys(x), float(p), 1 / (1 - p))


def relu_dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """`dropout(relu(x))`. The backward pass needs only the result, which the next layer keeps anyway."""
    return _mask(x, x, _keys(x), float(p), 1 / (1 - p)) if _drops(p, training) else x.relu()


def batch_norm_relu(
    x: Tensor, weight: Tensor, bias: Tensor, statistics: Tensor | None = None, eps: float = 1e-5
) -> tuple[Tensor, Tensor]:
    """ReLU after batch normalisation, and the statistics used: a row of means above one of variances.

    Without `statistics` they are those of x, and the gradient flows through them.
    """
    width = x.shape[1:]
    if x.dim() != 2 or any((t.shape, t.dtype) != (width, x.dtype) for t in (weight, bias)):
        raise LemanError(f"weight and bias must match the width and type of x: {tuple(x.shape)}, {x.dtype}")
    if statistics is None:
        if len(x) < 2:
            raise LemanError("the statistics of a batch need two rows or more")
        return _batch_norm_relu(x, weight, bias, eps)
    if (statistics.shape, statistics.dtype) != ((2, *width), x.dtype):
        raise LemanError(f"statistics must have the shape {(2, *width)} and the type {x.dtype}")
    return _normalize_relu(x, weight, bias, statistics, eps), statistics


def _drops(p: float, training: bool) -> bool:
    if not 0 <= p < 1:
        raise LemanError(f"dropout must be at least 0 and below 1, not {p}")
    return training and p > 0


def _keys(x: Tensor) -> Tensor:
    return torch.randint(2**32, (2,), device=x.device)


def _save_mask(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, gate, keys, ctx.rate, ctx.scale = inputs
    # After a ReLU, the result is positive exactly where x got through.
    ctx.save_for_backward(*((output, None) if gate is x else (gate, keys)))


def _mask_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return _mask(grad, *ctx.saved_tensors, ctx.rate, ctx.scale), None, None, None, None


def _save_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, weight, _, ctx.eps = inputs
    ctx.save_for_backward(output[0], x, weight, output[1])
    ctx.mark_non_differentiable(output[1])


def _norm_backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_norm_gradients(grad, *ctx.saved_tensors, ctx.eps), None


_mask = operator(cpu_dropout.mask, save=_save_mask, backward=_mask_backward)
_batch_norm_relu = operator(norm.batch_norm_relu, save=_save_norm, backward=_norm_backward)
_normalize_relu = operator(norm.normalize_relu)
_norm_gradients = operator(norm.batch_norm_relu_backward)
