"""What the columns of a table of molecules mean."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from leman.graph import GraphSet, owners
from leman.graph.smiles_format import OF_MOLECULE, to_graph_set, warn_of_rejected
from leman.io.arrow import is_empty, matches, to_objects
from leman.io.columns import read_features, read_split, read_targets
from leman.io.edge_list import has_usual_ends
from leman.io.layout import Clues
from leman.io.numbers import looks_numeric
from leman.io.options import ReadOptions
from leman.io.table import Table, find_ignored, name_key
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

TABLE_OPTIONS = ("target", "split_column", "id_column", "ignore", "columns", "categorical", "encoding")
_SMILES_WORD = re.compile(r"(?i:(?<![a-z])(canonical|isomeric|can|iso|cx)?smiles)|S(?:MILES|miles)")
_ID_NAMES = ("id", "molid", "moleculeid", "compoundid")
_NAME_NAMES = ("name", "molname", "moleculename", "compoundname", "title")


def or_molecules(clues: Clues, options: ReadOptions) -> Clues:
    """The clues for a table that may also turn out to hold molecules."""
    if options.smiles_column is not None:
        return molecule_clues(options)
    return replace(clues, is_header=lambda row: clues.is_header(row) or _heads_molecules(row))


def _heads_molecules(row: Sequence[str]) -> bool:
    """A lone cell with blanks or separators in it is rather a title, or a row that was not split."""
    if len(row) == 1:
        return re.fullmatch(r"(?i)(canonical |isomeric |[^,;|\s]*)smiles[^,;|\s]*", row[0]) is not None
    return any(map(names_smiles, row))


def names_smiles(name: str) -> bool:
    """
    >>> names_smiles("Canonical_SMILES"), names_smiles("A list of SMILES from 2019"), names_smiles("jsmiles")
    (True, False, False)
    """
    return _SMILES_WORD.search(name) is not None and len(name.split()) <= 3


def molecule_clues(options: ReadOptions) -> Clues:
    given = [options.smiles_column, options.id_column, options.split_column, *options.target]
    wanted = {name.casefold() for name in given if name and not looks_numeric(name)}

    def is_header(row: Sequence[str]) -> bool:
        return any(cell.casefold() in wanted for cell in row) or _heads_molecules(row)

    return Clues(is_header, lambda row, others: False, default=lambda row: False)


def holds_molecules(table: Table, options: ReadOptions) -> bool:
    """Whether a column holds SMILES, and no option makes the table an edge list."""
    if options.smiles_column is not None:
        return True
    if options.nodes or options.source_column or options.destination_column:
        return False
    ignored = {table.find(name) for name in options.ignore}
    names = _named_smiles(table, ignored)
    if names and has_usual_ends(table) and not options.target:
        logger.warning(
            "%s: read as an edge list. If these are molecules, pass --smiles-column %s",
            table.path,
            quote(names[0]),
        )
        return False
    return bool(names)


def read_molecules(table: Table, options: ReadOptions, smiles_name: str | None = None) -> GraphSet:
    """A graph for each row. `smiles_name` is for formats that fix where the structure is."""
    options.allow_only([*TABLE_OPTIONS, "smiles_column", "sep", "header"], table.path, "to molecules")
    if not len(table):
        raise table.error("the table has a header but no rows.")
    id_is_smiles = options.id_column is not None and options.id_column == (
        smiles_name or options.smiles_column
    )
    [ignored] = find_ignored([table], options.ignore)
    smiles_name, id_name, split_name, *found = table.claim(
        ignored,
        ("--smiles-column", smiles_name or options.smiles_column),
        ("--id-column", None if id_is_smiles else options.id_column),
        ("--split-column", options.split_column),
        *(("--target", name) for name in options.target),
        *(("--column", name) for name in options.columns or ()),
    )
    claimed = [name for name in found if name]
    targets, features = claimed[: len(options.target)], claimed[len(options.target) :]
    categorical = {table.require(name, "--categorical") for name in options.categorical}
    if misplaced := categorical.difference(claimed):
        raise table.error("--categorical applies only to a --target or a --column.", misplaced.pop())
    taken = {*ignored, *claimed, split_name}
    smiles_name = smiles_name or _guess_smiles_column(table, taken)
    id_name = smiles_name if id_is_smiles else id_name
    id_name = id_name or _guess_id_column(table, taken | {smiles_name}) or smiles_name

    # A mistake in these should not wait for the molecules.
    fields = {
        "names": to_objects(table.text(id_name)),
        "targets": read_targets(table, targets, categorical) if targets else None,
        "target_names": tuple(targets),
        "split": read_split(table, split_name) if split_name else None,
    }
    columns = read_features(table, features, categorical)
    _note_columns(table, id_name, smiles_name, taken, bool(targets))

    molecules = to_graph_set(table.text(smiles_name).to_pylist())
    if molecules.rejected.all():
        cause = (
            "RDKit reads none of these as a molecule. If another column holds SMILES, pass --smiles-column."
        )
        raise table.error(cause, smiles_name)
    if table.empty_rows:
        logger.warning(
            "%s: skipped %s of empty cells, so match the results by their ids and not by position",
            *(table.path, count(table.empty_rows, "row")),
        )
    warn_of_rejected(molecules, str(table.path), table.locate)
    home = owners(molecules.offsets)
    shared = {OF_MOLECULE + name: column[home] for name, column in columns.items()}
    graph = molecules.graph.replace(node_columns={**molecules.graph.node_columns, **shared})
    rows = pa.table(table.columns)
    return GraphSet.unchecked(**molecules._fields() | {"graph": graph, "table": rows}).replace(**fields)


def _named_smiles(table: Table, taken: Collection[str | None]) -> list[str]:
    return [name for name in table.columns if names_smiles(name) and name not in taken]


def _guess_smiles_column(table: Table, taken: Collection[str | None]) -> str:
    names = _named_smiles(table, taken)
    plain = [name for name in names if name_key(name) == "smiles"]
    if len(names) == 1:
        return names[0]
    if len(plain) == 1:
        logger.info("%s: read the molecules of %s; --smiles-column overrules it", table.path, quote(plain[0]))
        return plain[0]
    which = f"any of {listing(names)} could hold the molecules" if names else "no column is left for SMILES"
    raise table.error(f"{which}. Name one with --smiles-column.")


def _guess_id_column(table: Table, taken: Collection[str | None]) -> str | None:
    """The first column serves only if it tells the rows apart and is no measurement, as a target may be."""
    without = [name for name in taken if name]
    if name := table.find_usual(_ID_NAMES, without):
        return name
    first = next(iter(table.columns))
    if first not in taken and not pa.types.is_nested(table.columns[first].type):
        cells = table.text(first)
        is_measured = matches(cells, r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?").any()
        if not is_measured and 2 * len(pc.unique(cells)) > len(cells) and not is_empty(cells).all():
            return first
    name = table.find_usual(_NAME_NAMES, without)
    return None if name is None or is_empty(table.text(name)).all() else name


def _note_columns(
    table: Table, id_name: str, smiles_name: str, taken: Collection[str | None], training: bool
) -> None:
    ids = table.text(id_name)
    if id_name != smiles_name and (repeats := len(ids) - len(pc.unique(ids))):
        logger.info("%s: %s with an earlier row's id", table.place(id_name), count(repeats, "row"))
    unused = [name for name in table.columns if name not in taken and name not in (id_name, smiles_name)]
    if unused and training:
        logger.info("%s: no features, unless --column names them: %s", table.path, listing(unused))
