"""RDKit, and the one way in which a SMILES becomes its molecule."""

import re
from typing import Any

from leman.errors import LemanError

try:
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdCIPLabeler
except ImportError as error:
    raise LemanError(f"molecules need RDKit ({error}). Install it with: pip install 'leman[chem]'") from None

__all__ = ["Chem", "explain", "parse", "rdBase", "rdCIPLabeler"]

_ATOM_MAP = re.compile(r":\d+]")
_STEREO_MARK = re.compile(r"[@/\\|]")


def _parameters(*, sanitize: bool) -> Any:
    parameters: Any = Chem.SmilesParserParams()
    parameters.sanitize = sanitize
    parameters.parseName = False  # or "CC O" would be ethane, named O
    parameters.removeHs = False  # it would keep that of [H]/N=C(C)C, whose bond has no isomers
    return parameters


_FULL, _RAW = _parameters(sanitize=True), _parameters(sanitize=False)


def parse(smiles: str) -> Any:
    """The molecule without atom maps and needless hydrogen atoms, or None if there is none."""
    if not _is_plain(smiles):
        return None
    # Maps go first, as RDKit would keep a stereocentre whose neighbours differ in nothing else.
    molecule = _sanitized(_ATOM_MAP.sub("]", smiles) if ":" in smiles else smiles)
    if molecule is None or not molecule.GetNumAtoms():
        return None
    if molecule.GetNumHeavyAtoms() < molecule.GetNumAtoms():
        return _without_hydrogens(molecule)
    return molecule


def _without_hydrogens(molecule: Any) -> Any:
    """Removal can leave a ring's Z bond marked as E, and loses what RDKit knew of stereo across rings."""
    molecule = Chem.RemoveHs(molecule)
    for bond in molecule.GetBonds():
        bond.SetBondDir(Chem.BondDir.NONE)
    Chem.SetDoubleBondNeighborDirections(molecule)
    return _sanitized(Chem.MolToSmiles(molecule)) or molecule


def _sanitized(smiles: str) -> Any:
    if _STEREO_MARK.search(smiles):
        return Chem.MolFromSmiles(smiles, _FULL)
    molecule = Chem.MolFromSmiles(smiles, _RAW)  # looking for stereo takes a quarter of the time
    return None if molecule is None or Chem.SanitizeMol(molecule, catchErrors=True) else molecule


def explain(smiles: str) -> str:
    """Why `parse` gives None."""
    if not smiles:
        return "it is empty, or no record that RDKit can read"
    with rdBase.BlockLogs():
        raw = Chem.MolFromSmiles(smiles, _RAW) if _is_plain(smiles) else None
        problems = [] if raw is None else Chem.DetectChemistryProblems(raw)
    return problems[0].Message().strip().rstrip(".") if problems else "it is not a SMILES"


def _is_plain(smiles: str) -> bool:
    """RDKit drops other characters from a SMILES's ends without a word."""
    return smiles.isascii() and smiles.isprintable()
