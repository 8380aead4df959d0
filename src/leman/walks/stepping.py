"""How walks move: many abreast, so that their waits for memory overlap and their arithmetic is vectorised.

A step's random number is a hash of (seed, start's position in its graph, walk's number, step's number).
So no walk depends on another, nor on the thread that makes it.
"""

from typing import Any

from numpy import ndarray, uint32, uint64

from leman._jit import step
from leman.walks.arguments import whole

LANES = 256
# What a step costs, in the multiply-adds that a `Kernel` counts.
STEP_WORK = 10

_GOLDEN = uint64(0x9E3779B97F4A7C15)
_HALF, _LOW = uint64(32), uint64(2**32 - 1)


def checked_draw(walks_per_node: Any, seed: Any, first: Any) -> tuple[int, int, int]:
    """The three numbers that say which of a node's walks are meant."""
    return whole("walks_per_node", walks_per_node, 1, 31), whole("seed", seed, 0), whole("first", first, 0)


@step
def _hash(x: uint64) -> uint64:
    """The output function of SplitMix64."""
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@step
def set_out(
    starts: ndarray, places: ndarray, draw: tuple[int, int, int], walk: int, lanes: int,
    trail: ndarray, states: ndarray,
) -> None:  # fmt: skip
    """Put walks number `walk` onwards, counted through all `starts`, on the lanes of `trail[0]`."""
    each, seed, first = draw
    key = _hash(uint64(seed) + _GOLDEN)
    start, number, lane = walk // each, walk % each, 0
    while lane < lanes:
        node, count = starts[start], min(each - number, lanes - lane)
        stream = _hash(key + uint64(places[start]) * _GOLDEN) + (uint64(first) + uint64(number)) * _GOLDEN
        for i in range(uint64(count)):
            trail[0, uint64(lane) + i], states[uint64(lane) + i] = node, _hash(stream + i * _GOLDEN)
        start, number, lane = start + 1, 0, lane + count


@step
def advance(
    rows: ndarray, choices: ndarray, steps: int, lanes: int, trail: ndarray, states: ndarray, picks: ndarray
) -> None:
    """Fill `trail[1]` to `trail[steps]` with the nodes that follow `trail[0]`."""
    for now in range(uint64(steps)):
        after = now + uint64(1)
        for lane in range(uint64(lanes)):
            states[lane] += _GOLDEN
            picks[lane] = _hash(states[lane])
        for lane in range(uint64(lanes)):
            row = uint64(uint32(trail[now, lane] + 1))
            begin = rows[row]
            degree, bits = uint64(uint32(rows[row + uint64(1)] - begin)), picks[lane]
            # The top 64 bits of bits × degree: 32 for the entry, and 32 left over for the alias table's coin.
            product = (bits >> _HALF) * degree + ((bits & _LOW) * degree >> _HALF)
            entry = uint64(begin) + (product >> _HALF)
            if choices.shape[1] == 1:
                trail[after, lane] = choices[entry, 0]
            else:
                trail[after, lane] = choices[entry, uint64(uint32(product) >= uint32(choices[entry, 2]))]
