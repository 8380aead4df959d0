"""Numbers as people write them: with decimal commas, grouped thousands and markers for gaps."""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leman.io.arrow import factorize, is_empty, matches, take, to_numpy
from leman.io.table import Table
from leman.io.wording import quote

logger = logging.getLogger(__name__)

_MARKER = r"(?i:|na|n/a|n\.a\.|<na>|#n/a|#na|[-+]?nan|null|none|nil|missing|\\n|-{1,3}|–|—|\?|\.)"
_GROUPING = " '\u00a0\u202f\u2019"


def _spelling(point: str, grouping: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}{_GROUPING}][0-9]{{3}})+)"
    return f"[-+−]?(?:(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?)"


_WITH_POINT = _spelling(".", ",")
_WITH_COMMA = _spelling(",", ".")
_NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}")
_PROBE_ROWS = 1000


def looks_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing_marker(cell: str) -> bool:
    return re.fullmatch(_MARKER, cell) is not None


@dataclass(frozen=True)
class Numbers:
    """A column's finite numbers, with NaN for all other cells.

    Attributes:
        markers: How many cells say that they are missing, as "NA" does.
        strays: The rows whose cell is neither a finite number, a marker nor empty.
    """

    values: np.ndarray
    markers: int
    strays: np.ndarray

    @property
    def count(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))


def parse_numbers(table: Table, name: str) -> Numbers:
    values = _cast(table.columns[name])
    # Beside decimal commas, which come with semicolons, 1.234 may be a whole number.
    if values is not None and (table.separator != ";" or (values == np.round(values)).all()):
        return Numbers(values, 0, np.empty(0, np.intp))

    codes, cells = factorize(table.text(name))
    with_point, with_comma = matches(cells, _WITH_POINT), matches(cells, _WITH_COMMA)
    is_gap = matches(cells, _MARKER)
    is_text = ~(with_point | with_comma | is_gap)
    comma = with_comma.sum() > with_point.sum()
    if is_text.sum() < with_point.sum() and (with_point == with_comma).all():
        either_way = np.flatnonzero(with_point & matches(cells, ".*[.,].*"))
        comma = len(either_way) > 0 and _settle_comma(table, name, int(np.argmax(codes == either_way[0])))

    readable = np.flatnonzero(with_comma if comma else with_point)
    plain = pc.replace_substring_regex(take(cells, readable), f"[{'.' if comma else ','}{_GROUPING}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
    values = np.full(len(cells), np.nan)
    values[readable] = to_numpy(plain.cast(pa.float64()))
    values[np.isinf(values)] = np.nan
    markers = int(np.count_nonzero((is_gap & ~is_empty(cells))[codes]))
    return Numbers(values[codes], markers, np.flatnonzero((np.isnan(values) & ~is_gap)[codes]))


def _cast(column: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for a column of nothing but plain finite numbers."""
    if column.null_count or pa.types.is_boolean(column.type):
        return None
    try:
        if len(column) > 10 * _PROBE_ROWS:  # a cast that fails is slow, as it goes on to the end
            column[:_PROBE_ROWS].cast(pa.float64())
        values = to_numpy(column.cast(pa.float64()))
    except pa.ArrowException:
        return None
    return values if np.isfinite(values).all() else None


def _settle_comma(table: Table, name: str, row: int) -> bool:
    """Whether the comma is the decimal mark of a column like 1,234 or 1.234, which reads either way."""
    cell = table.cell(name, row)
    if "," not in cell and table.separator != ";":
        return False
    commas = points = False
    for column in table.columns.values():
        if pa.types.is_string(column.type):
            probe = column[:_PROBE_ROWS].drop_null()
            with_point, with_comma = matches(probe, _WITH_POINT), matches(probe, _WITH_COMMA)
            commas |= (with_comma & ~with_point).any()
            points |= (with_point & ~with_comma).any()
    if "," not in cell and not commas:
        return False
    if "," in cell and not points and (commas or table.separator == ";"):
        logger.info("%s: read %s with a decimal comma", table.place(name), quote(cell))
        return True
    raise table.error(
        f"{quote(cell)} may have a decimal mark or a thousands separator. "
        "Save this column without thousands separators, and with a decimal point.",
        name,
        row,
    )
