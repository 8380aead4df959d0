"""How walks move: many abreast, so that their waits for memory overlap and their arithmetic is vectorised.

A step's random number is a hash of (seed, start's position in its graph, walk's number, step's number).
So no walk depends on another, nor on the thread that makes it.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray, uint32, uint64

from leman._jit import compiled, step
from leman._words import GOLDEN, prefetch_element, scramble
from leman.walks.arguments import whole

# For each lane: the state of its generator, and room for the entry and the coin that it draws.
Dice: TypeAlias = tuple[ndarray, ndarray, ndarray]

LANES = 256
# What a step costs, in the multiply-adds that a `Kernel` counts.
STEP_WORK = 10
# Prefetching costs more than it saves on a smaller array.
_CACHED_BYTES = 2**21

_HALF, _LOW = uint64(32), uint64(2**32 - 1)


def checked_draw(walks_per_node: Any, seed: Any, first: Any) -> tuple[int, int, int]:
    """The three numbers that say which of a node's walks are meant."""
    return whole("walks_per_node", walks_per_node, 1, 31), whole("seed", seed, 0), whole("first", first, 0)


@compiled
def new_dice() -> Dice:
    return np.empty(LANES, uint64), np.empty(LANES, uint64), np.empty(LANES, uint32)


@step
def set_out(
    starts: ndarray, places: ndarray, draw: tuple[int, int, int], walk: int, lanes: int,
    trail: ndarray, dice: Dice,
) -> None:  # fmt: skip
    """Put walks number `walk` onwards, counted through all `starts`, on the lanes of `trail[0]`."""
    each, seed, first = draw
    key, states = scramble(uint64(seed) + GOLDEN), dice[0]
    start, number, lane = walk // each, walk % each, 0
    while lane < lanes:
        node, count = starts[start], min(each - number, lanes - lane)
        stream = scramble(key + uint64(places[start]) * GOLDEN) + (uint64(first) + uint64(number)) * GOLDEN
        for i in range(uint64(count)):
            trail[0, uint64(lane) + i], states[uint64(lane) + i] = node, scramble(stream + i * GOLDEN)
        start, number, lane = start + 1, 0, lane + count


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
                prefetch_element(rows, uint64(trail[now, lane] + 1))
        for lane in range(count):
            row = uint64(trail[now, lane] + 1)
            begin, end = rows[row], rows[row + uint64(1)]
            entries[lane], coins[lane] = begin, end - begin
        for lane in range(count):
            states[lane] += GOLDEN
            bits, degree = scramble(states[lane]), uint64(coins[lane])
            # The top 64 bits of bits × degree: 32 choose the entry, and 32 are left for its alias's coin.
            product = (bits >> _HALF) * degree + ((bits & _LOW) * degree >> _HALF)
            entries[lane] += product >> _HALF
            coins[lane] = product
        if 4 * choices.size > _CACHED_BYTES:
            for lane in range(count):
                prefetch_element(choices, entries[lane] * width)
        if width == 1:
            for lane in range(count):
                trail[after, lane] = choices[entries[lane], 0]
        else:
            for lane in range(count):
                entry = entries[lane]
                trail[after, lane] = choices[entry, uint64(coins[lane] >= uint32(choices[entry, 2]))]
