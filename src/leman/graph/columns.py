"""The two kinds of node or edge column: numbers and categories."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from leman.errors import LemanError
from leman.graph.arrays import frozen, integers, object_array
from leman.graph.record import Record


def as_label(value: Any) -> Hashable:
    """The plain Python form in which a label is compared: None for a gap, and a tuple for any sequence."""
    if value is None or type(value) in (str, int):
        return value
    if hasattr(value, "tolist"):  # NumPy's and torch's scalars and arrays
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(as_label, value))
    if not isinstance(value, Hashable):
        raise LemanError(f"a label must be a number, a text or a tuple of them, not {value!r}")
    pandas = sys.modules.get("pandas")
    return None if (pandas and value is pandas.NA) or value != value else value


def label_order(label: Any) -> tuple[int, Any]:
    """A sort key for labels of any mix of types: numbers, then text, then tuples, then the rest."""
    if isinstance(label, Real):
        return 0, label
    if isinstance(label, str):
        return 1, label
    if isinstance(label, tuple):
        return 2, tuple(map(label_order, label))
    return 3, repr(label)


@dataclass(frozen=True, eq=False)
class Categories(Record):
    """A categorical column: row i holds `values[codes[i]]`, or nothing where its code is -1."""

    codes: np.ndarray
    values: tuple[Hashable, ...]

    def __post_init__(self) -> None:
        codes, values = integers("codes", self.codes), tuple(map(as_label, self.values))
        if None in values or len(set(values)) < len(values):
            raise LemanError(
                "categories must be distinct and none missing; Categories.from_values merges them"
            )
        if codes.size and not -1 <= codes.min() <= codes.max() < len(values):
            raise LemanError(f"the codes of {len(values)} categories must be from -1 to {len(values) - 1}")
        self._store({"codes": frozen(codes, np.int32), "values": values})

    @classmethod
    def from_values(cls, values: Iterable[Any]) -> "Categories":
        """Group labels by value, in sorted order. None and NaN are gaps.

        >>> column = Categories.from_values([1.0, "1", None, 1])
        >>> column.codes.tolist(), column.values
        ([0, 1, -1, 0], (1.0, '1'))
        """
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biufU":
            distinct, inverse = np.unique(values, return_inverse=True)
            return cls.from_values(distinct.tolist())[inverse]
        labels = list(map(as_label, values))
        ordered = tuple(sorted(dict.fromkeys(labels).keys() - {None}, key=label_order))
        code_of = {label: code for code, label in enumerate(ordered)} | {None: -1}
        return cls.unchecked(codes=np.fromiter(map(code_of.get, labels), np.int32), values=ordered)

    def to_array(self) -> np.ndarray:
        """The labels as an array of objects, with None in the gaps."""
        return object_array((*self.values, None))[self.codes]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Categories":
        return Categories.unchecked(codes=self.codes[rows], values=self.values)


# A numeric column is a 1-D float array, with NaN where a value is missing.
Column: TypeAlias = np.ndarray | Categories


def as_categories(column: Column) -> Categories:
    """Read a column's values as labels, numbers too."""
    return column if isinstance(column, Categories) else Categories.from_values(column)


def comparable(column: Column) -> np.ndarray:
    """Numbers that are equal exactly where the column's values are, gaps included."""
    if isinstance(column, Categories):
        return column.codes
    return np.where(np.isnan(column), np.inf, column)  # a column never holds an infinity of its own


def join_columns(parts: Sequence[Column]) -> Column:
    """Concatenate columns. If any is categorical, all are merged by value."""
    if not any(isinstance(part, Categories) for part in parts):
        return np.concatenate(parts)  # type: ignore[arg-type]
    labelled = list(map(as_categories, parts))
    # The graphs of one set share their tuple of values, which may be long.
    vocabularies = {id(part.values): part.values for part in labelled}
    merged = Categories.from_values(value for values in vocabularies.values() for value in (*values, None))
    recodings, start = {}, 0
    for key, values in vocabularies.items():
        recodings[key] = merged.codes[start : (start := start + len(values) + 1)]
    codes = np.concatenate([recodings[id(part.values)][part.codes] for part in labelled])
    return Categories.unchecked(codes=codes, values=merged.values)
