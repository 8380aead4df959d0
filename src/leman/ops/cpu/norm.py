"""Batch normalisation followed by ReLU, in two passes over the rows each way."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from leman._jit import Kernel, compiled
from leman.ops.cpu._arrays import empty, flat, share
from leman.ops.cpu._simd import TileSize, lanes, load, splat, store, tile_of, tile_size, where

# Rows are summed in blocks, and the blocks in float64: threads do not change the rounding, nor does it grow.
_BLOCK = 256


@Kernel
def _moments(part: int, parts: int, size: TileSize, width: int, x: ndarray, sums: ndarray) -> None:
    """Each block's mean, and its sum of squares round that mean."""
    for block in range(*share(len(sums), part, parts)):
        first, last = block * _BLOCK, min((block + 1) * _BLOCK, len(x) // width)
        for column in range(0, width, lanes(x, size)):
            tile = tile_of(x, size, width - column)
            mean = squares = splat(x.dtype.type(0), tile)
            start = load(x, first * width + column, tile)
            for row in range(first, last):
                mean = mean + (load(x, row * width + column, tile) - start)
            mean = start + mean * splat(x.dtype.type(1 / (last - first)), tile)
            for row in range(first, last):
                centred = load(x, row * width + column, tile) - mean
                squares = squares + centred * centred
            store(sums, 2 * block * width + column, tile, mean)
            store(sums, (2 * block + 1) * width + column, tile, squares)


@compiled
def _merge_moments(sums: ndarray, rows: int, out: ndarray) -> None:
    for column in range(out.shape[1]):
        mean = squares = 0.0
        for block in range(len(sums)):
            mean += sums[block, 0, column] * min(_BLOCK, rows - block * _BLOCK) / rows
        for block in range(len(sums)):
            between = (sums[block, 0, column] - mean) ** 2 * min(_BLOCK, rows - block * _BLOCK)
            squares += sums[block, 1, column] + between
        out[0, column], out[1, column] = mean, squares / rows


def moments(x: Tensor) -> Tensor:
    rows, width = x.shape
    array, out = flat(x), empty((2, width), x.dtype)
    sums = np.empty((-(-rows // _BLOCK), 2, width), array.dtype)
    _moments(array.size, tile_size(width, array.itemsize), width, array, sums)
    _merge_moments(sums, rows, out.numpy())
    return out


@Kernel
def _apply(
    part: int, parts: int, size: TileSize, width: int, x: ndarray, mean: ndarray, scale: ndarray,
    bias: ndarray, out: ndarray,
) -> None:  # fmt: skip
    first, last = share(len(x) // width, part, parts)
    for column in range(0, width, lanes(x, size)):
        tile = tile_of(x, size, width - column)
        zero = splat(x.dtype.type(0), tile)
        centre, factor, shift = load(mean, column, tile), load(scale, column, tile), load(bias, column, tile)
        for offset in range(first * width + column, last * width, width):
            value = (load(x, offset, tile) - centre) * factor + shift
            store(out, offset, tile, where(zero > value, zero, value))


def normalize_relu(x: Tensor, weight: Tensor, bias: Tensor, statistics: Tensor, eps: float) -> Tensor:
    width, out = x.shape[1], empty(x.shape, x.dtype)
    mean, variance = flat(statistics).reshape(2, -1)
    scale = flat(weight) / np.sqrt(variance + eps)
    _apply(x.numel(), tile_size(width, x.dtype.itemsize), width, flat(x), mean, scale, flat(bias), flat(out))
    return out


def batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    statistics = moments(x)
    return normalize_relu(x, weight, bias, statistics, eps), statistics


@Kernel
def _gradient_sums(
    part: int, parts: int, size: TileSize, width: int, grad: ndarray, out: ndarray, x: ndarray, mean: ndarray,
    sums: ndarray,
) -> None:  # fmt: skip
    for block in range(*share(len(sums), part, parts)):
        first, last = block * _BLOCK * width, min((block + 1) * _BLOCK * width, len(x))
        for column in range(0, width, lanes(x, size)):
            tile = tile_of(x, size, width - column)
            zero = plain = weighted = splat(x.dtype.type(0), tile)
            centre = load(mean, column, tile)
            for offset in range(first + column, last, width):
                passed = where(load(out, offset, tile) > zero, load(grad, offset, tile), zero)
                plain = plain + passed
                weighted = weighted + passed * (load(x, offset, tile) - centre)
            store(sums, 2 * block * width + column, tile, plain)
            store(sums, (2 * block + 1) * width + column, tile, weighted)


@Kernel
def _gradient(
    part: int, parts: int, size: TileSize, width: int, grad: ndarray, out: ndarray, x: ndarray,
    terms: ndarray, result: ndarray,
) -> None:  # fmt: skip
    first, last = share(len(x) // width, part, parts)
    for column in range(0, width, lanes(x, size)):
        tile = tile_of(x, size, width - column)
        zero = splat(x.dtype.type(0), tile)
        centre, factor = load(terms, column, tile), load(terms, width + column, tile)
        level, slope = load(terms, 2 * width + column, tile), load(terms, 3 * width + column, tile)
        for offset in range(first * width + column, last * width, width):
            passed = where(load(out, offset, tile) > zero, load(grad, offset, tile), zero)
            store(result, offset, tile, (passed - level - (load(x, offset, tile) - centre) * slope) * factor)


def batch_norm_relu_backward(
    grad: Tensor, out: Tensor, x: Tensor, weight: Tensor, statistics: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    rows, width = x.shape
    mean, variance = flat(statistics).reshape(2, -1)
    common = 2 * x.numel(), tile_size(width, x.dtype.itemsize), width, flat(grad), flat(out), flat(x)
    sums = np.empty((-(-rows // _BLOCK), 2, width), mean.dtype)
    _gradient_sums(*common, mean, sums)
    plain, weighted = sums.sum(0, dtype=np.float64)
    precision = 1 / np.sqrt(variance + eps)
    terms = np.array(
        [mean, flat(weight) * precision, plain / rows, weighted * precision**2 / rows], mean.dtype
    )
    result = empty(x.shape, x.dtype)
    _gradient(*common, terms, flat(result))
    grad_weight, grad_bias = (torch.from_numpy(v.astype(mean.dtype)) for v in (weighted * precision, plain))
    return result, grad_weight, grad_bias
