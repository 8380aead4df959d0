from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leman
from leman import Graph, LemanError, read
from leman.graph.links import Links, locate_pairs
from leman.io import read_pairs
from tests.io.content import cells

RATINGS = "user_id,item_id\n1,1\n1,2\n2,1\n"


def test_each_side_has_its_own_ids(write, caplog):
    graph = read(write("e.csv", RATINGS), bipartite=True)
    assert (graph.num_edges, graph.num_self_loops, "--bipartite" in caplog.text) == (3, 0, False)
    assert {name: column.tolist() for name, column in graph.id_columns().items()} == {
        "id": ["1", "2", "1", "2"],
        "side": ["user_id", "user_id", "item_id", "item_id"],
    }
    assert locate_pairs(graph, [("2", "2")]).tolist() == [[1, 3]]
    assert read_pairs(write("p.csv", "item_id,user_id\n2,1\n"), graph).tolist() == [[0, 3]]
    with pytest.raises(LemanError, match="the side 'item_id' has no node '3'"):
        read_pairs(write("p.csv", "1,3\n"), graph)


def test_a_file_that_looks_bipartite_gets_a_note(write, caplog):
    read(write("e.csv", "item_a,item_b\n1,2\n2,3\n"))
    read(write("e.csv", "manager,employee\n1,2\n2,3\n"))
    assert "--bipartite" not in caplog.text
    read(write("e.csv", RATINGS))
    assert "share 2 ids" in caplog.text
    read(write("e.txt", "".join(f"u{i} i{j}\n" for i, j in product(range(9), repeat=2))))
    assert "no id is at both ends" in caplog.text


def test_node_tables_say_their_side(write):
    path = write("e.csv", RATINGS)
    graph = read(path, nodes=write("n.csv", "id,side,x\n1,Item,5\n1,user,6\n2,source,7\n"), bipartite=True)
    assert (graph.sides.codes.tolist(), cells(graph.node_columns["x"])) == ([1, 0, 0, 1], [5, 6, 7, None])
    assert [*graph.node_columns] == ["x"]
    graph = read(path, nodes=write("n.csv", "x,item_id\n5,1\n"), bipartite=True)
    assert (graph.sides.codes.tolist(), cells(graph.node_columns["x"])) == (
        [1, 0, 0, 1],
        [5, None, None, None],
    )
    for text, message in (
        ("id,x\n1,5\n", "which side each row is on"),
        ("id,side\n1,shop\n", "line 2.*'shop'"),
    ):
        with pytest.raises(LemanError, match=message):
            read(path, nodes=write("n.csv", text), bipartite=True)


def test_written_sides_read_back(write, tmp_path):
    graph = read(write("e.csv", RATINGS), bipartite=True)
    leman.write(graph, tmp_path / "o.csv", nodes=tmp_path / "n.csv")
    again = read(tmp_path / "o.csv", nodes=tmp_path / "n.csv", bipartite=True)
    assert (again.ids.tolist(), cells(again.sides)) == (graph.ids.tolist(), cells(graph.sides))
    assert "written like 'user_id:1'" in leman.write(graph, tmp_path / "o.graphml")[0]
    assert cells(read(tmp_path / "o.graphml", bipartite=True).sides) == cells(graph.sides)


def test_sides_are_checked():
    with pytest.raises(LemanError, match="on the same side"):
        Graph.from_edges([(0, 1), (1, 2)], sides=["a", "b", "b"])
    with pytest.raises(LemanError, match="one of two sides"):
        Graph.from_edges([(0, 1), (1, 2)], sides=["a", "b", "c"])


@given(st.lists(st.booleans(), max_size=6), st.booleans(), st.randoms(use_true_random=False))
def test_unlinked_pairs_are_exactly_those_across_the_sides(sides, directed, random):
    sides = np.array([1, *sides, 0])
    across = list(product(np.flatnonzero(sides == 0).tolist(), np.flatnonzero(sides).tolist()))
    linked = random.sample(across, random.randint(1, len(across)))
    links = Links(Graph.from_edges(linked, num_nodes=len(sides), directed=directed, sides=sides))
    drawn = links.unlinked(links.num_unlinked, np.random.default_rng(0)).tolist()
    drawn = drawn if directed else [sorted(pair, key=sides.__getitem__) for pair in drawn]
    assert sorted(map(tuple, drawn)) == sorted(set(across) - set(linked))
