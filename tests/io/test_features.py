import numpy as np
import pytest
import scipy.sparse

from leman.errors import LemanError
from leman.io import read

MATRIX = np.array([[0, 1], [2, 0], [4, 5]])


@pytest.fixture
def matrix(tmp_path):
    np.save(tmp_path / "x.npy", MATRIX)
    return tmp_path / "x.npy"


def rows_by_id(graph):
    dense = graph.features.toarray() if scipy.sparse.issparse(graph.features) else graph.features
    return dict(zip(graph.ids, dense.tolist(), strict=True))


def test_ids_are_row_numbers_without_a_table(write, matrix):
    graph = read(write("e.txt", "2 0\n"), features=matrix)
    assert graph.ids.tolist() == ["2", "0", "1"]
    assert rows_by_id(graph) == {"0": [0, 1], "1": [2, 0], "2": [4, 5]}
    assert not graph.open_features
    assert rows_by_id(read(write("e.txt", "3 1\n"), features=matrix)) == {
        "1": [0, 1],
        "2": [2, 0],
        "3": [4, 5],
    }


def test_rows_follow_the_node_table(write, matrix):
    graph = read(write("e.txt", "a b\nb z\n"), nodes=write("n.csv", "id\nc\nb\na\n"), features=matrix)
    np.testing.assert_array_equal(graph.features, [*MATRIX, [np.nan, np.nan]])


def test_sparse_stays_sparse(write, tmp_path):
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.coo_matrix(MATRIX))
    graph = read(write("e.txt", "1 0\n0 2\n"), features=tmp_path / "x.npz")
    assert isinstance(graph.features, scipy.sparse.csr_array)
    assert rows_by_id(graph) == {"0": [0, 1], "1": [2, 0], "2": [4, 5]}


def test_an_archive_may_name_its_rows(write, tmp_path):
    np.savez(tmp_path / "x.npz", x=MATRIX, ids=["c", "a", "b"])
    graph = read(write("e.txt", "a b\nb c\n"), features=tmp_path / "x.npz")
    assert rows_by_id(graph) == {"c": [0, 1], "a": [2, 0], "b": [4, 5]}


@pytest.mark.parametrize(
    ("edge_list", "nodes", "message"),
    [
        ("a b\nb c\n", None, "'a' is not the number"),
        ("0 7\n", None, "'7' is not the number"),
        ("1 2\n", None, "from 0 or from 1"),
        ("0 1\n", "id\n0\n1\n", "3 rows and the node table has 2"),
        ("0 1\n", "id\n2\n0\n1\n", "another order"),
    ],
)
def test_ambiguous_rows_are_refused(write, matrix, edge_list, nodes, message):
    with pytest.raises(LemanError, match=message):
        read(write("e.txt", edge_list), nodes=nodes and write("n.csv", nodes), features=matrix)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.array([{}, {}])}, "cannot be read as a matrix"),
        ({"x": MATRIX, "y": MATRIX}, "'x', 'y'"),
        ({"x": np.zeros((2, 2, 2))}, "not a matrix of numbers"),
        ({"x": np.array([0, np.inf])}, "row 1.*infinite"),
        ({"x": MATRIX, "ids": [0, 1]}, "'ids' must hold"),
        (
            {"format": "csr", "shape": [2, 2], "data": [1], "indices": [9], "indptr": [0, 1, 1]},
            "cannot be read",
        ),
    ],
)
def test_bad_arrays(write, tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(LemanError, match=message):
        read(write("e.txt", "0 1\n"), features=tmp_path / "x.npz")


def test_index_lists(write, caplog):
    graph = read(
        write("e.txt", "a b\nb c\n"), features=write("x.json", '{"b": [2, 0, 2], "a": [], "z": [1]}')
    )
    assert rows_by_id(graph) == {"a": [0, 0, 0], "b": [1, 0, 1], "c": [0, 0, 0], "z": [0, 1, 0]}
    assert graph.open_features
    assert "no features for 1 node" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", '{"0": [1],\n oops', "line 2"),
        ("x.json", "[[1], [2]]", "indices by id"),
        ("x.json", '{"0": [0.5]}', "id '0'"),
        ("x.json", '{"0": [-1]}', "id '0'"),
        ("x.json", '{"0": [1000000000000]}', "id '0'"),
        ("x.json", '{"0": [1], "0": [2]}', "more than once"),
        ("x.json", '{"0": [0, 1, 1], "1": [1, 0, 0]}', "values, not indices"),
        ("x.json", '{"p": [1], "q": [2]}', "most nodes are not found"),
        ("x.npy", "0,1\n", "not a NumPy file"),
        ("x.csv", "0,1\n", "--nodes"),
    ],
)
def test_bad_files(write, name, content, message):
    with pytest.raises(LemanError, match=message):
        read(write("e.txt", "0 1\n"), features=write(name, content))
