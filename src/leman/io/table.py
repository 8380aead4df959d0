"""A table as it was read: named columns of cells, and the way back to each cell's line."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from leman.errors import LemanError
from leman.io.arrow import equals
from leman.io.wording import listing, quote


def name_key(name: str) -> str:
    """What is left of a column's name when case and punctuation do not count.

    >>> name_key("From Node_Id")
    'fromnodeid'
    """
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of trimmed text, with "" for a gap. Only Parquet brings other types, and nulls.

    Attributes:
        unnamed: The columns that the file does not name. They are called "1", "2", ... by position.
        locate: From a row to its place in the file, such as "line 7". Slow, and meant for messages.
        unsure_of_header: Whether nothing told if the first row holds names or data.
        empty_rows: How many rows of empty cells were skipped above the last row.
    """

    path: Path
    columns: dict[str, pa.ChunkedArray]
    unnamed: frozenset[str]
    locate: Callable[[int], str]
    separator: str | None = None
    unsure_of_header: bool = False
    empty_rows: int = 0

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @property
    def has_header(self) -> bool:
        return len(self.unnamed) < len(self.columns)

    def text(self, name: str) -> pa.ChunkedArray:
        column = self.columns[name]
        if self.separator is not None and pa.types.is_string(column.type):
            return column
        try:
            text = pc.utf8_trim_whitespace(column.cast(pa.string()))
        except pa.ArrowException:
            raise self.error(f"holds {column.type}, not numbers or text. Pass --ignore.", name) from None
        return text.fill_null("") if text.null_count else text

    def cell(self, name: str, row: int) -> str:
        return str(self.text(name)[int(row)].as_py())

    def holds(self, cell: str) -> bool:
        """Whether some cell of the table is this text."""
        names = (name for name, column in self.columns.items() if not pa.types.is_nested(column.type))
        return any(equals(self.text(name), cell).any() for name in names)

    def find(self, name: str) -> str | None:
        """The column of this name, in whatever letter case."""
        if name in self.columns:
            return name
        found = self._by_folded_name.get(name.strip().casefold(), [])
        if len(found) > 1:
            raise self.error(f"{quote(name)} could be any of the columns {listing(found)}.")
        return found[0] if found else None

    def find_usual(self, keys: Iterable[str], without: Collection[str] = ()) -> str | None:
        """The column whose `name_key` comes first among `keys`."""
        return next((name for key in keys if (name := self._by_key.get(key)) and name not in without), None)

    def claim(self, ignored: Iterable[str], *wishes: tuple[str, str | None]) -> list[str | None]:
        """The column for each (option, name), where a name is given. No column serves two options."""
        uses = dict.fromkeys(ignored, "--ignore")
        columns = [None if name is None else self.require(name, option) for option, name in wishes]
        for (option, _), column in zip(wishes, columns, strict=True):
            if column in uses:
                raise self.error(f"named by {uses[column]}, and again by {option}.", column)
            if column is not None:
                uses[column] = option
        return columns

    def require(self, name: str, option: str) -> str:
        if (column := self.find(name)) is None:
            raise _absent([self], name, option)
        return column

    def error(self, cause: str, column: str | None = None, row: int | None = None) -> LemanError:
        return LemanError(f"{self.place(column, row)}: {cause}")

    def place(self, column: str | None = None, row: int | None = None) -> str:
        line = "" if row is None else f", {self.locate(int(row))}"
        return f"{self.path}{line}" + ("" if column is None else f", column {quote(column)}")

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(name.casefold(), []).append(name)
        return names

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in reversed(self.columns)}


def find_ignored(tables: Sequence[Table], names: Iterable[str]) -> list[set[str]]:
    """Each table's columns among `names`. A name that no table has is an error."""
    ignored: list[set[str]] = [set() for _ in tables]
    for name in names:
        for columns, column in zip(ignored, require_any(tables, name, "--ignore"), strict=True):
            columns.update([column] if column else [])
    return ignored


def require_any(tables: Sequence[Table], name: str, option: str) -> list[str | None]:
    """Each table's column of this name, which at least one must have."""
    found = [table.find(name) for table in tables]
    if not any(found):
        raise _absent(tables, name, option)
    return found


def _absent(tables: Sequence[Table], name: str, option: str) -> LemanError:
    names = {column.casefold(): column for table in tables for column in table.columns}
    near = [names[key] for key in difflib.get_close_matches(name.casefold(), names)]
    hint = f"Did you mean {listing(near)}?" if near else f"The columns are {listing([*names.values()], 12)}."
    if not names:
        hint = "There are none."
    elif not any(table.has_header for table in tables):
        hint += " No header was found, so columns go by number; if there is one, pass --header."
    paths = " and ".join(dict.fromkeys(str(table.path) for table in tables))
    return LemanError(f"{paths}: no column {quote(name)} for {option}. {hint}")
