import pandas as pd
import pytest

from leman import LemanError, read
from leman.io import read_pairs
from tests.io.content import cells, edges

EDGES = pd.DataFrame({"from": [1.0, 2.0], "to": ["01", 1], "weight": [0.5, 2]}, index=[7, 3])


def test_cells_of_any_type_become_ids():
    assert edges(read(EDGES, directed=True)) == [("1", "01", 0.5), ("2", "1", 2)]
    assert edges(read(pd.DataFrame([[0, 1], [1, 2**70]]))) == [("0", "1"), ("1", str(2**70))]


@pytest.mark.parametrize("name", ["id", "person", None])
def test_an_index_may_hold_the_ids(name):
    nodes = pd.DataFrame(
        {"age": pd.array([3, None, 5], "Int64"), "role": pd.Categorical(["x", "y", None]), "y": [1, 0, None]},
        index=pd.Index(["2", "01", "1"], name=name),
    )
    graph = read(EDGES, nodes=nodes, target="y")
    assert (graph.ids.tolist(), cells(graph.targets)) == (["2", "01", "1"], [1, 0, None])
    assert list(map(cells, graph.node_columns.values())) == [[3, None, 5], ["x", "y", None]]
    assert read_pairs(EDGES, graph).tolist() == [[2, 1], [0, 2]]


def test_errors_name_the_row():
    with pytest.raises(LemanError, match=r"the data frame, row 1 \(from 0\), column 'to'.*empty"):
        read(EDGES.assign(to=["a", None]))
    with pytest.raises(LemanError, match="--sep does not apply"):
        read(EDGES, sep=";")
    with pytest.raises(LemanError, match="a path or a pandas data frame, not a list"):
        read([(0, 1)])
