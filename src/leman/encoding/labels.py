"""Labels met again: matched with those seen at fitting, read as numbers, and kept in JSON."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from leman.errors import DataError, LemanError
from leman.graph import Categories, Column
from leman.graph.columns import as_categories

MISSING, UNSEEN = -1, -2


def seen_values(column: Categories) -> list[Hashable]:
    """The categories that some row holds, in sorted order."""
    held = np.flatnonzero(np.bincount(column.codes + 1)[1:])
    return list(Categories.from_values(column.values[code] for code in held).values)


def match(column: Column, known: Sequence[Hashable]) -> np.ndarray:
    """Each row's position in `known`, or else `MISSING` or `UNSEEN`."""
    code_of = {label: code for code, label in enumerate(known)}
    if not isinstance(column, Categories):
        # A table whose rows hold only "1" and "2" of "1", "2" and "A" is read as numbers.
        for text in sorted((label for label in known if isinstance(label, str)), key=len):
            if (number := _as_number(text)) is not None:
                code_of.setdefault(number, code_of[text])
    column = as_categories(column)
    return np.array([*(code_of.get(label, UNSEEN) for label in column.values), MISSING])[column.codes]


def _as_number(label: Any) -> float | None:
    if isinstance(label, str) and "_" in label:  # Python would read "1_2" as 12
        return None
    try:
        return float(label)
    except (TypeError, ValueError, OverflowError):
        return None


def as_numbers(column: Column, title: str) -> np.ndarray:
    """A column as floats with NaN in the gaps, parsing text. `title` names it in the error."""
    if not isinstance(column, Categories):
        return column
    numbers = np.array([*map(_as_number, column.values), math.nan], dtype=np.float64)[column.codes]
    if len(bad := np.flatnonzero(~np.isfinite(numbers) & (column.codes >= 0))):
        label = column.values[column.codes[bad[0]]]
        raise DataError(f"{title} must hold finite numbers, not {label!r}", row=int(bad[0]))
    return numbers


def to_json(label: Hashable) -> Any:
    """A label in strict JSON: a tuple is a list, and an infinity an object."""
    if isinstance(label, tuple):
        return list(map(to_json, label))
    if isinstance(label, float) and math.isinf(label):
        return {"float": str(label)}
    if label is None or isinstance(label, str | int | float):
        return label
    raise LemanError(f"the label {label!r} cannot be saved: use numbers, text or tuples of them")


def from_json(stored: Any) -> Hashable:
    if isinstance(stored, list):
        return tuple(map(from_json, stored))
    return float(stored["float"]) if isinstance(stored, dict) else stored
