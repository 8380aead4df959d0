"""Promises about users' data that hold across readers, models and commands. Each part's own are beside it."""

import csv
import io
import json
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_allclose, assert_array_equal

import leman
from leman import Graph, GraphSet, LemanError, nn, ops, registry
from leman.cli import main
from leman.datasets import communities, motifs
from leman.errors import LimitError
from leman.estimators import estimator_for
from leman.graph.links import Links
from leman.splits import HeldOut, Split, random_links
from leman.training import links as link_training

FOR_NODES = [name for name, model in registry.MODELS.items() if "node" in model.tasks]
MODELS_AND_TASKS = [(name, task) for name, model in registry.MODELS.items() for task in model.tasks]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


def quick(model):
    return {"epochs": 2} if registry.MODELS[model].is_network else {}


# Tables

IDS = ["01", "1", "1.0", "NA", "null", "1e3", "9" * 30, "節點", "a#b", "nan", "only in the table"]
EDGES = "source,target\n" + "".join(f"{a},{b}\n" for a, b in pairwise(IDS[:-1])) + "1,edge only\n"
ROWS = [["id", "size", "kind", "label"]] + [
    [node, f"{row}.5", "pq"[row % 2], ["007", "07", ""][row % 3]] for row, node in enumerate(IDS)
]
FIT = "fit e.csv --nodes n.csv --target label --epochs 2"


def spelt(rows, sep=",", end="\n", cell="{}"):
    return "".join(sep.join(map(cell.format, row)) + end for row in rows)


@pytest.fixture
def tables(run):
    Path("e.csv").write_text(EDGES, "utf-8")
    Path("n.csv").write_text(spelt(ROWS), "utf-8")


NODE_TABLES = {
    "tabs and crlf": spelt(ROWS, "\t", "\r\n"),
    "quotes": spelt(ROWS, cell='"{}"'),
    "spaces": spelt(ROWS, cell=" {}  "),
    "blank rows": spelt(ROWS, end="\n\n,,,\n"),
    "title": "\ufeffStaff in 2024\n\n" + spelt(ROWS),
    "letter case": spelt([[name.upper() for name in ROWS[0]], *ROWS[1:]]),
    "decimal commas": spelt(ROWS, ";").replace(".5", ",5"),
    "column order": spelt([row[::-1] for row in ROWS]),
}


@pytest.mark.parametrize("text", NODE_TABLES.values(), ids=NODE_TABLES)
def test_the_spelling_of_a_node_table_changes_no_training(tables, text):
    def probabilities():
        graph = leman.read("e.csv", nodes="n.csv", target="label")
        return leman.NodeClassifier(epochs=2).fit(graph).predict_proba(graph)

    clean = probabilities()
    Path("n.csv").write_bytes(text.encode())
    assert_array_equal(probabilities(), clean)


def test_every_id_and_class_comes_out_as_typed_in_any_order_of_rows(run, tables):
    def predicted():
        _, *rows = csv.reader(io.StringIO(run("predict m e.csv --nodes n.csv")[1]))
        return {node: (label, pytest.approx(float(first), abs=1e-6)) for node, label, first, _ in rows}

    assert run(f"{FIT} -o m")[0] == run("predict m e.csv --nodes n.csv -o p.parquet")[0] == 0
    table, first = pq.read_table("p.parquet").to_pydict(), predicted()
    assert list(table) == ["id", "prediction", "probability_007", "probability_07"]
    assert table["id"] == list(first) == [*IDS, "edge only"]
    assert set(table["prediction"]) <= {"007", "07"}

    header, *lines = EDGES.splitlines()
    Path("e.csv").write_text("\n".join([header, *lines[::-1]]), "utf-8")
    Path("n.csv").write_text(spelt([ROWS[0], *ROWS[:0:-1]]), "utf-8")
    clean = zip(table["id"], table["prediction"], table["probability_007"], strict=True)
    assert predicted() == {node: (label, probability) for node, label, probability in clean}


# Graphs


@pytest.mark.parametrize(
    ("lines", "weight"),
    [("a b 2", 2), ("a b 2|a b 3", 5), ("a b 2|b a 2", 2), ("a b 1|a b 1|b a 2", 2), ("a b 2|b a 3", 5)],
)
def test_the_weights_of_an_edge_list_follow_the_rule_for_repeats(tmp_path, lines, weight):
    (path := tmp_path / "e.txt").write_text("source target weight\n" + lines.replace("|", "\n"))
    assert leman.read(path).weights.tolist() == [weight, weight]


def mlp(inputs=3, outputs=3):
    return torch.nn.Linear(inputs, outputs)


LAYERS = {
    "AGNNConv": nn.AGNNConv,
    "AggregateCombine": lambda: nn.AggregateCombine(mlp()),
    "ChebConv": lambda: nn.ChebConv(3, 3, 2),
    "GATConv": lambda: nn.GATConv(3, 3),
    "GATv2Conv": lambda: nn.GATv2Conv(3, 3),
    "GCNConv": lambda: nn.GCNConv(3, 3),
    "GINConv": lambda: nn.GINConv(mlp()),
    "GINEConv": lambda: nn.GINEConv(mlp()),
    "GraLSPConv": lambda: nn.GraLSPConv(3, 3),
    "GraphSNNConv": lambda: nn.GraphSNNConv(mlp()),
    "MPNNConv": nn.MPNNConv,
    "NNConv": lambda: nn.NNConv(3, 3, mlp(3, 9)),
    "SAGEConv": lambda: nn.SAGEConv(3, 3),
    "SpectralConv": lambda: nn.SpectralConv(3, 3),
}
# Walks and eigenvectors are those of the undirected graph.
WITH_DIRECTION = [name for name in LAYERS if name not in ("GraLSPConv", "SpectralConv")]


def apply(layer, x, pairs):
    attributes = [torch.ones(len(pairs), 3)] if isinstance(layer, nn.GINEConv | nn.NNConv) else []
    return layer(x, torch.tensor(pairs, dtype=torch.int64).reshape(-1, 2).T, *attributes)


def test_every_layer_is_listed_here():
    assert {name for name in nn.__all__ if name.endswith("Conv")} <= LAYERS.keys()


@pytest.mark.parametrize("name", WITH_DIRECTION)
def test_a_layer_hears_from_in_neighbours(name):
    x = torch.rand(4, 3, requires_grad=True)
    apply(LAYERS[name](), x, [(0, 1), (1, 2), (2, 3), (3, 0)])[1].square().sum().backward()
    assert x.grad.any(1)[[0, 2]].tolist() == [True, False]


@pytest.mark.parametrize("name", ["AGNNConv", "GATConv", "GATv2Conv", "GCNConv"])
def test_a_layer_that_adds_self_loops_doubles_none(name):
    layer, x, pairs = LAYERS[name](), torch.rand(3, 3), [(0, 1), (1, 0), (2, 1)]
    torch.testing.assert_close(apply(layer, x, [*pairs, (1, 1)]), apply(layer, x, pairs))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("nodes", [0, 1, 3])
def test_a_layer_takes_nodes_without_edges_or_none(name, nodes):
    output = apply(LAYERS[name](), torch.rand(nodes, 3), [])
    assert (len(output), output.isfinite().all()) == (nodes, True)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_refuses_an_index_out_of_range(name):
    for pair in (0, 3), (3, 0), (-1, 0), (0, 2**32):
        with pytest.raises(IndexError):
            apply(LAYERS[name](), torch.rand(3, 3), [(1, 2), pair])


@pytest.mark.parametrize("index", [-1, 2, 2**32])
def test_pools_and_operators_refuse_an_index_out_of_range(index):
    x, batch = torch.rand(2, 3), torch.tensor([0, index])
    pair = ops.Adjacency.from_edge_index(torch.tensor([[0], [1]]), 2)
    for call in (
        lambda: nn.global_add_pool(x, batch, 2),
        lambda: nn.global_max_pool(x, batch, 2),
        lambda: nn.Set2Set(3, 1)(x, batch, dim_size=2),
        lambda: ops.segment(x, batch, "mean", 2),
        lambda: ops.as_adjacency(torch.stack([batch, batch]), 2),
        lambda: ops.receptive_field([pair], batch, 1),
    ):
        with pytest.raises(IndexError):
            call()


@pytest.mark.parametrize(
    "command", ["info", "hash", "dedupe", "kernel", "embed --dimensions 8 -o v.csv", "distinguish g.g6"]
)
def test_commands_keep_the_rows_of_empty_graphs_and_single_nodes(run, command):
    Path("g.g6").write_text("Bw\n@\nB?\n?\n")  # a triangle, one node, three isolated ones and none
    status, out, err = run(f"{command} g.g6 --json")
    assert status == 0, err
    result = json.loads(out)
    assert result.get("graphs", result.get("pairs")) == 4


@pytest.mark.parametrize(("model", "task"), MODELS_AND_TASKS)
def test_every_model_uses_weights_or_says_so_and_takes_negative_ones_or_says_why_not(model, task):
    rng, rings = np.random.default_rng(0), np.arange(24).reshape(6, 4)
    x, y, weights = rng.normal(size=(24, 3)), rng.normal(size=24 if task == "node" else 6), rng.random(24)

    def data(weights):
        graph = Graph.from_edges(rings.ravel(), np.roll(rings, 1, 1).ravel(), weights=weights, features=x)
        return graph if task == "node" else GraphSet(graph, np.arange(0, 25, 4))

    def fitted(weights):
        estimator = estimator_for(task, False)(model, **quick(model)).fit(data(weights), y)
        return estimator.ignored_, estimator.predict(data(weights))

    (ignored, first), (_, second) = fitted(weights), fitted(weights[::-1])
    assert ("edge weights" in ignored) == np.array_equal(first, second)
    try:
        outcome = np.isfinite(fitted(weights - 0.5)[1]).all()
    except LemanError as error:
        outcome = "has the weight -" in str(error)
    assert outcome


@pytest.mark.parametrize("weight", [np.nan, np.inf, -np.inf])
def test_a_weight_that_is_not_finite_is_refused_from_every_source(tmp_path, weight):
    (path := tmp_path / "e.csv").write_text(f"source,target,weight\na,b,1\nb,c,{weight}\n")
    peer = nx.Graph([(0, 1, {"weight": weight})])
    for call in (
        lambda: leman.read(path),
        lambda: Graph.from_edges([(0, 1)], weights=[weight]),
        lambda: Graph.from_networkx(peer),
        lambda: GraphSet.from_graphs([peer]),
        lambda: Graph.from_scipy(scipy.sparse.csr_array([[0, weight], [0, 0]])),
    ):
        with pytest.raises(LemanError, match="weight"):
            call()


@pytest.mark.parametrize("name", ["ChebConv", "GCNConv", "SpectralConv"])
@pytest.mark.parametrize("weight", [np.nan, np.inf, -3.0])
def test_a_layer_refuses_a_weight_that_it_cannot_normalise(name, weight):
    with pytest.raises(LemanError):
        LAYERS[name]()(torch.rand(2, 3), torch.tensor([[0, 1], [1, 0]]), torch.tensor([weight] * 2))


# Held-out data


@pytest.mark.parametrize(("model", "task"), MODELS_AND_TASKS)
def test_held_out_values_reach_no_models_loss_or_encoding(model, task):
    data = communities(40) if task == "node" else motifs(40)
    split = Split(*np.split(np.arange(40), [20, 30]))

    def fitted(changed):
        y = np.random.default_rng(0).normal(size=40)
        y[changed] += 1000
        return estimator_for(task, False)(model, **quick(model)).fit(data, y, split=split)

    plain, other_test, other_validation = map(fitted, ([], split.test, split.validation))
    assert_array_equal(other_test.predict(data), plain.predict(data))
    assert other_validation.learner_.targets.to_dict() == plain.learner_.targets.to_dict()
    if quick(model):
        assert [epoch.loss for epoch in other_validation.history_] == [epoch.loss for epoch in plain.history_]


def test_copies_are_parted_only_by_the_users_split():
    paths = GraphSet.from_graphs([nx.path_graph(size) for size in [*range(2, 32)] * 3], [0, 1] * 45)
    model = leman.GraphClassifier("mlp", epochs=1)
    train, validation, _ = model.fit(paths).split_
    assert len(validation)
    assert set(paths.sizes[train]).isdisjoint(paths.sizes[validation])
    given = Split(*np.split(np.arange(90), 3))
    assert_array_equal(model.fit(paths, split=given).split_, given)


@pytest.mark.parametrize("model", ["gralsp", "graphsnn", "ngnn"])
def test_held_out_links_reach_no_walk_and_no_structural_feature(model):
    graph = communities(60).replace(features=None, node_columns={})
    split = random_links(graph, fractions=(0.7, 0.1, 0.2))
    seen = split.training_graph(graph)
    # The same training edges, and other links held out.
    swapped = split._replace(**{name: HeldOut(*part[::-1]) for name, part in split._asdict().items()})
    pairs = [np.c_[seen.indices, seen.destinations], swapped.validation.links, swapped.test.links]
    other = Graph.from_edges(np.concatenate(pairs), num_nodes=60)
    first, second = (
        [epoch.loss for epoch in leman.LinkPredictor(model, epochs=3).fit(data, split=parts).history_]
        for data, parts in ((graph, split), (other, swapped))
    )
    assert_allclose(first, second, rtol=0)


def test_negatives_for_training_avoid_only_the_training_edges(monkeypatch):
    graph, drawn, draw = (
        Graph.from_networkx(nx.gnm_random_graph(15, 50, seed=0)),
        [],
        link_training._unlinked_like,
    )
    monkeypatch.setattr(link_training, "_unlinked_like", lambda *a: drawn.append(draw(*a)) or drawn[-1])
    split = random_links(graph, fractions=(0.6, 0.2, 0.2))
    leman.LinkPredictor(epochs=10).fit(graph, split=split)
    negatives = np.concatenate(drawn)
    assert (Links(split.training_graph(graph)).find(negatives) < 0).all()
    assert (Links(graph).find(negatives) >= 0).any()


# Limits


def test_the_size_that_a_feature_file_claims_is_checked_first(run, tables, monkeypatch):
    monkeypatch.setenv("LEMAN_MEMORY_LIMIT", "0.01")
    one = {"format": "coo", "data": [1.0], "row": [0], "col": [0]}
    np.savez("tall.npz", shape=[10**7, 2], **one)
    np.savez("wide.npz", shape=[len(IDS), 10**6], **one)
    Path("wide.json").write_text(json.dumps({node: [row * 10**5] for row, node in enumerate(IDS)}))
    with Path("dense.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 2)}
        )
    for name in "tall.npz", "wide.npz", "wide.json":
        status, _, err = run(f"{FIT} --features {name}")
        assert (status, "would need" in err) == (2, True), name
    assert "dense.npy: cannot be read" in run(f"{FIT} --features dense.npy")[2]


def test_a_vast_width_of_features_is_refused_in_python_too():
    features = scipy.sparse.csr_array(([1.0], [0], [0, 1, 1]), shape=(2, 2**40))
    with pytest.raises(LimitError, match="1,099,511,627,776 features"):
        leman.NodeClassifier().fit(Graph.from_edges([(0, 1)], features=features), [0, 1])


@pytest.mark.parametrize("moment", ["leman.training.learner.train", "pathlib.Path.write_bytes"])
def test_an_interrupted_fit_leaves_the_earlier_model_and_nothing_else(run, tables, monkeypatch, moment):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    Path("m").write_text("earlier")
    monkeypatch.setattr(moment, interrupt)
    assert (run(f"{FIT} -o m")[0], Path("m").read_text()) == (130, "earlier")
    assert sorted(path.name for path in Path().iterdir()) == ["e.csv", "m", "n.csv"]


@pytest.mark.parametrize(
    "command",
    [
        "fit none -o", "predict none none -o", "predict none none --attention", "embed none -o",
        "embed none -o v.csv --save", "hash none -o", "dedupe none -o", "kernel none -o",
    ],
)  # fmt: skip
def test_every_command_checks_its_output_before_it_reads(run, command):
    assert run(f"{command} missing/out.csv")[2].startswith("error: cannot write missing")
