import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leman.errors import LemanError
from leman.graph import TEST, TRAIN, UNUSED, VALIDATION, Categories
from leman.io import read
from tests.io.content import cells, edges


@pytest.fixture
def with_nodes(write):
    def with_nodes(nodes, edge_list="source,target\na,b\nb,c\n", **options):
        return read(write("e.csv", edge_list), nodes=write("n.csv", nodes), **options)

    return with_nodes


def table(*column, sep=";"):
    """A table of the nodes a, b, c, ... and one column, x."""
    return f"id{sep}x\n" + "".join(f"{chr(97 + row)}{sep}{cell}\n" for row, cell in enumerate(column))


def test_table_order_then_nodes_only_in_the_edge_list(with_nodes, caplog):
    nodes = "x,ID,kind,y,part\n1,z,p,5,test\n2,b,q,6,train\n3,a,,7,val\n"
    graph = with_nodes(nodes, "a,b\nd,b\nc,a\n", target="Y", split_column="part")
    assert graph.ids.tolist() == ["z", "b", "a", "d", "c"]
    assert edges(graph) == [("a", "b"), ("a", "c"), ("b", "d")]
    assert {name: cells(column) for name, column in graph.node_columns.items()} == {
        "x": [1, 2, 3, None, None],
        "kind": ["p", "q", None, None, None],
    }
    assert (cells(graph.targets), graph.target_names) == ([5, 6, 7, None, None], ("y",))
    assert graph.split.tolist() == [TEST, TRAIN, VALIDATION, UNUSED, UNUSED]
    assert "1 node in no edge" in caplog.text
    assert "for 2 nodes of the edge list" in caplog.text


@pytest.mark.parametrize(
    ("nodes", "options", "columns"),
    [
        ("x,node\n1,a\n2,b\n3,c\n", {}, ["x"]),
        ("name,x\na,1\nb,2\nc,3\n", {}, ["x"]),
        ("name,kind\na,p\nb,q\nc,p\n", {}, ["kind"]),
        ("id,key\n1,a\n2,b\n3,c\n", {"id_column": "key"}, ["id"]),
        ("a,p\nb,q\nc,p\n", {}, ["2"]),
        ("a,NY\nb,ID\nc,NY\n", {}, ["2"]),
        (",x\na,1\nb,2\nc,3\n", {}, ["x"]),
        (",id,x\n0,a,1\n1,b,2\n2,c,3\n", {}, ["x"]),
        ("id\na\nb\nc\n", {}, []),
        ("Staff\nid x y\na 1 2\nb 1 2\nc 1 2\n", {"ignore": ["Y"]}, ["x"]),
    ],
)
def test_the_id_column(with_nodes, nodes, options, columns):
    graph = with_nodes(nodes, **options)
    assert (graph.ids.tolist(), list(graph.node_columns)) == (["a", "b", "c"], columns)


def test_an_option_may_be_meant_for_one_of_the_tables(with_nodes):
    graph = with_nodes("id,x\na,1\nb,2\n", "a:b\n", sep=":", header=False)
    assert (graph.ids.tolist(), list(graph.node_columns)) == (["a", "b"], ["x"])


def test_an_edge_list_without_rows(with_nodes):
    assert with_nodes(table(1, 2), "source,target\n").num_isolated_nodes == 2


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["1", "-2.5", "1e3"], [1, -2.5, 1000]),
        (["1", "", "+3"], [1, None, 3]),
        (["1,5", "2", "−0,25"], [1.5, 2, -0.25]),
        (["1,500", "2", "3"], [1.5, 2, 3]),
        (["1.500", "2", "3"], [1.5, 2, 3]),
        (["1.234,5", "2.000", "3"], [1234.5, 2000, 3]),
        (["1,234.5", "2,000", "3"], [1234.5, 2000, 3]),
        (["1\u00a0234,5", "2", "3"], [1234.5, 2, 3]),
        (["p", "NA", ""], ["p", "NA", None]),
    ],
)
def test_feature_values(with_nodes, column, expected):
    assert cells(with_nodes(table(*column)).node_columns["x"]) == expected


@pytest.mark.parametrize("marker", ["NA", "N/A", "null", "NaN", "-", "?", "#N/A", "None"])
def test_markers_among_numbers_are_counted_gaps(with_nodes, caplog, marker):
    assert cells(with_nodes(table(1, marker, 3)).node_columns["x"]) == [1, None, 3]
    assert "1 marker" in caplog.text


def test_categorical_keeps_text(with_nodes):
    column = with_nodes(table("01", "1", "4+"), categorical=["X"]).node_columns["x"]
    assert isinstance(column, Categories)
    assert cells(column) == ["01", "1", "4+"]
    assert cells(with_nodes(table(1, 2, 1), target="x", categorical="x").targets) == ["1", "2", "1"]


@pytest.mark.parametrize(
    ("column", "kinds", "expected"),
    [
        (["0", "-1", "10"], "i", [0, -1, 10]),
        (["0", "", "NA", "1"], "Of", [0, None, None, 1]),
        (["0.5", "2", "", "NA"], "f", [0.5, 2, None, None]),
        (["01", "02", "01"], "O", ["01", "02", "01"]),
        (["1.0", "0.0", "NaN"], "O", ["1.0", "0.0", None]),
        (["EU", "NA", "None", ""], "O", ["EU", "NA", "None", None]),
    ],
)
def test_targets(with_nodes, column, kinds, expected):
    graph = with_nodes(table(*column), target="x")
    assert graph.targets.dtype.kind in kinds
    assert cells(graph.targets) == expected
    assert not graph.node_columns


def test_several_targets_with_gaps(with_nodes):
    nodes = "id,p,q,r\na,1,0.5,u\nb,,2,v\nc,0,,\n"
    np.testing.assert_array_equal(
        with_nodes(nodes, target=["q", "p"]).targets, [[0.5, 1], [2, np.nan], [np.nan, 0]]
    )
    assert with_nodes(nodes, target=["p", "r"]).targets.tolist() == [[1, "u"], [None, "v"], [0, None]]


def test_split(with_nodes, caplog):
    nodes = table("Training", "DEV", "valid", "test", "")
    assert with_nodes(nodes, split_column="x").split.tolist() == [TRAIN, VALIDATION, VALIDATION, TEST, UNUSED]
    graph = with_nodes(nodes)
    assert graph.split is None
    assert not graph.node_columns
    assert "--split-column 'x'" in caplog.text


@pytest.mark.parametrize(
    ("nodes", "options", "warning"),
    [
        (table("Paris", "paris", "Rome"), {}, "look alike"),
        (table(1, 2, "other"), {"target": "x"}, "line 4, column 'x': 'other'"),
        (table(1, "1.0", 0), {"target": "x"}, "two classes"),
        (table(1, 2, 3) + "Total;6\n", {}, "line 5: read as a node"),
        ("id,x\na,1\nb,2\nC,3\n", {}, "'C' and 'c' look alike"),
    ],
)
def test_likely_mistakes_are_warned_of(with_nodes, caplog, nodes, options, warning):
    with_nodes(nodes, **options)
    assert any(warning in record.message and record.levelname == "WARNING" for record in caplog.records)


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        ("id,x\n", {}, "no rows"),
        ("id,x\na,1\nb,2\n\na,3\nc,1\n", {}, "line 5, column 'id': the id 'a' is already on line 2"),
        ("id,x\na,1\nb,2\n,3\n", {}, "line 4, column 'id': the id is empty"),
        ("id,name\n1,a\n2,b\n3,c\n", {}, "most edge ends are not found.*--id-column 'name'"),
        ("id,x\n1.0,5\n2.0,6\n", {"edge_list": "1,2\n"}, "most edge ends are not found"),
        ("id,x\n01,5\n02,6\n", {"edge_list": "1,2\n"}, "most edge ends are not found"),
        (table(1, "about 2", 3), {}, "line 3, column 'x': 'about 2'.*--categorical"),
        (table(1, "inf", 3), {}, "line 3, column 'x': 'inf'"),
        (table(1.5, "<2", 3), {"target": "x"}, "line 3, column 'x': '<2'"),
        (table('"1,234"', 2, 3, sep=","), {}, "line 2, column 'x'.*thousands"),
        ("id;x;y\na;1.234;0,5\nb;2;1\n", {}, "line 2, column 'x'.*thousands"),
        (table("train", "tset", ""), {"split_column": "x"}, "line 3, column 'x': 'tset'"),
        ("id,label\na,1\nb,2\n", {"target": "lable"}, "--target. Did you mean 'label'"),
        (table(1, 2, 3), {"target": "x", "ignore": "x"}, "--ignore, and again by --target"),
        (table(1, 2, 3), {"target": "id"}, "holds the ids"),
    ],
)
def test_errors(with_nodes, nodes, options, message):
    with pytest.raises(LemanError, match=rf"n\.csv.*{message}"):
        with_nodes(nodes, **options)


def test_parquet(write, tmp_path):
    columns = {
        "id": [1, 2],
        "x": [0.5, None],
        "big": [2**60 + 1, 0],
        "flag": [True, None],
        "kind": pa.array(["p", "q"]).dictionary_encode(),
        "y": [1.0, float("nan")],
        "list": [[1], [2]],
    }
    pq.write_table(pa.table(columns), tmp_path / "n.parquet")
    options = {"path": write("e.txt", "1 2\n"), "nodes": tmp_path / "n.parquet", "target": "y"}
    graph = read(**options, ignore="list")
    assert [cells(column) for column in graph.node_columns.values()] == [
        [0.5, None],
        [2.0**60, 0],
        ["true", None],
        ["p", "q"],
    ]
    assert cells(graph.targets) == [1, None]
    with pytest.raises(LemanError, match=r"column 'list'.*--ignore"):
        read(**options)


@given(
    st.lists(st.none() | st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=9),
    st.booleans(),
)
def test_numbers_are_read_back_exactly(with_nodes, numbers, decimal_comma):
    column = ["" if number is None else repr(number) for number in numbers]
    column = [cell.replace(".", ",") if decimal_comma else cell for cell in column]
    assert cells(with_nodes(table(*column)).node_columns["x"]) == numbers
