import csv
import io
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

import leman
from leman.datasets import communities, motifs

FIT = "fit", "edges.csv", "--nodes", "nodes.csv", "--target", "label", "--epochs", "40"
PREDICT = "predict", "m.leman", "edges.csv", "--nodes", "nodes.csv"
CLASSES = ["01", "Zürich", "NA", "=SUM(A1)"]


def write(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(autouse=True)
def graph(tmp_path, monkeypatch):
    """Two tables in the working folder. Every third node is unlabelled."""
    monkeypatch.chdir(tmp_path)
    graph = communities(300)
    pairs = zip(graph.indices, graph.destinations, strict=True)
    write(
        "edges.csv",
        [("source", "target", "calls"), *((f"{u:04}", f"{v:04}", 1 + u * v % 3) for u, v in pairs)],
    )
    rows = [
        [
            f"{i:04}",
            CLASSES[t] if i % 3 else "",
            t + 0.25 if i % 3 else "",
            ["7", "07", "x", "y", "z"][i % 5],
            *x,
        ]
        for i, (t, x) in enumerate(zip(graph.targets, graph.features, strict=True))
    ]
    write("nodes.csv", [["id", "label", "value", "zone", *"abcdefghijklmnop"], *reversed(rows)])
    return graph


def test_fit_then_predict_under_the_users_ids_and_classes(run, graph):
    status, out, _ = run(*FIT, "--ignore", "value", "-o", "m.leman", "--json")
    result = json.loads(out)
    assert (status, result["task"], result["model"], result["metric"]) == (0, "node", "gcn", "accuracy")
    assert min(result["validation"], result["test"]) > 0.8 > result["baseline"] + 0.4
    assert leman.load("m.leman").scores_["test"] == result["test"]

    assert run(*PREDICT, "-o", "p.parquet", "--json")[1] == '{"rows": 300}\n'
    table = pyarrow.parquet.read_table("p.parquet").to_pydict()
    assert list(table) == ["id", "prediction", *(f"probability_{name}" for name in sorted(CLASSES))]
    assert table["id"] == [f"{i:04}" for i in reversed(range(300))]
    assert np.mean(np.array(table["prediction"][::-1]) == np.array(CLASSES)[graph.targets]) > 0.9
    printed = list(csv.DictReader(io.StringIO(run(*PREDICT)[1])))
    assert [row["prediction"].lstrip("'") for row in printed] == table["prediction"]


def test_a_new_graph_is_read_as_the_first_was(run):
    run(*FIT, "--ignore", "value", "--directed", "--weight-column", "calls", "-o", "m.leman")
    write("edges.csv", [("calls", "source", "target"), (5, "u", "v"), (1, "v", "w")])
    rows = [[name, "07", "inf", *range(16)] for name in "wvu"]
    write("nodes.csv", [["ID", "Zone", "unused", *"ponmlkjihgfedcba"], *rows])
    columns = {"zone": ["07"] * 3} | {name: [float(15 - i)] * 3 for i, name in enumerate("abcdefghijklmnop")}
    same = leman.Graph.from_edges([(2, 1), (1, 0)], directed=True, weights=[5, 1], node_columns=columns)
    rows = list(csv.reader(io.StringIO(run(*PREDICT)[1])))[1:]
    np.testing.assert_allclose(
        np.array(rows)[:, 2:].astype(float), leman.load("m.leman").predict_proba(same), atol=1e-6
    )

    write("nodes.csv", [["id", "zone"], *([name, "x"] for name in "uvw")])
    status, _, err = run(*PREDICT, "-o", "p.csv")
    assert (status, Path("p.csv").exists()) == (2, False)
    assert "nodes.csv" in err
    assert "'a'" in err


def test_numeric_classes_come_back_as_typed_and_a_header_is_remembered(run):
    write("edges.csv", [("payer", "payee"), *zip("abcdefghi", "bcdefghij", strict=True)])
    write("nodes.csv", [("id", "label"), *zip("abcdefghij", ["2.50", "1.0"] * 5, strict=True)])
    run(*FIT, "--header", "--metric", "accuracy", "-o", "m.leman")
    header, *rows = run(*PREDICT)[1].splitlines()
    assert (header, len(rows)) == ("id,prediction,probability_1.0,probability_2.50", 10)


def test_the_summary_of_a_regression(run):
    options = "--target", "value", "--ignore", "label", "--weight-column", "calls", "--runs", "2"
    out = run(*FIT[:4], *options, "--model", "sage", "--set", "aggr=max", "--set", "epochs=30")[1]
    rows = dict(line.split(maxsplit=1) for line in out.splitlines())
    assert (rows["model"], rows["metric"], rows["ignored"]) == (
        "sage, node regression",
        "rmse",
        "edge weights",
    )
    assert float(rows["test"].split(" ± ")[0]) < float(rows["baseline"].removesuffix(" (mean)"))


def test_a_note_is_said_once_for_all_runs(run):
    err = run(*FIT, "--weight-column", "calls", "--model", "mlp", "--runs", "3")[2]
    assert err.count("note: mlp ignores the edge weights") == 1


def test_a_set_of_graphs_on_given_folds(run):
    graphs = motifs(150)
    Path("T").mkdir()
    files = {
        "A": np.stack([graphs.graph.indices, graphs.graph.destinations], 1) + 1,
        "graph_indicator": np.repeat(np.arange(1, 151), graphs.sizes),
        "graph_labels": 2 * graphs.targets - 1,
        "node_labels": graphs.graph.node_columns["element"].codes,
    }
    for name, array in files.items():
        np.savetxt(f"T/T_{name}.txt", array, "%d", ", ")
    parts = [part.tolist() for part in np.split(np.arange(150), 3)]
    folds = [
        {"test": a, "model_selection": [{"train": b, "validation": parts[2]}]}
        for a, b in (parts[:2], parts[1::-1])
    ]
    Path("folds.json").write_text(json.dumps(folds))
    result = json.loads(
        run("fit", "T", "--splits", "folds.json", "--epochs", "3", "-o", "m.leman", "--json")[1]
    )
    assert (result["task"], result["model"], len(result["runs"])) == ("graph", "gin", 2)
    header, first, *others = run("predict", "m.leman", "T")[1].splitlines()
    assert (header, first[:2], len(others)) == ("id,prediction,probability_-1,probability_1", "1,", 149)
    assert "predicts for graphs, but edges.csv holds one graph" in run("predict", "m.leman", "edges.csv")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (FIT[:4], "no targets"),
        ((*FIT, "--model", "x"), "no model 'x'"),
        ((*FIT, "--set", "hidden"), "NAME=VALUE"),
        ((*FIT, "--set", "hidden=wide"), "hidden must be"),
        ((*FIT, "--set", "hidden=100000000000"), "does not fit in memory"),
        ((*FIT, "--set", "self=1"), "not a setting"),
        ((*FIT, "--set", "seed=1"), "not a setting"),
        ((*FIT, "--set", "validation_fraction=x"), "not a setting"),
        ((*FIT, "--set", "epochs=3"), "epochs is given twice"),
        ((*FIT, "--metric", "rmse"), "nodes.csv: id 0299: a regression target must hold"),
        ((*FIT, "--metric", "bleu"), "no metric 'bleu'"),
        ((*FIT, "--task", "graph"), "holds one graph"),
        ((*FIT, "--splits", "none.json"), "none.json"),
        ((*FIT, "--splits", "s.json", "--split", "random"), "only one of"),
        (("predict", "edges.csv", "edges.csv"), "not a Leman model file"),
        (("predict", "none.leman", "edges.csv"), "cannot read none.leman"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_the_old_output(run, arguments, message):
    Path("old.csv").write_text("earlier")
    status, out, err = run(*arguments, "-o", "old.csv")
    assert (status, out, Path("old.csv").read_text()) == (2, "", "earlier")
    assert message in err.splitlines()[-1]
    assert sorted(path.name for path in Path().iterdir()) == ["edges.csv", "nodes.csv", "old.csv"]


@pytest.mark.parametrize("output", ["missing/m.leman", "nodes.csv"])
def test_a_bad_output_path_is_found_first(run, output):
    assert run(*FIT, "--model", "x", "-o", output)[2].startswith(f"error: cannot write {output}")
