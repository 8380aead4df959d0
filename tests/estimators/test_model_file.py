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
    [({"format_version": 2}, "format version 2.*upgrade"), ({"model": "new"}, "cannot open")],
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


@pytest.mark.parametrize("task", ["node", "graph"])
@pytest.mark.parametrize("model", registry.MODELS)
def test_files_of_format_1_keep_their_predictions(model, task):
    """Never write these files anew: they stand for what users have stored."""
    estimator = leman.load(STORED / f"{model}-{task}.leman")
    predict = estimator.predict_proba if estimator.classifies else estimator.predict
    expected = json.loads((STORED / "predictions.json").read_text())[f"{model}-{task}"]
    np.testing.assert_allclose(predict(stored_input(task)), expected, atol=1e-5)
