"""Random walks, as rows of nodes."""

from typing import Any

import numpy as np
from numpy import ndarray, uint64

from leman._jit import Kernel
from leman._rows import share
from leman.graph import Graph, GraphSet
from leman.limits import check_memory
from leman.walks.arguments import whole
from leman.walks.stepping import LANES, STEP_WORK, advance, checked_draw, new_dice, set_out
from leman.walks.walker import Walker, as_walker

# Steps between two copies from the lanes to the result: a cache line of each walk.
_STAGE = 16


def sample(
    graph: Walker | Graph | GraphSet | Any,
    length: int = 8,
    walks_per_node: int = 100,
    seed: int = 0,
    *,
    starts: Any = None,
    first: int = 0,
    directed: bool = False,
    weighted: bool = True,
) -> ndarray:
    """Random walks of `length` nodes, a row of int32 each, grouped by start. After a dead end comes -1.

    A walk depends only on the graph, the seed, its start and its number. Of a set, the nodes are those of its
    `graph`, and each member gets the walks that it would get alone.

    >>> sample(Graph.from_edges([(0, 1), (1, 2)], directed=True), 3, 1, directed=True).tolist()
    [[0, 1, 2], [1, 2, -1], [2, -1, -1]]

    Args:
        starts: The positions of the nodes to start from. By default, all.
        first: The number of each node's first walk. Raise it by `walks_per_node` for fresh walks.
        directed, weighted: As for `Walker`.

    Raises:
        LimitError: If the walks would not fit in memory.
    """
    length, draw = whole("length", length, 1), checked_draw(walks_per_node, seed, first)
    walker = as_walker(graph, directed, weighted)
    nodes, _, places = walker.locate(starts)
    count = len(nodes) * draw[0]
    check_memory(
        4 * max(count, 1) * length,
        f"{count:,} walks of {length:,} nodes",
        "ask for fewer or shorter walks, or for some starts at a time",
    )
    walks = np.empty((count, length), np.int32)
    _walk(STEP_WORK * walks.size, walker._rows, walker._choices, nodes, places, *draw, walks)
    return walks


@Kernel
def _walk(
    part: int, parts: int, rows: ndarray, choices: ndarray, starts: ndarray, places: ndarray,
    each: int, seed: int, first: int, walks: ndarray,
) -> None:  # fmt: skip
    trail = np.empty((_STAGE + 1, LANES), np.int32)
    dice = new_dice()
    length = walks.shape[1]
    begin, end = share(len(walks), part, parts)
    for walk in range(begin, end, LANES):
        lanes = min(LANES, end - walk)
        set_out(starts, places, (each, seed, first), walk, lanes, trail, dice)
        for done in range(0, length, _STAGE):
            advance(rows, choices, min(_STAGE, length - 1 - done), lanes, trail, dice)
            for lane in range(uint64(lanes)):
                for position in range(uint64(min(_STAGE, length - done))):
                    walks[uint64(walk) + lane, uint64(done) + position] = trail[position, lane]
                trail[0, lane] = trail[_STAGE, lane]
