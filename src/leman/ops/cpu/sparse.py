"""Kernels that walk the rows of a CSR matrix.

Positions are unsigned inside the loops, which spares Numba's check for negative indices.
"""

import numpy as np
from numpy import ndarray

from leman._jit import Kernel
from leman._rows import share_of_rows
from leman.ops.cpu._arrays import AHEAD, empty, flat, prefetch_until, span
from leman.ops.cpu._simd import (
    TileSize,
    lanes,
    load,
    prefetch,
    splat,
    store,
    tile_of,
    tile_size,
    total,
    where,
)


@Kernel
def _sum(
    part: int, parts: int, size: TileSize, width: int, x: ndarray, indptr: ndarray, indices: ndarray,
    values: ndarray, own: ndarray, add: ndarray, out: ndarray,
) -> None:  # fmt: skip
    first, last = share_of_rows(indptr, part, parts)
    sources, until = len(x) // width, prefetch_until(x, indices)
    zero, one = x.dtype.type(0), x.dtype.type(1)
    add_step = width if len(add) > width else 0
    own_step = 1 if len(own) > 1 else 0
    for column in range(0, width, lanes(x, size)):
        tile = tile_of(x, size, width - column)
        for row in range(first, last):
            result = splat(zero, tile)
            for entry in span(indptr, row):
                if entry < until:
                    prefetch(x, indices[entry + AHEAD] * width + column, tile)
                value = values[entry] if len(values) else one
                result = result + splat(value, tile) * load(x, indices[entry] * width + column, tile)
            if len(own) and row < sources:
                result = result + splat(own[row * own_step], tile) * load(x, row * width + column, tile)
            if len(add):
                result = result + load(add, row * add_step + column, tile)
            store(out, row * width + column, tile, result)


def spmm_sum(
    x: ndarray,
    indptr: ndarray,
    indices: ndarray,
    values: ndarray | None,
    own: ndarray | None,
    add: ndarray | None,
) -> ndarray:
    out = empty((len(indptr) - 1, x.shape[1]), x)
    if out.size:
        _sum(*row_job(x, indptr, indices), flat(values, x), flat(own, x), flat(add, x), out.ravel())
    return out


@Kernel
def _max(
    part: int, parts: int, size: TileSize, width: int, x: ndarray, indptr: ndarray, indices: ndarray,
    values: ndarray, out: ndarray, winners: ndarray,
) -> None:  # fmt: skip
    first, last = share_of_rows(indptr, part, parts)
    until = prefetch_until(x, indices)
    for column in range(0, width, lanes(x, size)):
        tile = tile_of(x, size, width - column)
        for row in range(first, last):
            has_entries = indptr[row] < indptr[row + 1]
            best = splat(x.dtype.type(-np.inf if has_entries else 0), tile)
            winner = splat(winners.dtype.type(indptr[row] if has_entries else -1), tile)
            for entry in span(indptr, row):
                if entry < until:
                    prefetch(x, indices[entry + AHEAD] * width + column, tile)
                message = load(x, indices[entry] * width + column, tile)
                if len(values):
                    message = message * splat(values[entry], tile)
                better = (message > best) | (message != message)  # a NaN wins, as in torch
                best = where(better, message, best)
                winner = where(better, splat(winners.dtype.type(entry), tile), winner)
            store(out, row * width + column, tile, best)
            store(winners, row * width + column, tile, winner)


def spmm_max(
    x: ndarray, indptr: ndarray, indices: ndarray, values: ndarray | None
) -> tuple[ndarray, ndarray]:
    shape = len(indptr) - 1, x.shape[1]
    out, winners = empty(shape, x), empty(shape, indptr)
    _max(*row_job(x, indptr, indices), flat(values, x), out.ravel(), winners.ravel())
    return out, winners


@Kernel
def _sum_winners(
    part: int, parts: int, size: TileSize, width: int, grad: ndarray, indptr: ndarray, indices: ndarray,
    winners: ndarray, order: ndarray, values: ndarray, out: ndarray,
) -> None:  # fmt: skip
    first, last = share_of_rows(indptr, part, parts)
    until = prefetch_until(grad, indices)
    for column in range(0, width, lanes(grad, size)):
        tile = tile_of(grad, size, width - column)
        for row in range(first, last):
            result = splat(grad.dtype.type(0), tile)
            for entry in span(indptr, row):
                if entry < until:
                    ahead = indices[entry + AHEAD] * width + column
                    prefetch(winners, ahead, tile)
                    prefetch(grad, ahead, tile)
                offset, original = indices[entry] * width + column, order[entry]
                won = load(winners, offset, tile) == splat(original, tile)
                value = values[original] if len(values) else grad.dtype.type(1)
                result = where(won, result + splat(value, tile) * load(grad, offset, tile), result)
            store(out, row * width + column, tile, result)


def spmm_winners(
    grad: ndarray, winners: ndarray, indptr: ndarray, indices: ndarray, order: ndarray, values: ndarray | None
) -> ndarray:
    out = empty((len(indptr) - 1, grad.shape[1]), grad)
    _sum_winners(*row_job(grad, indptr, indices), winners.ravel(), order, flat(values, grad), out.ravel())
    return out


@Kernel
def _dots(
    part: int, parts: int, size: TileSize, width: int, x: ndarray, indptr: ndarray, indices: ndarray,
    left: ndarray, winners: ndarray, out: ndarray,
) -> None:  # fmt: skip
    first, last = share_of_rows(indptr, part, parts)
    until = prefetch_until(x, indices)
    for column in range(0, width, lanes(x, size)):
        tile = tile_of(x, size, width - column)
        for row in range(first, last):
            own = load(left, row * width + column, tile)
            for entry in span(indptr, row):
                if entry < until:
                    prefetch(x, indices[entry + AHEAD] * width + column, tile)
                products = own * load(x, indices[entry] * width + column, tile)
                if len(winners):
                    won = load(winners, row * width + column, tile) == splat(winners.dtype.type(entry), tile)
                    products = where(won, products, splat(x.dtype.type(0), tile))
                out[entry] += total(products, tile)


def entry_dots(
    left: ndarray, x: ndarray, indptr: ndarray, indices: ndarray, winners: ndarray | None
) -> ndarray:
    out = np.zeros(len(indices), x.dtype)
    _dots(*row_job(x, indptr, indices), left.ravel(), flat(winners, indptr), out)
    return out


def sddmm(left: ndarray, x: ndarray, indptr: ndarray, indices: ndarray) -> ndarray:
    return entry_dots(left, x, indptr, indices, None)


def row_job(
    x: ndarray, indptr: ndarray, indices: ndarray
) -> tuple[int, TileSize, int, ndarray, ndarray, ndarray]:
    """The work, and the arguments that each of these kernels starts with."""
    width = x.shape[1]
    work = (len(indptr) + len(indices)) * max(width, 16)
    return work, tile_size(width, x.itemsize), width, x.ravel(), indptr, indices


def chunk_count(rows: int, nbytes: int) -> int:
    """Into how many chunks to cut rows that all add to one gradient of `nbytes`, each chunk to its own copy.

    It depends on the shapes alone, so threads do not change the rounding.
    """
    most = min(rows // 256, (16 << 20) // max(nbytes, 1), 32)
    return 1 << (max(most, 1).bit_length() - 1)
