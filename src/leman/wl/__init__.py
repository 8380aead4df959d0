"""Telling graphs apart, by Weisfeiler-Leman colour refinement and by exact tests."""

from leman.wl.isomorphism import isomorphism_classes

__all__ = ["isomorphism_classes"]
