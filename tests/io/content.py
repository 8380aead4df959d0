"""A graph's content as plain values, to compare with literals."""

from leman.graph import Categories


def edges(graph):
    """Each edge once, as a sorted list of (id, id) or (id, id, weight)."""
    ids = graph.node_ids
    columns = [ids[graph.indices].tolist(), ids[graph.destinations].tolist()]
    if graph.weights is not None:
        columns.append(graph.weights.tolist())
    return sorted(edge for edge in zip(*columns, strict=True) if graph.directed or edge[0] <= edge[1])


def cells(column):
    """A column or the targets as a list, with None in the gaps."""
    values = column.to_array() if isinstance(column, Categories) else column
    return [None if value != value else value for value in values.tolist()]
