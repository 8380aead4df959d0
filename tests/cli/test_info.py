import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import leman
from leman.cli.options import DataOptions, reads_data
from leman.cli.output import print_json


@pytest.fixture
def edge_list(tmp_path):
    path = tmp_path / "e.txt"
    path.write_text("1 2\n1 2\n2 3\n4 4\n")
    return path


def test_results_go_to_stdout_and_notes_to_stderr(run, edge_list):
    status, out, err = run("info", edge_list, "--json", "--directed")
    counts = {"graphs": 1, "nodes": 4, "edges": 2, "self_loops": 1, "duplicate_edges": 1, "isolated_nodes": 1}
    assert status == 0
    assert json.loads(out).items() >= (counts | {"directed": True, "weighted": False}).items()
    assert err == f"note: {edge_list}: merged 1 repeated edge\n"
    assert "directed         no\n" in run("info", edge_list)[1]


def test_the_report_has_targets_columns_and_what_was_merged(run, edge_list, tmp_path):
    (table := tmp_path / "n.csv").write_text(
        "id,age,role,y,z\n1,30,x,a,1.5\n2,,y,a,2\n3,50,x,b,4\n4,20,x,,\n"
    )
    arguments = "info", edge_list, "--nodes", table, "--target"
    rows = [" ".join(line.split()) for line in run(*arguments, "y", "--ignore", "z")[1].splitlines()]
    assert rows[9:] == [
        "degrees 0 to 2, median 1, mean 1",
        "components 2; the largest has 3 (75.0%) of the nodes",
        "",
        "target y: 2 classes, on 3 of 4 nodes",
        "classes a: 2 (66.7%), b: 1 (33.3%)",
        "homophily neighbours tend to differ: 50% of edges stay within a class, 62% by chance",
        "",
        "node inputs 4",
        "numbers age",
        "categories role (2)",
        "gaps flagged age",
        "",
        f"in reading {edge_list}: merged 1 repeated edge",
    ]
    assert "1.5 to 4, median 2, mean 2.5" in run(*arguments, "z")[1]
    assert json.loads(run("info", edge_list, "--json")[1])["reading_notes"] == [
        rows[-1][len("in reading ") :]
    ]


def test_a_mistake_is_one_plain_line(run, tmp_path):
    path = tmp_path / f"[bold]{'long ' * 30}.csv"
    assert run("info", path) == (2, "", f"error: {path}: no such file.\n")


def test_ctrl_c_is_quiet(run, edge_list, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(DataOptions, "read", interrupt)
    assert run("info", edge_list) == (130, "", "")


def test_a_closed_pipe_is_quiet(edge_list):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "leman", "info", edge_list]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert all(line.startswith("note:") for line in result.stderr.splitlines())


def test_version(run):
    assert run("--version") == (0, f"leman {leman.__version__}\n", "")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "leman", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "pyarrow", "torch", "numba"})


def test_data_options_keep_their_place_among_the_arguments():
    app, calls = typer.Typer(), []

    @app.command()
    @reads_data
    def command(model: Path, data: DataOptions, top: int = 1):
        calls.append((model, data, top))

    app(["m", "d", "--target", "a", "--target", "b", "--nodes", "n", "--top", "3"], standalone_mode=False)
    assert calls == [(Path("m"), DataOptions(Path("d"), nodes=Path("n"), target=["a", "b"]), 3)]
    assert calls[0][1].paths == [Path("d"), Path("n")]


def test_json_is_strict(capsys):
    print_json({"a": [float("nan"), 1.5], "b": {"c": float("inf")}})
    assert capsys.readouterr().out == '{"a": [null, 1.5], "b": {"c": null}}\n'


FACEBOOK = "networks/facebook-page-page/facebook"
PUBLISHED = {
    "tu/MUTAG": {"graphs": 188, "nodes": 3371, "edges": 3721},
    "tu/PTC_MR": {"graphs": 344, "nodes": 4915, "edges": 5054},
    "tu/PROTEINS": {"graphs": 1113, "nodes": 43471, "edges": 81044, "isolated_nodes": 5, "features": 1},
    "tu/NCI1": {"graphs": 4110, "nodes": 122747, "edges": 132753, "isolated_nodes": 428},
    "tu/ENZYMES": {"graphs": 600, "nodes": 19580, "edges": 37282, "isolated_nodes": 106, "features": 18},
    "tu/IMDB-BINARY": {"graphs": 1000, "nodes": 19773, "edges": 96531, "duplicate_edges": 193062},
    "cora-csv/edges.csv --nodes cora-csv/nodes.csv.gz --target label --split-column split": {
        "nodes": 2708,
        "edges": 5278,
        "numeric_columns": [f"w{word}" for word in range(1433)],
        "split": {"train": 140, "validation": 500, "test": 1000, "unused": 1068},
    },
    **{
        f"airports/{region}-airports.edgelist --nodes airports/labels-{region}-airports.txt --target label": {
            "nodes": nodes,
            "labelled": nodes,
            "edges": edges,
            "self_loops": loops,
        }
        for region, nodes, edges, loops in [
            ("brazil", 131, 1003, 71),
            ("europe", 399, 5993, 2),
            ("usa", 1190, 13599, 0),
        ]
    },
    "networks/gnutella31/p2p-Gnutella31.txt --directed": {
        "nodes": 62586,
        "edges": 147892,
        "duplicate_edges": 0,
    },
    f"{FACEBOOK}_edges.csv --nodes {FACEBOOK}_target.csv --features {FACEBOOK}.json": {
        "nodes": 22470,
        "edges": 170823,
        "self_loops": 179,
        "features": 4714,
    },
}


@pytest.mark.parametrize("arguments", PUBLISHED, ids=lambda arguments: arguments.split()[0])
def test_counts_of_the_public_sets(run, data, monkeypatch, arguments):
    monkeypatch.chdir(data)
    _, out, err = run("info", *arguments.split(), "--json")
    facts = json.loads(out)
    assert {key: facts[key] for key in PUBLISHED[arguments]} == PUBLISHED[arguments]
    assert "warning" not in err
