import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import leman
from leman import LemanError, registry
from leman.datasets import communities
from leman.estimators import model_file

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.leman"
    leman.NodeClassifier("sage", hidden=np.int64(4), epochs=2).fit(communities(100)).save(path)
    return path


def test_it_is_safetensors_with_a_json_header(saved):
    with safetensors.safe_open(saved, "numpy") as file:
        header = json.loads(file.metadata()["leman"])
    assert (header["format_version"], header["model"], header["settings"]["hidden"]) == (1, "sage", 4)
    assert header["targets"]["classes"] == [[0, 1, 2, 3]]
    model = leman.load(saved)
    assert (type(model), model.scores_) == (leman.NodeClassifier, header["scores"])


def test_saving_a_loaded_model_gives_the_same_bytes(saved, tmp_path):
    leman.load(saved).save(tmp_path / "again.leman")
    assert (tmp_path / "again.leman").read_bytes() == saved.read_bytes()


@given(where=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_any_damage_is_noticed(saved, where, cut):
    content = bytearray(saved.read_bytes())
    position = int(where * len(content))
    content[position:] = b"" if cut else bytes([content[position] ^ 1]) + content[position + 1 :]
    (damaged := saved.with_name("damaged.leman")).write_bytes(content)
    with pytest.raises(LemanError, match=r"damaged\.leman"):
        leman.load(damaged)


@pytest.mark.parametrize("content", [b"", pickle.dumps({}), safetensors.numpy.save({"weight": np.ones(2)})])
def test_a_foreign_file_is_refused(content, tmp_path):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(LemanError, match="not a Leman model file"):
        leman.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "format version 99.*upgrade"), ({"model": "new"}, "cannot open")],
)
def test_a_newer_file_is_refused(saved, tmp_path, change, message):
    header, arrays = model_file.read(saved)
    model_file.write(tmp_path / "m", header | change, arrays)
    with pytest.raises(LemanError, match=message):
        leman.load(tmp_path / "m")


def stored_input(task):
    """What the stored models were fitted on. It is written out, so that no generator can alter it."""
    columns = {"size": [0.5, 2, np.nan, 7, 1, 3], "kind": ["a", "b", "a", None, "b", "b"]}
    edges = [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5)]
    graph = leman.Graph.from_edges(edges, directed=True, weights=[1, 2, 3, 4, 5], node_columns=columns)
    return graph if task == "node" else leman.GraphSet(graph, np.array([0, 3, 6]))


def labelled_input():
    """Every kind of label, since stored colours mean nothing if any step towards them changes."""
    graph = leman.Graph.from_edges(
        [(0, 1), (1, 2), (3, 4), (4, 5)],
        node_columns={"ring": [0, 1, 1, 0, np.nan, 1]},
        edge_columns={"bond": ["-", "=", "-", "-"]},
        features=np.array([[1, 0, 0.5], [0, 1, 1.5], [0, 1, 2]] * 2),
    )
    return leman.GraphSet(graph, np.array([0, 3, 6]))


EXPECTED = json.loads((STORED / "predictions.json").read_text())


def test_every_model_has_a_stored_file():
    needed = {f"{model.name}-{task}" for model in registry.MODELS.values() for task in model.tasks}
    assert needed <= EXPECTED.keys() == {path.stem for path in STORED.glob("*.leman")}


@pytest.mark.parametrize("name", EXPECTED)
def test_stored_files_keep_their_predictions(name):
    """Never write these files anew: they stand for what users have stored."""
    estimator = leman.load(STORED / f"{name}.leman")
    predict = estimator.predict_proba if estimator.classifies else estimator.predict
    data = labelled_input() if name.endswith("-labels") else stored_input(estimator.task)
    np.testing.assert_allclose(predict(data), EXPECTED[name], atol=1e-5)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("wl")])
def test_a_wl_file_holds_colours_and_weights_and_saves_again(name, tmp_path):
    header, arrays = model_file.read(STORED / f"{name}.leman")
    assert sorted(arrays) == ["bounds", "colors", "intercepts", "slopes", "weights"]
    leman.load(STORED / f"{name}.leman").save(tmp_path / "again.leman")
    again, _ = model_file.read(tmp_path / "again.leman")
    assert again | {"leman_version": ""} == header | {"leman_version": ""}
