"""SMILES files and SD files, as tables."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from leman.errors import LemanError
from leman.graph import GraphSet
from leman.io.arrow import from_text
from leman.io.files import TextFile, format_suffix
from leman.io.layout import Dialect
from leman.io.molecules.table import TABLE_OPTIONS, molecule_clues, names_smiles, read_molecules
from leman.io.options import ReadOptions
from leman.io.table import Table
from leman.io.table_reader import read_table
from leman.io.wording import count

logger = logging.getLogger(__name__)

_SMILES_FILES, _SD_FILES = (".smi", ".smiles", ".cxsmiles"), (".sdf", ".sd", ".mol")
# A SMILES with the extensions of CXSMILES, and the rest of its line.
_LINE = re.compile(r"(\S+(?: \|[^|\t]*\|(?!\S))?)(?:\s(.*))?")


def is_molecule_file(path: Path) -> bool:
    return format_suffix(path) in _SMILES_FILES + _SD_FILES


def read_molecule_file(file: TextFile, options: ReadOptions) -> GraphSet:
    path = file.path
    if format_suffix(path) in _SD_FILES:
        options.allow_only(TABLE_OPTIONS, path, "to an SD file")
        return read_molecules(_of_records(path, _lines(file)), options, "smiles")
    if options.sep or options.header or options.smiles_column or _has_header(file, options):
        dialect = Dialect(options.sep, options.header, options.encoding)
        table = read_table(file, dialect, molecule_clues(options))
        named = options.smiles_column or any(map(names_smiles, table.columns))
        return read_molecules(table, options, None if named else next(iter(table.columns)))
    return read_molecules(_of_lines(path, _lines(file)), options, "smiles")


def _has_header(file: TextFile, options: ReadOptions) -> bool:
    lines = [line for line in file.first_lines(50).decode().splitlines() if line.strip()]
    first = next((line for line in lines if not line.lstrip().startswith(("#", "%"))), "")
    return options.header is None and "smiles" in first.casefold()


def _lines(file: TextFile) -> list[str]:
    return [line.decode() for line in file.take().splitlines()]


def _of_lines(path: Path, lines: Sequence[str]) -> Table:
    """A SMILES, then a name that may hold spaces, then further columns after tabs."""
    rows, numbers, comments = [], [], 0
    for number, line in enumerate(lines, start=1):
        if line.lstrip().startswith(("#", "%")):  # no SMILES starts so
            comments += 1
        elif found := _LINE.match(line.strip()):
            name, *others = (found[2] or "").split("\t")
            rows.append({"smiles": found[1], "name": name} | {str(i): c for i, c in enumerate(others, 3)})
            numbers.append(number)
    if comments:
        logger.info("%s: skipped %s", path, count(comments, "comment line"))
    return _table(path, rows, numbers)


def _of_records(path: Path, lines: Sequence[str]) -> Table:
    """The structure is `smiles`, and the title is `name` unless a data field is called so."""
    from leman.chem.mol_blocks import read_records
    from leman.chem.workers import by_chunk

    stops = [number for number, line in enumerate(lines) if line.startswith("$$$$")]
    bounds = zip([0, *(stop + 1 for stop in stops)], [*stops, len(lines)], strict=True)
    spans = [(start, stop) for start, stop in bounds if any(map(str.strip, lines[start:stop]))]
    chunks = by_chunk(read_records, ["\n".join(lines[start:stop]) + "\n" for start, stop in spans])
    records = (record for chunk in chunks for record in chunk)
    rows = [
        {"smiles": smiles, "name": lines[start]} | fields | {"smiles": smiles}
        for (start, _), (smiles, fields) in zip(spans, records, strict=True)
    ]
    return _table(path, rows, [start + 1 for start, _ in spans])


def _table(path: Path, rows: Sequence[Mapping[str, str]], lines: Sequence[int]) -> Table:
    if not rows:
        raise LemanError(f"{path}: the file holds no molecules.")
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {
        name: pa.chunked_array([from_text(row.get(name, "").strip() for row in rows)]) for name in names
    }
    return Table(path, columns, frozenset(), lambda row: f"line {lines[row]}", separator="\t")
