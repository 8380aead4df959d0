"""Undirected edges without weights or columns: the commonest input, and the longest."""

import numpy as np

from leman.graph.arrays import index_dtype

# The temporary arrays of a block stay in the cache.
_BLOCK = 1 << 15


def mirrored_rows(
    sources: np.ndarray, destinations: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """`indptr`, `indices` and the number of repeats, as `resolve_repeats` would give them.

    It takes one sort, in the one array that becomes `indices`. A key is destination × 2³² + source × 2, plus
    1 for a mirror image. So the list was symmetric if each entry comes with and without that bit.
    """
    listed = len(sources)
    indices = np.empty(4 * listed, np.int32)
    counts = np.zeros(num_nodes + 1, np.int64)
    marked, kept, loops = _compact(_sorted_keys(sources, destinations, indices), indices, counts)
    indices.resize(kept, refcheck=False)
    edges = kept if marked == 2 * kept else (kept + loops) // 2
    dtype = index_dtype(kept)
    return np.cumsum(counts).astype(dtype), indices.astype(dtype, copy=False), listed - edges


def _sorted_keys(sources: np.ndarray, destinations: np.ndarray, room: np.ndarray) -> np.ndarray:
    keys = room.view(np.int64)
    given, mirrored = keys[: len(sources)], keys[len(sources) :]
    for start in range(0, len(sources), _BLOCK):
        block = slice(start, start + _BLOCK)
        first, second = sources[block].astype(np.int64), destinations[block].astype(np.int64)
        given[block], mirrored[block] = second << 32 | first << 1, first << 32 | second << 1 | 1
    keys.sort()
    return keys


def _compact(keys: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> tuple[int, int, int]:
    """Write each entry's source once, over keys already seen. Counts distinct keys, entries and loops."""
    marked = kept = loops = 0
    previous = np.array([-2])
    for start in range(0, len(keys), _BLOCK):
        run = keys[start : start + _BLOCK]
        changes, previous = run ^ np.concatenate([previous, run[:-1]]), run[-1:].copy()
        marked += int(np.count_nonzero(changes))
        if len(distinct := run[changes >> 1 != 0]):
            sources, destinations = (distinct & 0xFFFFFFFF) >> 1, distinct >> 32
            loops += int(np.count_nonzero(sources == destinations))
            counts[destinations[0] + 1 : destinations[-1] + 2] += np.bincount(destinations - destinations[0])
            indices[kept : kept + len(sources)] = sources
            kept += len(sources)
    return marked, kept, loops
