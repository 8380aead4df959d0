"""Core numbers, by the peeling of Batagelj & Zaveršnik (2003)."""

import numpy as np
from numpy import ndarray

from leman._jit import compiled
from leman._rows import group_by


def core_numbers(indptr: ndarray, indices: ndarray) -> ndarray:
    """For each node, the largest k such that it lies in a subgraph whose degrees are all k or more.

    The rows are those of an undirected graph without self-loops, and nothing checks them.
    """
    degrees = np.diff(indptr)
    nodes = np.arange(len(degrees), dtype=degrees.dtype)
    starts, queue, places = group_by(degrees, nodes, int(degrees.max(initial=0)) + 1)
    places[queue] = nodes
    _peel(indptr, indices, degrees, starts, queue, places)
    return degrees


@compiled
def _peel(
    indptr: ndarray, indices: ndarray, degrees: ndarray, starts: ndarray, queue: ndarray, places: ndarray
) -> None:
    """The `queue` stays sorted by the degrees that are left, and `starts` says where each degree begins."""
    for turn in range(len(queue)):
        node = queue[turn]
        for neighbour in indices[indptr[node] : indptr[node + 1]]:
            degree = degrees[neighbour]
            if degree > degrees[node]:
                front, place = starts[degree], places[neighbour]
                other = queue[front]
                queue[front], queue[place] = neighbour, other
                places[neighbour], places[other] = front, place
                starts[degree] += 1
                degrees[neighbour] -= 1
