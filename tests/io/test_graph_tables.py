import pandas as pd
import pytest

from leman import LemanError, read
from tests.io.content import cells, edges

EDGES = "graph_id,source,target,y\ng1,a,b,yes\ng2,a,b,\ng1,b,c,yes\ng2,b,b,no\n"
NODES = "graph_id,id,mass,y\ng2,b,1,0\ng1,a,2,1\ng1,b,3,1\ng1,c,4,1\ng2,a,5,0\ng3,a,6,\n"


def test_ids_count_within_their_graph(write):
    graphs = read(write("e.csv", EDGES), target="y")
    assert (graphs.names.tolist(), cells(graphs.targets)) == (["g1", "g2"], ["yes", "no"])
    assert list(map(edges, graphs)) == [[("a", "b"), ("b", "c")], [("a", "b"), ("b", "b")]]
    assert read(write("e.csv", EDGES), ignore="graph_id").num_nodes == 3
    assert len(read(write("e.csv", EDGES.replace("graph_id", "day")), graph_column="day")) == 2


def test_a_target_among_the_nodes_is_no_feature(write):
    graphs = read(write("e.csv", EDGES), nodes=write("n.csv", NODES), target="y")
    assert (graphs.names.tolist(), cells(graphs.targets)) == (["g2", "g1", "g3"], [0, 1, None])
    assert [cells(graph.node_columns["mass"]) for graph in graphs] == [[1, 5], [2, 3, 4], [6]]
    assert [*graphs.graph.node_columns] == ["mass"]


def test_a_table_of_graphs_gives_order_targets_and_split(write):
    table = pd.DataFrame(
        {"graph_id": ["g4", "g1", "g2", "g3"], "y": [3, 1, 0, 2], "mass": 1.5, "set": "test"}
    )
    graphs = read(
        write("e.csv", EDGES), nodes=write("n.csv", NODES), graphs=table, target="y", split_column="set"
    )
    assert (graphs.sizes.tolist(), cells(graphs.targets), graphs.split.tolist()) == (
        [0, 3, 2, 1],
        [3, 1, 0, 2],
        [2] * 4,
    )
    assert [*graphs.graph.node_columns] == ["mass"]
    # This column differs within a graph, so it is not the target of the same name.
    graphs = read(write("e.csv", EDGES), nodes=write("n.csv", NODES), graphs=table, target="mass")
    assert [*graphs.graph.node_columns] == ["mass", "y"]


def test_slips_are_pointed_out(write, caplog):
    table = write("g.csv", "graph_id,y,note\ng1,1,\ng2,2,\nTotal,3,\n")
    read(write("e.csv", EDGES + "g2,A,b,\n"), graphs=table, target="y")
    assert all(part in caplog.text for part in ("'g2: a' and 'g2: A' look alike", "'Total'", "('note')"))


def test_only_the_nodes_name_their_graphs(write):
    nodes = write("n.csv", "graph_id,node\n1,a\n2,c\n1,b\n2,d\n")
    assert list(map(edges, read(write("e.txt", "a b\nc d\n"), nodes=nodes))) == [[("a", "b")], [("c", "d")]]
    with pytest.raises(LemanError, match="line 2: this edge joins two graphs, '1', '2'"):
        read(write("e.txt", "a b\nb d\n"), nodes=nodes)


@pytest.mark.parametrize(
    ("text", "tables", "message"),
    [
        (EDGES + "g1,c,a,no\n", {}, "line 6, column 'y': graph 'g1' has 'no' here, but 'yes' on line 2"),
        (EDGES + ",c,a,no\n", {}, "line 6, column 'graph_id'.*empty"),
        (EDGES + "g1,,a,yes\n", {}, "line 6, column 'source'.*empty"),
        (EDGES, {"nodes": NODES + "g1,a,0,1\n"}, "'g1: a' is already on line 3"),
        (EDGES, {"nodes": "id,mass\na,1\nb,2\n"}, "the nodes need it too"),
        (EDGES, {"graphs": "graph_id,y\ng1,1\ng2,1\ng1,0\n"}, "line 4.*already on line 2"),
        (EDGES, {"graphs": "graph_id,y\n1,1\n2,1\n"}, "most graphs are not found"),
        ("source,target\na,b\n", {"graphs": "graph_id,y\n1,1\n"}, "--graph-column"),
    ],
)
def test_errors(write, text, tables, message):
    tables = {name: write(f"{name}.csv", content) for name, content in tables.items()}
    with pytest.raises(LemanError, match=message):
        read(write("e.csv", text), target="y", **tables)
