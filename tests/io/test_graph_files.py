import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from leman import LemanError, read
from leman.errors import LimitError
from tests.io.content import cells, edges

GRAPHML = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="c" for="node" attr.name="club" attr.type="string"><default>none</default></key>
<key id="a" for="node" attr.name="age" attr.type="double"/>
<key id="w" for="edge" attr.name="weight" attr.type="double"/>
<key id="t" for="edge" attr.name="since" attr.type="int"/>
<graph edgedefault="directed">
<node id="01"><data key="c">chess</data><data key="a">30</data></node>
<node id="1"><data key="a">41.5</data></node><node id="NA"/>
<edge source="01" target="1"><data key="w">2</data><data key="t">1999</data></edge>
<edge source="1" target="NA"/>
</graph></graphml>"""
MTX = "%%MatrixMarket matrix coordinate "


def test_attributes_become_columns(write, caplog):
    graph = read(write("g.graphml", GRAPHML), target="club")
    assert (graph.directed, edges(graph)) == (True, [("01", "1", 2), ("1", "NA", 1)])
    assert (cells(graph.targets), cells(graph.node_columns["age"])) == (
        ["chess", "none", "none"],
        [30, 41.5, None],
    )
    assert "left out 1 column ('since')" in caplog.text
    graph = read(write("g.graphml", GRAPHML), ignore=["age", "weight"], edge_feature="since")
    assert ([*graph.node_columns], graph.weights, cells(graph.edge_columns["since"])) == (
        ["club"],
        None,
        [1999, None],
    )


def test_a_node_table_joins_the_attributes(write):
    nodes = write("n.csv", "id;pay\nNA;1,5\nnew;2\n1;3\n")
    graph = read(write("g.graphml", GRAPHML), nodes=nodes, target="club")
    assert graph.ids.tolist() == ["NA", "new", "1", "01"]
    assert cells(graph.targets) == ["none", None, "none", "chess"]
    assert {name: cells(column) for name, column in graph.node_columns.items()} == {
        "pay": [1.5, 2, 3, None],
        "age": [None, None, 41.5, 30],
    }
    assert edges(graph) == [("01", "1", 2), ("1", "NA", 1)]
    frame = pd.DataFrame({"id": ["1", "01"], "y": [0.5, 1.5]})
    assert cells(read(write("g.graphml", GRAPHML), nodes=frame, target="y").targets) == [0.5, 1.5, None]


def test_a_stated_direction_is_believed(write, caplog):
    assert not read(write("g.graphml", GRAPHML.replace('"directed"', '"undirected"')), directed=True).directed
    assert "--directed is not followed" in caplog.text
    assert not read(write("g.graphml", GRAPHML), directed=False).directed


def test_a_further_graph_is_not_dropped_in_silence(write, caplog):
    read(write("g.graphml", GRAPHML.replace("</graphml>", '<graph><node id="z"/></graph></graphml>')))
    assert "read 3 of 4 nodes" in caplog.text


def test_gml_as_it_is_found(write):
    nodes = 'node [ id 1 label "Zoë" value 0 graphics [ x 1 ] ] node [ id 2 label "graph [ 1e5" value 1 ]'
    path = write("g.gml", f'Creator "me"\ngraph\n[ {nodes} {"edge [ source 1 target 2 value 1e-05 ]" * 2} ]')
    graph = read(path, target="value", weight_column="value")
    assert (edges(graph), cells(graph.targets), [*graph.node_columns]) == (
        [("Zoë", "graph [ 1e5", 2e-5)],
        [0, 1],
        [],
    )
    assert read(path, id_column="id").ids.tolist() == ["1", "2"]
    shared = read(write("g.gml", 'graph [ node [ id 5 label "C" ] node [ id 9 label "C" ] ]'))
    assert (shared.ids.tolist(), cells(shared.node_columns["label"])) == (["5", "9"], ["C", "C"])


def test_gexf_labels_are_no_features(write):
    nodes = '<nodes><node id="a" label="17"/><node id="b" label="4"/></nodes>'
    links = '<edges><edge id="0" source="a" target="b" weight="2.5"/></edges>'
    path = write("g.gexf", f'<gexf xmlns="http://www.gexf.net/1.2draft"><graph>{nodes}{links}</graph></gexf>')
    assert (edges(read(path)), [*read(path).node_columns]) == ([("a", "b", 2.5)], [])
    assert edges(read(path, id_column="label")) == [("17", "4", 2.5)]


@pytest.mark.parametrize(
    ("body", "directed", "expected"),
    [
        ("*Arcs\n1 2\n*Edges\n", True, [("a b", "01")]),
        ("*Arcs\n*Edges\n\n2 3 1\n", False, [("01", "3")]),
        ('*Arcs :1 "likes"\n1 2 5\n*Edges\n2 3\n', True, [("01", "3", 1), ("3", "01", 1), ("a b", "01", 5)]),
        ("*Edgeslist\n3 1 2\n*Partition x\n*Vertices 3\n1\n1\n2\n", False, [("01", "3"), ("3", "a b")]),
        ("*Matrix\n0 0 1\n0 0 0\n0 0 0\n", True, [("a b", "3")]),
    ],
)
def test_pajek(write, body, directed, expected):
    text = '% note\n*Network x\n*Vertices 3\n1 "a b" 0.1 0.2 0.5\n2 01\n' + body
    graph = read(write("g.net", text.replace("\n", "\r\n")))
    assert (graph.directed, edges(graph), [*graph.node_columns]) == (directed, expected, [])


def test_two_sides_in_files(write):
    pajek = read(write("g.net", "*Vertices 3 1\n1 a\n2 a\n3 b\n*Edges\n1 2\n1 3\n"))
    assert (pajek.ids.tolist(), pajek.sides.codes.tolist()) == (["a", "a", "b"], [0, 1, 1])
    matrix = read(write("g.mtx", MTX + "pattern general\n2 3 2\n1 1\n2 3\n"), bipartite=True)
    assert (matrix.num_nodes, matrix.num_edges, matrix.sides.values) == (5, 2, ("row", "column"))


def test_matrix_market(write):
    graph = read(write("g.mtx", MTX + "real symmetric\n% note\n3 3 2\n2 1 0.5\n2 2 4"))
    assert (graph.directed, graph.num_nodes, edges(graph)) == (False, 3, [("1", "2", 0.5), ("2", "2", 4)])
    assert graph.duplicate_edges == 0
    graph = read(write("g.mtx", MTX + "pattern general\n2 2 1\n2 1\n"))
    assert (graph.directed, edges(graph)) == (True, [("2", "1")])


def test_matlab_variables(tmp_path):
    ring = scipy.sparse.csc_array(np.roll(np.eye(3), 1, axis=1))
    group = scipy.sparse.csc_array([[1.0, 1], [0, 1], [1, 0]])
    variables = {"network": ring, "group": group, "Attributes": np.eye(3) * 2, "age": [5, 6, 7]}
    scipy.io.savemat(path := tmp_path / "g.mat", variables)
    for graph in read(path), read(path, target="group"):
        assert (graph.targets.tolist(), graph.target_names) == (
            [[1, 1], [0, 1], [1, 0]],
            ("group_1", "group_2"),
        )
        assert (edges(graph), graph.features[2, 2]) == ([("0", "1"), ("1", "2"), ("2", "0")], 2)
    by_age = read(path, target="age", ignore="attributes")
    assert (by_age.targets.tolist(), [*by_age.node_columns], by_age.features) == ([5, 6, 7], [], None)
    assert read(path, ignore="group").targets is None
    scipy.io.savemat(path, {"Problem": {"A": ring, "name": "ring"}})
    assert read(path).num_edges == 3


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("g.graphml", GRAPHML[:-30], {}, "cannot be read as GraphML.*line"),
        ("g.graphml", GRAPHML.replace(">30<", ">old<"), {}, "cannot be read as GraphML.*'old'"),
        ("g.graphml", GRAPHML, {"target": "clb"}, "Did you mean 'club'"),
        ("g.graphml", GRAPHML, {"id_column": "club"}, "'none' names several nodes"),
        ("g.graphml", GRAPHML, {"sep": ";"}, "--sep does not apply to GraphML"),
        ("g.graphml", GRAPHML, {"bipartite": True}, "one of two sides"),
        ("g.txt", GRAPHML, {}, "must end in .graphml"),
        ("g.gexf", GRAPHML, {}, "cannot be read as GEXF"),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", {}, "undefined target 2"),
        ("g.net", "1 2\n", {}, r"line 1: a Pajek file starts with \*Vertices"),
        ("g.net", "% c\n\n*Vertices 2\n*Edges\n1 x\n", {}, "cannot be read as Pajek.*line 5"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", {}, "cannot be read as Pajek"),
        ("g.mtx", MTX + "real general\n2 2 1\n1 2 1,5\n", {}, "line 3.*decimal points"),
        ("g.mtx", MTX + "real general\n2 2 1\n1 2 nan\n", {}, "row 1, column 2.*finite"),
        ("g.mtx", MTX + "real general\n2 2 2\n1 2 1\n", {}, "cannot be read as Matrix Market"),
        ("g.mtx", MTX + "pattern general\n2 2 1\n1 3\n", {}, "cannot be read as Matrix Market"),
        ("g.mtx", MTX + "pattern general\n2 3 1\n1 3\n", {}, "pass --bipartite"),
        ("g.mtx", MTX + "complex general\n2 2 1\n1 2 1 1\n", {}, "real numbers"),
        ("g.mat", "source,target\n" * 20, {}, "cannot be read as MATLAB"),
        ("g.npz", "a,b\n", {}, "not a NumPy file"),
    ],
)
def test_errors_name_the_file_and_the_cause(write, name, content, options, message):
    path = write(name, content)
    with pytest.raises(LemanError, match=message) as error:
        read(path, **options)
    assert str(error.value).startswith(str(path))


def test_claimed_sizes_are_checked_first(write, tmp_path, monkeypatch):
    monkeypatch.setenv("LEMAN_MEMORY_LIMIT", "0.1")
    huge = scipy.sparse.coo_array((10**9, 10**9))
    scipy.sparse.save_npz(tmp_path / "g.npz", huge)
    scipy.io.savemat(tmp_path / "g.mat", {"A": scipy.sparse.csc_array((10**9, 2))})
    for path in (
        write("g.net", "*Vertices 1000000000\n"),
        write("g.mtx", MTX + "pattern general\n1000000000 1000000000 0\n"),
        write("h.mtx", MTX + "pattern general\n5 5 1000000000\n"),
        tmp_path / "g.npz",
        tmp_path / "g.mat",
    ):
        with pytest.raises(LimitError):
            read(path)
