import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from leman import datasets


def accuracy(features, targets):
    return cross_val_score(LogisticRegression(), features, targets, cv=3).mean()


def test_edges_help_to_find_communities():
    graph = datasets.communities()
    adjacency = graph.to_scipy()
    assert 0.35 < accuracy(graph.features, graph.targets) < 0.7
    assert accuracy(adjacency @ adjacency @ graph.features / 100, graph.targets) > 0.9


def test_motifs_lie_in_the_edges_alone():
    graphs = datasets.motifs(200)
    for graph, bonded in zip(graphs, graphs.targets, strict=True):
        elements = graph.node_columns["element"].to_array()
        assert graph.to_scipy()[elements == "N"][:, elements == "O"].toarray().tolist() == [[bonded]]
        assert graph.num_edges == graph.num_nodes - 1
    assert accuracy(graphs.sizes[:, None], graphs.targets) < 0.6


def test_seeds():
    for generate in (datasets.communities, lambda **options: datasets.motifs(**options).graph):
        assert np.array_equal(generate(seed=1).indices, generate(seed=1).indices)
        assert not np.array_equal(generate(seed=1).indices, generate(seed=2).indices)
