"""Parsing delimited text into columns of trimmed cells, and finding a row's line again."""

import csv
import io
import re
from array import array
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leman.errors import LemanError
from leman.io.layout import WHITESPACE, Layout
from leman.io.wording import count

_BLOCK_BYTES = 1 << 23
_QUOTED_NAMES = re.compile(rb'"\w*"(?:[,;|\t]"\w*")*[\r\n]')


class _Record(NamedTuple):
    line: int
    cells: list[str]


class DelimitedText:
    """UTF-8 text from a table's first row on. Arrow parses it, and `csv` finds lines for messages."""

    def __init__(self, path: Path, data: bytes, layout: Layout, *, is_sheet: bool = False) -> None:
        self._path, self._layout, self._is_sheet = path, layout, is_sheet
        self._lines = array("q")
        data = data[layout.offset :]
        self._data = data if data.endswith(b"\n") else data + b"\n"
        # Some writers quote only the header, and the rows below it then need no special care.
        header_end = _QUOTED_NAMES.match(self._data)
        self._has_quotes = self._data.find(b'"', header_end.end() if header_end else 0) >= 0
        if layout.separator == WHITESPACE:
            self._data = _squeeze_blanks(self._data)
        elif self._has_quotes:
            self._data = _unpad_quoted(self._data, layout.separator)

    def columns(self) -> list[pa.ChunkedArray]:
        """Every column, with its header cell if it has one."""
        try:
            table = self._parse(lenient=False)
        except pa.ArrowInvalid:
            try:
                table = self._parse(lenient=True)
            except pa.ArrowInvalid as error:
                self._check_records()
                raise LemanError(f"{self._path}: cannot be read as a table: {error}") from error
        # Arrow lets a quote that is never closed swallow the rows below it.
        if self._has_quotes and len(table) != max(self._data.count(b"\n"), self._data.count(b"\r")):
            self._check_records()
        blanks = {b" ", b"\t"} - {self._layout.separator.encode()}
        if not self._has_quotes and self._data.isascii() and not any(blank in self._data for blank in blanks):
            return list(table.columns)
        return [pc.utf8_trim_whitespace(column) for column in table.columns]

    def locate(self, row: int) -> str:
        """The place of a row of `columns()`."""
        self._lines.extend(islice(self._further_lines, max(row + 1 - len(self._lines), 0)))
        return self._place(self._lines[row])

    @cached_property
    def _further_lines(self) -> Iterator[int]:
        """The search goes on where it stopped, as a message may name thousands of rows."""
        return (record.line for record in self._records() if len(record.cells) == self._layout.width)

    def _place(self, line: int) -> str:
        return f"{'row' if self._is_sheet else 'line'} {line}"

    def _parse(self, *, lenient: bool) -> pa.Table:
        """The lenient way passes over lines of blanks, at the price of threads."""
        names = [str(position) for position in range(self._layout.width)]

        def skip_if_blank(row: Any) -> str:
            return (
                "error" if row.text.replace(self._layout.separator, "").replace('"', "").strip() else "skip"
            )

        return pyarrow.csv.read_csv(
            pa.BufferReader(self._data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=not lenient),
            pyarrow.csv.ParseOptions(
                delimiter=self._layout.separator,
                newlines_in_values=self._has_quotes,
                invalid_row_handler=skip_if_blank if lenient else None,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def _records(self) -> Iterator[_Record]:
        text = io.TextIOWrapper(io.BytesIO(self._data), encoding="utf-8", newline="")
        lines: list[str] = []

        def remembered() -> Iterator[str]:
            for line in text:
                lines.append(line)
                yield line

        line, separator = self._layout.line, self._layout.separator
        try:
            for cells in csv.reader(remembered(), delimiter=separator):
                if any("\n" in cell or "\r" in cell for cell in cells):
                    next(csv.reader(lines, delimiter=separator, strict=True))
                yield _Record(line, cells)
                line += 1 if self._is_sheet else len(lines)
                lines.clear()
        except csv.Error:
            raise LemanError(
                f"{self._path}, {self._place(line)}: a double quote opens a cell and does not close it. "
                'Write a quote inside a quoted cell as "".'
            ) from None

    def _check_records(self) -> None:
        layout = self._layout
        for line, cells in self._records():
            if len(cells) != layout.width and any(cell.strip() for cell in cells):
                separator = "whitespace" if layout.separator == WHITESPACE else repr(layout.separator)
                raise LemanError(
                    f"{self._path}, {self._place(line)}: {count(len(cells), 'cell')}, where "
                    f"{self._place(layout.line)} has {layout.width}. Rows were split at {separator}: "
                    "quote a cell that holds it, or pass --sep if it is not the separator."
                )


def _squeeze_blanks(data: bytes) -> bytes:
    """Leave one space between cells and none at the ends of a line, as Arrow takes no runs of blanks."""
    chars = np.frombuffer(data, np.uint8)
    blank = (chars == ord(" ")) | (chars == ord("\t"))
    if b'"' in data:
        blank &= ~np.logical_xor.accumulate(chars == ord('"'))
    if b"\t" in data:
        chars = np.where(blank, np.uint8(ord(" ")), chars)
    repeated = blank & np.roll(blank, 1)
    chars, blank = chars[~repeated], blank[~repeated]
    line_end = (chars == ord("\n")) | (chars == ord("\r"))
    # The text ends with a line end, which the roll brings before the first line.
    return chars[~(blank & (np.roll(line_end, 1) | np.roll(line_end, -1)))].tobytes()


def _unpad_quoted(data: bytes, separator: str) -> bytes:
    """Drop the spaces round quoted cells, as Arrow sees a quote only at the very start of a cell."""
    if b" " not in data or (b' "' not in data and b'" ' not in data):  # one byte is far quicker to seek
        return data
    cell_start = rb"(?<![^\r\n" + re.escape(separator.encode()) + rb"])"
    return re.sub(cell_start + rb' *("(?:[^"]++|"")*+") *', rb"\1", data)
