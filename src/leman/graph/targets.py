"""What is to be predicted, and which rows are held out."""

from typing import Any

import numpy as np
import scipy.sparse

from leman.errors import LemanError
from leman.graph.arrays import object_array
from leman.graph.columns import as_label

TRAIN, VALIDATION, TEST, UNUSED = 0, 1, 2, -1


def as_targets(values: Any) -> np.ndarray:
    """Targets as scikit-learn takes them: bool, int64, float64 (NaN in gaps) or objects (None in gaps).

    >>> as_targets([1, None, 3])
    array([ 1., nan,  3.])
    """
    if scipy.sparse.issparse(values):
        values = values.toarray()
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise LemanError(f"targets must have the shape (rows,) or (rows, targets), not {array.shape}")
    kind = array.dtype.kind
    if kind in "bif" or (kind == "u" and array.max(initial=0) < 2**63):
        return array.astype({"b": bool, "f": np.float64}.get(kind, np.int64), copy=False)
    labels: list[Any] = list(map(as_label, array.ravel().tolist()))
    types = set(map(type, labels))
    if tuple in types:
        raise LemanError(
            "each row of targets must hold one value, or the same number of values as the others"
        )
    dtype: type = object
    if types == {bool}:
        dtype = bool
    elif types <= {int} and max(map(abs, labels), default=0) < 2**63:
        dtype = np.int64
    elif types <= {int, float, type(None)} and all(abs(x) <= 2**53 for x in labels if type(x) is int):
        dtype = np.float64
    return object_array(labels).astype(dtype, copy=False).reshape(array.shape)


def is_missing(targets: np.ndarray) -> np.ndarray:
    """Mark the gaps (None or NaN), in an array of the same shape."""
    targets = np.asarray(targets)
    if targets.dtype.kind == "O":
        gaps = (as_label(value) is None for value in targets.flat)
        return np.fromiter(gaps, bool, targets.size).reshape(targets.shape)
    return np.isnan(targets) if targets.dtype.kind == "f" else np.zeros(targets.shape, bool)
