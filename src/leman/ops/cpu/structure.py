"""Kernels on index arrays: what it takes to turn an edge list into CSR."""

import numpy as np
from numpy import ndarray, uint64
from torch import Tensor

from leman._jit import Kernel, compiled
from leman.ops.cpu._arrays import empty, flat, share


@compiled
def _counting_sort(keys: ndarray, items: ndarray, indptr: ndarray, moved: ndarray, order: ndarray) -> None:
    indptr[:] = 0
    for key in keys:
        indptr[uint64(key + 1)] += 1
    filled = 0
    for key in range(1, len(indptr)):
        filled, indptr[key] = filled + indptr[key], filled
    # indptr[key + 1] now holds the start of the key's run, and has reached its end when all are placed.
    for position in range(len(keys)):
        slot = uint64(keys[position] + 1)
        place = uint64(indptr[slot])
        indptr[slot] += 1
        moved[place], order[place] = items[position], position


def group_by(keys: Tensor, items: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    indptr, moved, order = (empty((n,), keys.dtype) for n in (size + 1, keys.shape[0], keys.shape[0]))
    _counting_sort(flat(keys), flat(items), flat(indptr), flat(moved), flat(order))
    return indptr, moved, order


@compiled
def _fill_rows(indptr: ndarray, out: ndarray) -> None:
    for row in range(len(indptr) - 1):
        out[indptr[row] : indptr[row + 1]] = row


def entry_rows(indptr: Tensor, entries: int) -> Tensor:
    out = empty((entries,), indptr.dtype)
    _fill_rows(flat(indptr), flat(out))
    return out


@Kernel
def _compare(part: int, parts: int, left: ndarray, right: ndarray, differs: ndarray) -> None:
    first, last = share(len(left), part, parts)
    found = False
    for position in range(uint64(first), uint64(last)):
        found |= left[position] != right[position]
    if found:
        differs[0] = True


def equal(left: Tensor, right: Tensor) -> bool:
    """Whether two tensors of one shape hold the same numbers. Their types may differ."""
    differs = np.zeros(1, bool)
    _compare(left.numel() * 2, flat(left), flat(right), differs)
    return not differs[0]
