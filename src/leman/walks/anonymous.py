"""Anonymous walks (Micali & Zhu 2016): each node is replaced by the rank of its first appearance."""

from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy import int32, ndarray, uint64

from leman._jit import Kernel, compiled, step
from leman._rows import share
from leman.errors import LemanError, LimitError
from leman.limits import check_memory
from leman.walks.arguments import whole
from leman.walks.stepping import LANES

# Longer walks have more than 2**63 patterns.
_LONGEST_NUMBERED = 26


def pattern_count(length: int) -> int:
    """How many patterns the walks of `length` nodes have: the Bell number of `length` - 1.

    >>> [pattern_count(length) for length in range(1, 9)]
    [1, 1, 2, 5, 15, 52, 203, 877]
    """
    if whole("length", length, 1) > 2000:
        raise LimitError(f"walks of {length:,} nodes have too many patterns to count. Use 2,000 or fewer")
    row = [1]
    for _ in range(length - 1):
        row = list(accumulate(row, initial=row[-1]))
    return row[0]


def check_tables(length: int, bytes_per_pattern: float) -> int:
    """Refuse a length whose patterns would not fit at so many bytes each. Returns their number."""
    counted = min(whole("length", length, 1), _LONGEST_NUMBERED)
    count = pattern_count(counted)
    what = f"the {'' if counted == length else 'more than '}{count:,} patterns of walks of {length:,} nodes"
    check_memory(count * bytes_per_pattern, what, "use a smaller length")
    return count


def patterns(length: int) -> ndarray:
    """All the patterns of walks of `length` nodes, a row of int8 each, in lexicographic order.

    >>> ["".join(map(str, pattern)) for pattern in patterns(4)]
    ['1212', '1213', '1231', '1232', '1234']

    Raises:
        LimitError: If they would not fit in memory.
    """
    table = np.empty((check_tables(length, whole("length", length, 1)), length), np.int8)
    _list_patterns(endings(length), table)
    return table


def anonymize(walks: Any) -> ndarray:
    """Replace each node by the rank of its first appearance in its walk, from 1. Padding (-1) stays -1.

    >>> anonymize([[7, 2, 9, 4, 2, 4], [5, 3, 5, -1, -1, -1]]).tolist()
    [[1, 2, 3, 4, 2, 4], [1, 2, 1, -1, -1, -1]]
    """
    rows, shape = _as_rows(walks)
    ranks = np.empty(rows.shape, int32)
    _anonymize(10 * rows.size, rows, ranks)
    return ranks.reshape(shape)


def numbers(walks: Any) -> ndarray:
    """The row of `patterns` that each walk has, as int64. The walks may be anonymous already.

    A walk has no pattern, and gets -1, if it was cut short or if it stays on a node for a step.

    >>> numbers([[5, 3, 5, 3], [0, 1, 2, 0], [0, 1, -1, -1], [0, 1, 1, 2]]).tolist()
    [0, 2, -1, -1]
    """
    rows, shape = _as_rows(walks)
    if not 1 <= shape[-1] <= _LONGEST_NUMBERED:
        raise LimitError(
            f"only walks of 1 to {_LONGEST_NUMBERED} nodes have numbers, not those of {shape[-1]:,}"
        )
    found = np.empty(len(rows), np.int64)
    _number(10 * rows.size, rows if rows.dtype == int32 else anonymize(rows), endings(shape[-1]), found)
    return found.reshape(shape[:-1])


def _as_rows(walks: Any) -> tuple[ndarray, tuple[int, ...]]:
    """The walks as a matrix of int32 or int64, and the shape that they came in."""
    try:
        array = np.asarray(walks)
    except ValueError:
        raise LemanError("walks must all have one length. Fill the shorter ones up with -1") from None
    if not array.ndim or (array.size and array.dtype.kind not in "iu"):
        raise LemanError(f"walks must be rows of integers, not {array.dtype} of shape {array.shape}")
    shape = array.shape
    if array.dtype == uint64 and (array == 2**64 - 1).any():  # it would turn into padding
        array = np.unique(array, return_inverse=True)[1]
    rows = array.reshape(int(np.prod(shape[:-1])), shape[-1])
    return np.require(rows, int32 if np.can_cast(rows.dtype, int32) else np.int64, "CAW"), shape


@cache
def endings(length: int) -> ndarray:
    """At [p, k]: in how many ways a pattern can go on after position p, if it has k distinct nodes so far."""
    table = np.zeros((length, length + 2), np.int64)
    table[-1] = 1
    for position in reversed(range(length - 1)):
        seen = np.arange(1, position + 2)
        table[position, seen] = (seen - 1) * table[position + 1, seen] + table[position + 1, seen + 1]
    return table


@compiled
def _list_patterns(ways: ndarray, table: ndarray) -> None:
    for number in range(len(table)):
        left, seen, rank = number, 1, 1
        table[number, 0] = 1
        for position in range(1, table.shape[1]):
            skipped = min(left // ways[position, seen], seen - 1) if seen > 1 else 0
            left -= skipped * ways[position, seen]
            rank = skipped + 1 + (skipped + 1 >= rank)
            table[number, position], seen = rank, max(seen, rank)


@step
def _rank(trail: ndarray, position: uint64, lanes: int, ranks: ndarray, seen: ndarray) -> None:
    """Rank one position of all the walks abreast. `seen` has their distinct nodes before it."""
    for lane in range(uint64(lanes)):
        ranks[position, lane] = seen[lane] + 1
    for earlier in range(position):
        for lane in range(uint64(lanes)):
            same = int32(-int32(trail[earlier, lane] == trail[position, lane]))
            ranks[position, lane] = (ranks[earlier, lane] & same) | (ranks[position, lane] & ~same)


@step
def number_abreast(
    trail: ndarray, lanes: int, ways: ndarray, ranks: ndarray, seen: ndarray, found: ndarray
) -> None:
    """Number the walks that stand in the columns of `trail`, by counting the patterns before each."""
    for lane in range(uint64(lanes)):
        ranks[0, lane], seen[lane], found[lane] = 1, 1, -np.int64(trail[0, lane] == -1)
    for position in range(uint64(1), uint64(len(ways))):
        _rank(trail, position, lanes, ranks, seen)
        for lane in range(uint64(lanes)):
            rank, before = ranks[position, lane], ranks[position - uint64(1), lane]
            number = found[lane] + (rank - 1 - (before < rank)) * ways[position, uint64(seen[lane])]
            found[lane] = number | -np.int64(
                (found[lane] < 0) | (rank == before) | (trail[position, lane] == -1)
            )
            seen[lane] = max(seen[lane], rank)


@step
def _load(walks: ndarray, walk: int, lanes: int, trail: ndarray) -> None:
    for lane in range(uint64(lanes)):
        for position in range(uint64(walks.shape[1])):
            trail[position, lane] = walks[uint64(walk) + lane, position]


@Kernel
def _number(part: int, parts: int, walks: ndarray, ways: ndarray, found: ndarray) -> None:
    trail, ranks = np.empty((len(ways), LANES), int32), np.empty((len(ways), LANES), int32)
    seen = np.empty(LANES, int32)
    begin, end = share(len(walks), part, parts)
    for walk in range(begin, end, LANES):
        lanes = min(LANES, end - walk)
        _load(walks, walk, lanes, trail)
        number_abreast(trail, lanes, ways, ranks, seen, found[walk:])


@Kernel
def _anonymize(part: int, parts: int, walks: ndarray, ranks: ndarray) -> None:
    length, bits = walks.shape[1], 2
    while 1 << bits < 4 * length:
        bits += 1
    # A slot holds a place in `walks`, and is free if that lies before the walk at hand.
    slots, last = np.full(1 << bits, -1), uint64((1 << bits) - 1)
    begin, end = share(len(walks), part, parts)
    for walk in range(begin, end):
        origin, seen = walk * length, 0
        for position in range(length):
            node = walks[walk, position]
            slot = uint64(node) * uint64(0x9E3779B97F4A7C15) >> uint64(64 - bits)
            while slots[slot] >= origin and walks[walk, slots[slot] - origin] != node:
                slot = (slot + uint64(1)) & last
            if node == -1:
                ranks[walk, position] = -1
            elif slots[slot] >= origin:
                ranks[walk, position] = ranks[walk, slots[slot] - origin]
            else:
                seen += 1
                slots[slot], ranks[walk, position] = origin + position, seen
