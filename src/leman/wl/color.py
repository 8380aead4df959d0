"""Colours as 128-bit values, and the functions that make new ones.

A colour is a pair of uint64, and an array of them has the shape (n, 2). Users store hashes and models store
colours, so no constant or formula here may ever change.
"""

from typing import TypeAlias

import numpy as np
from numpy import ndarray, uint64

from leman._jit import compiled, step
from leman._words import GOLDEN, prefetch_element, scramble

Color: TypeAlias = tuple[uint64, uint64]

NOTHING: Color = uint64(0), uint64(0)
_ROOT_2 = uint64(0x6A09E667F3BCC909)


@step
def combine(own: Color, other: Color) -> Color:
    """The colour of an ordered pair. Its bits are mixed, so a sum of such colours stands for a multiset."""
    a, b = own[0] * GOLDEN + other[0], own[1] * _ROOT_2 + other[1]
    a = scramble(a + ((b << uint64(29)) | (b >> uint64(35))) + _ROOT_2)
    return a, scramble(b + a + GOLDEN)


@step
def add(first: Color, second: Color) -> Color:
    return first[0] + second[0], first[1] + second[1]


@step
def tagged(color: Color, number: int) -> Color:
    return combine(color, (uint64(number), uint64(1)))


@step
def at(colors: ndarray, row: int) -> Color:
    return colors[uint64(row), 0], colors[uint64(row), 1]


@step
def put(colors: ndarray, row: int, color: Color) -> None:
    colors[uint64(row), 0], colors[uint64(row), 1] = color


@step
def prefetch(colors: ndarray, row: int) -> None:
    prefetch_element(colors, uint64(row) * uint64(2))


@step
def table_size(rows: int) -> int:
    """Slots for `first_alike`: a power of two, at most half of which will be taken."""
    size = 4
    while size < 2 * rows:
        size *= 2
    return size


@step
def first_alike(table: ndarray, size: int, colors: ndarray, row: int) -> int:
    """The first row put to this hash table, which starts as -1s, that has the colour of `row`."""
    color, mask = at(colors, row), uint64(size - 1)
    slot = color[1] & mask
    while table[slot] >= 0:
        if at(colors, table[slot]) == color:
            return table[slot]
        slot = (slot + uint64(1)) & mask
    table[slot] = row
    return row


@compiled
def number(colors: ndarray) -> tuple[ndarray, ndarray]:
    """Number colours from 0 in order of appearance. Returns the numbers, and where each first appears."""
    table = np.full(table_size(len(colors)), -1, np.int32)
    numbers, firsts = np.empty(len(colors), np.int32), np.empty(len(colors), np.int32)
    count = 0
    for row in range(len(colors)):
        first = first_alike(table, len(table), colors, row)
        if first == row:
            numbers[row], firsts[count] = count, row
            count += 1
        else:
            numbers[row] = numbers[first]
    return numbers, firsts[:count]


@compiled
def as_colors(first: ndarray, second: ndarray) -> ndarray:
    """A colour for each pair of integers. Different pairs never share one, since `combine` is a bijection."""
    colors = np.empty((len(first), 2), uint64)
    for row in range(len(first)):
        put(colors, row, combine(NOTHING, (uint64(first[row]), uint64(second[row]))))
    return colors


@compiled
def paired(colors: ndarray, labels: ndarray) -> ndarray:
    """Combine each colour with its row of `labels`, if there are any, in place."""
    for row in range(len(labels)):
        put(colors, row, combine(at(colors, row), at(labels, row)))
    return colors


def as_text(colors: ndarray) -> list[str]:
    """32 hexadecimal digits for each colour."""
    return colors.astype(">u8").tobytes().hex(" ", 16).split()
