"""The two kinds of node or edge column: numbers and categories."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np


@dataclass(frozen=True, eq=False)
class Categories:
    """A categorical column: row i holds `values[codes[i]]`, or nothing where its code is -1."""

    codes: np.ndarray
    values: tuple[Hashable, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Categories":
        return Categories(self.codes[rows], self.values)


# A numeric column is a 1-D float array, with NaN where a value is missing.
Column: TypeAlias = np.ndarray | Categories
