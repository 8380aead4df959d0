"""Stereo labels that are the same for any spelling of a molecule."""

import re
from functools import cache
from itertools import permutations
from typing import Any

from leman.chem.toolkit import Chem, parse, rdCIPLabeler

_SHAPES = {
    "SP": Chem.ChiralType.CHI_SQUAREPLANAR,
    "TB": Chem.ChiralType.CHI_TRIGONALBIPYRAMIDAL,
    "OH": Chem.ChiralType.CHI_OCTAHEDRAL,
}
_SHAPE = re.compile(r"@((?:SP|TB|OH)\d*)")
# Some seconds' worth. A protein needs under a thousand, but a symmetric cage may need no end of them.
_CIP_COMPARISONS = 2_500_000
# A label's code is its position here.
LABELS = ("none", *"RSrsEZezMPmp", "@", "@@", *(f"{shape}{n or ''}" for shape in _SHAPES for n in range(31)))
_CODES = {label: code for code, label in enumerate(LABELS)}


def of_atoms(smiles: str) -> bool:
    """Whether any atom can have a label."""
    return "@" in smiles or "|" in smiles


def of_bonds(smiles: str) -> bool:
    return "/" in smiles or "\\" in smiles or "|" in smiles


def code(part: Any) -> int:
    """The label of an atom or a bond of a `labelled` molecule."""
    return _CODES[part.GetProp("_CIPCode")] if part.HasProp("_CIPCode") else 0


def labelled(smiles: str) -> Any:
    """The molecule with its CIP labels, or None if there is none."""
    molecule = parse(smiles)
    if molecule is None or not (of_atoms(smiles) or of_bonds(smiles)):
        return molecule
    try:
        rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=_CIP_COMPARISONS)
    except RuntimeError:
        molecule = parse(Chem.MolToSmiles(molecule)) or molecule
        _label_as_written(molecule)
    if _SHAPE.search(smiles):
        _label_other_shapes(molecule)
    return molecule


def _label_as_written(molecule: Any) -> None:
    """Where CIP gives up, the marks of the canonical SMILES stand in."""
    marks = {Chem.ChiralType.CHI_TETRAHEDRAL_CCW: "@", Chem.ChiralType.CHI_TETRAHEDRAL_CW: "@@"}
    for atom in molecule.GetAtoms():
        atom.SetProp("_CIPCode", marks.get(atom.GetChiralTag(), "none"))
    sides = {Chem.BondStereo.STEREOE: "E", Chem.BondStereo.STEREOZ: "Z"}
    for bond in molecule.GetBonds():
        bond.SetProp("_CIPCode", sides.get(bond.GetStereo(), "none"))


def _label_other_shapes(molecule: Any) -> None:
    """The labeller knows no square planes or octahedra, and canonical SMILES spells cisplatin in two ways."""
    ranks = Chem.CanonicalRankAtoms(molecule, breakTies=False, includeChirality=False)
    for atom in molecule.GetAtoms():
        if atom.GetChiralTag() in _SHAPES.values():
            ligands = [ranks[bond.GetOtherAtomIdx(atom.GetIdx())] for bond in atom.GetBonds()]
            number = atom.GetPropsAsDict(True, True).get("_chiralPermutation", 0)
            kinds = tuple(map(sorted(ligands).index, ligands))
            atom.SetProp("_CIPCode", _least_mark(atom.GetChiralTag(), number, kinds) if number else "none")


@cache
def _least_mark(shape: Any, number: int, kinds: tuple[int, ...]) -> str:
    """A centre's least mark in SMILES with its ligands in order, however equal ones are swapped."""
    marks = []
    for order in permutations(range(len(kinds))):
        if [kinds[ligand] for ligand in order] == sorted(kinds):
            star = Chem.RWMol(Chem.MolFromSmiles("[Pt]"))
            for ligand in range(len(kinds)):
                end = Chem.Atom(0)
                end.SetIsotope(order.index(ligand) + 1)
                star.AddBond(0, star.AddAtom(end), Chem.BondType.SINGLE)
            star.GetAtomWithIdx(0).SetChiralTag(shape)
            star.GetAtomWithIdx(0).SetUnsignedProp("_chiralPermutation", number)
            marks += _SHAPE.findall(Chem.MolToSmiles(star))
    return min(marks, default="none")
