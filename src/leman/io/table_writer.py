"""Writing named columns as CSV, TSV or Parquet."""

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leman.errors import LemanError
from leman.io.arrow import from_numpy, from_text
from leman.io.atomic import atomic_path, check_writable, is_stream
from leman.io.wording import count

logger = logging.getLogger(__name__)

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}
_FORMULA = r"(?s)^(=|[-+@].*[(|!])"
_CELLS_PER_BLOCK = 1 << 20


def check_table_path(
    path: str | Path | None, inputs: Iterable[str | Path] = (), *, also: Sequence[str] = ()
) -> None:
    """Raise now if `write_table` could not write to `path` later. The caller writes the suffixes `also`."""
    if path is not None:
        check_writable(path, inputs=inputs)
        if Path(path).suffix.lower() not in also:
            _separator(Path(path), also)


def write_table(columns: Mapping[str, np.ndarray | list[str]], path: str | Path | None) -> None:
    """Write CSV, TSV or Parquet, by the suffix of `path`; without a path, CSV to standard output.

    None and NaN become empty cells. Outside Parquet, text that a spreadsheet would run gets an apostrophe.
    """
    table = pa.table({name: _to_arrow(values) for name, values in columns.items()})
    if path is None:
        _print(_delimited(table, ","))
        return
    separator = _separator(Path(path))
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        if separator is None:
            import pyarrow.parquet as pq

            pq.write_table(table, file)
        else:
            file.writelines(_delimited(table, separator))


def _separator(path: Path, also: Sequence[str] = ()) -> str | None:
    if path.suffix.lower() in _SEPARATORS:
        return _SEPARATORS[path.suffix.lower()]
    if is_stream(path):
        return ","
    *suffixes, last = [*_SEPARATORS, *also]
    raise LemanError(f"cannot write {path}: its name must end in {', '.join(suffixes)} or {last}.")


def _to_arrow(values: np.ndarray | list[str]) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        return values
    # The usual columns avoid `pa.array`, which takes longer to import pandas than most commands run.
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return from_numpy(values)
    cells = values.tolist() if isinstance(values, np.ndarray) else values
    if set(map(type, cells)) == {str}:
        return from_text(cells)
    if any(isinstance(cell, tuple) for cell in cells):  # such as the ids of networkx's grids
        return pa.array([None if cell is None else str(cell) for cell in cells])
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # mixed types, or integers past 64 bits
        return pa.array([None if value is None or value != value else str(value) for value in values])


def _print(blocks: Iterable[bytes]) -> None:
    sys.stdout.flush()
    for block in blocks:
        if hasattr(sys.stdout, "buffer"):  # UTF-8 whatever the locale, as in a file
            sys.stdout.buffer.write(block)
        else:
            sys.stdout.write(block.decode())
    sys.stdout.flush()


def _delimited(table: pa.Table, separator: str) -> Iterator[bytes]:
    """Arrow's own CSV writer quotes all text or none, so the lines are joined here."""
    header = pa.record_batch([from_text([name]) for name in table.column_names], table.column_names)
    nothing, apostrophe, quote, between = from_text(["", "'", '"', separator])
    # The only cell of a row is quoted when empty, or the row would be a blank line.
    needs_quotes = f'[{separator}"\r\n]' + ("|^$" if table.num_columns == 1 else "")
    formulas = 0
    for batch in [header, *table.to_batches(max(1, _CELLS_PER_BLOCK // table.num_columns))]:
        columns = []
        for column in batch.columns:
            try:
                cells = column.cast(pa.string()).fill_null(nothing)
            except pa.ArrowException:
                raise LemanError(
                    f"text cannot hold a column of {column.type}: write a .parquet file"
                ) from None
            if not pa.types.is_primitive(column.type) or table.num_columns == 1:
                is_formula = pc.match_substring_regex(cells, _FORMULA)
                formulas += is_formula.true_count
                cells = pc.if_else(is_formula, pc.binary_join_element_wise(apostrophe, cells, nothing), cells)
                quoted = pc.binary_join_element_wise(
                    quote, pc.replace_substring(cells, '"', '""'), quote, nothing
                )
                cells = pc.if_else(pc.match_substring_regex(cells, needs_quotes), quoted, cells)
            columns.append(cells)
        if lines := pc.binary_join_element_wise(*columns, between).to_pylist():
            yield ("\n".join(lines) + "\n").encode()
    if formulas:
        logger.info("put an apostrophe before %s that a spreadsheet would run", count(formulas, "cell"))
