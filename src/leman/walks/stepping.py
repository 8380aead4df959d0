"""How walks move: many abreast, so that their waits for memory overlap and their arithmetic is vectorised.

A step's random number is a hash of (seed, start's position in its graph, walk's number, step's number).
So no walk depends on another, nor on the thread that makes it.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import intrinsic
from numpy import ndarray, uint32, uint64

from leman._jit import compiled, step
from leman.walks.arguments import whole

# For each lane: the state of its generator, and room for the entry and the coin that it draws.
Dice: TypeAlias = tuple[ndarray, ndarray, ndarray]

LANES = 256
# What a step costs, in the multiply-adds that a `Kernel` counts.
STEP_WORK = 10
# Prefetching costs more than it saves on a smaller array.
_CACHED_BYTES = 2**21

_GOLDEN = uint64(0x9E3779B97F4A7C15)
_HALF, _LOW = uint64(32), uint64(2**32 - 1)


def checked_draw(walks_per_node: Any, seed: Any, first: Any) -> tuple[int, int, int]:
    """The three numbers that say which of a node's walks are meant."""
    return whole("walks_per_node", walks_per_node, 1, 31), whole("seed", seed, 0), whole("first", first, 0)


@compiled
def new_dice() -> Dice:
    return np.empty(LANES, uint64), np.empty(LANES, uint64), np.empty(LANES, uint32)


@step
def _hash(x: uint64) -> uint64:
    """The output function of SplitMix64."""
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@step
def set_out(
    starts: ndarray, places: ndarray, draw: tuple[int, int, int], walk: int, lanes: int,
    trail: ndarray, dice: Dice,
) -> None:  # fmt: skip
    """Put walks number `walk` onwards, counted through all `starts`, on the lanes of `trail[0]`."""
    each, seed, first = draw
    key, states = _hash(uint64(seed) + _GOLDEN), dice[0]
    start, number, lane = walk // each, walk % each, 0
    while lane < lanes:
        node, count = starts[start], min(each - number, lanes - lane)
        stream = _hash(key + uint64(places[start]) * _GOLDEN) + (uint64(first) + uint64(number)) * _GOLDEN
        for i in range(uint64(count)):
            trail[0, uint64(lane) + i], states[uint64(lane) + i] = node, _hash(stream + i * _GOLDEN)
        start, number, lane = start + 1, 0, lane + count


@intrinsic
def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for an element, counted from the array's start, to be brought into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        hint = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, int32_t(0), int32_t(3), int32_t(1)])

    return types.void(array, types.uint64), generate


@step
def advance(rows: ndarray, choices: ndarray, steps: int, lanes: int, trail: ndarray, dice: Dice) -> None:
    """Fill `trail[1]` to `trail[steps]` with the nodes that follow `trail[0]`.

    Each loop does one thing: a short one has more loads in flight, and one without look-ups is vectorised.
    """
    states, entries, coins = dice
    count, width = uint64(lanes), uint64(choices.shape[1])
    for now in range(uint64(steps)):
        after = now + uint64(1)
        if 4 * rows.size > _CACHED_BYTES:
            for lane in range(count):
                _prefetch(rows, uint64(trail[now, lane] + 1))
        for lane in range(count):
            row = uint64(trail[now, lane] + 1)
            begin, end = rows[row], rows[row + uint64(1)]
            entries[lane], coins[lane] = begin, end - begin
        for lane in range(count):
            states[lane] += _GOLDEN
            bits, degree = _hash(states[lane]), uint64(coins[lane])
            # The top 64 bits of bits × degree: 32 choose the entry, and 32 are left for its alias's coin.
            product = (bits >> _HALF) * degree + ((bits & _LOW) * degree >> _HALF)
            entries[lane] += product >> _HALF
            coins[lane] = product
        if 4 * choices.size > _CACHED_BYTES:
            for lane in range(count):
                _prefetch(choices, entries[lane] * width)
        if width == 1:
            for lane in range(count):
                trail[after, lane] = choices[entries[lane], 0]
        else:
            for lane in range(count):
                entry = entries[lane]
                trail[after, lane] = choices[entry, uint64(coins[lane] >= uint32(choices[entry, 2]))]
