"""The records of an SD file."""

from collections.abc import Sequence
from typing import Any

from leman.chem.toolkit import Chem, parse, rdBase


def read_records(records: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
    """Each record's SMILES and data fields. One that is no molecule gives "", or a SMILES that is none."""
    with rdBase.BlockLogs():
        return list(map(_read, records))


def _read(record: str) -> tuple[str, dict[str, str]]:
    molecule = _molecule(record, sanitize=True) or _molecule(record, sanitize=False)
    if molecule is None:
        return "", {}
    smiles = Chem.MolToSmiles(molecule)
    if ("[H]" in smiles or ":" in smiles) and (plain := parse(smiles)):
        smiles = Chem.MolToSmiles(plain)
    return smiles, {name: molecule.GetProp(name) for name in molecule.GetPropNames()}


def _molecule(record: str, *, sanitize: bool) -> Any:
    supplier = Chem.SDMolSupplier()
    supplier.SetData(f"{record}\n$$$$\n", sanitize=sanitize, removeHs=False)
    return next(supplier, None)
