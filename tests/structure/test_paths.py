import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leman import Graph, LemanError
from leman.structure import Neighbourhoods, adamic_adar
from leman.structure.paths import HUB


def by_definition(size, edges, directed, u, v):
    near = [{a + b - node for a, b in edges if node in (a, b)} - {node} for node in range(size)]
    common, degree = near[u] & near[v], list(map(len, near))
    paths = [
        (a, b, (degree[a] * degree[b]) ** -0.5)
        for a in near[u] - {v}
        for b in near[a] & near[v] - {u}
        if max(degree[a], degree[b]) <= HUB
    ]
    counts = [len(common), sum(1 / math.log(degree[w]) for w in common), sum(1 / degree[w] for w in common)]
    counts += [len(paths), sum(weight for *_, weight in paths)]
    if directed:
        for first, second in [(1, 1), (-1, -1), (-1, 1), (1, -1)]:
            counts.append(
                sum(degree[w] ** -0.5 for w in common if {(u, w)[::first], (w, v)[::second]} <= edges)
            )
        counts.append(sum(weight for a, b, weight in paths if {(u, a), (b, a), (b, v)} <= edges))
    return counts


def check(size, edges, directed, nodes):
    found = Neighbourhoods(Graph.from_edges(edges, num_nodes=size, directed=directed, multigraph=True))
    pairs, edges = list(itertools.permutations(nodes, 2)), set(edges)
    expected = {pair: by_definition(size, edges, directed, *pair) for pair in pairs}
    np.testing.assert_allclose(found.between(pairs), list(expected.values()))
    around = {tuple(pair): row for pair, row in zip(*found.around(0, size), strict=True)}
    for pair, counts in expected.items():
        if any(counts) and not {pair, pair[::-1]} & edges:
            np.testing.assert_allclose(around[pair], counts, rtol=1e-6)
        else:
            assert pair not in around


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=30), st.booleans())
def test_counts_are_those_of_the_definition(edges, directed):
    check(8, edges, directed, range(8))


@pytest.mark.parametrize("leaves", [HUB - 2, HUB - 1])
def test_three_steps_avoid_hubs(leaves):
    edges = [(0, 1), (1, 2), (2, 3), *((1, 4 + leaf) for leaf in range(leaves))]
    check(4 + leaves, edges, False, range(5))
    assert Neighbourhoods(Graph.from_edges(edges)).between([(0, 3)])[0, 3] == (leaves + 2 <= HUB)


def test_adamic_adar_is_that_of_networkx():
    graph = nx.karate_club_graph()
    *ends, expected = zip(*nx.adamic_adar_index(graph), strict=True)
    np.testing.assert_allclose(adamic_adar(graph, np.transpose(ends)), expected)


def test_a_pair_out_of_range_is_refused():
    with pytest.raises(LemanError, match="below 2"):
        adamic_adar(Graph.from_edges([(0, 1)]), [(0, 2)])
