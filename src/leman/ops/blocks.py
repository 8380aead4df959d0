"""Parts of a graph that layers can run on in place of the whole."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from leman.errors import LemanError
from leman.ops._operator import INDICES, check_devices, operator
from leman.ops.adjacency import Adjacency
from leman.ops.cpu import structure
from leman.ops.pattern import Pattern, check_indices
from leman.ops.reference.structure import ranges
from leman.ops.transfers import send


def receptive_field(
    graphs: Sequence[Adjacency], targets: Tensor, hops: int
) -> tuple[Tensor, list[tuple[Adjacency, ...]]]:
    """What `hops` layers, one or more, must compute to give the distinct nodes `targets` their exact outputs.

    `graphs` share their nodes, as the two directions of a directed graph do. Returns the nodes whose inputs
    are needed and, for each layer from first to last, a block of each graph. Nodes are numbered by their
    distance to the targets, so each layer's destinations are the first of its sources.

    The blocks' shapes depend on the entries. So given `targets` on the host, it searches there, and sends
    the blocks to the graphs' device.
    """
    if targets.is_cpu and graphs[0].device != targets.device:
        nodes, layers = receptive_field([graph.on_host() for graph in graphs], targets, hops)
        sent = send(nodes, graphs[0].device)
        return nodes, [tuple(map(partial(_beside, nodes=sent), graphs, layer)) for layer in layers]
    for graph in graphs:
        check_devices("the graph", graph.device, targets=targets)
    size = check_indices(targets, graphs[0].shape[0], "targets")
    position = graphs[0].pattern.indices.new_full((size,), -1)
    nodes, counts = targets, [len(targets)]
    reached = torch.zeros(size, dtype=torch.bool, device=targets.device).index_fill_(0, targets, True)
    if reached.sum() != len(targets) or any(graph.shape != (size, size) for graph in graphs):
        raise LemanError("a receptive field needs distinct targets and square graphs of one size")
    frontier = targets
    for _ in range(hops):
        before = reached.clone()
        for graph in graphs:
            reached[graph.pattern.take_rows(frontier).indices] = True
        frontier = (reached & ~before).nonzero()[:, 0]
        nodes = torch.cat([nodes, frontier])
        counts.append(len(nodes))
    position[nodes] = torch.arange(len(nodes), dtype=position.dtype, device=position.device)

    def blocks(graph: Adjacency) -> list[Adjacency]:
        """All are views of the first layer's block."""
        widest = graph.take_rows(nodes[: counts[-2]])
        indices = position.index_select(0, widest.pattern.indices)
        found = []
        for rows, columns in zip(counts[-2::-1], counts[:0:-1], strict=True):
            head = widest.head(rows)
            pattern = Pattern(head.pattern.indptr, indices[: head.num_entries], columns)
            found.append(Adjacency(pattern, head.values, origin=(graph, nodes[:columns])))
        return found

    return nodes, list(zip(*map(blocks, graphs), strict=True))


def _beside(graph: Adjacency, block: Adjacency, nodes: Tensor) -> Adjacency:
    """A block of the graph's twin, as one of the graph."""
    moved = Adjacency(block.pattern, block.values).to(graph.device)
    return Adjacency(moved.pattern, moved.values, origin=(graph, nodes[: block.shape[1]]))


def take_blocks(graph: Adjacency, starts: Tensor, stops: Tensor) -> Adjacency:
    """The graphs of a block-diagonal matrix from node `starts[i]` up to `stops[i]`, as one matrix.

    With the bounds on the host, a graph on a GPU is cut there without anything being read back.
    """
    check_devices("starts", starts.device, stops=stops)
    check_indices(torch.stack([starts, stops, stops - starts]), graph.shape[0] + 1, "the blocks' bounds")
    if starts.is_cpu and graph.device != starts.device:
        return _cut_on_device(graph, starts, stops)
    check_devices("the graph", graph.device, starts=starts)
    indptr, indices, order = _take_blocks(graph.pattern.indptr, graph.pattern.indices, starts, stops)
    nodes = check_indices(indices, len(indptr) - 1, "an edge that leaves the blocks")
    values = None if graph.values is None else graph.values.index_select(0, order)
    return Adjacency(Pattern(indptr, indices, nodes), values, graph.symmetric)


def _cut_on_device(graph: Adjacency, starts: Tensor, stops: Tensor) -> Adjacency:
    nodes = ranges(starts, stops)
    rows = graph.take_rows(nodes)
    moves = send((torch.arange(len(nodes)) - nodes).to(rows.pattern.indices.dtype), graph.device)
    indices = rows.pattern.indices + moves.index_select(0, rows.pattern.rows())
    check_indices(indices, len(nodes), "an edge that leaves the blocks")
    blocks = Adjacency(Pattern(rows.pattern.indptr, indices, len(nodes)), rows.values, graph.symmetric)
    return blocks.twinned(partial(take_blocks, graph.on_host(), starts.clone(), stops.clone()))


_take_blocks = operator(structure.take_blocks, INDICES)
