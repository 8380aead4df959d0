"""How often each pattern occurs among the walks from a node, or in a graph. No walk is kept."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import int32, ndarray, uint64

from leman._jit import Kernel, step, thread_count
from leman._rows import share_of_rows
from leman.errors import LemanError, LimitError
from leman.graph import Graph, GraphSet
from leman.graph.arrays import index_dtype, offsets_of
from leman.limits import check_memory
from leman.walks.anonymous import check_tables, endings, new_scratch, number_abreast
from leman.walks.stepping import LANES, STEP_WORK, advance, checked_draw, new_dice, set_out
from leman.walks.walker import Walker, as_walker

# A count for each pattern, a bit for each count that is not 0, and a bit for each such word of bits.
Tally: TypeAlias = tuple[ndarray, ndarray, ndarray]

# Up to so many patterns for each walk, scanning all counts is faster than marking those that the walks touch.
_SCANNED = 16
# The kernel is given room for about so many counts at a time.
_ROOM = 2**20
# A graph's walks are counted in pieces of about so many, which threads can share.
_PIECE = 2**16
# The size of a large result is estimated from so many of its rows.
_SAMPLE = 128
# For each stored frequency: its column and value, twice while the chunks are joined.
_BYTES = 16

_ONE, _WORD_BITS, _IN_WORD = uint64(1), uint64(6), uint64(63)


def distribution(
    graph: Walker | Graph | GraphSet | Any,
    length: int = 8,
    walks_per_node: int = 100,
    seed: int = 0,
    *,
    starts: Any = None,
    per: Literal["node", "graph"] = "node",
    first: int = 0,
    directed: bool = False,
    weighted: bool = True,
) -> scipy.sparse.csr_array:
    """The share of each pattern among the walks that `sample` gives, as float32 with a column per pattern.

    A walk that is cut short has no pattern, so an isolated node has an empty row.

    >>> distribution(Graph.from_edges([(0, 1)], num_nodes=3), length=3).toarray().tolist()
    [[1.0, 0.0], [1.0, 0.0], [0.0, 0.0]]

    Args:
        per: "node" gives a row per start. "graph" gives a row per graph: the mean of the rows of its starts.
        starts, first, directed, weighted: As for `sample`.

    Raises:
        LimitError: If a count for each pattern, or the result, would not fit in memory.
    """
    if per not in ("node", "graph"):
        raise LemanError(f"per must be 'node' or 'graph', not {per!r}")
    width = check_tables(length, 4.2 * thread_count())
    if width >= 2**31:
        raise LimitError(f"walks of {length} nodes have more than 2**31 patterns. Use a smaller length")
    draw = checked_draw(walks_per_node, seed, first)
    walker = as_walker(graph, directed, weighted)
    nodes, homes, places = walker.locate(starts)
    counter = _Counter(walker, int(length), width, draw)
    if per == "node":
        return counter.per_node(nodes, places)
    order = np.argsort(homes, kind="stable")
    sizes = np.bincount(homes, minlength=len(walker.offsets) - 1)
    return counter.per_graph(nodes[order], places[order], offsets_of(sizes))


class _Counter:
    """Counts the patterns in groups of starts."""

    def __init__(self, walker: Walker, length: int, width: int, draw: tuple[int, int, int]) -> None:
        self.walker, self.length, self.width, self.draw, self.each = walker, length, width, draw, draw[0]

    def per_node(self, nodes: ndarray, places: ndarray) -> scipy.sparse.csr_array:
        if len(nodes) > 8 * _SAMPLE and len(nodes) * min(self.each, self.width) > 16 * _ROOM:
            some = np.random.default_rng(0).choice(len(nodes), _SAMPLE)
            self._check(self.per_node(nodes[some], places[some]).nnz * len(nodes) / _SAMPLE)
        return self._joined(
            (sizes, columns, (counts / self.each).astype(np.float32))
            for sizes, columns, counts in self._chunks(nodes, places, np.arange(len(nodes) + 1))
        )

    def per_graph(self, nodes: ndarray, places: ndarray, offsets: ndarray) -> scipy.sparse.csr_array:
        return self._joined(self._graph_rows(nodes, places, offsets))

    def _graph_rows(self, nodes: ndarray, places: ndarray, offsets: ndarray) -> Iterator[tuple[ndarray, ...]]:
        """Add up each graph's pieces. A graph that a chunk leaves unfinished is carried into the next."""
        bounds = np.union1d(offsets, np.arange(0, len(nodes), max(1, _PIECE // self.each)))
        ends = np.searchsorted(bounds, offsets[1:])  # the number of pieces up to each graph's end
        walks = np.diff(offsets) * self.each
        carried, done, pieces = (np.zeros(0, int32), np.zeros(0, np.int64)), 0, 0
        for sizes, columns, counts in self._chunks(nodes, places, bounds):
            finished = int(np.searchsorted(ends, pieces + len(sizes), side="right"))
            stops = offsets_of(sizes)[np.append(ends[done:finished] - pieces, len(sizes))] + len(carried[0])
            entries = np.append(carried[1], counts), np.append(carried[0], columns), np.append(0, stops)
            pieces += len(sizes)
            sums = scipy.sparse.csr_array(entries, shape=(len(stops), self.width))
            sums.sum_duplicates()
            sizes, cut = np.diff(sums.indptr[:-1]), sums.indptr[-2]
            shares = sums.data[:cut] / np.repeat(walks[done:finished], sizes)
            yield sizes, sums.indices[:cut].astype(int32), shares.astype(np.float32)
            carried, done = (sums.indices[cut:], sums.data[cut:]), finished

    def _chunks(self, nodes: ndarray, places: ndarray, bounds: ndarray) -> Iterator[tuple[ndarray, ...]]:
        """For some groups at a time, at least once: how many patterns each has, which, and how often."""
        room = offsets_of(np.minimum(np.diff(bounds) * self.each, self.width + 1))
        cuts = np.unique(np.searchsorted(room, np.arange(_ROOM, room[-1], _ROOM)))
        tables = self.walker._rows, self.walker._choices, endings(self.length).astype(int32)
        for begin, end in pairwise([0, *cuts.tolist(), len(bounds) - 1]):
            starts = nodes[bounds[begin] :], places[bounds[begin] :]
            groups = (bounds[begin : end + 1] - bounds[begin]) * self.each
            slots = room[begin : end + 1] - room[begin]
            sizes, (columns, counts) = np.zeros(end - begin, np.int64), np.empty((2, slots[-1]), int32)
            runs = np.zeros((thread_count(), 2), np.int64)
            work = STEP_WORK * int(groups[-1]) * self.length
            _count(work, *tables, *starts, *self.draw, groups, slots, sizes, columns, counts, runs)
            filled = [slice(*run) for run in runs]
            yield sizes, *(np.concatenate([array[run] for run in filled]) for array in (columns, counts))

    def _joined(self, chunks: Iterator[tuple[ndarray, ...]]) -> scipy.sparse.csr_array:
        kept, stored = [], 0
        for chunk in chunks:
            self._check(stored := stored + len(chunk[1]))
            kept.append(chunk)
        sizes, columns, shares = map(np.concatenate, zip(*kept, strict=True))
        indptr = offsets_of(sizes).astype(index_dtype(stored))
        return scipy.sparse.csr_array((shares, columns, indptr), shape=(len(sizes), self.width))

    def _check(self, stored: float) -> None:
        what = f"{stored:,.0f} or more frequencies of patterns of {self.length} nodes"
        check_memory(_BYTES * stored, what, "use a smaller length, or ask for some starts at a time")


@step
def _add(tally: Tally, numbers: ndarray, begin: uint64, end: uint64, scanned: bool) -> None:
    """Count some numbers, and mark them unless the counts will be scanned."""
    counts, marks, summary = tally
    for i in range(begin, end):
        counts[uint64(numbers[i])] += 1
    if not scanned:
        for i in range(begin, end):
            number = uint64(numbers[i])
            word = number >> _WORD_BITS
            marks[word] |= _ONE << (number & _IN_WORD)
            summary[word >> _WORD_BITS] |= _ONE << (word & _IN_WORD)


@step
def _scan(tally: Tally) -> None:
    """Mark the counts that are not 0."""
    counts, marks, summary = tally
    for word in range(uint64(len(marks))):
        bits = uint64(0)
        for bit in range(_IN_WORD + _ONE):
            bits |= uint64(counts[(word << _WORD_BITS) + bit] != 0) << bit
        marks[word] = bits
        summary[word >> _WORD_BITS] |= uint64(bits != 0) << (word & _IN_WORD)


@step
def _drain(tally: Tally, numbers: ndarray, totals: ndarray, at: uint64) -> uint64:
    """Empty the tally into two arrays, from `at` on. The marks give the order, so nothing needs sorting."""
    counts, marks, summary = tally
    for block in range(uint64(len(summary))):
        words, summary[block] = summary[block], 0
        while words:
            word = block << _WORD_BITS | uint64(trailing_zeros(words))
            words &= words - _ONE
            bits, marks[word] = marks[word], 0
            while bits:
                number = word << _WORD_BITS | uint64(trailing_zeros(bits))
                bits &= bits - _ONE
                numbers[at], totals[at], counts[number] = number, counts[number], 0
                at += _ONE
    return at


@Kernel
def _count(
    part: int, parts: int, rows: ndarray, choices: ndarray, ways: ndarray, starts: ndarray, places: ndarray,
    each: int, seed: int, first: int, groups: ndarray, slots: ndarray,
    sizes: ndarray, columns: ndarray, counts: ndarray, runs: ndarray,
) -> None:  # fmt: skip
    """`groups` bounds each group's walks. A part writes its counts in one run, from its first slot on."""
    length, width = len(ways), ways[0, 1]
    trail, dice = np.empty((length, LANES), int32), new_dice()
    scratch, found = new_scratch(length), np.empty(LANES, int32)
    words = width // 64 + 1
    tally = np.zeros(64 * words, int32), np.zeros(words, uint64), np.zeros(words // 64 + 1, uint64)
    scanned = width < _SCANNED * each

    group, last = share_of_rows(groups, part, parts)
    at, end = uint64(slots[group]), groups[last]
    runs[part, 0] = at
    for walk in range(groups[group], end, LANES):
        lanes, lane = min(LANES, end - walk), 0
        set_out(starts, places, (each, seed, first), walk, lanes, trail, dice)
        advance(rows, choices, length - 1, lanes, trail, dice)
        number_abreast(trail, lanes, ways, scratch, found)
        for i in range(uint64(lanes)):  # walks that were cut are counted in one more column
            found[i] = width if trail[uint64(length - 1), i] < 0 else found[i]
        while lane < lanes:
            stop = groups[group + 1] - walk
            _add(tally, found, uint64(lane), uint64(min(stop, lanes)), scanned)
            if stop <= lanes:
                if scanned:
                    _scan(tally)
                begin, at = at, _drain(tally, columns, counts, at)
                at -= uint64(columns[at - _ONE] == width)
                sizes[group] = at - begin
                group += 1
            lane = stop
    runs[part, 1] = at
