"""Checks of graphs' fields. Each returns its field in the stored form, safe from the caller's writes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from leman.errors import LemanError
from leman.graph.arrays import frozen, integers, object_array, owners
from leman.graph.columns import Categories, Column, as_label
from leman.graph.targets import TEST, UNUSED, as_targets


def length(name: str, found: int, size: int, unit: str) -> None:
    if found != size:
        raise LemanError(f"{name} must have one row per {unit}: expected {size}, found {found}")


def offsets(name: str, values: Any, total: int) -> np.ndarray:
    array = integers(name, values)
    if not len(array) or array[0] != 0 or array[-1] != total or (array[1:] < array[:-1]).any():
        raise LemanError(f"{name} must start at 0, never decrease and end at {total}")
    return array


def names(name: str, values: Any, size: int, unit: str) -> np.ndarray | None:
    if values is None:
        return None
    array = np.asarray(values) if hasattr(values, "__array__") else object_array(values)
    if array.ndim != 1:
        raise LemanError(f"{name} must be one-dimensional, not of shape {array.shape}")
    length(name, len(array), size, unit)
    if array.dtype == object and all(type(x) is int and abs(x) < 2**63 for x in array):
        return frozen(array, np.int64)
    return frozen(array)


def _floats(name: str, values: Any, ndim: int) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            array = np.asarray(array.tolist(), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise LemanError(f"{name} must hold real numbers only: {error}") from None
    if array.ndim != ndim:
        raise LemanError(f"{name} must be {ndim}-dimensional, not of shape {array.shape}")
    array = frozen(array, np.promote_types(array.dtype, np.float32))
    if np.isinf(array).any():
        raise LemanError(f"{name} holds an infinity in row {np.argwhere(np.isinf(array))[0, 0]}")
    return array


def weights(values: Any, size: int) -> np.ndarray | None:
    if values is None:
        return None
    array = _floats("weights", values, 1)
    length("weights", len(array), size, "edge")
    if np.isnan(array).any():
        raise LemanError(f"weights holds a NaN in row {np.argmax(np.isnan(array))}")
    return array


def columns(table: Mapping[str, Any] | None, size: int, unit: str) -> dict[str, Column]:
    checked = {}
    for name, values in ({} if table is None else table).items():
        if not isinstance(name, str):
            raise LemanError(f"the name of a column must be text, not {name!r}")
        title = f"{unit} column {name!r}"
        checked[name] = _column(title, values)
        length(title, len(checked[name]), size, unit)
    return checked


def _column(title: str, values: Any) -> Column:
    if isinstance(values, Categories):
        return values
    if getattr(getattr(values, "dtype", None), "name", None) == "category":
        return Categories.from_values(values)
    array = np.asarray(values) if hasattr(values, "__array__") else object_array(values)
    if array.dtype.kind in "biuf":
        return _floats(title, array, 1)
    labels = list(map(as_label, array))
    if all(label is None or isinstance(label, int | float) for label in labels):
        return _floats(title, labels, 1)
    return Categories.from_values(labels)


def sides(values: Any, indptr: np.ndarray, indices: np.ndarray) -> Categories | None:
    if values is None:
        return None
    column = values if isinstance(values, Categories) else Categories.from_values(values)
    length("sides", len(column), len(indptr) - 1, "node")
    if len(column.values) != 2 or (column.codes < 0).any():
        raise LemanError("sides must put each node on one of two sides")
    if (within := column.codes[indices] == np.repeat(column.codes, np.diff(indptr))).any():
        entry = int(within.argmax())
        raise LemanError(
            f"nodes {indices[entry]} and {owners(indptr)[entry]} (from 0) are joined, but on the same side"
        )
    return column


def features(matrix: Any, size: int) -> np.ndarray | scipy.sparse.csr_array | None:
    if matrix is None:
        return None
    matrix = _sparse_features(matrix) if scipy.sparse.issparse(matrix) else _floats("features", matrix, 2)
    length("features", matrix.shape[0], size, "node")
    return matrix


def _sparse_features(matrix: Any) -> scipy.sparse.csr_array:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise LemanError(f"features must be a matrix of real numbers, not {matrix.dtype} of {matrix.shape}")
    try:
        if hasattr(matrix, "check_format"):  # SciPy's own conversions check no bounds either
            type(matrix)(matrix).check_format()
        matrix = scipy.sparse.csr_array(matrix)
    except ValueError as error:
        raise LemanError(f"features is not a valid sparse matrix: {error}") from None
    if not matrix.has_canonical_format:  # SciPy would later try to tidy it in place
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if np.isinf(matrix.data).any():
        row = np.searchsorted(matrix.indptr, np.argmax(np.isinf(matrix.data)), side="right") - 1
        raise LemanError(f"features holds an infinity in row {row}")
    data = frozen(matrix.data, np.promote_types(matrix.dtype, np.float32))
    return scipy.sparse.csr_array((data, frozen(matrix.indices), frozen(matrix.indptr)), shape=matrix.shape)


def supervision(changes: dict[str, Any], kept: dict[str, Any], size: int, unit: str) -> dict[str, Any]:
    """Check those of `targets`, `target_names` and `split` that are in `changes`; `kept` has the others."""
    checked: dict[str, Any] = {}
    targets = changes.get("targets", kept["targets"])
    if "targets" in changes and targets is not None:
        targets = checked["targets"] = frozen(as_targets(targets))
        length("targets", len(targets), size, unit)

    given = changes.get("target_names", kept["target_names"])
    target_names = (given,) if isinstance(given, str) else tuple(given)
    count = 0 if targets is None else 1 if targets.ndim == 1 else targets.shape[1]
    if count and "target_names" in changes and len(target_names) not in (0, count):
        raise LemanError(f"there are {count} targets, but {len(target_names)} target_names")
    checked["target_names"] = target_names if len(target_names) == count else ()

    if changes.get("split") is not None:
        split = integers("split", changes["split"])
        length("split", len(split), size, unit)
        if split.size and not UNUSED <= split.min() <= split.max() <= TEST:
            raise LemanError("split must hold only 0 (train), 1 (validation), 2 (test) and -1 (unused)")
        checked["split"] = frozen(split, np.int8)
    return checked
