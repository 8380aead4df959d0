"""Overlap weights and rooted subgraphs of an `Adjacency`. They are found on the CPU, and kept."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from leman.errors import LemanError
from leman.graph import Graph
from leman.ops.adjacency import Adjacency
from leman.ops.pattern import Pattern
from leman.ops.transfers import send
from leman.structure import rooted_subgraphs
from leman.structure.overlap import overlaps_of_rows


def _rows(pattern: Pattern) -> tuple[np.ndarray, np.ndarray]:
    if pattern.shape[0] != pattern.shape[1]:
        raise LemanError(f"local structure needs a whole graph, not a block of shape {pattern.shape}")
    pattern = pattern.on_host()
    return pattern.indptr.numpy(), pattern.indices.numpy()


def with_overlaps(adjacency: Adjacency, power: float) -> Adjacency:
    """The same entries, with GraphSNN's weights ω for λ = `power` as their values."""

    def derive() -> Adjacency:
        weights = overlaps_of_rows(*_rows(adjacency.pattern), not adjacency.symmetric).weights(power)
        return Adjacency(adjacency.pattern, send(weights, adjacency.device), adjacency.symmetric)

    return adjacency.derived(("overlaps", power), derive)


class Subgraphs(NamedTuple):
    """Every node's rooted subgraph, side by side. Their nodes are copies of the graph's.

    Attributes:
        edges: For each entry of `adjacency`, the graph's edge that it copies, in the caller's order.
        pool: Roots × their subgraphs' copies.
        inputs: Copies × (nodes + radius + 1). It adds the rows of a copy's node and of its distance.
        resistances: A column of each copy's resistance distance, if it was asked for.
    """

    adjacency: Adjacency
    edges: Tensor
    pool: Adjacency
    inputs: Adjacency
    resistances: Tensor | None


def subgraphs(
    adjacency: Adjacency, radius: int, against: bool = True, resistance: bool = False, copy_bytes: int = 0
) -> Subgraphs:
    """`structure.rooted_subgraphs` as matrices. `copy_bytes` is what the caller will need for each copy."""

    def derive() -> Subgraphs:
        # Transposing twice sorts each row.
        pattern, device = adjacency.pattern.on_host(), adjacency.device
        reverse = pattern.transpose()
        ordered, nodes = reverse.transpose(), adjacency.shape[0]
        indptr, indices = _rows(ordered)
        graph = Graph.unchecked(indptr=indptr, indices=indices, directed=not adjacency.symmetric)
        rooted = rooted_subgraphs(graph, radius, against=against, more_bytes=(copy_bytes + 32, 32))
        union, copies = rooted.graphs.graph, len(rooted.nodes)

        def tensor(array: np.ndarray) -> Tensor:
            return torch.tensor(array.astype(union.indptr.dtype, copy=False))

        def matrix(
            indptr: np.ndarray, indices: np.ndarray, columns: int, symmetric: bool = False
        ) -> Adjacency:
            return Adjacency(Pattern(tensor(indptr), tensor(indices), columns), None, symmetric).to(device)

        edges = tensor(rooted.entries)
        for order in (ordered.order, reverse.order, pattern.order):
            edges = edges if order is None else order.index_select(0, edges)
        both = np.stack([rooted.nodes, nodes + rooted.distances], axis=1).ravel()
        return Subgraphs(
            matrix(union.indptr, union.indices, copies, adjacency.symmetric),
            send(edges, device),
            matrix(rooted.graphs.offsets, np.arange(copies), copies),
            matrix(2 * np.arange(copies + 1), both, nodes + radius + 1),
            send(torch.tensor(rooted.resistances[:, None]), device) if resistance else None,
        )

    return adjacency.derived(("subgraphs", radius, against, resistance), derive)
