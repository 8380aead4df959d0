"""Directed edges with their values: sorting them, and the rules for those that repeat."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from leman.graph.arrays import index_dtype
from leman.graph.columns import Column, comparable, join_columns

logger = logging.getLogger(__name__)

MAX_NODES = 2**31 - 1
_LOW_HALF = 0 if np.little_endian else 1
# The temporary arrays of a block of entries stay in the cache.
_BLOCK, _FEW = 1 << 15, 200


@dataclass(frozen=True)
class Entries:
    """Each key is destination × 2³² + source, so that one vectorised sort puts edges in CSR order."""

    keys: np.ndarray
    weights: np.ndarray | None
    columns: Mapping[str, Column]

    @classmethod
    def of(
        cls,
        sources: np.ndarray,
        destinations: np.ndarray,
        weights: np.ndarray | None,
        columns: Mapping[str, Column],
    ) -> "Entries":
        keys = np.left_shift(destinations, 32, dtype=np.int64)
        keys |= sources
        return cls(keys, weights, columns)

    @property
    def sources(self) -> np.ndarray:
        return self.keys.view(np.int32)[_LOW_HALF::2]

    @property
    def destinations(self) -> np.ndarray:
        return self.keys.view(np.int32)[1 - _LOW_HALF :: 2]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray | slice) -> "Entries":
        return self._at(rows, self.keys[rows])

    def _at(self, rows: np.ndarray | slice, keys: np.ndarray) -> "Entries":
        weights = None if self.weights is None else self.weights[rows]
        return Entries(keys, weights, {name: column[rows] for name, column in self.columns.items()})

    def reversed(self) -> "Entries":
        return Entries.of(self.destinations, self.sources, self.weights, self.columns)

    def sorted(self, kind: Literal["stable"] | None = None) -> "Entries":
        """Order by destination, source, columns and weight, so that the listing's order leaves no trace."""
        if self.weights is None and not self.columns:
            return Entries(np.sort(self.keys, kind=kind), None, {})
        entries = self[np.argsort(self.keys, kind=kind)] if kind else self._by_key()
        ties = np.flatnonzero(entries.keys[1:] == entries.keys[:-1])
        values = [*map(comparable, entries.columns.values())]
        values += [] if entries.weights is None else [entries.weights]
        if all(np.array_equal(value[ties], value[ties + 1]) for value in values):
            return entries
        tied = np.zeros(len(entries), bool)
        tied[ties] = tied[ties + 1] = True
        order = np.arange(len(entries))
        order[tied] = order[tied][np.lexsort([value[tied] for value in (*values[::-1], entries.keys)])]
        return entries[order]

    def _by_key(self) -> "Entries":
        """Sorting numbers is several times faster than `argsort`, so positions ride in the keys' low bits."""
        if len(self) < _FEW or not (self.keys[1:] < self.keys[:-1]).any():
            return self[np.argsort(self.keys, kind="stable")]
        source_bits, position_bits = int(self.sources.max()).bit_length(), len(self).bit_length()
        dropped = max(int(self.keys.max() >> 32).bit_length() + source_bits + position_bits - 64, 0)
        packed = np.empty(len(self), np.uint64)
        for start in range(0, len(self), _BLOCK):
            keys = self.keys[start : start + _BLOCK].view(np.uint64)
            narrow = (keys >> 32 << source_bits | keys & 0xFFFFFFFF) >> dropped
            packed[start : start + _BLOCK] = narrow << position_bits | np.arange(
                start, start + len(keys), dtype=np.uint64
            )
        packed.sort()
        order = (packed & (1 << position_bits) - 1).view(np.int64)
        if dropped:  # only neighbours are then out of order, which a merging sort mends quickly
            return self[order[np.argsort(self.keys[order], kind="stable")]]
        for start in range(0, len(self), _BLOCK):
            narrow = packed[start : start + _BLOCK] >> position_bits
            packed[start : start + _BLOCK] = narrow >> source_bits << 32 | narrow & (1 << source_bits) - 1
        return self._at(order, packed.view(np.int64))

    def merged(self) -> "Entries":
        """Merge the sorted entries that agree in their ends and columns, and sum their weights."""
        first = np.ones(len(self), bool)
        first[1:] = self.keys[1:] != self.keys[:-1]
        for value in map(comparable, self.columns.values()):
            first[1:] |= value[1:] != value[:-1]
        if first.all():
            return self
        kept = self[first]
        if self.weights is not None and kept.weights is not None:
            repeats = np.flatnonzero(~first)
            np.add.at(kept.weights, repeats - np.arange(1, len(repeats) + 1), self.weights[repeats])
        return kept

    def joined(self, mirror: "Entries") -> "Entries":
        """Add the sorted entries of `mirror`, but for its self-loops, to these sorted ones."""
        if (loops := mirror.loops()).any():
            mirror = mirror[~loops]
        weights = None
        if self.weights is not None and mirror.weights is not None:
            weights = np.concatenate([self.weights, mirror.weights])
        columns = {
            name: join_columns([column, mirror.columns[name]]) for name, column in self.columns.items()
        }
        # The stable sort merges two sorted runs in one pass.
        return Entries(np.concatenate([self.keys, mirror.keys]), weights, columns).sorted("stable")

    def added(self, mirror: "Entries") -> "Entries":
        """`joined` and then `merged`. A long list goes by blocks, to need no more memory than its result."""
        if self.columns or self.weights is None or len(self) < _BLOCK:
            return self.joined(mirror).merged()
        bounds = np.sort(np.concatenate([self.keys[::_BLOCK], mirror.keys[::_BLOCK]]))
        own, other = (pairwise([*np.searchsorted(part.keys, bounds), len(part)]) for part in (self, mirror))
        size, filled = len(self) + len(mirror), 0
        keys, weights = np.empty(size, np.int64), np.empty(size, self.weights.dtype)
        for here, there in zip(own, other, strict=True):
            block = self[slice(*here)].joined(mirror[slice(*there)]).merged()
            place = slice(filled, filled := filled + len(block))
            keys[place], weights[place] = block.keys, block.weights
        return Entries(keys[:filled], weights[:filled], {})

    def loops(self) -> np.ndarray:
        return self.sources == self.destinations

    def matches(self, other: "Entries", tolerance: float = 0.0) -> bool:
        """Whether two sorted forms of one list agree, to a relative tolerance in their weights."""
        if not np.array_equal(self.keys, other.keys) or not all(
            np.array_equal(comparable(column), comparable(other.columns[name]))
            for name, column in self.columns.items()
        ):
            return False
        if self.weights is None or other.weights is None:
            return True
        return bool((np.abs(self.weights - other.weights) <= tolerance * np.abs(self.weights)).all())

    def is_symmetric(self) -> bool:
        return self.sorted("stable").matches(self.reversed().sorted())

    def fields(self, num_nodes: int) -> dict[str, Any]:
        """The fields of the `Graph` that holds these sorted entries."""
        dtype = index_dtype(len(self))
        indptr = np.searchsorted(self.keys, np.arange(num_nodes + 1, dtype=np.int64) << 32)
        return {
            "indptr": indptr.astype(dtype),
            "indices": self.sources.astype(dtype),
            "weights": self.weights,
            "edge_columns": self.columns,
        }


def resolve_repeats(listed: Entries, *, directed: bool, multigraph: bool) -> tuple[Entries, int]:
    """Turn listed edges into a graph's sorted entries, and count the rows that were merged away."""
    size, entries = len(listed), listed.sorted()
    del listed  # its keys are needed no more, and a long list's are large
    if multigraph:
        return entries if directed else entries.joined(entries.reversed().sorted()), 0
    entries = entries.merged()
    distinct = len(entries)
    if not directed:
        mirror = entries.reversed().sorted()
        # Sums round: 0.1 + 0.2 one way and 0.3 the other must not double every weight.
        if not entries.matches(mirror, tolerance=1e-12):
            entries = entries.added(mirror)
            distinct = (len(entries) + int(entries.loops().sum())) // 2
        elif entries.weights is not None and mirror.weights is not None:
            entries = Entries(entries.keys, np.minimum(entries.weights, mirror.weights), entries.columns)
    if entries.columns:
        repeats = entries[np.flatnonzero(entries.keys[1:] == entries.keys[:-1])]
        if parallel := np.count_nonzero((repeats.sources <= repeats.destinations) | directed):
            logger.warning(
                "%d repeated edges differ in an edge column (%s), so they are kept as parallel edges",
                parallel,
                ", ".join(entries.columns),
            )
    return entries, size - distinct
