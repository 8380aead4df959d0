"""What `leman info` says of a graph or a set: its shape, its targets, and the use of each column."""

from leman.overview.description import describe

__all__ = ["describe"]
