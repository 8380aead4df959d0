"""Attention's backward pass: one visit to the destinations, and one to the sources.

With w an entry's weight and g the gradient of that, its score's gradient is w (g - mean), where a row's
*mean* is the sum of w g. A node's *pull* is the sum over its entries of that gradient times a *lever*: the
slope of LeakyReLU there, or for a cosine the other end's direction. The gradients of x, the query and `att`
all follow from the pulls, node by node.

A destination's mean is known only after its last entry. So its pieces sum w g lever and w lever apart, and
the row is read once.
"""

import torch
import triton.language as tl
from torch import Tensor

from leman.ops import reference
from leman.ops.cuda._pieces import Pieces, kernel, own_piece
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
from leman.ops.reference import attention as kinds

# The gradients of a dynamic score's edge features are taken over so many entries × columns at a time.
_CELLS_AT_ONCE = 1 << 23


@kernel
def _at_destinations(
    indptr, rows, tails, x, query, att, edge, edge_weight, factors, weights, grad, indices,
    grad_weights, links, sums,
    KIND: tl.constexpr, SLOPE: tl.constexpr, FEATURES: tl.constexpr, LEVERS: tl.constexpr,
    PIECE: tl.constexpr, HEADS: tl.constexpr, CHANNELS: tl.constexpr,
    ENTRIES: tl.constexpr, GROUP: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """Fill `links` with g, and `sums` with those of w g lever and w lever, the mean, and the row's mark."""
    WIDTH: tl.constexpr = HEADS * CHANNELS
    row, slot, start, stop = own_piece(indptr, rows, tails, PIECE)
    heads, exists, columns, used = own_heads(HEADS, CHANNELS, GROUP, LANES)
    ours = tl.load(query + row * WIDTH + columns, used, 0)
    upstream = tl.load(grad + row * WIDTH + columns, used, 0)
    mean = tl.zeros([1, GROUP, 1], ours.dtype)
    mark = tl.zeros_like(mean)
    if KIND == ADDITIVE:
        mark, vector = dot(ours, tl.load(att + columns, used, 0)), tl.load(att + WIDTH + columns, used, 0)
        places, kept = heads, exists
    else:
        places, kept = columns, used
    pull = tl.zeros(places.shape, ours.dtype)
    centre = tl.zeros_like(pull)
    while start < stop:
        entries, live = next_entries(start, stop, ENTRIES)
        theirs = tl.load(
            x + tl.load(indices + entries, live, 0).to(tl.int64) * WIDTH + columns, live & used, 0
        )
        cells, link = entries * HEADS + heads, dot(theirs, upstream)
        if factors is not None:
            link *= tl.load(factors + cells, live & exists, 0)
        if grad_weights is not None:
            link += tl.load(grad_weights + cells, live & exists, 0)
        tl.store(links + cells, link, live & exists)
        weight = tl.load(weights + cells, live & exists, 0)
        if KIND == ADDITIVE:
            term = additive_term(mark + dot(theirs, vector), edge, entries, live, heads, HEADS)
            levered = leak(weight, term, SLOPE)
        elif KIND == DYNAMIC:
            term = dynamic_term(
                ours + theirs, edge, edge_weight, entries, live, columns, used, WIDTH, FEATURES
            )
            levered = leak(weight, term, SLOPE)
        else:
            levered = weight * unit(theirs)
        pull += over_entries(levered * link)
        centre += over_entries(levered)
        mean += over_entries(weight * link)
        start += ENTRIES
    sums += slot * 2 * (LEVERS + HEADS)
    tl.store(sums + places, pull, kept)
    tl.store(sums + LEVERS + places, centre, kept)
    tl.store(sums + 2 * LEVERS + heads, mean, exists)
    tl.store(sums + 2 * LEVERS + HEADS + heads, tl.where(slot < rows, mark, 0), exists)


@kernel
def _at_sources(
    indptr, rows, tails, x, query, att, edge, edge_weight, factors, weights, grad, indices,
    order, links, row_sums, grad_scores, sums,
    KIND: tl.constexpr, SLOPE: tl.constexpr, FEATURES: tl.constexpr, LEVERS: tl.constexpr,
    PIECE: tl.constexpr, HEADS: tl.constexpr, CHANNELS: tl.constexpr,
    ENTRIES: tl.constexpr, GROUP: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """On the transpose, fill `sums` with the gradient of a source's messages, and with its pull."""
    WIDTH: tl.constexpr = HEADS * CHANNELS
    source, slot, start, stop = own_piece(indptr, rows, tails, PIECE)
    heads, exists, columns, used = own_heads(HEADS, CHANNELS, GROUP, LANES)
    ours = tl.load(x + source * WIDTH + columns, used, 0)
    if KIND == ADDITIVE:
        mark = dot(ours, tl.load(att + WIDTH + columns, used, 0))
        places, kept = heads, exists
    else:
        places, kept = columns, used
    sent, pull = tl.zeros_like(ours), tl.zeros(places.shape, ours.dtype)
    while start < stop:
        positions, live = next_entries(start, stop, ENTRIES)
        entries = tl.load(order + positions, live, 0).to(tl.int64)
        others = tl.load(indices + positions, live, 0).to(tl.int64)
        cells, means = entries * HEADS + heads, row_sums + others * 2 * (LEVERS + HEADS) + 2 * LEVERS + heads
        weight = tl.load(weights + cells, live & exists, 0)
        score = weight * (tl.load(links + cells, live & exists, 0) - tl.load(means, live & exists, 0))
        if factors is not None:
            weight *= tl.load(factors + cells, live & exists, 0)
        sent += over_entries(weight * tl.load(grad + others * WIDTH + columns, live & used, 0))
        if KIND == ADDITIVE:
            term = additive_term(
                tl.load(means + HEADS, live & exists, 0) + mark, edge, entries, live, heads, HEADS
            )
            score = leak(score, term, SLOPE)
            pull += over_entries(score)
        else:
            theirs = tl.load(query + others * WIDTH + columns, live & used, 0)
            if KIND == DYNAMIC:
                term = dynamic_term(
                    ours + theirs, edge, edge_weight, entries, live, columns, used, WIDTH, FEATURES
                )
                pull += over_entries(leak(score, term, SLOPE))
            else:
                pull += over_entries(score * unit(theirs))
        if grad_scores is not None:
            tl.store(grad_scores + cells, score, live & exists)
        start += ENTRIES
    sums += slot * (WIDTH + LEVERS)
    tl.store(sums + columns, sent, used)
    tl.store(sums + WIDTH + places, pull, kept)


def attend_backward(
    grad: Tensor, grad_weights: Tensor | None, weights: Tensor, x: Tensor, query: Tensor | None,
    att: Tensor, edge: Tensor | None, edge_weight: Tensor | None, factors: Tensor | None,
    indptr: Tensor, indices: Tensor, t_indptr: Tensor, t_indices: Tensor, t_order: Tensor,
    kind: int, slope: float, for_edge: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    if att.shape[2] > MOST_CHANNELS:
        return reference.attend_backward(
            grad, grad_weights, weights, x, query, att, edge, edge_weight, factors,
            indptr, indices, t_indptr, t_indices, t_order, kind, slope, for_edge,
        )  # fmt: skip
    heads, x = att.shape[1], x.contiguous()
    rows, width, (across, tile) = len(indptr) - 1, x.shape[1], head_tiles(att, tiles=2)
    ours = x[:rows] if query is None else query.contiguous()
    levers = heads if kind == kinds.ADDITIVE else width
    inputs = x, ours, att, edge, edge_weight, factors, weights, grad
    tile |= {"KIND": kind, "SLOPE": slope, "FEATURES": edge_features(edge_weight), "LEVERS": levers}

    pieces, links = Pieces(indptr, len(indices)), weights.new_empty(weights.shape)
    row_sums = pieces.slots(2 * (levers + heads), x.dtype)
    pieces.each(_at_destinations, across, *inputs, indices, grad_weights, links, row_sums, **tile)
    row_sums = pieces.summed(row_sums)

    pieces = Pieces(t_indptr, len(indices))
    sums = pieces.slots(width + levers, x.dtype)
    grad_scores = weights.new_empty(weights.shape) if edge is not None else None
    pieces.each(_at_sources, across, *inputs, t_indices, t_order, links, row_sums, grad_scores, sums, **tile)
    sums = pieces.summed(sums)
    del links

    def by_head(table: Tensor) -> Tensor:
        return table.unflatten(1, (heads, table.shape[1] // heads))

    pull, centre, mean, _ = map(by_head, row_sums.split([levers, levers, heads, heads], 1))
    sent, source_pull = map(by_head, sums.split([width, levers], 1))
    grad_query, for_query = _through_end(by_head(ours), pull.sub_(centre.mul_(mean)), att[0], kind)
    grad_x, for_x = _through_end(by_head(x), source_pull, att[-1], kind)
    grad_x, grad_query = grad_x.add_(sent).flatten(1), grad_query.flatten(1)
    if query is None:
        grad_x[:rows] += grad_query
    grad_att = torch.stack([for_query, for_x]) if kind == kinds.ADDITIVE else for_query[None]
    grad_edge, grad_edge_weight = grad_scores if for_edge else None, None
    if kind == kinds.DYNAMIC:
        grad_att += for_x
        if edge is not None and edge_weight is not None and grad_scores is not None:
            ends = ours, reference.entry_rows(indptr, len(indices)), x, indices
            grad_edge, moments = _through_edges(ends, att, edge, edge_weight, grad_scores, slope, for_edge)
            grad_att += by_head(moments * edge_weight).sum(0)
            grad_edge_weight = moments * att.flatten()
    found = grad_x, None if query is None else grad_query, grad_att, grad_edge, grad_edge_weight
    return tuple(x.new_empty(0) if each is None else each.contiguous() for each in found)  # type: ignore[return-value]


def _through_end(nodes: Tensor, pull: Tensor, att: Tensor, kind: int) -> tuple[Tensor, Tensor]:
    """The gradient of one end's vectors, and that end's term of the gradient of `att`."""
    grad = pull * att
    if kind == kinds.COSINE:
        lengths = torch.linalg.vector_norm(nodes, dim=2, keepdim=True)
        nodes = nodes / lengths.clamp(min=kinds.SHORTEST)
        # A cosine ignores length, so the part along the node's own vector goes.
        along = (grad * nodes).sum(2, keepdim=True).masked_fill_(lengths < kinds.SHORTEST, 0)
        grad.addcmul_(along, nodes, value=-1).div_(lengths.clamp_(min=kinds.SHORTEST))
    return grad, (pull * nodes).sum(0)


@torch.autocast("cuda", enabled=False)
def _through_edges(
    ends: tuple[Tensor, ...], att: Tensor, edge: Tensor, edge_weight: Tensor, grad_scores: Tensor,
    slope: float, for_edge: bool,
) -> tuple[Tensor | None, Tensor]:  # fmt: skip
    """The gradient of `edge`, and for each of its features the sum of it × a score's gradient × the lever."""
    (query, rows, x, indices), step = ends, max(_CELLS_AT_ONCE // att.numel(), 1)
    grad_edge, moments = edge.new_empty(edge.shape) if for_edge else None, torch.zeros_like(edge_weight)
    for start in range(0, len(edge), step):
        part = slice(start, start + step)
        terms = query.index_select(0, rows[part]).add_(x.index_select(0, indices[part]))
        terms = terms.addmm_(edge[part], edge_weight).unflatten(1, att.shape[1:])
        scores = grad_scores[part, :, None]
        levered = torch.where(terms > 0, scores, scores * slope).flatten(1)
        moments.addmm_(edge[part].T, levered)
        if grad_edge is not None:
            grad_edge[part] = levered @ (edge_weight * att.flatten()).T
    return grad_edge, moments
