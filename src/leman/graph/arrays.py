"""Read-only arrays, and arithmetic on the positions in them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from leman.errors import IndexRangeError, LemanError

_INT32_MAX = 2**31 - 1


def frozen(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return a contiguous array that nobody can write to, copying unless `array` already is one."""
    owner: Any = array
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    try:
        safe = owner is None or memoryview(owner).readonly  # a read-only memory map stays mapped
    except (TypeError, ValueError):
        safe = False
    array = np.array(array, dtype=dtype, order="C", copy=None if safe else True)
    array.flags.writeable = False
    return array


def index_dtype(largest: int) -> type[np.signedinteger]:
    """The narrowest type of index that holds `largest`."""
    return np.int32 if largest <= _INT32_MAX else np.int64


def object_array(values: Iterable[Any]) -> np.ndarray:
    """One element per value, where `np.array` would unpack tuples and turn numbers among text into text."""
    return np.fromiter(values, dtype=object)


def integers(name: str, values: ArrayLike) -> np.ndarray:
    """Return `values` as a 1-D array of signed integers, refusing what a cast would change."""
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise LemanError(f"{name} must be a 1-D array of integers, not {array.dtype} of shape {array.shape}")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def check_range(name: str, positions: np.ndarray, size: int) -> None:
    """Refuse positions outside 0 to `size` - 1."""
    if positions.size and (positions.min() < 0 or positions.max() >= size):
        place = np.argmax((positions < 0) | (positions >= size))
        raise IndexRangeError(f"{name}[{place}] is {positions[place]}, but must be from 0 to below {size}")


def offsets_of(sizes: ArrayLike) -> np.ndarray:
    """Where each of some consecutive blocks starts, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def owners(offsets: np.ndarray) -> np.ndarray:
    """The block that each position lies in.

    >>> owners(np.array([0, 2, 2, 3])).tolist()
    [0, 0, 2]
    """
    blocks = len(offsets) - 1
    return np.repeat(np.arange(blocks, dtype=index_dtype(blocks)), offsets[1:] - offsets[:-1])


def ranges(starts: ArrayLike, stops: ArrayLike) -> np.ndarray:
    """Concatenate `arange(start, stop)` over pairs of bounds.

    >>> ranges([5, 0, 2], [7, 0, 3]).tolist()
    [5, 6, 2]
    """
    starts = np.asarray(starts, dtype=np.int64)
    sizes = np.asarray(stops, dtype=np.int64) - starts
    positions = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    positions += np.arange(len(positions))
    return positions
