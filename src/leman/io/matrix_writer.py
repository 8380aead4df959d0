"""Writing a matrix as a NumPy array, or as a table with ids."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from leman.errors import LemanError
from leman.io.atomic import atomic_path
from leman.io.table_writer import check_table_path, write_table

_ARRAY = ".npy"


def check_matrix_path(path: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Raise now if `write_matrix` could not write to `path` later."""
    check_table_path(path, inputs, also=[_ARRAY])


def write_matrix(
    matrix: np.ndarray,
    row_ids: np.ndarray | Mapping[str, np.ndarray],
    column_ids: np.ndarray,
    path: Path | None,
) -> None:
    """Write the bare matrix as .npy, or else as `write_table` does, after a column `id` or those given."""
    if path is not None and path.suffix.lower() == _ARRAY:
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.save(file, matrix, allow_pickle=False)
        return
    leading = dict(row_ids) if isinstance(row_ids, Mapping) else {"id": row_ids}
    columns = leading | dict(zip(map(str, column_ids), matrix.T, strict=True))
    if len(columns) < len(leading) + len(column_ids):
        raise LemanError("a table's columns need distinct names other than 'id': write a .npy file instead")
    write_table(columns, path)
