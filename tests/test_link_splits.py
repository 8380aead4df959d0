import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from leman import Graph, LemanError
from leman.graph.links import Links
from leman.splits import HeldOut, LinkSplit, random_links


def entries(graph):
    columns = graph.indices, graph.destinations, graph.weights, graph.edge_columns["time"]
    return list(zip(*(column.tolist() for column in columns), strict=True))


def unordered(pairs):
    return {frozenset(pair[:2]) for pair in np.asarray(pairs).tolist()}


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=5, max_size=60), st.booleans())
def test_a_held_out_link_is_gone_whole_and_nothing_else_is(edges, directed):
    assume(3 <= len(unordered(edges) - {frozenset([node]) for node in range(8)}) <= 26)
    values = np.arange(len(edges))
    graph = Graph.from_edges(
        edges, num_nodes=8, directed=directed, multigraph=True, weights=values, edge_columns={"time": values}
    )
    validation, test = split = random_links(graph, seed=len(edges), fractions=(0.6, 0.2, 0.2))
    held_out = unordered(validation.links) | unordered(test.links)
    assert entries(split.training_graph(graph)) == [
        entry for entry in entries(graph) if frozenset(entry[:2]) not in held_out
    ]
    assert all(len(pairs) for pairs in (*validation, *test))
    assert unordered(validation.pairs).isdisjoint(unordered(test.pairs))
    for part in split:
        assert all(len(pair) == 2 for pair in unordered(part.pairs))
        assert unordered(part.non_links).isdisjoint(unordered(edges))
        assert len(unordered(part.non_links)) == len(part.non_links) <= len(part.links)
        expected = {edge if directed else tuple(sorted(edge)) for edge in edges}
        expected = [edge for edge in sorted(expected) if frozenset(edge) in unordered(part.links)]
        assert sorted(map(tuple, part.links.tolist())) == expected


def test_every_unlinked_pair_is_drawn_equally_often():
    edges = [(0, 1), (3, 2), (0, 4), (3, 4), (2, 2)]
    drawn = Links(Graph.from_edges(edges, directed=True)).unlinked(
        24_000, np.random.default_rng(0), replace=True
    )
    pairs, counts = np.unique(drawn, axis=0, return_counts=True)
    assert unordered(pairs) == unordered(list(itertools.combinations(range(5), 2))) - unordered(edges)
    np.testing.assert_allclose(counts, np.full(12, 2000), rtol=0.1)


def test_pairs_are_numbered_rightly_among_many_nodes():
    links = Links(Graph.from_edges([(0, 1), (299_998, 299_999)]))
    pairs = links.unlinked(10_000, np.random.default_rng(0))
    assert 0 <= pairs.min() < pairs.max() < 300_000
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert links.find(np.array([[299_999, 299_998], [5, 9], [1, 1]])).tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([], "too few links"),
        ([(0, 1), (1, 0), (1, 2), (2, 2)], "too few links.*there are 2"),
        (list(itertools.combinations(range(9), 2)), "all pairs of nodes are linked"),
        (list(itertools.combinations(range(9), 2))[1:], "but one"),
    ],
)
def test_a_graph_that_cannot_be_split_is_refused(edges, message):
    with pytest.raises(LemanError, match=message):
        random_links(Graph.from_edges(edges))


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (HeldOut([(1, 0)], []), "both validation and test"),
        (HeldOut([(1, 2)], [(3, 2)]), "an edge joins"),
        (HeldOut([(2, 2)], []), "to itself"),
        (HeldOut([(1, 9)], []), "below 4"),
        (HeldOut([1, 2, 3], []), "shape"),
    ],
)
def test_a_given_split_is_checked(test, message):
    with pytest.raises(LemanError, match=message):
        LinkSplit(HeldOut([(0, 1)], []), test).checked(Graph.from_edges([(0, 1), (1, 2), (2, 3)]))
