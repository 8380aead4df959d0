"""Tensors as the arrays that kernels take, and a job's share for each thread."""

import math

import numpy as np
import torch
from torch import Tensor

from leman._jit import compiled
from leman.ops.cpu._simd import CACHE_LINE

_HUGE = 4 << 20
_NUMPY = {torch.float32: np.float32, torch.float64: np.float64, torch.int32: np.int32, torch.int64: np.int64}
_ABSENT = {dtype: np.empty(0, numpy) for dtype, numpy in _NUMPY.items()}


def flat(tensor: Tensor | None, dtype: torch.dtype = torch.float32) -> np.ndarray:
    """The elements in row order. None becomes an empty array, so that one compilation serves both."""
    return _ABSENT[dtype] if tensor is None else tensor.contiguous().numpy(force=True).ravel()


def empty(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """An output. NumPy asks for huge pages and torch does not; they are cheaper to fill and to jump in."""
    size = math.prod(shape) * dtype.itemsize
    if size < _HUGE:
        return torch.empty(shape, dtype=dtype, device="cpu")
    block = np.empty(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return torch.from_numpy(block[start : start + size].view(_NUMPY[dtype]).reshape(shape))


@compiled
def share(size: int, part: int, parts: int) -> tuple[int, int]:
    return size * part // parts, size * (part + 1) // parts


@compiled
def _row_at(indptr: np.ndarray, cost: int, row_cost: int) -> int:
    low, high = 0, len(indptr) - 1
    while low < high:
        middle = (low + high) // 2
        if indptr[middle] + row_cost * middle < cost:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def share_of_rows(indptr: np.ndarray, part: int, parts: int) -> tuple[int, int]:
    """Rows that hold an equal share of the entries. Starting and storing a row costs as much as a few."""
    row_cost = 4
    start, stop = share(indptr[-1] + row_cost * (len(indptr) - 1), part, parts)
    return _row_at(indptr, start, row_cost), _row_at(indptr, stop, row_cost)
