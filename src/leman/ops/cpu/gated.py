"""Messages value × gates[type] ⊙ x[u], summed as they are made. The backward pass makes them again.

Sparse features come as `x`, `x_indptr` and `x_indices`. Their sums are sparse too, in the columns that
`reached_columns` finds.
"""

import numpy as np
from numpy import ndarray, uint64

from leman._jit import Kernel
from leman._rows import share, share_of_rows
from leman.limits import check_memory
from leman.ops.cpu._arrays import AHEAD, empty, flat, prefetch_until, span
from leman.ops.cpu._simd import TileSize, lanes, load, prefetch, splat, store, tile_of, total
from leman.ops.cpu.sparse import chunk_count, row_job


@Kernel
def _sum(
    part: int, parts: int, size: TileSize, width: int, x: ndarray, indptr: ndarray, indices: ndarray,
    types: ndarray, values: ndarray, gates: ndarray, out: ndarray,
) -> None:  # fmt: skip
    first, last = share_of_rows(indptr, part, parts)
    until = prefetch_until(x, indices)
    for column in range(0, width, lanes(x, size)):
        tile = tile_of(x, size, width - column)
        for row in range(first, last):
            result = splat(x.dtype.type(0), tile)
            for entry in span(indptr, row):
                if entry < until:
                    prefetch(x, indices[entry + AHEAD] * width + column, tile)
                gate = splat(values[entry], tile) * load(gates, types[entry] * width + column, tile)
                result = result + gate * load(x, indices[entry] * width + column, tile)
            store(out, row * width + column, tile, result)


def gated_sum(
    x: ndarray, gates: ndarray, values: ndarray, types: ndarray, indptr: ndarray, indices: ndarray
) -> ndarray:
    out = empty((len(indptr) - 1, x.shape[1]), x)
    _sum(*row_job(x, indptr, indices), types.ravel(), values.ravel(), gates.ravel(), out.ravel())
    return out


@Kernel
def _backward(
    part: int, parts: int, size: TileSize, width: int, x: ndarray, indptr: ndarray, indices: ndarray,
    types: ndarray, values: ndarray, gates: ndarray, grad: ndarray, grad_gates: ndarray, grad_values: ndarray,
) -> None:  # fmt: skip
    until = prefetch_until(x, indices)
    for chunk in range(*share(len(grad_gates), part, parts)):
        first, last = share_of_rows(indptr, chunk, len(grad_gates))
        for column in range(0, width, lanes(x, size)):
            tile = tile_of(x, size, width - column)
            for row in range(first, last):
                own = load(grad, row * width + column, tile)
                for entry in span(indptr, row):
                    if entry < until:
                        prefetch(x, indices[entry + AHEAD] * width + column, tile)
                    products = own * load(x, indices[entry] * width + column, tile)
                    gate = types[entry] * width + column
                    grad_values[entry] += total(products * load(gates, gate, tile), tile)
                    place = chunk * len(gates) + gate
                    more = splat(values[entry], tile) * products
                    store(grad_gates, place, tile, load(grad_gates, place, tile) + more)


def gated_sum_backward(
    grad: ndarray, x: ndarray, gates: ndarray, values: ndarray, types: ndarray, indptr: ndarray,
    indices: ndarray,
) -> tuple[ndarray, ndarray]:  # fmt: skip
    grad_gates, grad_values = _gradients(gates, values, indptr)
    factors = types.ravel(), values.ravel(), gates.ravel(), grad.ravel()
    _backward(*row_job(x, indptr, indices), *factors, grad_gates, grad_values)
    return grad_gates.sum(0), grad_values


def _gradients(gates: ndarray, values: ndarray, indptr: ndarray) -> tuple[ndarray, ndarray]:
    """Zeros for each chunk's copy of the gates' gradient, and for the values'."""
    grad_gates = empty((chunk_count(len(indptr) - 1, gates.nbytes), *gates.shape), gates)
    grad_gates[:] = 0
    return grad_gates, np.zeros(len(values), values.dtype)


@Kernel
def _reach(
    part: int, parts: int, width: int, indptr: ndarray, indices: ndarray, x_indptr: ndarray,
    x_indices: ndarray, starts: ndarray, columns: ndarray,
) -> None:  # fmt: skip
    """Without `columns`, it counts each row's into `starts`."""
    last_row, found = np.full(width, -1), np.empty(width + 1, columns.dtype)
    for row in range(*share_of_rows(indptr, part, parts)):
        count = uint64(0)
        for entry in span(indptr, row):
            for place in span(x_indptr, indices[entry]):
                column = uint64(x_indices[place])
                found[count] = column
                count += uint64(last_row[column] != row)
                last_row[column] = row
        if len(columns):
            for place in range(count):
                columns[uint64(starts[row]) + place] = found[place]
        else:
            starts[row + 1] = count


def reached_columns(
    width: int, indptr: ndarray, indices: ndarray, x_indptr: ndarray, x_indices: ndarray
) -> tuple[ndarray, ndarray]:
    """For each row, the columns in which any of its sources has a value, as CSR rows."""
    job = _sparse_work(indices, x_indptr), width, indptr, indices, x_indptr, x_indices
    starts = np.zeros(len(indptr), np.int64)
    _reach(*job, starts, flat(None, x_indices))
    count = int(np.cumsum(starts, out=starts)[-1])
    # Each has a column, a value and a gradient, here and in the transpose.
    check_memory(32 * count, f"gated sums with {count:,} values", "use fewer nodes or entries at a time")
    columns = np.empty(count, x_indices.dtype if count < 2**31 - 1 else np.int64)
    if count:
        _reach(*job, starts, columns)
    return starts.astype(columns.dtype), columns


@Kernel
def _sparse_sum(
    part: int, parts: int, x: ndarray, gates: ndarray, values: ndarray, types: ndarray, indptr: ndarray,
    indices: ndarray, x_indptr: ndarray, x_indices: ndarray, starts: ndarray, columns: ndarray, out: ndarray,
) -> None:  # fmt: skip
    sums = np.zeros(gates.shape[1], x.dtype)
    for row in range(*share_of_rows(indptr, part, parts)):
        for entry in span(indptr, row):
            value, kind = values[entry], uint64(types[entry])
            for place in span(x_indptr, indices[entry]):
                column = uint64(x_indices[place])
                sums[column] += value * x[place] * gates[kind, column]
        for place in span(starts, row):
            column = uint64(columns[place])
            out[place], sums[column] = sums[column], 0


def sparse_gated_sum(
    x: ndarray, gates: ndarray, values: ndarray, types: ndarray, indptr: ndarray, indices: ndarray,
    x_indptr: ndarray, x_indices: ndarray, starts: ndarray, columns: ndarray,
) -> ndarray:  # fmt: skip
    out = np.empty(len(columns), x.dtype)
    arrays = x, gates, values, types, indptr, indices, x_indptr, x_indices, starts, columns
    _sparse_sum(_sparse_work(indices, x_indptr), *map(np.ascontiguousarray, arrays), out)
    return out


@Kernel
def _sparse_backward(
    part: int, parts: int, grad: ndarray, x: ndarray, gates: ndarray, values: ndarray, types: ndarray,
    indptr: ndarray, indices: ndarray, x_indptr: ndarray, x_indices: ndarray, starts: ndarray,
    columns: ndarray, grad_gates: ndarray, grad_values: ndarray,
) -> None:  # fmt: skip
    own = np.empty(gates.shape[1], x.dtype)
    for chunk in range(*share(len(grad_gates), part, parts)):
        for row in range(*share_of_rows(indptr, chunk, len(grad_gates))):
            for place in span(starts, row):
                own[uint64(columns[place])] = grad[place]
            for entry in span(indptr, row):
                value, kind, found = values[entry], uint64(types[entry]), x.dtype.type(0)
                for place in span(x_indptr, indices[entry]):
                    column = uint64(x_indices[place])
                    product = own[column] * x[place]
                    found += product * gates[kind, column]
                    grad_gates[uint64(chunk), kind, column] += value * product
                grad_values[entry] = found


def sparse_gated_sum_backward(
    grad: ndarray, x: ndarray, gates: ndarray, values: ndarray, types: ndarray, indptr: ndarray,
    indices: ndarray, x_indptr: ndarray, x_indices: ndarray, starts: ndarray, columns: ndarray,
) -> tuple[ndarray, ndarray]:  # fmt: skip
    grad_gates, grad_values = _gradients(gates, values, indptr)
    arrays = grad, x, gates, values, types, indptr, indices, x_indptr, x_indices, starts, columns
    work = _sparse_work(indices, x_indptr)
    _sparse_backward(work, *map(np.ascontiguousarray, arrays), grad_gates, grad_values)
    return grad_gates.sum(0), grad_values


def _sparse_work(indices: ndarray, x_indptr: ndarray) -> int:
    """A product of single numbers costs about as much as a vector's."""
    return 16 * len(indices) * (1 + int(x_indptr[-1]) // len(x_indptr))
