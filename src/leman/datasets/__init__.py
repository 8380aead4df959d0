"""Graphs to try models on."""

from leman.datasets.generated import communities, motifs
from leman.datasets.hard import circular_skip_links, regular_graphs, triads, triangles

__all__ = ["circular_skip_links", "communities", "motifs", "regular_graphs", "triads", "triangles"]
