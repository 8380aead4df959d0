"""Holding out whole families of molecules."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from leman.errors import LemanError
from leman.graph import TEST, TRAIN, VALIDATION, GraphSet
from leman.graph.arrays import object_array
from leman.graph.convert import as_graph_or_set
from leman.splits.rows import Split, check_fractions, usable_rows

# Each seed of a repeated run asks again.
_KNOWN: WeakKeyDictionary[GraphSet, np.ndarray] = WeakKeyDictionary()


def scaffolds(molecules: Any) -> np.ndarray:
    """Each molecule's Bemis-Murcko scaffold, as SMILES. It is "" without a ring, and for a rejected row.

    >>> scaffolds(["OCc1ccccc1", "c1ccccc1CC1CC1", "CCO"]).tolist()
    ['c1ccccc1', 'c1ccc(CC2CC2)cc1', '']
    """
    molecules = _as_molecules(molecules)
    assert molecules.smiles is not None
    if molecules not in _KNOWN:
        from leman.chem.scaffolds import scaffolds_of
        from leman.chem.workers import by_chunk

        chunks = by_chunk(scaffolds_of, molecules.smiles.tolist())
        _KNOWN[molecules] = object_array([text for chunk in chunks for text in chunk])
    return _KNOWN[molecules].copy()


def scaffold(
    molecules: Any, *, seed: int = 0, fractions: Sequence[float] = (0.8, 0.1, 0.1), rows: Any = None
) -> Split:
    """Split molecules so that no scaffold is on two sides, and so no copy or stereoisomer either.

    Scaffolds that would fill more than half of a held-out part go to training first, and the others follow
    in random order (Yang et al. 2019). Rejected rows are left out, and unlabelled ones if there are targets.

    Args:
        molecules: A set that was read from molecules, or a list of SMILES.
        fractions: The shares of training, validation and test. A part is empty only if its share is 0.
        rows: Split only these positions.
    """
    check_fractions(fractions)
    molecules = _as_molecules(molecules)
    targets = np.zeros(len(molecules)) if molecules.targets is None else molecules.targets
    positions = usable_rows(molecules, targets, rows)
    # Numbered in sorted order, so that the order of the rows changes nothing.
    names = scaffolds(molecules)[positions].tolist()
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    groups = np.array([numbers[name] for name in names], np.int64)
    if len(numbers) < (needed := np.count_nonzero(fractions)):
        raise LemanError(
            f"a split into {needed} parts needs as many scaffolds, but there are {len(numbers)}. "
            "Molecules without a ring share one"
        )
    parts = _fill(np.bincount(groups), np.array(fractions) * len(groups), np.random.default_rng(seed))
    return Split(*(positions[parts[groups] == part] for part in (TRAIN, VALIDATION, TEST)))


def _fill(sizes: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each group's part: the first that has room for it, or else the one with the most."""
    large = 2 * sizes > min((share for share in shares[1:] if share), default=np.inf)
    order = rng.permutation(len(sizes))
    order = order[np.argsort(np.where(large, -sizes, 0)[order], kind="stable")]
    wanted, room = np.flatnonzero(shares).tolist(), (shares + 1e-9).tolist()
    parts = np.empty(len(sizes), np.int8)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        part = next((part for part in wanted if size <= room[part]), None)
        parts[group] = part = max(wanted, key=room.__getitem__) if part is None else part
        room[part] -= size
    for part in wanted:
        if part not in parts:
            spare = order[parts[order] == np.bincount(parts).argmax()]
            parts[spare[sizes[spare].argmin()]] = part
    return parts


def _as_molecules(data: Any) -> GraphSet:
    molecules = as_graph_or_set(data)
    if not isinstance(molecules, GraphSet) or molecules.smiles is None:
        raise LemanError(
            "only molecules have scaffolds: read a table of SMILES or an SD file, or pass SMILES"
        )
    return molecules
