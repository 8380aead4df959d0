"""Any table file, as a `Table`."""

import csv
import io
import logging
import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from leman.errors import LemanError
from leman.io.arrow import equals, is_empty, take
from leman.io.delimited import DelimitedText
from leman.io.files import TextFile, format_suffix, read_bytes, readable_as
from leman.io.frames import Frame
from leman.io.layout import Clues, Dialect, find_layout
from leman.io.table import Table
from leman.io.unsupported import refuse_by_content, refuse_by_suffix
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm")
# What pandas writes above a column that has no name.
_NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


def may_be_text(path: Path) -> bool:
    """Whether the suffix leaves it open that this is text. A format without a reader is refused."""
    refuse_by_suffix(path)
    return format_suffix(path) not in PARQUET + WORKBOOK


def read_table(file: TextFile, dialect: Dialect, clues: Clues) -> Table:
    path = file.path
    if isinstance(file, Frame):
        return _named(path, *file.columns(), lambda row: f"row {row} (from 0)")
    refuse_by_suffix(path)
    suffix = format_suffix(path)
    if suffix in PARQUET:
        return _read_parquet(path)
    if suffix in WORKBOOK:
        return _read_delimited(
            path, _sheet_as_csv(path), replace(dialect, sep=",", shared=False), clues, True
        )
    data = file.take()
    refuse_by_content(path, data)
    return _read_delimited(path, data, dialect, clues, False)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    with readable_as("Parquet", path, pa.ArrowException):
        table = pq.ParquetFile(pa.BufferReader(read_bytes(path))).read()
    names = [name.strip() for name in table.column_names]
    return _named(path, names, table.columns, lambda row: f"row {row + 1}")


def _sheet_as_csv(path: Path) -> bytes:
    """A sheet has titles, blank rows and padded cells as text has, so it goes the same way."""
    import openpyxl

    data = read_bytes(path)
    with readable_as("a workbook", path, KeyError, SyntaxError), warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table
        sheets = [sheet for sheet in sheets if any(cell is not None for row in sheet.values for cell in row)]
        rows = list(sheets[0].values) if sheets else []
    if len(sheets) > 1:
        others = listing([sheet.title for sheet in sheets[1:]])
        logger.warning("%s: read the first sheet, %s, and not %s", path, quote(sheets[0].title), others)
    width = max(map(len, rows), default=0)
    text = io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue().encode()


def _read_delimited(path: Path, data: bytes, dialect: Dialect, clues: Clues, is_sheet: bool) -> Table:
    layout = find_layout(path, data, dialect, clues)
    text = DelimitedText(path, data, layout, is_sheet=is_sheet)
    columns = text.columns()
    start = int(layout.header)
    names = [column[0].as_py() if layout.header else "" for column in columns]
    columns = [column[start:] for column in columns]

    dropped = empty = _rows_equal_to([""] * len(columns), columns)
    if layout.header and len(repeats := _rows_equal_to(names, columns)):
        logger.info("%s: skipped %s like the header", path, count(len(repeats), "more row"))
        dropped = np.union1d(dropped, repeats)
    rows: np.ndarray | range = range(len(columns[0]))
    if len(dropped):
        rows = np.delete(np.arange(len(rows)), dropped)
        columns = [take(column, rows) for column in columns]
    table = _named(path, names, columns, lambda row: text.locate(start + rows[row]))
    inner = int(np.count_nonzero(empty < rows[-1])) if len(rows) else 0
    return replace(
        table, separator=layout.separator, unsure_of_header=layout.unsure_of_header, empty_rows=inner
    )


def _rows_equal_to(cells: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    rows = np.flatnonzero(equals(columns[0], cells[0]))
    for cell, column in zip(cells[1:], columns[1:], strict=True):
        if not len(rows):
            break
        rows = rows[equals(take(column, rows), cell)]
    return rows


def _named(
    path: Path, names: Sequence[str], columns: Sequence[pa.ChunkedArray], locate: Callable[[int], str]
) -> Table:
    """Name by position the columns that have no name, and drop those that have no cells either."""
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise LemanError(
            f"{path}: the header repeats {listing(repeated)}. "
            "Give each column its own name, or pass --no-header if that row is data."
        )
    named, unnamed = {}, set()
    for position, (name, column) in enumerate(zip(names, columns, strict=True), start=1):
        if _NO_NAME.fullmatch(name):
            if pa.types.is_string(column.type) and not column.null_count and is_empty(column).all():
                continue
            name = f"unnamed {position}" if str(position) in names else str(position)
            unnamed.add(name)
        named[name] = column
    if not named:
        raise LemanError(f"{path}: the table has no columns.")
    return Table(path, named, frozenset(unnamed), locate)
