"""Graphs to try models on: generated ones, and public sets by name."""

from leman.datasets.catalog import names
from leman.datasets.generated import communities, motifs
from leman.datasets.hard import circular_skip_links, regular_graphs, triads, triangles
from leman.datasets.public import fetch, load

__all__ = [
    "circular_skip_links",
    "communities",
    "fetch",
    "load",
    "motifs",
    "names",
    "regular_graphs",
    "triads",
    "triangles",
]
