"""One network per file, with its presets. `leman.registry` lists them."""

from leman.models.network import Batch, Layout, Network

__all__ = ["Batch", "Layout", "Network"]
