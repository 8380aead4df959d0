"""Many graphs, stored as one."""

from dataclasses import dataclass

import numpy as np

from leman.graph.graph import Graph


@dataclass(frozen=True, eq=False, repr=False)
class GraphSet:
    """A set of graphs as one block-diagonal `graph`: number i holds nodes `offsets[i]` to `offsets[i + 1]`.

    Attributes:
        names: The user's name for each graph, or None where graphs are known by position.
        targets, target_names, split: As in `Graph`, with a row per graph.
    """

    graph: Graph
    offsets: np.ndarray
    names: np.ndarray | None = None
    targets: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    split: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1
