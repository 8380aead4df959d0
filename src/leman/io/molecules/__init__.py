"""Molecules: tables of SMILES, SMILES files and SD files."""

from leman.io.molecules.files import is_molecule_file, read_molecule_file
from leman.io.molecules.table import holds_molecules, or_molecules, read_molecules

__all__ = ["holds_molecules", "is_molecule_file", "or_molecules", "read_molecule_file", "read_molecules"]
