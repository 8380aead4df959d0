"""The paths that only long lists of edges take."""

import numpy as np
import pytest
import scipy.sparse

from leman import Graph
from leman.graph.entries import Entries


@pytest.mark.parametrize("nodes", [300, 2**31 - 1])
def test_sorting_by_packed_keys(nodes):
    rng = np.random.default_rng(0)
    sources, destinations = nodes - 1 - rng.integers(300, size=(2, 70_000))
    listed = Entries.of(sources, destinations, rng.random(70_000), {})
    order, found = np.lexsort([listed.weights, listed.keys]), listed.sorted()
    assert np.array_equal(found.keys, listed.keys[order])
    assert np.array_equal(found.weights, listed.weights[order])


@pytest.mark.parametrize("both_ways", [False, True])
def test_mirroring_across_blocks(both_ways):
    ends = np.random.default_rng(0).integers(300, size=(2, 40_000))
    ends = np.hstack([ends, ends[::-1]]) if both_ways else ends
    matrix = scipy.sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)))
    graph, whole = Graph.from_edges(*ends), matrix + matrix.T
    assert not (graph.to_scipy() != whole).nnz
    assert graph.duplicate_edges == ends.shape[1] - (whole if both_ways else scipy.sparse.triu(whole)).nnz


def test_adding_directions_across_blocks():
    rng = np.random.default_rng(0)
    ends, weights = rng.integers(400, size=(2, 90_000)), rng.integers(1, 9, 90_000)
    matrix = scipy.sparse.csr_array((weights, tuple(ends))).toarray()
    expected = matrix + matrix.T - np.diag(matrix.diagonal())
    graph = Graph.from_edges(*ends, weights=weights)
    assert np.array_equal(graph.to_scipy().toarray(), expected)
    assert len(graph.indices) == np.count_nonzero(expected)
