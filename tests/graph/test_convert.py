import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset

from leman.errors import LemanError
from leman.graph import Categories, Graph, GraphSet, as_graph, as_graph_set


def rich(**options):
    return Graph.from_edges(
        [("b", "a"), ("a", (1, 2)), ("a", "a"), ("b", "a")],
        ids=["b", "a", (1, 2), "alone"],
        weights=[1, 2, 3, 4],
        edge_columns={"label": ["x", "y", None, "x"], "length": [1.5, 2, 3, 1.5]},
        node_columns={"kind": Categories.from_values([1, 2, None, 1]), "age": [1, None, 3, 4]},
        features=np.arange(8).reshape(4, 2),
        targets=["p", None, "q", "p"],
        target_names=["party"],
        split=[0, -1, 1, 2],
        **options,
    )


def contents(graph):
    def plain(table):
        return {name: c.to_array().tolist() if isinstance(c, Categories) else c for name, c in table.items()}

    names = "indptr", "indices", "directed", "weights", "features", "target_names", "split"
    rest = graph.ids.tolist(), graph.targets.tolist(), plain(graph.node_columns), plain(graph.edge_columns)
    return [getattr(graph, name) for name in names], rest


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("multigraph", [False, True])
def test_networkx_round_trip(directed, multigraph):
    graph = rich(directed=directed, multigraph=multigraph)
    written = graph.to_networkx()
    assert (written.is_directed(), written.is_multigraph()) == (directed, multigraph)
    np.testing.assert_array_equal(nx.to_numpy_array(written), graph.to_scipy().toarray())
    np.testing.assert_equal(contents(as_graph(written)), contents(graph))


def test_networkx_set_round_trip():
    graphs = GraphSet.from_graphs([rich(), rich()], targets=[[1, None], [2, 3]], names=["m", "n"])
    back = as_graph_set(graphs.replace(split=[0, 2]).to_networkx())
    np.testing.assert_equal(contents(back.graph), contents(graphs.graph))
    np.testing.assert_equal([back.targets, back.names, back.split], [graphs.targets, graphs.names, [0, 2]])


def test_a_target_is_never_a_feature():
    club = nx.karate_club_graph()
    assert not as_graph(club).node_columns
    nx.set_node_attributes(club, nx.get_node_attributes(club, "club"), "label")
    assert as_graph(club).node_columns["label"].values == ("Mr. Hi", "Officer")
    graph = Graph.from_networkx(club, target="label")
    assert (dict(graph.node_columns), graph.targets[0]) == ({}, "Mr. Hi")
    with pytest.raises(LemanError, match="no node has the attribute 'clb'"):
        Graph.from_networkx(club, target="clb")


def test_scipy():
    matrix = scipy.sparse.coo_array(([2, 3, 0], ([0, 0, 1], [1, 1, 2])), shape=(3, 3))
    graph = as_graph(matrix)
    assert (graph.directed, graph.indptr.tolist(), graph.weights.tolist()) == (True, [0, 0, 1, 1], [5])
    symmetric = Graph.from_scipy((matrix + matrix.T) > 0, features=np.eye(3), targets=[0, 1, 0])
    assert (symmetric.directed, symmetric.weights, symmetric.num_edges) == (False, None, 1)
    mixed = as_graph_set([matrix + matrix.T, matrix])
    assert mixed.graph.directed
    np.testing.assert_array_equal(mixed.to_scipy()[0].toarray(), (matrix + matrix.T).toarray())
    with pytest.raises(LemanError, match="square"):
        Graph.from_scipy(np.ones((2, 3)))


def test_pyg_round_trip():
    data = Data(
        x=torch.arange(6.0).reshape(3, 2),
        edge_index=torch.tensor([[1, 0], [0, 1]]),
        edge_weight=torch.tensor([2.0, 2.0]),
        edge_attr=torch.ones(2, 12).cumsum(1),
        y=torch.tensor([0, 1, 1]),
        **dict(zip(["train_mask", "val_mask", "test_mask"], torch.eye(3, dtype=torch.bool), strict=True)),
    )
    graph = as_graph(data)
    assert (graph.directed, graph.split.tolist()) == (False, [0, 1, 2])
    back = graph.to_pyg()
    for name, value in data:
        torch.testing.assert_close(back[name], value)
    data.x[0, 0] = 99
    assert graph.features[0, 0] == 0
    assert as_graph(Data(x=data.x.to_sparse(), edge_index=data.edge_index[:, :1])).features.nnz == 6
    assert as_graph(data.update({"edge_weight": torch.tensor([1.0, 2.0])})).directed
    with pytest.raises(LemanError, match="another mask"):
        as_graph(data.update({"test_mask": data.train_mask}))


def test_pyg_sets():
    members = [
        Data(num_nodes=size, edge_index=torch.zeros(2, 0, dtype=torch.long), y=torch.tensor([size]))
        for size in (1, 3, 0)
    ]
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = InMemoryDataset.collate(members)
    for source in (members, Batch.from_data_list(members), dataset, as_graph_set(members).to_pyg()):
        graphs = as_graph_set(source)
        assert graphs.sizes.tolist() == graphs.targets.tolist() == [1, 3, 0]
        assert graphs.graph.targets is None
    first, _ = GraphSet.from_graphs([rich(), rich()], targets=["b", "a"]).to_pyg()
    assert (first.x.shape, first.edge_attr.shape, first.y.tolist()) == ((4, 5), (5, 3), [1])


@pytest.mark.parametrize(
    ("convert", "value", "message"),
    [
        (as_graph, "edges.csv", "leman.read"),
        (as_graph, np.eye(2), "from_edges"),
        (as_graph, GraphSet.from_graphs([]), "Pick one"),
        (as_graph_set, nx.path_graph(2), "got one"),
        (as_graph_set, "folder", "leman.read"),
        (as_graph_set, [nx.path_graph(2), 3], "graph 1"),
    ],
)
def test_wrong_kinds(convert, value, message):
    with pytest.raises(LemanError, match=message):
        convert(value)
