import io
import json

import numpy as np
import pandas as pd
import pytest

import leman
from leman.datasets import communities


@pytest.fixture
def files(tmp_path):
    graph = communities(200)
    ids = np.array([f"{node:04}" for node in range(200)])
    pd.DataFrame({"source": ids[graph.indices], "target": ids[graph.destinations]}).to_csv(
        tmp_path / "edges.csv", index=False
    )
    nodes = pd.DataFrame({"id": ids, "size": graph.features[:, 0], "label": graph.targets})[::-1]
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    return tmp_path / "edges.csv", "--nodes", tmp_path / "nodes.csv"


def test_vectors_come_under_the_users_ids_and_the_target_does_not_reach_them(run, files, tmp_path):
    status, out, _ = run("embed", *files, "--target", "label", "--json", "-o", tmp_path / "v.csv")
    result = json.loads(out)
    assert (status, result["nodes"], result["dimensions"]) == (0, 200, 128)
    assert min(result["micro_f1"], result["macro_f1"]) > 0.9
    written = pd.read_csv(tmp_path / "v.csv", dtype={"id": str})
    assert written["id"].tolist() == [f"{node:04}" for node in range(200)][::-1]
    printed = pd.read_csv(io.StringIO(run("embed", *files, "--ignore", "label")[1]), dtype={"id": str})
    pd.testing.assert_frame_equal(printed, written)
    expected = leman.GraLSP().fit_transform(leman.read(files[0], nodes=files[2], target="label"))
    np.testing.assert_array_equal(written.iloc[:, 1:].to_numpy(np.float32), expected)


@pytest.mark.parametrize("preset", [[], ["--preset", "paper", "--set", "steps=2"]])
def test_a_saved_model_embeds_a_new_node(run, files, tmp_path, preset):
    model, first, second = (tmp_path / name for name in ("m.leman", "first.npy", "second.parquet"))
    assert run("embed", *files, "--ignore", "label", *preset, "--save", model, "-o", first)[0] == 0
    with files[0].open("a") as edges:
        edges.write("new,0003\n")
    assert run("embed", *files, "--load", model, "-o", second)[0] == 0
    vectors = pd.read_parquet(second).set_index("id")
    assert vectors.index[-1] == "new"
    assert np.median(np.abs(vectors.to_numpy()[:200] - np.load(first))) < 0.01

    for arguments, message in [
        (["embed", files[0], "--load", model], "'size'"),
        (["embed", *files, "--load", model, "--dimensions", 3], "do not apply"),
        (["embed", *files, "--load", model, "--ignore", "size"], "fitted with 'size' as a feature"),
        (["predict", model, *files], "leman embed"),
    ]:
        status, _, err = run(*arguments)
        assert status == 2
        assert message in err


def test_mistakes_exit_with_2_before_any_output(run, files, tmp_path):
    run("fit", *files, "--target", "label", "--epochs", 1, "-o", tmp_path / "gcn.leman")
    for arguments, message in [
        (["--set", "walk_length=40"], "would need"),
        (["--load", tmp_path / "gcn.leman"], "leman predict"),
        (["-o", files[0]], "input"),
        (["-o", tmp_path / "v.csv", "--save", tmp_path / "v.csv"], "its own file"),
        (["--save", tmp_path / "missing" / "m.leman"], "missing"),
    ]:
        status, out, err = run("embed", *files, *arguments)
        assert (status, out) == (2, "")
        assert message in err


def test_cora_is_scored_on_its_own_labels(run, data):
    assert json.loads(run("embed", data / "planetoid" / "cora", "--json")[1])["micro_f1"] > 0.83


def test_a_set_gets_a_vector_for_each_graph(run, data, tmp_path):
    result = json.loads(run("embed", data / "tu" / "MUTAG", "--json", "-o", tmp_path / "v.npy")[1])
    assert (result["graphs"], result["nodes"], np.load(tmp_path / "v.npy").shape) == (188, 3371, (188, 128))
    assert result["micro_f1"] > 0.8
