"""Attention's forward pass. Each source's row is read once, for both its score and its message.

The softmax is taken on the way: a piece keeps the `top` score so far and the `mass` of exp(score - top), and
rescales its sum when the top rises. Nothing of size entries × width is stored.
"""

import triton
import triton.language as tl
from torch import Tensor

from leman.ops import reference
from leman.ops.cuda._pieces import Pieces, kernel, own_piece, own_tails
from leman.ops.cuda._scores import (
    ADDITIVE,
    DYNAMIC,
    MOST_CHANNELS,
    additive_term,
    dot,
    dynamic_term,
    edge_features,
    head_tiles,
    leak,
    next_entries,
    over_entries,
    own_heads,
    unit,
)


@triton.jit
def _shift(top):
    """What is taken off the scores. While all of them are -∞, so that their weights are 0, it is 0."""
    return tl.where(top == float("-inf"), 0, top)


@triton.jit
def _absorb(top, mass, total, tops, masses, totals):
    """Take in a tile of entries or pieces. Their `masses` and `totals` are in units of exp(`tops`)."""
    risen = tl.maximum(top, tl.max(tops, 0, keep_dims=True))
    old, new = tl.exp(top - _shift(risen)), tl.exp(tops - _shift(risen))
    return risen, old * mass + over_entries(new * masses), old * total + over_entries(new * totals)


@triton.jit
def _finished(total, mass, add, row, columns, used, ADD_STEP: tl.constexpr):
    result = total / mass
    if add is not None:
        result += tl.load(add + row * ADD_STEP + columns, used, 0)
    return result


@kernel
def _attend(
    indptr, rows, tails, x, query, att, edge, edge_weight, factors, indices, scores, add, out, tops, masses,
    KIND: tl.constexpr, SLOPE: tl.constexpr, FEATURES: tl.constexpr, ADD_STEP: tl.constexpr,
    PIECE: tl.constexpr, HEADS: tl.constexpr, CHANNELS: tl.constexpr,
    ENTRIES: tl.constexpr, GROUP: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    WIDTH: tl.constexpr = HEADS * CHANNELS
    row, slot, start, stop = own_piece(indptr, rows, tails, PIECE)
    heads, exists, columns, used = own_heads(HEADS, CHANNELS, GROUP, LANES)
    ours, vector = tl.load(query + row * WIDTH + columns, used, 0), tl.load(att + columns, used, 0)
    if KIND == ADDITIVE:
        mark, vector = dot(ours, vector), tl.load(att + WIDTH + columns, used, 0)
    elif KIND != DYNAMIC:
        vector *= unit(ours)
    total = tl.zeros_like(ours)
    top = tl.full([1, GROUP, 1], float("-inf"), total.dtype)
    mass = tl.zeros_like(top) + (start == stop).to(total.dtype)  # so that an empty row gets 0, not 0 / 0
    while start < stop:
        entries, live = next_entries(start, stop, ENTRIES)
        theirs = tl.load(
            x + tl.load(indices + entries, live, 0).to(tl.int64) * WIDTH + columns, live & used, 0
        )
        if KIND == ADDITIVE:
            term = additive_term(mark + dot(theirs, vector), edge, entries, live, heads, HEADS)
            score = leak(term, term, SLOPE)
        elif KIND == DYNAMIC:
            term = dynamic_term(
                ours + theirs, edge, edge_weight, entries, live, columns, used, WIDTH, FEATURES
            )
            score = dot(leak(term, term, SLOPE), vector)
        else:
            score = dot(unit(theirs), vector)
        tl.store(scores + entries * HEADS + heads, score, live & exists)
        if factors is not None:
            theirs *= tl.load(factors + entries * HEADS + heads, live & exists, 0)
        top, mass, total = _absorb(top, mass, total, tl.where(live, score, float("-inf")), 1, theirs)
        start += ENTRIES
    if (slot < rows) & (stop == tl.load(indptr + row + 1)):  # the row has no tails
        total = _finished(total, mass, add, row, columns, used, ADD_STEP)
    tl.store(out + slot * WIDTH + columns, total, used)
    tl.store(tops + slot * HEADS + heads, top, exists)
    tl.store(masses + slot * HEADS + heads, mass, exists)


@kernel
def _absorb_tails(
    indptr, rows, tails, add, out, tops, masses,
    ADD_STEP: tl.constexpr, PIECE: tl.constexpr, HEADS: tl.constexpr, CHANNELS: tl.constexpr,
    ENTRIES: tl.constexpr, GROUP: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    WIDTH: tl.constexpr = HEADS * CHANNELS
    row, start, stop = own_tails(indptr, rows, PIECE)
    if start < stop:
        heads, exists, columns, used = own_heads(HEADS, CHANNELS, GROUP, LANES)
        top = tl.load(tops + row * HEADS + heads, exists, 0)
        mass = tl.load(masses + row * HEADS + heads, exists, 1)
        total = tl.load(out + row * WIDTH + columns, used, 0)
        while start < stop:
            slots, live = next_entries(start, stop, ENTRIES)
            top, mass, total = _absorb(
                top, mass, total,
                tl.load(tops + slots * HEADS + heads, live & exists, float("-inf")),
                tl.load(masses + slots * HEADS + heads, live & exists, 0),
                tl.load(out + slots * WIDTH + columns, live & used, 0),
            )  # fmt: skip
            start += ENTRIES
        # Several threads hold each of these, and all must have read it before one overwrites it.
        tl.debug_barrier()
        tl.store(out + row * WIDTH + columns, _finished(total, mass, add, row, columns, used, ADD_STEP), used)
        tl.store(tops + row * HEADS + heads, top, exists)
        tl.store(masses + row * HEADS + heads, mass, exists)


@kernel
def _to_weights(
    indptr, rows, tails, scores, tops, masses,
    PIECE: tl.constexpr, HEADS: tl.constexpr, ENTRIES: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    row, _, start, stop = own_piece(indptr, rows, tails, PIECE)
    heads, exists, _, _ = own_heads(HEADS, 1, GROUP, 1)
    shift = _shift(tl.load(tops + row * HEADS + heads, exists, 0))
    mass = tl.load(masses + row * HEADS + heads, exists, 1)
    while start < stop:
        entries, live = next_entries(start, stop, ENTRIES)
        places = scores + entries * HEADS + heads
        tl.store(places, tl.exp(tl.load(places, live & exists, float("-inf")) - shift) / mass, live & exists)
        start += ENTRIES


def attend(
    x: Tensor, query: Tensor | None, att: Tensor, edge: Tensor | None, edge_weight: Tensor | None,
    add: Tensor | None, factors: Tensor | None, indptr: Tensor, indices: Tensor, kind: int, slope: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    if att.shape[2] > MOST_CHANNELS:
        return reference.attend(x, query, att, edge, edge_weight, add, factors, indptr, indices, kind, slope)
    pieces, (across, tile) = Pieces(indptr, len(indices)), head_tiles(att, tiles=2)
    x, heads, width = x.contiguous(), att.shape[1], x.shape[1]
    out, tops, masses = (pieces.slots(size, x.dtype) for size in (width, heads, heads))
    weights = x.new_empty(len(indices), heads)
    tile["ADD_STEP"] = width if add is not None and add.dim() == 2 else 0
    pieces.each(
        _attend, across, x, x if query is None else query, att, edge, edge_weight, factors, indices, weights,
        add, out, tops, masses, KIND=kind, SLOPE=slope, FEATURES=edge_features(edge_weight), **tile,
    )  # fmt: skip
    pieces.fold(_absorb_tails, across, add, out, tops, masses, **tile)
    pieces.each(
        _to_weights, across, weights, tops, masses, HEADS=heads, ENTRIES=32, GROUP=tile["GROUP"], num_warps=1
    )
    return pieces.without_tails(out), weights
