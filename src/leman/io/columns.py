"""What a table's cells mean as features, targets or a split."""

import logging
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow.compute as pc

from leman.errors import LemanError
from leman.graph import TEST, TRAIN, UNUSED, VALIDATION, Categories, Column
from leman.io.arrow import factorize, is_empty, matches, take, to_numpy, to_objects
from leman.io.lookalikes import warn_of_lookalikes
from leman.io.numbers import Numbers, parse_numbers
from leman.io.table import Table
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

_PARTS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev"], VALIDATION),
    "test": TEST,
    "": UNUSED,
}
_WHOLE_NUMBER = "0|-?[1-9][0-9]{0,17}"
_FEW_VALUES = 1000


def read_features(table: Table, names: Iterable[str], categorical: Collection[str]) -> dict[str, Column]:
    """Numbers where a column is numeric, and otherwise categories."""
    columns: dict[str, Column] = {}
    markers = {}
    for name in names:
        numbers = None if name in categorical else parse_numbers(table, name)
        if numbers is not None and not len(numbers.strays):
            columns[name], markers[name] = numbers.values, numbers.markers
        elif numbers is not None and numbers.count > len(numbers.strays):
            raise _stray_error(table, name, numbers, f"--categorical {quote(name)} or --ignore {quote(name)}")
        elif name not in categorical and _is_split(table, name):
            logger.warning(
                "%s: left out of the features, as it looks like a split; to use it, pass --split-column %s",
                *(table.place(name), quote(name)),
            )
        else:
            columns[name] = _read_categories(table, name)
    _note_markers(table, markers)
    return columns


def read_targets(table: Table, names: Sequence[str], categorical: Collection[str]) -> np.ndarray:
    """Shape (rows,) for one target and (rows, targets) for several, of int64, float64 or objects."""
    numbers = {name: parse_numbers(table, name) for name in names if name not in categorical}
    numeric = {name: column for name, column in numbers.items() if column.count and not len(column.strays)}
    _note_markers(table, {name: column.markers for name, column in numeric.items()})
    all_numbers = all(name in numbers and not len(numbers[name].strays) for name in names)
    if all_numbers and any(_has_fractions(column) for column in numeric.values()):
        columns = [numbers[name].values for name in names]
    else:
        columns = [_read_classes(table, name, numbers.get(name)) for name in names]
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def read_split(table: Table, name: str) -> np.ndarray:
    codes, cells = factorize(table.text(name))
    parts = [_PARTS.get(cell.lower()) for cell in cells.to_pylist()]
    if None in parts:
        row = int(np.argmax(codes == parts.index(None)))
        cause = f"{quote(table.cell(name, row))} is not a part of a split. Use train, val, test or nothing."
        raise table.error(cause, name, row)
    return np.array(parts, np.int8)[codes]


def _is_split(table: Table, name: str) -> bool:
    cells = pc.unique(table.text(name))
    # Two parts, or a column of vehicles that holds only "train" would count.
    enough = len(cells) > 1 or "split" in name.lower()
    return enough and bool(matches(cells, f"(?i:{'|'.join(_PARTS)})").all())


def _read_categories(table: Table, name: str) -> Categories:
    codes, cells = factorize(table.text(name))
    if len(cells) <= _FEW_VALUES:  # more are names, not categories
        warn_of_lookalikes(table.place(name), "categories", cells)
    order = to_numpy(pc.sort_indices(cells))
    gaps = int(is_empty(cells).any())  # the empty text sorts first, and gets code -1
    return Categories((np.argsort(order) - gaps)[codes], tuple(take(cells, order[gaps:]).to_pylist()))


def _read_classes(table: Table, name: str, numbers: Numbers | None) -> np.ndarray:
    codes, cells = factorize(table.text(name))
    values, missing = to_objects(cells), is_empty(cells)
    if numbers is not None and numbers.count and not len(numbers.strays):
        missing[codes[np.isnan(numbers.values)]] = True
        if _has_fractions(numbers):
            return np.where(missing[codes], np.array(None), numbers.values)
        if (matches(cells, _WHOLE_NUMBER) | missing).all():
            values[~missing] = values[~missing].astype(np.int64)
            if not missing.any():
                return values.astype(np.int64)[codes]
    elif numbers is not None and numbers.count > len(numbers.strays):
        error = _stray_error(table, name, numbers, f"--categorical {quote(name)}")
        if _has_fractions(numbers):
            raise error
        logger.warning("%s All its values were read as class names.", error)
    warn_of_lookalikes(table.place(name), "classes", cells)
    values[missing] = None
    return values[codes]


def _has_fractions(numbers: Numbers) -> bool:
    return bool((numbers.values % 1 > 0).any())


def _stray_error(table: Table, name: str, numbers: Numbers, options: str) -> LemanError:
    row, others = int(numbers.strays[0]), len(numbers.strays) - 1
    return table.error(
        f"{quote(table.cell(name, row))} stands among numbers"
        + (f", like {count(others, 'more cell')}" if others else "")
        + f". Write a finite number or nothing there, or pass {options}.",
        name,
        row,
    )


def _note_markers(table: Table, markers: dict[str, int]) -> None:
    if names := [name for name, number in markers.items() if number]:
        total = count(sum(markers.values()), "marker")
        logger.info("%s: read %s such as NA as missing, in %s", table.path, total, listing(names))
