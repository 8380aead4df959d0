"""Vectors for nodes, learnt without targets."""

from leman.embedding.embedder import Embedder

__all__ = ["Embedder"]
