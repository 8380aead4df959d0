"""Products with a sparse matrix. A program takes one piece of a row, and a tile of the columns."""

import triton
import triton.language as tl
from torch import Tensor

from leman.ops.cuda._pieces import Pieces, column_tiles, kernel, own_columns, own_piece, own_tails


@triton.jit
def _messages(x, indices, values, entries, live, columns, used, WIDTH: tl.constexpr):
    """values[entry] x[source], and 0 in the lanes that are not in use."""
    sources = tl.load(indices + entries, live, 0).to(tl.int64)
    messages = tl.load(x + sources[:, None] * WIDTH + columns, live[:, None] & used, 0)
    if values is not None:
        messages *= tl.load(values + entries, live, 0)[:, None]
    return messages


@triton.jit(do_not_specialize=["rows", "tails", "diagonal"])
def _sum(
    indptr, rows, tails, x, indices, values, own, diagonal, add, out,
    OWN_STEP: tl.constexpr, ADD_STEP: tl.constexpr,
    PIECE: tl.constexpr, WIDTH: tl.constexpr, ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    row, slot, start, stop = own_piece(indptr, rows, tails, PIECE)
    columns, used = own_columns(WIDTH, COLUMNS)
    total = tl.zeros([ENTRIES, COLUMNS], out.dtype.element_ty)
    while start < stop:
        entries = start + tl.arange(0, ENTRIES)
        total += _messages(x, indices, values, entries, entries < stop, columns, used, WIDTH)
        start += ENTRIES
    result = tl.sum(total, 0)
    if own is not None:
        if slot < diagonal:
            result += tl.load(own + row * OWN_STEP) * tl.load(x + row * WIDTH + columns, used, 0)
    if add is not None:
        if slot < rows:
            result += tl.load(add + row * ADD_STEP + columns, used, 0)
    tl.store(out + slot * WIDTH + columns, result, used)


def spmm_sum(
    x: Tensor, indptr: Tensor, indices: Tensor, values: Tensor | None, own: Tensor | None, add: Tensor | None
) -> Tensor:
    pieces, (across, tile) = Pieces(indptr, len(indices)), column_tiles(x, tiles=2)
    out = pieces.slots(x.shape[1], x.dtype)
    pieces.each(
        _sum, across, x, indices, values, own, min(pieces.rows, len(x)), add, out,
        OWN_STEP=int(own is not None and len(own) > 1),
        ADD_STEP=x.shape[1] if add is not None and add.dim() == 2 else 0, **tile,
    )  # fmt: skip
    return pieces.summed(out)


@triton.jit
def _contest(best, winners, messages, senders):
    """Keep the earlier of equal messages. A NaN wins, as in torch. A sender of -1 is none."""
    wins = (messages > best) | ((messages != messages) & (best == best)) | (winners < 0)
    wins &= senders >= 0
    return tl.where(wins, messages, best), tl.where(wins, senders, winners)


@triton.jit
def _final(best, winners):
    """The result of `_contest` among the rows of a tile. Without any sender it is 0 and -1."""
    missing = (best != best) & (winners >= 0)
    has_nan = tl.max(missing.to(tl.int32), 0) > 0
    top = tl.max(tl.where(missing | (winners < 0), float("-inf"), best), 0)
    last = tl.max(winners, 0)
    tied = tl.where(has_nan[None, :], missing, (best == top[None, :]) & (winners >= 0))
    first = tl.min(tl.where(tied, winners, last[None, :]), 0)
    return tl.where(has_nan, float("nan"), tl.where(last < 0, 0, top)), first


@kernel
def _max(
    indptr, rows, tails, x, indices, values, out, winners,
    PIECE: tl.constexpr, WIDTH: tl.constexpr, ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    _, slot, start, stop = own_piece(indptr, rows, tails, PIECE)
    columns, used = own_columns(WIDTH, COLUMNS)
    best = tl.zeros([ENTRIES, COLUMNS], out.dtype.element_ty)
    senders = tl.full([ENTRIES, COLUMNS], -1, winners.dtype.element_ty)
    while start < stop:
        entries = start + tl.arange(0, ENTRIES)
        messages = _messages(x, indices, values, entries, entries < stop, columns, used, WIDTH)
        numbers = tl.where(entries < stop, entries, -1).to(senders.dtype)
        best, senders = _contest(best, senders, messages, numbers[:, None])
        start += ENTRIES
    top, first = _final(best, senders)
    tl.store(out + slot * WIDTH + columns, top, used)
    tl.store(winners + slot * WIDTH + columns, first, used)


@kernel
def _max_of_tails(
    indptr, rows, tails, out, winners,
    PIECE: tl.constexpr, WIDTH: tl.constexpr, ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    row, start, stop = own_tails(indptr, rows, PIECE)
    if start < stop:
        columns, used = own_columns(WIDTH, COLUMNS)
        head = row * WIDTH + columns
        best = tl.broadcast_to(tl.load(out + head, used, 0)[None, :], ENTRIES, COLUMNS)
        senders = tl.broadcast_to(tl.load(winners + head, used, -1)[None, :], ENTRIES, COLUMNS)
        while start < stop:
            slots = start + tl.arange(0, ENTRIES)
            places, live = slots[:, None] * WIDTH + columns, (slots < stop)[:, None] & used
            found = tl.load(out + places, live, 0)
            best, senders = _contest(best, senders, found, tl.load(winners + places, live, -1))
            start += ENTRIES
        top, first = _final(best, senders)
        tl.store(out + head, top, used)
        tl.store(winners + head, first, used)


def spmm_max(x: Tensor, indptr: Tensor, indices: Tensor, values: Tensor | None) -> tuple[Tensor, Tensor]:
    pieces, (across, tile) = Pieces(indptr, len(indices)), column_tiles(x, tiles=3)
    out, winners = pieces.slots(x.shape[1], x.dtype), pieces.slots(x.shape[1], indptr.dtype)
    pieces.each(_max, across, x, indices, values, out, winners, **tile)
    pieces.fold(_max_of_tails, across, out, winners, **tile)
    return pieces.without_tails(out), pieces.without_tails(winners)


@kernel
def _sum_winners(
    indptr, rows, tails, grad, winners, indices, order, values, out,
    PIECE: tl.constexpr, WIDTH: tl.constexpr, ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    _, slot, start, stop = own_piece(indptr, rows, tails, PIECE)
    columns, used = own_columns(WIDTH, COLUMNS)
    total = tl.zeros([ENTRIES, COLUMNS], out.dtype.element_ty)
    while start < stop:
        entries = start + tl.arange(0, ENTRIES)
        live = entries < stop
        originals = tl.load(order + entries, live, -2)
        places = tl.load(indices + entries, live, 0).to(tl.int64)[:, None] * WIDTH + columns
        won = tl.load(winners + places, live[:, None] & used, -1) == originals[:, None]
        messages = tl.load(grad + places, live[:, None] & used, 0)
        if values is not None:
            messages *= tl.load(values + originals, live, 0)[:, None]
        total += tl.where(won, messages, 0)
        start += ENTRIES
    tl.store(out + slot * WIDTH + columns, tl.sum(total, 0), used)


def spmm_winners(
    grad: Tensor, winners: Tensor, indptr: Tensor, indices: Tensor, order: Tensor, values: Tensor | None
) -> Tensor:
    pieces, (across, tile) = Pieces(indptr, len(indices)), column_tiles(grad, tiles=3)
    out = pieces.slots(grad.shape[1], grad.dtype)
    pieces.each(_sum_winners, across, grad, winners, indices, order, values, out, **tile)
    return pieces.summed(out)


@kernel
def _dots(
    indptr, rows, tails, left, x, indices, winners, out,
    PIECE: tl.constexpr, WIDTH: tl.constexpr, ENTRIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    row, _, start, stop = own_piece(indptr, rows, tails, PIECE)
    while start < stop:
        entries = start + tl.arange(0, ENTRIES)
        total = tl.zeros([ENTRIES, COLUMNS], out.dtype.element_ty)
        for first in range(0, WIDTH, COLUMNS):
            columns = first + tl.arange(0, COLUMNS)
            used, places = columns < WIDTH, row * WIDTH + columns
            products = _messages(x, indices, None, entries, entries < stop, columns, used, WIDTH)
            products *= tl.load(left + places, used, 0)[None, :]
            if winners is not None:
                products = tl.where(tl.load(winners + places, used, -1) == entries[:, None], products, 0)
            total += products
        tl.store(out + entries, tl.sum(total, 1), entries < stop)
        start += ENTRIES


def entry_dots(left: Tensor, x: Tensor, indptr: Tensor, indices: Tensor, winners: Tensor | None) -> Tensor:
    out = x.new_empty(len(indices))
    Pieces(indptr, len(indices)).each(_dots, 1, left, x, indices, winners, out, **column_tiles(x, tiles=2)[1])
    return out


def sddmm(left: Tensor, x: Tensor, indptr: Tensor, indices: Tensor) -> Tensor:
    return entry_dots(left, x, indptr, indices, None)
