"""Rows cut into pieces of bounded length, so that a hub is the work of many programs.

A row's *head* takes its first `PIECE` entries, and goes on to the next multiple of `PIECE`. What is left are
*tails*: at most one starts at each such multiple. So the number of programs follows from the sizes alone, and
nothing is planned, stored or read back to the host.

Each piece writes its result to a *slot*: a head to that of its row, and a tail to one after the last row's.
A second, small launch folds the tails into their rows in a fixed order, so results repeat exactly.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

PIECE = 128
# Elements of a tile for each warp: 32 in each thread's registers.
_PER_WARP = 1024
_MOST_ENTRIES, _MOST_COLUMNS = 32, 128

# Triton would compile anew for sizes that are 1, or multiples of 16.
kernel = triton.jit(do_not_specialize=["rows", "tails"])


@triton.jit
def _head_end(start, PIECE: tl.constexpr):
    return (start + 2 * PIECE - 1) // PIECE * PIECE


@triton.jit
def _row_at(indptr, rows, position):
    """The row that holds the entry at `position`."""
    low = tl.zeros([], tl.int64)
    high = low + rows
    while high - low > 1:
        middle = (low + high) // 2
        before = tl.load(indptr + middle) <= position
        low, high = tl.where(before, middle, low), tl.where(before, high, middle)
    return low


@triton.jit
def own_piece(indptr, rows, tails, PIECE: tl.constexpr):
    """This program's row and slot, and where its entries start and stop. Tails, being long, come first."""
    number = tl.program_id(0).to(tl.int64)
    if number < tails:
        row = _row_at(indptr, rows, number * PIECE)
        slot, start = rows + number, number * PIECE
        is_tail = _head_end(tl.load(indptr + row).to(tl.int64), PIECE) <= start
        stop = tl.where(is_tail, start + PIECE, start)
    else:
        row = number - tails
        slot, start = row, tl.load(indptr + row).to(tl.int64)
        stop = _head_end(start, PIECE)
    return row, slot, start, tl.minimum(stop, tl.load(indptr + row + 1).to(tl.int64))


@triton.jit
def own_tails(indptr, rows, PIECE: tl.constexpr):
    """For the program of a row's first tail, that row and its tails' slots. For the others, no slots."""
    number = tl.program_id(0).to(tl.int64)
    row = _row_at(indptr, rows, number * PIECE)
    is_first = _head_end(tl.load(indptr + row).to(tl.int64), PIECE) == number * PIECE
    last = (tl.load(indptr + row + 1).to(tl.int64) + PIECE - 1) // PIECE
    return row, rows + number, rows + tl.where(is_first, last, number)


@triton.jit
def own_columns(WIDTH: tl.constexpr, COLUMNS: tl.constexpr):
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    return columns, columns < WIDTH


@kernel
def _add_tails(
    indptr, rows, tails, sums,
    PIECE: tl.constexpr, WIDTH: tl.constexpr, ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    row, start, stop = own_tails(indptr, rows, PIECE)
    if start < stop:
        columns, used = own_columns(WIDTH, COLUMNS)
        total = tl.zeros([ENTRIES, COLUMNS], sums.dtype.element_ty)
        while start < stop:
            slots = start + tl.arange(0, ENTRIES)
            total += tl.load(sums + slots[:, None] * WIDTH + columns, (slots < stop)[:, None] & used, 0)
            start += ENTRIES
        place = sums + row * WIDTH + columns
        tl.store(place, tl.load(place, used) + tl.sum(total, 0), used)


class Pieces:
    """Launches kernels on the pieces of a CSR matrix. Their first arguments are `indptr, rows, tails`."""

    def __init__(self, indptr: Tensor, entries: int) -> None:
        self.indptr, self.rows = indptr, len(indptr) - 1
        self.tails = triton.cdiv(entries, PIECE) if entries > PIECE else 0

    def slots(self, width: int, dtype: torch.dtype) -> Tensor:
        return self.indptr.new_empty((self.rows + self.tails, width), dtype=dtype)

    def without_tails(self, slots: Tensor) -> Tensor:
        """Not a slice: autograd would forbid changing a view in place."""
        return slots.resize_(self.rows, slots.shape[1])

    def each(self, kernel: Any, across: int, *arguments: Any, **constants: Any) -> None:
        """Run `across` programs for each piece."""
        self._launch(kernel, (self.rows + self.tails, across), arguments, constants)

    def fold(self, kernel: Any, across: int, *arguments: Any, **constants: Any) -> None:
        """Run `across` programs for each place where a tail can start."""
        self._launch(kernel, (self.tails, across), arguments, constants)

    def summed(self, slots: Tensor) -> Tensor:
        """Each row's sum over its pieces."""
        across, tile = column_tiles(slots)
        self.fold(_add_tails, across, slots, **tile)
        return self.without_tails(slots)

    def _launch(self, kernel: Any, grid: tuple[int, int], arguments: Any, constants: Any) -> None:
        if all(grid):
            arguments = [x.contiguous() if isinstance(x, Tensor) else x for x in (self.indptr, *arguments)]
            with torch.cuda.device_of(self.indptr):
                kernel[grid](arguments[0], self.rows, self.tails, *arguments[1:], PIECE=PIECE, **constants)


def tile_for(lanes: int, itemsize: int, tiles: int = 1) -> dict[str, int]:
    """The entries to take at once, and the warps, for a kernel that holds `tiles` of `lanes` for each."""
    words = lanes * tiles * itemsize // 4
    entries = min(max(_PER_WARP // triton.next_power_of_2(words), 1), _MOST_ENTRIES)
    return {"ENTRIES": entries, "num_warps": min(triton.next_power_of_2(triton.cdiv(words, _PER_WARP)), 16)}


def column_tiles(x: Tensor, tiles: int = 1) -> tuple[int, dict[str, int]]:
    """How many tiles cover a row of x, and their constants."""
    width = x.shape[1]
    columns = min(triton.next_power_of_2(max(width, 1)), _MOST_COLUMNS)
    constants = {"WIDTH": width, "COLUMNS": columns} | tile_for(columns, x.element_size(), tiles)
    return triton.cdiv(width, columns), constants
