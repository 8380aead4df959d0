import json
import subprocess
import sys
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leman
from leman import Graph, GraphSet, describe

NODES = 7
PAIRS = st.lists(st.tuples(*[st.integers(0, NODES - 1)] * 2), max_size=14)


def summary(values):
    values = list(values)
    return pytest.approx(
        {"min": min(values), "median": np.median(values), "mean": np.mean(values), "max": max(values)}
    )


def both(pairs, directed, **fields):
    """Leman's graph, with loops and parallel edges, and networkx's without."""
    peer = nx.empty_graph(NODES, nx.DiGraph if directed else nx.Graph)
    peer.add_edges_from((u, v) for u, v in pairs if u != v)
    return Graph.from_edges(pairs, num_nodes=NODES, directed=directed, multigraph=True, **fields), peer


@given(PAIRS, st.booleans())
def test_degrees_and_components_are_those_of_networkx(pairs, directed):
    graph, peer = both(pairs, directed)
    facts, sizes = describe(graph), [*map(len, nx.connected_components(peer.to_undirected()))]
    assert (facts["components"], facts["largest_component"]) == (len(sizes), max(sizes))
    assert facts["degrees"] == summary(dict(peer.degree).values())
    assert facts["in_degrees"] == (summary(dict(peer.in_degree).values()) if directed else None)
    assert facts["out_degrees"] == (summary(dict(peer.out_degree).values()) if directed else None)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:networkx")
@given(PAIRS, st.booleans(), st.lists(st.sampled_from([0, 1, 2, None]), min_size=NODES, max_size=NODES))
def test_balance_and_homophily_are_those_of_networkx(pairs, directed, labels):
    known = {node: label for node, label in enumerate(labels) if label is not None}
    graph, peer = both(
        pairs, directed, targets=[label if label is None else "abc"[label] for label in labels]
    )
    (classes,) = describe(graph)["target_details"]
    (values,) = describe(graph.replace(targets=np.array(labels, float) + 0.5))["target_details"]
    counts = {one["class"]: one["count"] for one in classes["classes"] or []}
    assert counts == Counter("abc"[label] for label in known.values())
    assert values["values"] == (summary(label + 0.5 for label in known.values()) if known else None)

    nx.set_node_attributes(peer := peer.subgraph(known), known, "y")
    alike = [known[u] == known[v] for u, v in peer.edges]
    assert classes["homophily"] == (pytest.approx(np.mean(alike)) if alike else None)
    if classes["assortativity"] is not None:
        assert classes["assortativity"] == pytest.approx(nx.attribute_assortativity_coefficient(peer, "y"))
    else:
        assert all(alike)
    if values["assortativity"] is not None:
        assert values["assortativity"] == pytest.approx(
            nx.numeric_assortativity_coefficient(peer, "y"), abs=1e-9
        )


def test_a_set_with_empty_and_disconnected_graphs():
    members = [nx.path_graph(4), nx.empty_graph(3), nx.empty_graph(0)]
    facts = describe(GraphSet.from_graphs(members, targets=[[1, None], [0, None], [1, None]]))
    assert (facts["components"], facts["empty_graphs"], facts["disconnected_graphs"]) == (4, 1, 1)
    assert facts["graph_sizes"] == summary([4, 3, 0])
    first, second = facts["target_details"]
    assert json.dumps(first["classes"]) == '[{"class": 1, "count": 2}, {"class": 0, "count": 1}]'
    assert (first["homophily"], second["labelled"]) == (None, 0)
    assert describe(nx.empty_graph(0))["degrees"] is None


def test_rejected_molecules_are_counted():
    pytest.importorskip("rdkit")
    assert describe(GraphSet.from_smiles(["CCO", "C(", "[Na+].[Cl-]"]))["rejected_molecules"] == 1


def test_the_uses_of_columns_are_those_of_a_fitted_model():
    nodes = np.arange(40)
    columns = {
        "age": np.where(nodes == 3, np.nan, nodes),
        "income": np.where(nodes == 5, 1e9, nodes % 7),
        "role": ["a", "b", None] * 10 + ["only held out"] * 10,
        "name": [f"n{node}" for node in nodes],
        "late": np.where(nodes < 30, np.nan, nodes),
    }
    graph = Graph.from_edges(
        nodes[:-1], nodes[1:], edge_columns={"bond": ["-", "=", "-"] * 13, "k": [1] * 39},
        node_columns=columns, targets=nodes % 2, split=[0] * 30 + [1] * 5 + [2] * 5,
    )  # fmt: skip
    facts, model = describe(graph), leman.NodeClassifier("gin", epochs=1).fit(graph)
    assert facts["node_column_uses"] == {
        "age": {"use": "number", "logarithmic": False, "gaps": True},
        "income": {"use": "number", "logarithmic": True, "gaps": False},
        "role": {"use": "category", "categories": 2, "gaps": True},
        "name": {"use": "left out", "reason": "names or other near-unique text"},
        "late": {"use": "left out", "reason": "empty"},
    }
    assert [use["use"] for use in facts["edge_column_uses"].values()] == ["category", "left out"]
    assert facts["encoding_notes"] == model.notes_
    widths = model.learner_.features.width, model.learner_.edge_features.width
    assert (facts["node_inputs"], facts["edge_inputs"]) == widths

    constant = describe(graph.replace(node_columns={"k": [1] * 40}))
    assert (constant["inputs_are_degrees"], constant["node_column_uses"]["k"]["use"]) == (True, "left out")


@pytest.mark.parametrize(("name", "disconnected"), [("PROTEINS", 46), ("ENZYMES", 31), ("NCI1", 580)])
def test_the_public_sets(data, name, disconnected):
    assert describe(leman.read(data / "tu" / name))["disconnected_graphs"] == disconnected


def test_the_command_loads_neither_torch_nor_numba(tmp_path):
    (tmp_path / "e.txt").write_text("1 2\n")
    (tmp_path / "n.csv").write_text("id,x,y\n1,a,b\n2,c,d\n")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "leman",
        "info",
        "e.txt",
        "--nodes=n.csv",
        "--target=y",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert imported.isdisjoint({"torch", "numba", "sklearn", "pooch"})
