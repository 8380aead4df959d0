"""Every model trains and predicts on a second device: a GPU if there is one, and else a pretend one."""

import json
import pickle
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse
import torch

import leman
from leman import registry
from leman.cli import main
from leman.datasets import communities, motifs
from leman.ops import devices, transfers
from leman.training import loop, walk_encoder
from tests.cuda import pretend

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("_each_backend")]
HAS_GPU = torch.cuda.is_available()
QUIET = {"epochs": 2, "hidden": 8, "layers": 2, "dropout": 0.0}


@pytest.fixture(autouse=True)
def _second_device(monkeypatch):
    if HAS_GPU:
        yield
        return
    monkeypatch.setattr(devices, "find_device", lambda name: pretend.DEVICE)
    with pretend.device():
        yield


@pytest.fixture
def watched(monkeypatch):
    """Fails if anything waits for the device between two reports of a training. Lists each step's device."""
    steps = []

    @contextmanager
    def waiting(mode):
        if HAS_GPU:
            before = torch.cuda.get_sync_debug_mode()
            torch.cuda.set_sync_debug_mode(mode)
        else:
            before, pretend.may_wait = pretend.may_wait, mode == "default"
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before) if HAS_GPU else setattr(pretend, "may_wait", before)

    @contextmanager
    def strictly():
        with transfers.checks_deferred(), waiting("error"):
            yield

    for module in loop, walk_encoder:
        monkeypatch.setattr(module, "checks_deferred", strictly)
    report, step = walk_encoder.WalkEncoder._report, loop.Adam.step
    monkeypatch.setattr(walk_encoder.WalkEncoder, "_report", waiting("default")(report))
    monkeypatch.setattr(loop.Adam, "step", lambda self: (steps.append(self._steps.device.type), step(self)))
    return steps


def awkward(graph):
    """Directed, with weights, self-loops and sparse features."""
    rng, loops = np.random.default_rng(0), np.arange(0, graph.num_nodes, 7)
    kept = rng.random(len(graph.indices)) < 0.7
    ends = np.append(graph.indices[kept], loops), np.append(graph.destinations[kept], loops)
    words = scipy.sparse.random_array((graph.num_nodes, 130), density=0.05, random_state=0)
    return leman.Graph.from_edges(
        *ends, num_nodes=graph.num_nodes, directed=True, weights=rng.random(len(ends[0])) + 0.5,
        features=words, targets=graph.targets,
    )  # fmt: skip


def case(task, hard):
    if task == "graph":
        data = motifs(60)
        data = leman.GraphSet(awkward(data.graph), data.offsets, targets=data.targets) if hard else data
        return leman.GraphClassifier, data, {"batch_size": 32}
    data, options = awkward(communities(60)) if hard else communities(60), {"input_dropout": 0.0}
    if task == "link":
        return leman.LinkPredictor, data, options | {"dimensions": 4}
    return leman.NodeClassifier, data, options | {"batch_size": 20 if hard else None}


def outputs(model, data):
    return model.predict_proba(data, *[[(0, 1), (5, 3), (7, 8)]] * (model.task == "link"))


CASES = [
    (model.name, task, hard)
    for model in registry.MODELS.values()
    for task in model.tasks
    for hard in (False, True)
    if model.is_network and (task != "link" or model.name in ("gcn", "gat", "gralsp"))
]


@pytest.mark.parametrize(("name", "task", "hard"), CASES)
def test_no_step_waits_and_the_model_is_the_hosts(name, task, hard, watched, tmp_path):
    kind, data, options = case(task, hard)
    options = (
        QUIET
        | options
        | {key: 0.0 for key in ("attention_dropout",) if key in registry.MODELS[name].load().own_settings}
    )
    model = kind(name, device="cuda", **options).fit(data)
    assert watched and "cpu" not in watched  # noqa: PT018
    found = outputs(model, data)

    model.save(tmp_path / "m.leman")
    loaded = leman.load(tmp_path / "m.leman")
    assert loaded.device == "cpu"
    np.testing.assert_allclose(outputs(loaded, data), found, atol=2e-4)
    assert {x.device.type for x in pickle.loads(pickle.dumps(model)).learner_.trainable.parameters()} == {
        "cpu"
    }
    # Adam turns rounding in a gradient of 0 into a whole step, so the loss is compared and not the weights.
    on_host = kind(name, **options).fit(data)
    assert model.history_[0].loss == pytest.approx(on_host.history_[0].loss, rel=0.02)


def test_it_learns_with_dropout_and_leaves_the_generators_alone():
    def states():
        return [torch.get_rng_state(), *torch.cuda.get_rng_state_all()]

    before = states()
    summary = leman.evaluate(communities(300), "gat", device="cuda", epochs=15).summary()
    assert summary["test"] > 0.7
    assert all(map(torch.equal, before, states()))


def test_regression_and_targets_of_unequal_classes(watched):
    graph = communities(60)
    several = np.stack([graph.targets, graph.targets % 2], 1)
    for kind, y in (leman.NodeRegressor, graph.targets * 1.5), (leman.NodeClassifier, several):
        assert kind(device="cuda", **QUIET).fit(graph, y).predict(graph).shape == y.shape


def test_attention_and_top_links_equal_the_hosts():
    graph = awkward(communities(60))
    for model, table in [
        (leman.NodeClassifier("gat", **QUIET), lambda model: model.attention_table(graph)["attention"]),
        (leman.LinkPredictor(**QUIET), lambda model: model.top_links(graph, 3)["probability"]),
    ]:
        expected = table(model.fit(graph))
        np.testing.assert_allclose(table(model.set_params(device="cuda")), expected, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "steps": 3, "walks_per_node": 10}])
@pytest.mark.parametrize("hard", [False, True])
def test_vectors_equal_the_hosts(settings, hard, watched):
    grown, other = (
        awkward(graph) if hard else graph for graph in (communities(200), communities(200, seed=1))
    )
    graph = leman.Graph.from_scipy(grown.to_scipy()[:190, :190], grown.features[:190])
    model = leman.GraLSP(8, device="cuda", **settings)
    np.testing.assert_allclose(
        model.fit_transform(graph), model.set_params(device="cpu").transform(graph), atol=1e-3
    )
    for new in grown, other:
        expected = model.set_params(device="cpu").transform(new)
        np.testing.assert_allclose(model.set_params(device="cuda").transform(new), expected, atol=0.02)


def test_the_commands_take_a_device(tmp_path, capsys, watched):
    graph = communities(100)
    edges, nodes, model = (tmp_path / name for name in ("edges.csv", "nodes.csv", "m.leman"))
    edges.write_text("".join(f"{a},{b}\n" for a, b in zip(graph.indices, graph.destinations, strict=True)))
    nodes.write_text("id,label\n" + "".join(f"{node},c{y}\n" for node, y in enumerate(graph.targets)))
    for arguments, key in [
        (["fit", edges, "--nodes", nodes, "--target", "label", "--epochs", 2, "-o", model], "test"),
        (["predict", model, edges, "-o", tmp_path / "p.csv"], "rows"),
        (["embed", edges], "dimensions"),
    ]:
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, arguments), "--device", "cuda", "--json"])
        assert key in json.loads(capsys.readouterr().out)
    assert len(watched) == 2
    assert "cpu" not in watched


def test_wl_says_that_it_stays_on_the_cpu():
    assert "runs on the CPU" in " ".join(leman.GraphClassifier("wl", device="cuda").fit(motifs(60)).notes_)


def test_running_out_of_memory_names_a_way_forward(monkeypatch):
    def exhaust(*arguments):
        if HAS_GPU:
            torch.empty(1 << 50, device="cuda")
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB")

    fitted = leman.NodeClassifier(device="cuda", **QUIET).fit(graph := communities(60))
    monkeypatch.setattr(type(fitted.learner_.network), "forward", exhaust)
    for job in fitted.predict, fitted.fit:
        with pytest.raises(leman.LemanError, match=r"GPU ran out of memory.*--device cpu"):
            job(graph)


def test_an_ensemble_trains_and_predicts_there_and_is_saved_from_the_host(tmp_path):
    graph = communities(100)
    model = leman.NodeClassifier(ensemble=2, device="cuda", **QUIET).fit(graph)
    model.save(tmp_path / "m.leman")
    on_host = leman.load(tmp_path / "m.leman")
    np.testing.assert_allclose(model.predict_proba(graph), on_host.predict_proba(graph), atol=1e-4)
    assert model.predict_spread(graph).all()
