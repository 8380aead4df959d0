"""Feature files, and which node each of their rows belongs to. Nothing here unpickles."""

import io
import json
import logging
import zipfile
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

from leman.errors import LemanError
from leman.io.files import format_suffix, read_bytes, read_text, readable_as
from leman.io.wording import count, listing, quote
from leman.limits import check_memory

logger = logging.getLogger(__name__)

Matrix: TypeAlias = np.ndarray | scipy.sparse.csr_array
_MAX_INDEX = 1 << 24
_BYTES_PER_ROW = 150  # matching it to a node, though a sparse file need store nothing of it


@dataclass(frozen=True)
class Features:
    """A row for each of `ids`: the graph's nodes, then those that only the feature file knows."""

    ids: np.ndarray
    matrix: Matrix
    is_open: bool


def read_feature_file(path: Path, ids: np.ndarray, table_rows: int | None, encoding: str | None) -> Features:
    """Match a feature file to the nodes `ids`, of which the first `table_rows` come from a node table."""
    suffix = format_suffix(path)
    owners: list[str] | None
    if suffix == ".json":
        matrix, owners = _read_index_lists(path, encoding)
    elif suffix in (".npy", ".npz"):
        matrix, owners = read_arrays(path)
    else:
        raise LemanError(f"{path}: --features takes .npy, .npz or .json. For a table, use --nodes.")
    if owners is None and table_rows is None:
        owners = _owners_by_number(path, matrix.shape[0], ids.tolist())
    elif owners is None:
        owners = _owners_by_table(path, matrix.shape[0], ids[:table_rows].tolist())

    row_of = {node: row for row, node in enumerate(owners)}
    if len(row_of) < len(owners):
        raise LemanError(
            f"{path}: the id {quote(Counter(owners).most_common(1)[0][0])} comes more than once."
        )
    rows = np.array([row_of.pop(node, -1) for node in ids.tolist()], np.int64)
    if len(absent := ids[rows < 0]):
        examples = listing(absent[:3].tolist())
        if 2 * len(absent) > len(ids):
            raise LemanError(
                f"{path}: most nodes are not found here, such as {examples}. "
                f"This file has {listing(owners[:3]) or 'no ids'}, and ids are compared as typed."
            )
        logger.warning("%s: no features for %s, such as %s", path, count(len(absent), "node"), examples)
    if row_of:
        logger.info("%s: %s only in this file, and kept as isolated", path, count(len(row_of), "node"))
        ids = np.concatenate([ids, np.array(list(row_of), object)])
        rows = np.concatenate([rows, list(row_of.values())])
    return Features(ids, gather_rows(matrix, rows), is_open=suffix == ".json")


def gather_rows(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Row -1 is missing: NaN in a dense matrix, and empty in a sparse one."""
    if isinstance(matrix, np.ndarray):
        gathered = matrix[rows]
        gathered[rows < 0] = np.nan
        return gathered
    matrix.resize(matrix.shape[0] + 1, matrix.shape[1])
    return matrix[rows]


def _owners_by_table(path: Path, rows: int, listed: list[str]) -> list[str]:
    if rows != len(listed):
        raise _unmatched(path, f"it has {count(rows, 'row')} and the node table has {len(listed):,}")
    for start in (0, 1):
        numbers = list(map(str, range(start, start + rows)))
        if listed != numbers and set(listed) == set(numbers):
            raise _unmatched(
                path,
                "its rows may follow the node table's rows, or the ids, which the table has in another order",
            )
    return listed


def _owners_by_number(path: Path, rows: int, ids: list[str]) -> list[str]:
    numbers = list(map(str, range(rows + 1)))
    present = set(ids)
    if foreign := present.difference(numbers):
        raise _unmatched(
            path, f"the id {quote(min(foreign))} is not the number of one of its {count(rows, 'row')}"
        )
    if ("0" in present) == (str(rows) in present):
        raise _unmatched(
            path, f"the edge list does not show if its {count(rows, 'row')} count from 0 or from 1"
        )
    if "0" in present:
        return numbers[:-1]
    logger.info("%s: the ids count from 1, so the first row is node 1", path)
    return numbers[1:]


def _unmatched(path: Path, cause: str) -> LemanError:
    return LemanError(
        f"{path}: cannot tell which node each row is for: {cause}. Give a node table (--nodes) with the same "
        "rows in the same order, or save an .npz with each row's id in an array named 'ids'."
    )


def read_arrays(path: Path, *, may_be_empty: bool = False) -> tuple[Matrix, list[str] | None]:
    data = read_bytes(path)
    if not data.startswith((b"\x93NUMPY", b"PK")):
        raise LemanError(f"{path}: this is not a NumPy file. Save the matrix with numpy.save.")
    with readable_as("a matrix of numbers", path, KeyError, MemoryError):
        _check_claimed_size(path, data)
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        ids = arrays.pop("ids", None)
        if {"format", "shape", "data"} <= arrays.keys():
            matrix = scipy.sparse.load_npz(io.BytesIO(data))
            if hasattr(matrix, "check_format"):  # SciPy's own kernels trust the indices
                matrix.check_format(full_check=True)
            rows = matrix.shape[0]
            check_memory(_BYTES_PER_ROW * rows, f"{path}: its {rows:,} rows", "check the file")
            matrix = scipy.sparse.csr_array(matrix)
        elif len(arrays) == 1:
            matrix = np.asarray(arrays.popitem()[1])
            matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        else:
            raise LemanError(f"{path}: holds {listing(list(arrays)) or 'no array'}. Save one matrix in it.")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or (0 in matrix.shape and not may_be_empty):
        raise LemanError(f"{path}: holds {matrix.dtype} of shape {matrix.shape}, not a matrix of numbers.")
    if ids is not None and (ids.shape != matrix.shape[:1] or ids.dtype.kind not in "iuU"):
        raise LemanError(f"{path}: 'ids' must hold one text or integer for each row of the matrix.")
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    if np.isinf(matrix if isinstance(matrix, np.ndarray) else matrix.data).any():
        row = (abs(matrix) == np.inf).nonzero()[0][0]
        raise LemanError(f"{path}, row {row} (from 0): a feature is infinite. Write NaN for a missing value.")
    return matrix, None if ids is None else list(map(str, ids.tolist()))


def _check_claimed_size(path: Path, data: bytes) -> None:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_memory(size, f"{path}: its arrays, unpacked,", "save a sparse matrix, or a smaller one")


def _read_index_lists(path: Path, encoding: str | None) -> tuple[Matrix, list[str]]:
    with readable_as("JSON", path):
        # As pairs, since a dictionary would hide a repeated id.
        pairs: Any = json.loads(read_text(path, encoding), object_pairs_hook=tuple)
    if not isinstance(pairs, tuple):
        raise LemanError(f'{path}: expected feature indices by id, as in {{"a": [0, 7], "b": [3]}}.')
    for node, row in pairs:
        if not isinstance(row, list) or not all(
            type(index) is int and 0 <= index < _MAX_INDEX for index in row
        ):
            raise LemanError(
                f"{path}, id {quote(node)}: expected a list of feature indices, which are whole numbers "
                f"from 0 to {_MAX_INDEX - 1:,}. For feature values, use a node table or an .npy file."
            )
    lengths = np.array([len(row) for _, row in pairs], np.int64)
    indices = np.fromiter(chain.from_iterable(row for _, row in pairs), np.int32)
    width = int(indices.max(initial=0)) + 1
    if len(pairs) and lengths.min() == lengths.max() > width:
        raise LemanError(
            f"{path}: the lists look like feature values, not indices. Use a node table or an .npy file."
        )
    rows = np.repeat(np.arange(len(pairs), dtype=np.int32), lengths)
    matrix = scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, indices)), (len(pairs), width))
    if repeats := len(indices) - matrix.nnz:
        logger.info("%s: merged %s of an index within a node's list", path, count(repeats, "repeat"))
        matrix.data[:] = 1
    return matrix, [node.strip() for node, _ in pairs]
