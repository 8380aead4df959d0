"""What attention's forward and backward kernels share.

A program takes one piece of a row, and `GROUP` heads with all their channels. Its tiles have the three axes
entries × heads × channels, and length 1 along those that they do not vary on.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from leman.ops.cuda._pieces import tile_for
from leman.ops.reference import attention as reference

ADDITIVE, DYNAMIC, COSINE, SHORTEST = map(
    tl.constexpr, (reference.ADDITIVE, reference.DYNAMIC, reference.COSINE, reference.SHORTEST)
)
_LANES_PER_GROUP = 128
# A wider head would not fit in a program's registers, and takes the reference form.
MOST_CHANNELS = 8192


def head_tiles(att: Tensor, tiles: int) -> tuple[int, dict[str, Any]]:
    """How many groups cover the heads, and their constants."""
    heads, channels = att.shape[1:]
    lanes = triton.next_power_of_2(channels)
    group = min(triton.next_power_of_2(heads), max(_LANES_PER_GROUP // lanes, 1))
    constants = {"HEADS": heads, "CHANNELS": channels, "GROUP": group, "LANES": lanes}
    return triton.cdiv(heads, group), constants | tile_for(group * lanes, att.element_size(), tiles)


@triton.jit
def own_heads(HEADS: tl.constexpr, CHANNELS: tl.constexpr, GROUP: tl.constexpr, LANES: tl.constexpr):
    """This program's heads and their columns, each with the mask of those that exist."""
    heads = (tl.program_id(1) * GROUP + tl.arange(0, GROUP))[None, :, None]
    channels = tl.arange(0, LANES)[None, None, :]
    return heads, heads < HEADS, heads * CHANNELS + channels, (heads < HEADS) & (channels < CHANNELS)


@triton.jit
def next_entries(start, stop, ENTRIES: tl.constexpr):
    entries = (start + tl.arange(0, ENTRIES))[:, None, None]
    return entries, entries < stop


@triton.jit
def dot(left, right):
    return tl.sum(left * right, 2, keep_dims=True)


@triton.jit
def over_entries(tile):
    return tl.sum(tile, 0, keep_dims=True)


@triton.jit
def leak(value, sign, SLOPE: tl.constexpr):
    """LeakyReLU of `value` if it is its own `sign`, and else the gradient of that."""
    return tl.where(sign > 0, value, value * tl.full([], SLOPE, value.dtype))


@triton.jit
def unit(vectors):
    return vectors * (1 / tl.maximum(tl.sqrt(dot(vectors, vectors)), tl.full([], SHORTEST, vectors.dtype)))


@triton.jit
def additive_term(marks, edge, entries, live, heads, HEADS: tl.constexpr):
    """What LeakyReLU takes in an additive score, from the sum of both ends' `marks`."""
    if edge is not None:
        marks += tl.load(edge + entries * HEADS + heads, live & (heads < HEADS), 0)
    return marks


@triton.jit
def dynamic_term(
    ends, edge, edge_weight, entries, live, columns, used, WIDTH: tl.constexpr, FEATURES: tl.constexpr
):
    """What LeakyReLU takes in a dynamic score, from the sum of both `ends`."""
    if edge is not None:
        for feature in range(FEATURES):
            weights = tl.load(edge_weight + feature * WIDTH + columns, used, 0)
            ends += tl.load(edge + entries * FEATURES + feature, live, 0) * weights
    return ends


def edge_features(edge_weight: Tensor | None) -> int:
    return 0 if edge_weight is None else len(edge_weight)
