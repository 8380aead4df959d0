import copy
import dataclasses
import pickle
import subprocess
import sys
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from leman.errors import IndexRangeError, LemanError
from leman.graph import Categories, Graph, as_targets, is_missing

rows = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 3)), max_size=14)


def build(listed, weighted=True, **options):
    sources, destinations, weights = np.array(listed, dtype=int).reshape(-1, 3).T
    return Graph.from_edges(
        sources, destinations, num_nodes=5, weights=weights if weighted else None, **options
    )


@given(rows, st.booleans(), st.booleans(), st.booleans())
def test_repeats_follow_the_rules(listed, mirrored, directed, weighted):
    listed = listed + [(v, u, w) for u, v, w in listed if mirrored and u != v]
    dense = np.zeros((5, 5))
    for u, v, w in listed:
        dense[u, v] = dense[u, v] + w if weighted else 1
    kept = np.count_nonzero(dense)
    if not directed and (dense != dense.T).any():
        dense = dense + dense.T - np.diag(dense.diagonal())
        kept = np.count_nonzero(np.triu(dense))
    graph = build(listed, weighted, directed=directed)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), dense if weighted else dense > 0)
    assert graph.duplicate_edges == len(listed) - kept
    assert graph.indices.dtype == graph.indptr.dtype == np.int32
    dataclasses.replace(graph)  # passes the checks that from_edges skips


@given(rows, st.booleans(), st.booleans())
def test_counts_match_networkx(listed, directed, multigraph):
    graph = build(listed, directed=directed, multigraph=multigraph)
    expected = nx.empty_graph(5, nx.DiGraph if directed else nx.Graph)
    expected.add_weighted_edges_from(listed)
    assert graph.num_self_loops == nx.number_of_selfloops(expected)
    expected.remove_edges_from(list(nx.selfloop_edges(expected)))
    assert graph.num_edges == expected.number_of_edges()
    assert graph.num_isolated_nodes == nx.number_of_isolates(expected)


@given(rows)
def test_reverse_and_undirected(listed):
    graph = build(listed, directed=True)
    assert (graph.reverse().to_scipy() != graph.to_scipy().T).nnz == 0
    undirected = graph.undirected()
    assert (undirected.to_scipy() != build(listed).to_scipy()).nnz == 0
    assert undirected.undirected() is undirected.reverse() is undirected


@given(rows, st.booleans())
def test_edge_columns_lose_nothing(listed, multigraph):
    kinds = Categories.from_values(str(w) for *_, w in listed)
    graph = build(listed, False, multigraph=multigraph, edge_columns={"kind": kinds})
    expected = [(u, v, str(w)) for u, v, w in listed] + [(v, u, str(w)) for u, v, w in listed if u != v]
    found = zip(graph.indices, graph.destinations, graph.edge_columns["kind"].to_array(), strict=True)
    assert Counter(found) == Counter(expected if multigraph else set(expected))
    dataclasses.replace(graph)


def test_differing_repeats_are_reported(caplog):
    Graph.from_edges([(0, 1), (1, 0), (0, 1)], edge_columns={"kind": ["a", "b", "a"]})
    assert "1 repeated edges differ in an edge column (kind)" in caplog.text


def test_rounding_does_not_break_a_symmetric_list():
    graph = Graph.from_edges([(0, 1), (0, 1), (1, 0)], weights=[0.1, 0.2, 0.3])
    assert graph.weights.tolist() == [0.3, 0.3]


@pytest.mark.parametrize(
    ("name", "edges", "duplicates"), [("MUTAG", 3721, 0), ("IMDB-BINARY", 96531, 193062)]
)
def test_published_counts(data, name, edges, duplicates):
    graph = Graph.from_edges(np.loadtxt(data / "tu" / name / f"{name}_A.txt", delimiter=",") - 1)
    assert (graph.num_edges, graph.duplicate_edges) == (edges, duplicates)


def test_names_become_ids():
    assert Graph.from_edges([("1", 1), (1, (2, 3))]).ids.tolist() == ["1", 1, (2, 3)]
    graph = Graph.from_edges(["b"], ["a"], directed=True, ids=["a", "b", "c"], targets=[1, 2, 3])
    assert (graph.indices.tolist(), graph.indptr.tolist()) == ([1], [0, 1, 1, 1])
    assert Graph.from_edges([(0, 1)], features=np.eye(3)).node_ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([(0, 1)], {"weights": [np.nan]}, "NaN"),
        ([(0, 1)], {"weights": [np.inf]}, "infinity"),
        ([(0, 1), (0, 1)], {"weights": [1e308, 1e308]}, "infinity"),
        ([(0, 1)], {"weights": [1, 2]}, "one row per edge"),
        ([(0, 1)], {"features": [[0], [np.inf]]}, "infinity in row 1"),
        ([(0, 1)], {"features": scipy.sparse.csr_array([[0], [np.inf]])}, "infinity in row 1"),
        ([(0, 1)], {"features": scipy.sparse.csc_array(([1], [9], [0, 1]), shape=(2, 1))}, "not a valid"),
        ([(0, 1)], {"features": [["a"], ["b"]]}, "real numbers"),
        ([(0, 1)], {"node_columns": {"a": [1, 2], "b": [1]}}, "column 'b'"),
        ([(0, 1)], {"split": [0, 3]}, "split"),
        ([(0, 1)], {"targets": [0, 1], "target_names": ["a", "b"]}, "2 target_names"),
        ([(0, 1.5)], {}, "1.5"),
        ([("a", None)], {}, "lacks an end"),
        (np.zeros((2, 3), int), {}, "pairs"),
        ([("a", "b")], {"targets": [0, 1]}, "ids="),
        ([("a", "b")], {"ids": ["a"]}, "'b'"),
    ],
)
def test_bad_input_is_refused(edges, options, message):
    with pytest.raises(LemanError, match=message):
        Graph.from_edges(edges, **options)


def test_indices_are_bounded():
    for edges, size in (([(0, 2)], 2), ([(-1, 0)], None), ([(0, 2**40)], None)):
        with pytest.raises(IndexRangeError):
            Graph.from_edges(edges, num_nodes=size)
    with pytest.raises(IndexRangeError):
        Graph([0, 1], [2**32], directed=True)
    with pytest.raises(LemanError, match="indptr"):
        Graph([0, 2, 1], [0], directed=True)


def test_undirected_means_symmetric():
    graph, arc = Graph([0, 1, 2], [1, 0]), Graph([0, 1, 1], [1], directed=True)
    for attempt in (
        lambda: Graph([0, 1, 1], [1]),
        lambda: arc.replace(directed=False),
        lambda: graph.replace(weights=[1, 2]),
        lambda: graph.replace(edge_columns={"kind": ["a", "b"]}),
    ):
        with pytest.raises(LemanError, match="both ends"):
            attempt()


def test_entries_are_sorted_with_their_weights():
    graph = Graph([0, 2, 2, 2], [2, 1], directed=True, weights=[20, 10])
    assert (graph.indices.tolist(), graph.weights.tolist()) == ([1, 2], [10, 20])


@pytest.mark.parametrize(
    "clone", [lambda g: g, copy.deepcopy, dataclasses.replace, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_nothing_can_change_a_graph(clone):
    indices, ages, features = np.array([1, 0], np.int32), np.ones(2), scipy.sparse.eye_array(2, format="csr")
    view = ages.view()
    view.flags.writeable = False
    graph = clone(
        Graph([0, 1, 2], indices, node_columns={"age": view, "kind": ["a", "b"]}, features=features)
    )
    indices[0] = ages[0] = features.indices[0] = 99
    columns = graph.node_columns
    for array in (graph.indices, columns["age"], columns["kind"].codes, graph.features.indices):
        assert 99 not in array
        assert not array.flags.writeable
    with pytest.raises(TypeError):
        graph.node_columns["age"] = ages


def test_replace_shares_what_is_unchanged():
    graph = Graph.from_edges([(0, 1)], features=np.eye(2), targets=[0, 1], target_names=["y"])
    assert graph.replace(targets=None).features is graph.features
    assert graph.replace(targets=[1, 0]).target_names == ("y",)
    assert graph.replace(targets=np.eye(2)).target_names == ()
    with pytest.raises(TypeError):
        graph.replace(feature=None)


def test_labels_compare_by_value():
    labels = [1, 1.0, "1", 0.0, -0.0, ("a", "b"), ["a", "b"], ("ab",), None, np.nan, pd.NA, np.int8(1)]
    column = Categories.from_values(labels)
    assert column.codes.tolist() == [1, 1, 2, 0, 0, 3, 3, 4, -1, -1, -1, 1]
    assert column.to_array()[[2, 5, 9]].tolist() == ["1", ("a", "b"), None]
    with pytest.raises(LemanError):
        Categories([2], ("a", "b"))


@pytest.mark.parametrize(
    ("values", "dtype", "gaps"),
    [
        (np.array([1, 2], np.uint8), np.int64, [False, False]),
        (np.array([1, 2], object), np.int64, [False, False]),
        ([1, None], np.float64, [False, True]),
        (["a", np.nan], object, [False, True]),
        (pd.Series(["a", None], dtype="string"), object, [False, True]),
        ([2**60 + 1, None], object, [False, True]),
        ([True, False], bool, [False, False]),
    ],
)
def test_targets(values, dtype, gaps):
    assert as_targets(values).dtype == dtype
    assert is_missing(as_targets(values)).tolist() == gaps


def test_imports_stay_light():
    code = (
        "import sys, leman.datasets, leman.metrics, leman.splits;"
        "assert not {'torch', 'numba', 'sklearn', 'pandas', 'networkx', 'igraph'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
