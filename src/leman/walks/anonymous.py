"""Anonymous walks (Micali & Zhu 2016): each node is replaced by the rank of its first appearance."""

from functools import cache
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from numpy import int32, ndarray, uint64

from leman._jit import Kernel, compiled, step
from leman._rows import share
from leman.errors import LemanError, LimitError
from leman.limits import check_memory
from leman.walks.arguments import whole
from leman.walks.stepping import LANES

# For each lane: its ranks, its number of distinct nodes so far, and room for one more number.
Scratch: TypeAlias = tuple[ndarray, ndarray, ndarray]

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
    return np.require(rows, int32 if np.can_cast(rows.dtype, int32) else np.int64, ["C", "A", "W"]), shape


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


@compiled
def new_scratch(length: int) -> Scratch:
    return np.empty((length, LANES), int32), np.empty(LANES, int32), np.empty(LANES, int32)


@step
def number_abreast(trail: ndarray, lanes: int, ways: ndarray, scratch: Scratch, found: ndarray) -> None:
    """Number the walks in the columns of `trail` as if they were whole and never stayed on a node.

    Before a pattern come those that first differ from it by a lower rank. A lower rank is never a new node,
    so at one position each of them has the same number of endings.
    """
    ranks, seen, lower = scratch
    count = uint64(lanes)
    for lane in range(count):
        ranks[0, lane], seen[lane], found[lane] = 1, 1, 0
    for position in range(uint64(1), uint64(len(ways))):
        before = position - uint64(1)
        for lane in range(count):
            seen[lane] = max(seen[lane], ranks[before, lane])
            lower[lane] = seen[lane] + 1
        for earlier in range(before):
            for lane in range(count):
                rank, other = lower[lane], ranks[earlier, lane]
                lower[lane] = other if trail[earlier, lane] == trail[position, lane] else rank
        for lane in range(count):
            rank = ranks[position, lane] = lower[lane]
            lower[lane] = rank - 1 - (ranks[before, lane] < rank)
        # A vectorised pass for each entry of `ways` is faster than a look-up for each walk.
        for distinct in range(uint64(2), position + uint64(1)):
            way = ways[position, distinct]
            for lane in range(count):
                skipped = lower[lane] * way
                found[lane] += skipped if seen[lane] == int32(distinct) else 0


@Kernel
def _number(part: int, parts: int, walks: ndarray, ways: ndarray, found: ndarray) -> None:
    trail, scratch = np.empty((len(ways), LANES), int32), new_scratch(len(ways))
    faulty = np.empty(LANES, np.bool_)
    begin, end = share(len(walks), part, parts)
    for walk in range(begin, end, LANES):
        lanes = min(LANES, end - walk)
        for lane in range(uint64(lanes)):
            before, fault = int32(-1), False
            for position in range(uint64(len(ways))):
                node = trail[position, lane] = walks[uint64(walk) + lane, position]
                before, fault = node, fault | (node == before) | (node == -1)
            faulty[lane] = fault
        number_abreast(trail, lanes, ways, scratch, found[walk:])
        for lane in range(uint64(lanes)):
            found[uint64(walk) + lane] |= -np.int64(faulty[lane])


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
