"""A pandas data frame, in the place of a table's file."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from leman.errors import LemanError
from leman.graph.convert import is_a
from leman.io.files import TextFile


class Frame(TextFile):
    """Its `path` is only the name that messages call it by."""

    def __init__(self, frame: Any, title: str) -> None:
        super().__init__(Path(title), None)
        self._frame = frame

    def first_lines(self, number: int) -> bytes:
        return b""

    def columns(self) -> tuple[list[str], list[pa.ChunkedArray]]:
        """The names and cells. The index comes first, unless it is mere row numbers."""
        frame, index = self._frame, self._frame.index
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        named = [
            ("" if level.name is None else level.name, level)
            for level in levels
            if level.name not in frame.columns and (level.name is not None or level.dtype.kind not in "iu")
        ]
        named += frame.items()
        return [str(name).strip() for name, _ in named], [_to_arrow(cells) for _, cells in named]


def as_source(given: Any, title: str) -> Path | Frame:
    """What was passed for a table. `title` names a data frame in messages."""
    if is_a(given, "pandas", "DataFrame"):
        return Frame(given, title)
    try:
        return Path(given)
    except TypeError:
        raise LemanError(f"expected a path or a pandas data frame, not a {type(given).__name__}") from None


def open_source(source: Path | Frame, encoding: str | None) -> TextFile:
    return source if isinstance(source, Frame) else TextFile(source, encoding)


def _to_arrow(cells: Any) -> pa.ChunkedArray:
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, or integers past 64 bits
        array = pa.array(cells.astype("string"), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
