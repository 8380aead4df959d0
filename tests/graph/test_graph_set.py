import dataclasses
import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from leman.errors import LemanError
from leman.graph import Graph, GraphSet


def member(size):
    rng = np.random.default_rng(size)
    return Graph.from_edges(
        rng.integers(max(size, 1), size=(2 * size, 2)),
        weights=rng.random(2 * size),
        edge_columns={"bond": rng.choice(["-", "="], 2 * size)},
        node_columns={"atom": rng.choice(list("CNOS"), size)},
        features=scipy.sparse.csr_array(rng.random((size, 2))),
        targets=rng.integers(3, size=size),
    )


def contents(graph):
    arrays = [graph.indptr, graph.indices, graph.weights, graph.targets, graph.features.toarray()]
    columns = [graph.node_columns["atom"], graph.edge_columns["bond"]] if graph.num_nodes else []
    return [array.tolist() for array in arrays] + [column.to_array().tolist() for column in columns]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=5), st.data())
def test_selection_gives_the_members_back(sizes, data):
    rows = data.draw(st.lists(st.integers(-len(sizes), len(sizes) - 1), max_size=6))
    graphs = GraphSet.from_graphs(map(member, sizes), targets=sizes, names=[str(size) for size in sizes])
    chosen = pickle.loads(pickle.dumps(graphs[rows]))
    expected = [sizes[i] for i in rows]
    assert [*map(contents, chosen)] == [contents(member(size)) for size in expected]
    assert chosen.targets.tolist() == chosen.sizes.tolist() == [*map(int, chosen.names)] == expected
    dataclasses.replace(chosen, graph=dataclasses.replace(chosen.graph))


def test_kinds_of_index():
    graphs = GraphSet.from_graphs(map(member, range(4)))
    assert graphs[np.int64(-1)].num_nodes == 3
    assert graphs[::-2].sizes.tolist() == [3, 1]
    assert graphs[[True, False, True, False], ...].sizes.tolist() == [0, 2]
    with pytest.raises(IndexError):
        graphs[4]
    for key in ([True], [0.5], "a"):
        with pytest.raises(LemanError):
            graphs[key]
    assert list(GraphSet.from_graphs([], targets=[])[:]) == []


def test_scikit_learn_splits_sets():
    graphs = GraphSet.from_graphs(map(member, [1, 5] * 6), targets=["small", "large"] * 6)
    train, test, y, _ = train_test_split(graphs, graphs.targets, test_size=4, random_state=0)
    assert (train.targets.tolist(), len(test)) == (y.tolist(), 4)
    model = make_pipeline(FunctionTransformer(lambda part: part.sizes[:, None]), LogisticRegression())
    assert cross_val_score(model, graphs, graphs.targets, cv=3).min() == 1


def test_no_edge_crosses_graphs():
    with pytest.raises(LemanError, match="node 2 of graph 1 to node 1 of graph 0"):
        GraphSet(Graph.from_edges([(1, 2)]), [0, 2, 3])
    with pytest.raises(LemanError, match="offsets"):
        GraphSet(Graph.from_edges([(0, 1)]), [0, 1])


def test_unlike_graphs_are_joined():
    a = Graph.from_edges(
        [("x", "y")], ids=["x", "y"], weights=[3], node_columns={"c": ["p", 1]}, targets=["u", "v"]
    )
    b = Graph.from_edges([(0, 1)], directed=True, node_columns={"c": [1.0, 2.0], "d": [5, 6]})
    whole = GraphSet.from_graphs([a, b]).graph
    assert whole.directed
    assert whole.ids.tolist() == ["x", "y", 0, 1]
    assert whole.weights.tolist() == [3, 3, 1]
    assert whole.targets.tolist() == ["u", "v", None, None]
    assert whole.node_columns["c"].codes.tolist() == [2, 0, 0, 1]
    np.testing.assert_array_equal(whole.node_columns["d"], [np.nan, np.nan, 5, 6])


def test_feature_widths_must_agree_unless_open():
    parts = [Graph.from_edges([], features=scipy.sparse.eye_array(size)) for size in (2, 3)]
    with pytest.raises(LemanError, match="graph 0 has 2 features, but graph 1 has 3"):
        GraphSet.from_graphs(parts)
    graphs = GraphSet.from_graphs([*(part.replace(open_features=True) for part in parts), Graph([0], [])])
    assert graphs.graph.features.shape == (5, 3)
