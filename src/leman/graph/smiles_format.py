"""From SMILES to a `GraphSet` of atoms and bonds.

Stored hashes rest on the names and values of the categorical columns, so those must never change. What only
helps a model goes into numeric columns, which hashes leave out.
"""

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from leman.errors import LemanError
from leman.graph.arrays import index_dtype, object_array, offsets_of
from leman.graph.columns import Categories, Column
from leman.graph.convert import is_gap
from leman.graph.graph import Graph
from leman.graph.graph_set import GraphSet

logger = logging.getLogger(__name__)

# Before the name of a column of whole molecules, which each of their atoms carries.
OF_MOLECULE = "molecule."
_EXPLAINED, _NAMED = 20, 1000


def to_graph_set(smiles: Sequence[Any]) -> GraphSet:
    """Convert SMILES or RDKit's molecules. One that is rejected becomes an empty graph."""
    from leman.chem.atoms import parse_all
    from leman.chem.workers import by_chunk

    texts = [text.strip() if type(text) is str else _as_text(text, i) for i, text in enumerate(smiles)]
    chunks = by_chunk(parse_all, texts)
    offsets = offsets_of(np.concatenate([chunk.sizes for chunk in chunks]))
    starts = offsets_of([chunk.sizes.sum() for chunk in chunks])
    ends = np.concatenate([chunk.ends + start for chunk, start in zip(chunks, starts, strict=False)], axis=1)
    atoms = {name: np.concatenate([chunk.atoms[name] for chunk in chunks]) for name in chunks[0].atoms}
    bonds = {name: np.concatenate([chunk.bonds[name] for chunk in chunks]) for name in chunks[0].bonds}
    graph = _graph(int(offsets[-1]), ends, atoms, bonds)
    return GraphSet.unchecked(graph=graph, offsets=offsets, smiles=object_array(texts))


def structures(molecules: GraphSet) -> GraphSet:
    """The set without the columns that a table gave to whole molecules."""
    columns = molecules.graph.node_columns
    own = {name: column for name, column in columns.items() if not name.startswith(OF_MOLECULE)}
    graph = Graph.unchecked(**molecules.graph._fields() | {"node_columns": own})
    return GraphSet.unchecked(**molecules._fields() | {"graph": graph})


def _as_text(molecule: Any, position: int) -> str:
    from leman.chem.toolkit import Chem

    if isinstance(molecule, Chem.Mol):
        return Chem.MolToSmiles(molecule)
    if isinstance(molecule, str):
        return str(molecule).strip()
    if is_gap(molecule):
        return ""
    raise LemanError(f"molecule {position} (from 0): expected a SMILES, not a {type(molecule).__name__}")


def _graph(size: int, ends: np.ndarray, atoms: dict[str, np.ndarray], bonds: dict[str, np.ndarray]) -> Graph:
    from leman.chem.atoms import bond_name, element_symbol
    from leman.chem.stereo import LABELS

    kinds = _categories(bonds["bond"], bond_name)

    def count(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(chosen.ravel(), minlength=size)

    def of_kind(name: str) -> np.ndarray:
        return np.array([kind == name for kind in kinds.values], bool)[kinds.codes]

    degrees = count(ends)
    node_columns: dict[str, Column] = {
        "element": _categories(atoms["element"], element_symbol),
        **{name: _categories(atoms[name]) for name in ("charge", "isotope", "hydrogens", "radicals")},
        "degree": _categories(degrees),
        "aromatic": _categories(count(ends[:, of_kind("aromatic")]) > 0, _yes_or_no),
        "ring": _categories(count(ends[:, bonds["ring"] > 0]) > 0, _yes_or_no),
        "stereo": _categories(atoms["stereo"], LABELS.__getitem__),
        # An undirected edge cannot say which end gives the electrons.
        "donated": _categories(count(ends[0, of_kind("dative")])),
    }
    edge_columns: dict[str, Column] = {
        "bond": kinds,
        "ring": _categories(bonds["ring"], _yes_or_no),
        "stereo": _categories(bonds["stereo"], LABELS.__getitem__),
        "conjugated": bonds["conjugated"].astype(np.float32),
    }
    sources, destinations = ends.ravel(), ends[::-1].ravel()
    order, dtype = np.argsort(destinations * size + sources), index_dtype(len(sources))
    listed = order % max(ends.shape[1], 1)
    return Graph.unchecked(
        indptr=offsets_of(degrees).astype(dtype),
        indices=sources[order].astype(dtype),
        node_columns=node_columns,
        edge_columns={name: column[listed] for name, column in edge_columns.items()},
    )


def _categories(numbers: np.ndarray, label: Callable[[int], Hashable] = int) -> Categories:
    """Small integers as labels, without a sort."""
    least = int(numbers.min(initial=0))
    shifted = numbers.astype(np.int32) - least
    met = np.bincount(shifted) > 0
    labels = Categories.from_values(label(number + least) for number in np.flatnonzero(met).tolist())
    return labels[(np.cumsum(met) - 1)[shifted]]


def _yes_or_no(flag: int) -> str:
    return "yes" if flag else "no"


def warn_of_rejected(
    molecules: GraphSet, origin: str = "", locate: Callable[[int], str] = "molecule {} (from 0)".format
) -> None:
    """Name each rejected row, and its fault. `origin` is the file, and `locate` finds a row's line in it."""
    from leman.chem.toolkit import explain

    assert molecules.smiles is not None
    rows = np.flatnonzero(molecules.rejected).tolist()
    if not rows:
        return
    lines = [f"  {locate(row)}: {explain(molecules.smiles[row])}" for row in rows[:_EXPLAINED]]
    if rest := rows[_EXPLAINED:_NAMED]:
        more = f" and {len(rows) - _NAMED:,} more" if len(rows) > _NAMED else ""
        lines.append(f"  also {', '.join(map(locate, rest))}{more}")
    logger.warning(
        "%sRDKit rejects %s of %s molecules, which training skips and predictions leave empty:\n%s",
        *(origin and f"{origin}: ", f"{len(rows):,}", f"{len(molecules):,}", "\n".join(lines)),
    )
