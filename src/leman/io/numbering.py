"""`factorize` for millions of ids.

Arrow waits for memory twice in each look-up, once its table has outgrown the cache. Here a batch of cells
asks for its slots, then for the ids that those point to, and only then compares, so the waits overlap.

A slot holds the upper half of an id's hash, and the place of its entry. An entry is a word with the id's
length and code, and then its bytes, in words padded with zeros.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import ndarray, uint64

from leman._jit import compiled, step
from leman._words import GOLDEN, prefetch_element, scramble
from leman.io.arrow import take

_ROWS_PER_CALL, _BATCH = 1 << 16, 64
_HALF, _LOW = uint64(32), uint64(0xFFFFFFFF)


def factorize_many(text: pa.ChunkedArray) -> tuple[ndarray, pa.Array]:
    """A code for each cell, and the distinct values in order of first appearance. No cell may be null."""
    codes, firsts = _zeros(len(text), np.int32), np.empty(_ROWS_PER_CALL, np.int64)
    slots, entries = np.zeros(2, uint64), np.empty(1, uint64)
    done, count, used, distinct = 0, 0, 1, []
    for chunk in text.cast(pa.string()).chunks:
        for start in range(0, len(chunk), _ROWS_PER_CALL):
            cells = chunk.slice(start, _ROWS_PER_CALL)
            _, offsets, chars = cells.buffers()
            offsets = np.frombuffer(
                memoryview(offsets).toreadonly(), np.int32, len(cells) + 1, 4 * cells.offset
            )
            chars = np.frombuffer(memoryview(chars or b"").toreadonly(), np.uint8)
            # Room for every cell to be new, so that the kernel need check nothing.
            if (needed := 2 * (count + len(cells))) > len(slots):
                slots, old = _zeros(1 << needed.bit_length(), uint64), slots
                _move(old, slots)
            if (needed := used + 2 * len(cells) + int(offsets[-1] - offsets[0]) // 8) > len(entries):
                entries, old = _zeros(3 * needed // 2, uint64), entries
                entries[:used] = old[:used]
            new, used = _number(chars, offsets, slots, entries, count, used, codes[done:], firsts)
            distinct.append(take(cells, firsts[:new]))
            done, count = done + len(cells), count + new
    return codes, pa.concat_arrays(distinct or [pa.nulls(0, pa.string())])


def _zeros(size: int, dtype: type) -> ndarray:
    """From Arrow's pool, which has pages to spare after parsing. The system's fresh ones are slow to map."""
    array: ndarray = np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)
    array.fill(0)
    return array


@intrinsic
def _eight_bytes(_: Any, chars: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(chars)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.uint64(chars, types.int64), generate


@step
def _word(chars: ndarray, start: int, stop: int) -> uint64:
    """Up to eight bytes from `start` on, with zeros from `stop` on. Numba runs only little-endian."""
    if start + 8 <= len(chars):
        return _eight_bytes(chars, start) & (~uint64(0) >> uint64(8 * max(start + 8 - stop, 0)))
    word = uint64(0)
    for place in range(start, stop):
        word |= uint64(chars[place]) << uint64(8 * (place - start))
    return word


@step
def _bounds(offsets: ndarray, row: int) -> tuple[Any, Any]:
    return np.int64(offsets[row]), np.int64(offsets[row + 1])


@step
def _home(tag: uint64, slots: ndarray) -> uint64:
    return (tag >> _HALF) * uint64(len(slots)) >> _HALF


@step
def _seek(tag: uint64, slots: ndarray, slot: uint64) -> uint64:
    """The first slot from this one on that is empty or has the tag."""
    while slots[slot] and slots[slot] & ~_LOW != tag:
        slot = (slot + uint64(1)) & uint64(len(slots) - 1)
    return slot


@step
def _holds(entries: ndarray, entry: uint64, chars: ndarray, start: int, stop: int) -> bool:
    if entries[entry] >> _HALF != uint64(stop - start):
        return False
    for place in range(start, stop, 8):
        entry += uint64(1)
        if entries[entry] != _word(chars, place, stop):
            return False
    return True


@compiled
def _move(old: ndarray, slots: ndarray) -> None:
    for content in old:
        if content:
            slot = _home(content, slots)
            while slots[slot]:
                slot = (slot + uint64(1)) & uint64(len(slots) - 1)
            slots[slot] = content


@compiled
def _number(
    chars: ndarray,
    offsets: ndarray,
    slots: ndarray,
    entries: ndarray,
    count: int,
    used: int,
    codes: ndarray,
    firsts: ndarray,
) -> tuple[int, int]:
    """Fill `codes`, and `firsts` with the rows of new ids. Returns their number, and the words now used."""
    rows, new, tags = len(offsets) - 1, 0, np.empty(_BATCH, uint64)
    for first in range(0, rows, _BATCH):
        size = min(_BATCH, rows - first)
        for i in range(size):
            start, stop = _bounds(offsets, first + i)
            mixed = uint64(stop - start)
            for place in range(start, stop, 8):
                mixed = (mixed ^ (mixed >> _HALF) ^ _word(chars, place, stop)) * GOLDEN
            tags[i] = scramble(mixed) & ~_LOW
            prefetch_element(slots, _home(tags[i], slots))
        for i in range(size):
            entry = slots[_seek(tags[i], slots, _home(tags[i], slots))] & _LOW
            prefetch_element(entries, entry)
            prefetch_element(entries, entry + uint64(2))
        for i in range(size):
            start, stop = _bounds(offsets, first + i)
            slot = _seek(tags[i], slots, _home(tags[i], slots))
            while slots[slot] and not _holds(entries, slots[slot] & _LOW, chars, start, stop):
                slot = _seek(tags[i], slots, (slot + uint64(1)) & uint64(len(slots) - 1))
            if not slots[slot]:
                slots[slot] = tags[i] | uint64(used)
                entries[used] = uint64(stop - start) << _HALF | uint64(count + new)
                for place in range(start, stop, 8):
                    used += 1
                    entries[used] = _word(chars, place, stop)
                firsts[new] = first + i
                new, used = new + 1, used + 1
            codes[first + i] = entries[slots[slot] & _LOW] & _LOW
    return new, used
