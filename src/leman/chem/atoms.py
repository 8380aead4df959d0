"""The atoms and bonds of many molecules, as arrays of integers.

A call into RDKit costs more than the work behind it. So each property is one `map` over a chunk's atoms, and
one that a SMILES cannot have, by its characters, is not asked for.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from leman.chem import stereo
from leman.chem.toolkit import Chem, rdBase

_ISOTOPE = re.compile(r"\[\d")


class Parsed(NamedTuple):
    """Atoms are in each molecule's canonical order, and `ends` counts them through all the molecules.

    Attributes:
        sizes: The atoms of each molecule. A rejected one has none.
        ends: Shape (2, bonds). A dative bond's donor comes first.
    """

    sizes: np.ndarray
    atoms: dict[str, np.ndarray]
    ends: np.ndarray
    bonds: dict[str, np.ndarray]


def element_symbol(number: int) -> str:
    return str(Chem.GetPeriodicTable().GetElementSymbol(number))


def bond_name(code: int) -> str:
    return str(Chem.BondType.values[code]).lower()


def parse_all(smiles: Sequence[str]) -> Parsed:
    with rdBase.BlockLogs():
        molecules = list(map(stereo.labelled, smiles))
    sizes = np.array([0 if molecule is None else molecule.GetNumAtoms() for molecule in molecules], np.int64)
    kept = np.flatnonzero(sizes).tolist()
    texts, molecules = [smiles[i] for i in kept], [molecules[i] for i in kept]
    atoms = _Parts(molecules, texts, Chem.Mol.GetNumAtoms, Chem.Mol.GetAtomWithIdx)
    bonds = _Parts(molecules, texts, Chem.Mol.GetNumBonds, Chem.Mol.GetBondWithIdx)

    ranks = chain.from_iterable(map(Chem.CanonicalRankAtoms, molecules))
    places = np.fromiter(ranks, np.int64) + np.repeat(atoms.starts, atoms.counts)
    ends = np.stack([bonds.ask(Chem.Bond.GetBeginAtomIdx), bonds.ask(Chem.Bond.GetEndAtomIdx)])
    ends = places[ends + np.repeat(atoms.starts, bonds.counts)]
    order = np.argsort(places)
    of_atoms = {
        "element": atoms.ask(Chem.Atom.GetAtomicNum),
        "charge": atoms.ask(Chem.Atom.GetFormalCharge),
        "hydrogens": atoms.ask(Chem.Atom.GetTotalNumHs),
        "isotope": atoms.ask(Chem.Atom.GetIsotope, only_if=_ISOTOPE.search),
        "radicals": atoms.ask(Chem.Atom.GetNumRadicalElectrons, only_if=lambda text: "[" in text),
        "stereo": atoms.ask(stereo.code, only_if=stereo.of_atoms),
    }
    of_bonds = {
        "bond": bonds.ask(Chem.Bond.GetBondType),
        "ring": bonds.ask(Chem.Bond.IsInRing),
        "conjugated": bonds.ask(Chem.Bond.GetIsConjugated),
        "stereo": bonds.ask(stereo.code, only_if=stereo.of_bonds),
    }
    return Parsed(sizes, {name: values[order] for name, values in of_atoms.items()}, ends, of_bonds)


class _Parts:
    """The atoms, or the bonds, of some molecules."""

    def __init__(self, molecules: list[Any], texts: list[str], count: Any, get: Any) -> None:
        self._texts = texts
        self._lists = [[get(molecule, i) for i in range(count(molecule))] for molecule in molecules]
        self.counts = np.array(list(map(len, self._lists)), np.int64)
        self.starts = np.cumsum(self.counts) - self.counts

    def ask(self, getter: Any, only_if: Callable[[str], Any] | None = None) -> np.ndarray:
        """Each one's value, or 0 in a molecule whose SMILES fails the test."""
        chosen = np.array([only_if is None or bool(only_if(text)) for text in self._texts], bool)
        parts: Iterator[Any] = chain.from_iterable(self._lists[i] for i in np.flatnonzero(chosen))
        values = np.zeros(self.counts.sum(), np.int32)
        values[np.repeat(chosen, self.counts)] = np.fromiter(map(getter, parts), np.int32)
        return values
