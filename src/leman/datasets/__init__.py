"""Graphs to try models on."""

from leman.datasets.generated import communities, motifs

__all__ = ["communities", "motifs"]
