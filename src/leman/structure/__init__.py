"""Local structure that message passing cannot see: rooted subgraphs, overlaps and short paths."""

from leman.structure.overlap import Overlaps, overlaps
from leman.structure.paths import Neighbourhoods, adamic_adar
from leman.structure.rooted import Rooted, rooted_subgraphs

__all__ = ["Neighbourhoods", "Overlaps", "Rooted", "adamic_adar", "overlaps", "rooted_subgraphs"]
