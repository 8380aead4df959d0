"""Between Arrow and NumPy. Arrow's own conversions, and its Python scalars, would import pandas."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leman.graph.arrays import offsets_of

_BLOCK = 1 << 16


def to_numpy(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Numbers or booleans without nulls, as an array that may be a read-only view."""
    if pa.types.is_boolean(values.type):
        return to_numpy(values.cast(pa.uint8())).view(bool)
    if isinstance(values, pa.ChunkedArray):
        values = pa.concat_arrays(values.chunks or [pa.nulls(0, values.type)])
    return np.from_dlpack(values)


def from_numpy(values: np.ndarray) -> pa.Array:
    """Numbers or booleans, with a null for each NaN."""
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    values = np.ascontiguousarray(values)
    gaps = np.isnan(values)
    valid = pa.py_buffer(np.packbits(~gaps, bitorder="little")) if gaps.any() else None
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(values)]
    )


def from_text(cells: Iterable[str]) -> pa.Array:
    encoded = [cell.encode(errors="backslashreplace") for cell in cells]  # a file's name may not be UTF-8
    buffers = [None, pa.py_buffer(offsets_of(list(map(len, encoded)))), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).cast(pa.string())


def take(values: pa.Array | pa.ChunkedArray, rows: np.ndarray) -> pa.Array | pa.ChunkedArray:
    return values.take(from_numpy(np.asarray(rows, dtype=np.int64)))


def to_objects(text: pa.Array) -> np.ndarray:
    return np.array(text.to_pylist(), dtype=object)


def is_empty(text: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return to_numpy(pc.binary_length(text)) == 0


def equals(text: pa.ChunkedArray, cell: str) -> np.ndarray:
    same = to_numpy(pc.binary_length(text)) == len(cell.encode())
    return same & to_numpy(pc.starts_with(text, cell)) if cell and same.any() else same


def matches(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells match `pattern` as a whole."""
    return to_numpy(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def factorize(text: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """A code for each cell, and the distinct values in order of first appearance."""
    chunks = pc.dictionary_encode(text).chunks
    if not chunks:
        return np.empty(0, np.int32), pa.nulls(0, text.type)
    return np.concatenate([to_numpy(chunk.indices) for chunk in chunks]), chunks[-1].dictionary


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Where each code of `factorize` first appears: just where the running maximum rises."""
    rows, seen = [np.empty(0, np.intp)], -1
    for start in range(0, len(codes), _BLOCK):
        later = np.flatnonzero(codes[start : start + _BLOCK] > seen) + start
        highest = np.maximum.accumulate(codes[later])
        rows.append(later[np.diff(highest, prepend=seen) > 0])
        seen = highest.max(initial=seen)
    return np.concatenate(rows)
