"""Between Arrow and NumPy. Arrow's own conversions, and its Python scalars, would import pandas."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def to_numpy(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Numbers or booleans without nulls, as an array that may be a read-only view."""
    if pa.types.is_boolean(values.type):
        return to_numpy(values.cast(pa.uint8())).view(bool)
    if isinstance(values, pa.ChunkedArray):
        values = pa.concat_arrays(values.chunks or [pa.nulls(0, values.type)])
    return np.from_dlpack(values)


def take(values: pa.Array | pa.ChunkedArray, rows: np.ndarray) -> pa.Array | pa.ChunkedArray:
    rows = np.ascontiguousarray(rows, dtype=np.int64)
    return values.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))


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
    highest = np.maximum.accumulate(codes)
    return np.flatnonzero(np.concatenate([highest[:1] >= 0, highest[1:] != highest[:-1]]))
