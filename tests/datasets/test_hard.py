import networkx as nx
import numpy as np
import pytest

from leman import LemanError, wl
from leman.datasets import circular_skip_links, regular_graphs, triads, triangles


@pytest.mark.parametrize("make", [regular_graphs, triangles])
def test_targets_are_the_numbers_of_triangles(make):
    graphs = make(30)
    assert graphs.targets.tolist() == [sum(nx.triangles(g).values()) / 3 for g in graphs.to_networkx()]
    assert np.array_equal(make(30).graph.indices, graphs.graph.indices)
    assert not np.array_equal(make(30, seed=1).graph.indices, graphs.graph.indices)


def test_skip_links_are_ten_graphs_that_1_wl_confuses():
    graphs = circular_skip_links()
    assert len(set(wl.hashes(graphs))) == len(set(wl.hashes(regular_graphs(20)))) == 1
    assert wl.isomorphism_classes(graphs).tolist() == list(range(10)) * 15
    assert nx.is_isomorphic(graphs[3].to_networkx(), nx.circulant_graph(41, [1, 5]))
    assert np.bincount(graphs.split[graphs.targets == 9]).tolist() == [9, 3, 3]


def test_impossible_requests():
    for make in (circular_skip_links, regular_graphs, triangles):
        with pytest.raises(LemanError, match="at least 1"):
            make(0)
    with pytest.raises(LemanError, match="skips must"):
        circular_skip_links(nodes=10)
    with pytest.raises(LemanError, match="no graph of 5 nodes"):
        regular_graphs(nodes=5)


@pytest.mark.parametrize(("nodes", "seed"), [(1800, 0), (60, 1), *((12, seed) for seed in range(10))])
def test_triads_are_cubic_and_half_of_their_nodes_lie_in_a_triangle(nodes, seed):
    graph = triads(nodes, seed)
    peer = nx.Graph(graph.to_networkx())
    assert (len(peer), graph.num_self_loops, len(graph.indices)) == (nodes, 0, 3 * nodes)
    assert {degree for _, degree in peer.degree} == {3}
    assert graph.targets.tolist() == [nx.triangles(peer, node) for node in range(nodes)]
    assert graph.targets.sum() == nodes / 2
    assert graph.features is None


def test_neither_position_nor_community_tells_the_class_of_a_triad():
    graph = triads()
    assert nx.is_connected(graph.to_networkx())
    assert abs(np.corrcoef(graph.targets, np.arange(1800))[0, 1]) < 0.1
    # A corner's third edge is blind to class, and three in four free ends lie outside the triangles.
    crossing = graph.targets[graph.indices] != graph.targets[graph.destinations]
    assert crossing.sum() / 1800 == pytest.approx(0.75, abs=0.05)
    assert np.array_equal(graph.indices, triads().indices)
    assert not np.array_equal(graph.indices, triads(seed=1).indices)


@pytest.mark.parametrize("nodes", [0, 6, 1000])
def test_triads_need_a_multiple_of_six_nodes(nodes):
    with pytest.raises(LemanError, match="multiple of 6"):
        triads(nodes)


def test_the_classes_of_triads_do_not_follow_a_shuffle_from_the_same_seed():
    first = np.random.default_rng(0).permutation(1800)[:540]
    assert triads().targets[first].mean() == pytest.approx(0.5, abs=0.1)
