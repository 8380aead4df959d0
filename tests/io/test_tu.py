import shutil

import pytest

from leman.errors import LemanError
from leman.io import read
from tests.io.content import cells, edges

# Graphs 2 and 4 are empty.
FILES = {
    "A": "1, 2\n2, 1\n3, 4\n4, 3\n",
    "graph_indicator": "1\n1\n3\n3\n3\n",
    "graph_labels": "1\n-1\n1\n-1\n",
    "node_labels": "7\r\n8\r\n7\r\n7\r\n9",
    "node_attributes": " 0.5, 1\n2,3\n4,5\n6,7\n8,9\n",
    "edge_labels": "0\n0\n1\n1\n",
    "edge_attributes": "0.5\n0.5\n2\n2\n",
}


@pytest.fixture
def write_set(write, tmp_path):
    def write_set(inside=".", **changes):
        for part, text in (FILES | changes).items():
            if text is not None:
                write(f"set/{inside}/T_{part}.txt", text)
        return tmp_path / "set"

    return write_set


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("inside", [".", "raw", "T", "T/raw"])
def test_every_part(write_set, inside, zipped):
    path = write_set(inside)
    graphs = read(shutil.make_archive(path, "zip", path) if zipped else path)
    assert graphs.offsets.tolist() == [0, 2, 2, 5, 5]
    assert graphs.names.tolist() == ["1", "2", "3", "4"]
    assert (graphs.targets.dtype, graphs.targets.tolist()) == ("int64", [1, -1, 1, -1])
    graph = graphs.graph
    assert edges(graph) == [(0, 1), (2, 3)]
    assert cells(graph.node_columns["label"]) == [7, 8, 7, 7, 9]
    assert graph.features[:2].tolist() == [[0.5, 1], [2, 3]]
    assert cells(graph.edge_columns["label"]) == [0, 0, 1, 1]
    assert cells(graph.edge_columns["attribute"]) == [0.5, 0.5, 2, 2]


def test_graph_attributes_are_targets(write_set):
    graphs = read(write_set(graph_labels=None, graph_attributes="1,2\n3,4\n5,6.5\n"))
    assert graphs.targets.tolist() == [[1, 2], [3, 4], [5, 6.5]]
    assert graphs.target_names == ("attribute", "attribute_2")


def test_nodes_out_of_graph_order(write_set):
    graph = read(write_set(graph_indicator="3\n3\n1\n1\n1\n")).graph
    assert edges(graph) == [(0, 1), (3, 4)]
    assert cells(graph.node_columns["label"]) == [7, 7, 9, 7, 8]
    assert cells(graph.edge_columns["label"]) == [1, 1, 0, 0]


def test_a_set_without_edges_or_targets(write_set):
    graphs = read(write_set(A="", edge_labels=None, edge_attributes=None, graph_labels=None))
    assert (len(graphs), graphs.graph.num_edges, graphs.targets) == (3, 0, None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph_indicator": None}, "T_graph_indicator.txt: no such file"),
        ({"A": "1, 2\n\n2, 6\n"}, "T_A.txt, line 3: a node id must be from 1 to 5"),
        ({"A": "0, 1\n"}, "line 1: a node id"),
        ({"A": "1, 2\n2, 3\n"}, "line 2: this edge joins two different graphs"),
        ({"A": "1, 2\n2\n"}, "line 2: expected 2 whole numbers"),
        ({"node_labels": "1\nx\n"}, "T_node_labels.txt, line 2"),
        ({"node_labels": "1\n"}, "1 line, for 5 nodes"),
        ({"edge_attributes": "1\ninf\n1\n1\n"}, "line 2: a number must be finite"),
        ({"graph_labels": "1\n1\n"}, "line 3: a graph id must be from 1 to 2"),
        ({"graph_labels": None, "graph_indicator": "1\n1\n1\n1\n99999999999\n"}, "line 5: a graph id"),
    ],
)
def test_errors(write_set, changes, message):
    with pytest.raises(LemanError, match=message):
        read(write_set(**changes))


def test_what_does_not_apply_is_refused(write_set):
    path = write_set()
    with pytest.raises(LemanError, match="--target does not apply"):
        read(path, target="label")
    with pytest.raises(LemanError, match="Give its folder"):
        read(path / "T_A.txt")
