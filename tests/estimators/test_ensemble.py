import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import accuracy_score

import leman
from leman import LemanError, registry
from leman.cli import main
from leman.datasets import communities, motifs
from leman.estimators import model_file
from leman.learning.ensemble import member_seeds
from tests.estimators.test_model_file import stored_input

STORED = Path(__file__).with_name("stored") / "ensembles"
SMALL = {"epochs": 3, "hidden": 8}


@pytest.fixture(scope="module")
def graph():
    return communities(120)


def alone(ensemble, data):
    """The members, each fitted by itself."""
    seeds = [member["seed"] for member in ensemble.scores_["members"]]
    return [clone(ensemble).set_params(ensemble=1, seed=s).fit(data, split=ensemble.split_) for s in seeds]


def test_classes_get_the_mean_of_single_models_and_the_spread_of_the_likeliest(graph):
    ensemble = leman.NodeClassifier(ensemble=3, seed=7, **SMALL).fit(graph)
    members = alone(ensemble, graph)
    each = np.stack([member.predict_proba(graph) for member in members])
    assert members[0].seed == 7
    assert_allclose(ensemble.predict_proba(graph), each.mean(0), atol=1e-6)
    assert_array_equal(predicted := ensemble.predict(graph), each.mean(0).argmax(1))
    spread = each.std(0, ddof=1)[np.arange(120), predicted]
    assert spread.min() > 0
    assert_allclose(ensemble.predict_spread(graph), spread, atol=1e-6)
    rows = ensemble.split_.validation
    assert ensemble.scores_["validation"] == accuracy_score(graph.targets[rows], predicted[rows])
    assert ensemble.history_ == [member.history_ for member in members]


def test_each_of_several_values_has_its_spread_beside_it():
    graphs = motifs()[:30]
    graphs = graphs.replace(targets=np.c_[graphs.sizes * 1e3, np.arange(30) / 7], target_names=("a", "b"))
    ensemble = leman.GraphRegressor(ensemble=2, **SMALL).fit(graphs)
    each = np.stack([member.predict(graphs) for member in alone(ensemble, graphs)])
    table = ensemble.predict_table(graphs)
    assert list(table) == ["id", "prediction_a", "spread_a", "prediction_b", "spread_b"]
    assert_allclose(np.c_[table["prediction_a"], table["prediction_b"]], each.mean(0))
    assert_allclose(np.c_[table["spread_a"], table["spread_b"]], each.std(0, ddof=1))
    assert_array_equal(ensemble.predict_spread(graphs)[:, 1], table["spread_b"])


def test_test_targets_change_no_member(graph):
    split = leman.splits.random(graph)
    changed = graph.targets.copy()
    changed[split.test] = 9
    models = [leman.NodeClassifier(ensemble=2, **SMALL).fit(graph, y, split=split) for y in (None, changed)]
    assert_array_equal(*(model.predict_proba(graph) for model in models))


def test_neighbouring_seeds_share_no_member_and_a_larger_ensemble_extends_a_smaller():
    assert len({member for seed in range(20) for member in member_seeds(seed, 10)}) == 200
    assert member_seeds(2**63 - 1, 5)[:3] == member_seeds(2**63 - 1, 3)


def test_one_file_holds_all_members_in_a_format_that_older_releases_refuse(graph, tmp_path, monkeypatch):
    model = leman.NodeClassifier(ensemble=11, validation_fraction=0, epochs=1, hidden=4).fit(graph)
    model.save(path := tmp_path / "m.leman")
    loaded = leman.load(path)
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict_spread(graph), model.predict_spread(graph))
    loaded.save(tmp_path / "again.leman")
    assert (tmp_path / "again.leman").read_bytes() == path.read_bytes()

    leman.NodeClassifier(**SMALL).fit(graph).save(tmp_path / "single.leman")
    monkeypatch.setattr(model_file, "FORMAT_VERSION", 2)
    assert "ensemble" not in model_file.read(tmp_path / "single.leman")[0]["parameters"]
    with pytest.raises(LemanError, match=r"format version 3.*upgrade"):
        leman.load(path)


def test_a_registered_model(graph, tmp_path, monkeypatch):
    class Own(torch.nn.Module):
        def __init__(self, num_features, num_classes):
            super().__init__()
            self.conv = leman.nn.SAGEConv(num_features, num_classes)

        def forward(self, x, edge_index):
            return self.conv(x, edge_index)

    monkeypatch.setattr(registry, "REGISTERED", {})
    leman.register_model("own", Own)
    model = leman.NodeClassifier("own", ensemble=2, epochs=2).fit(graph)
    model.save(tmp_path / "m")
    assert model.predict_spread(graph).all()
    assert_array_equal(leman.load(tmp_path / "m").predict_proba(graph), model.predict_proba(graph))
    registry.REGISTERED.clear()
    with pytest.raises(LemanError, match="register_model"):
        leman.load(tmp_path / "m")


def test_attention_is_the_members_mean(graph):
    ensemble = leman.NodeClassifier("agnn", ensemble=2, **SMALL).fit(graph)
    table = ensemble.attention_table(graph)
    assert list(table) == ["source", "target", "attention"]
    each = [member.attention_table(graph)["attention"] for member in alone(ensemble, graph)]
    assert_allclose(table["attention"], np.mean(each, axis=0), atol=1e-6)


def test_what_cannot_work_is_refused(graph):
    for size in 0, 2.0, True, "3":
        with pytest.raises(LemanError, match="ensemble must be a whole number"):
            leman.NodeClassifier(ensemble=size).fit(graph)
    with pytest.raises(LemanError, match="would be alike"):
        leman.GraphClassifier("wl", ensemble=2).fit(motifs())
    with pytest.raises(LemanError, match="not links"):
        leman.LinkPredictor(ensemble=2).fit(graph)
    with pytest.raises(LemanError, match="a single model has no spread"):
        leman.NodeClassifier(**SMALL).fit(graph).predict_spread(graph)


def test_the_commands(graph, tmp_path, monkeypatch, capsys):
    def run(command):
        with pytest.raises(SystemExit, match="0"):
            main(f"{command} e.csv --nodes n.csv".split())
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    np.savetxt("e.csv", np.c_[graph.indices, graph.destinations], "%d", ",")
    Path("n.csv").write_text("id,y\n" + "".join(f"{n},{'abcd'[y]}\n" for n, y in enumerate(graph.targets)))
    fit = "fit --target y --ensemble 2 --epochs 2"
    assert "the mean of 2 members" in run(fit)
    summary = json.loads(run(f"{fit} --runs 2 --json -o m"))
    assert (summary["ensemble"], [len(one["members"]) for one in summary["runs"]]) == (2, [2, 2])
    rows = list(csv.DictReader(run("predict m").splitlines()))
    assert list(rows[0])[:4] == ["id", "prediction", "spread", "probability_a"]
    spread = leman.load("m").predict_spread(leman.read("e.csv", nodes="n.csv"))
    assert_allclose([float(row["spread"]) for row in rows], spread, atol=1e-6)


@pytest.mark.parametrize("task", ["node", "graph"])
def test_stored_files_keep_their_predictions(task):
    """Never write these files anew: they stand for what users have stored."""
    table = leman.load(STORED / f"{task}.leman").predict_table(stored_input(task))
    for name, expected in json.loads((STORED / "predictions.json").read_text())[task].items():
        assert_allclose(table[name].astype(float), expected, atol=1e-5)
