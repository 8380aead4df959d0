"""Bemis-Murcko scaffolds: a molecule's rings, and the chains that join them."""

from collections.abc import Sequence

from leman.chem.toolkit import Chem, parse, rdBase


def scaffolds_of(smiles: Sequence[str]) -> list[str]:
    """Each one's scaffold as canonical SMILES, without stereo and isotopes. It is "" if there is no ring.

    >>> scaffolds_of(["Cc1ccccc1O", "CCO"])
    ['c1ccccc1', '']
    """
    with rdBase.BlockLogs():
        return list(map(_scaffold, smiles))


def _scaffold(smiles: str) -> str:
    molecule = parse(smiles)
    if molecule is None or not molecule.GetRingInfo().NumRings():
        return ""
    if "[" in smiles:  # an atom in brackets would keep its count of hydrogens when it loses a side chain
        molecule = parse(Chem.MolToSmiles(molecule, isomericSmiles=False)) or molecule
    scaffold = Chem.MurckoDecompose(molecule)
    scaffold.ClearComputedProps()
    scaffold.UpdatePropertyCache(strict=False)
    Chem.FastFindRings(scaffold)
    return str(Chem.MolToSmiles(scaffold, isomericSmiles=False))
