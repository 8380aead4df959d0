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
_STRICT: Any = Chem.SmilesParserParams()
_STRICT.parseName = False  # or "CC O" would be ethane, named O


def parse(smiles: str) -> Any:
    """The molecule without atom maps and needless hydrogen atoms, or None if there is none."""
    if not _is_plain(smiles):
        return None
    # Maps go first, as RDKit would keep a stereocentre whose neighbours differ in nothing else.
    molecule = Chem.MolFromSmiles(_ATOM_MAP.sub("]", smiles) if ":" in smiles else smiles, _STRICT)
    if molecule is None or not molecule.GetNumAtoms():
        return None
    if "[H" in smiles and molecule.GetNumHeavyAtoms() < molecule.GetNumAtoms():
        # The parser keeps the hydrogen of [H]/N=C(C)C before it finds that the bond has no isomers.
        molecule = Chem.RemoveHs(molecule)
    return molecule


def explain(smiles: str) -> str:
    """Why `parse` gives None."""
    if not smiles:
        return "it is empty"
    with rdBase.BlockLogs():
        raw = Chem.MolFromSmiles(smiles, sanitize=False) if _is_plain(smiles) else None
        problems = [] if raw is None else Chem.DetectChemistryProblems(raw)
    return problems[0].Message().strip().rstrip(".") if problems else "it is not a SMILES"


def _is_plain(smiles: str) -> bool:
    """RDKit drops other characters from a SMILES's ends without a word."""
    return smiles.isascii() and smiles.isprintable()
