import copy

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

import leman
from leman import LemanError, nn
from leman.datasets import communities, motifs
from leman.training.guards import seeded
from leman.training.optimizer import Adam


def test_adam_is_torchs():
    ours = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Linear(3, 1))
    ours[0].weight.data = ours[0].weight.data.T.contiguous().T
    theirs, x = copy.deepcopy(ours), torch.randn(9, 4)
    groups = [{"params": theirs[0].parameters(), "weight_decay": 0.1}, {"params": theirs[1].parameters()}]
    adam, reference = Adam(ours.parameters(), 0.05, 0.1, ours[0].parameters()), torch.optim.Adam(groups, 0.05)
    for _ in range(5):
        reference.zero_grad()
        (ours(x).square().sum() + theirs(x).square().sum()).backward()
        adam.step()
        reference.step()
    assert_close(ours.state_dict(), theirs.state_dict())


def test_training_on_receptive_fields_is_pygs_training_on_the_whole_graph():
    graph, rows = communities(400), np.arange(10)
    options = {"preset": "paper", "dropout": 0, "weight_decay": 0, "epochs": 20, "validation_fraction": 0}
    model = leman.NodeClassifier("gcn", **options).fit(graph, split=leman.splits.Split(rows, [], []))
    with seeded(0):
        start = type(model.learner_.network)(model.learner_.network.layout, model.settings_)
    convs = torch.nn.ModuleList([GCNConv(16, 16), GCNConv(16, len(model.classes_))])
    for conv, layer in zip(convs, start.layers, strict=True):
        conv.load_state_dict(layer[0].state_dict())
    x, edge_index = torch.from_numpy(model.learner_.features.transform(graph)), graph.to_pyg().edge_index
    y = torch.from_numpy(model.classes_.searchsorted(graph.targets[rows]))
    optimizer, losses = torch.optim.Adam(convs.parameters(), 0.01), []
    for _ in range(20):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            convs[1](convs[0](x, edge_index).relu(), edge_index)[rows], y
        )
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    np.testing.assert_allclose([epoch.loss for epoch in model.history_], losses, rtol=1e-4)


@pytest.mark.parametrize("average", [0, 3])
@pytest.mark.parametrize(
    ("kind", "data", "best"),
    [(leman.NodeClassifier, communities(), max), (leman.GraphRegressor, motifs(100), min)],
)
def test_it_stops_early_and_keeps_the_best_epoch(kind, data, best, average):
    model = kind("mlp", patience=5, epochs=400, average=average).fit(data)
    scores = [epoch.validation_score for epoch in model.history_]
    assert model.scores_["best_epoch"] + 5 <= model.scores_["epochs"] == len(scores) < 400
    again = model.score(data, rows=model.split_.validation, metric=model.scores_["metric"])
    assert model.scores_["validation"] == best(scores) == pytest.approx(again, abs=1e-6)


def test_nodes_train_in_batches_too():
    assert leman.evaluate(communities(), "sage", batch_size=100, epochs=10).summary()["test"] > 0.9


def test_divergence_is_an_error():
    with pytest.raises(LemanError, match="smaller learning_rate"):
        leman.NodeRegressor("sage", learning_rate=1e30).fit(communities(100))


def test_running_statistics_start_from_the_first_batch():
    layer, x = nn.BatchNormReLU(3, in_channels=2), torch.randn(50, 2) * 5 + 20
    assert_close(layer(x), layer.eval()(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gta"}, "no model 'gta'.*gcn, sage"),
        ({"preset": "best"}, "no preset 'best'"),
        ({"hiden": 3}, "no setting 'hiden'.*hidden"),
        ({"hidden": 0}, "hidden must be a whole number"),
        ({"layers": 2.5}, "layers must be a whole number"),
        ({"dropout": 1}, "below 1"),
        ({"learning_rate": float("nan")}, "above 0"),
        ({"skip": "yes"}, "true or false"),
        ({"model": "sage", "aggr": "median"}, "not supported"),
        ({"metric": "rmse"}, "does not suit a NodeClassifier"),
        ({"seed": None}, "seed must be"),
        ({"validation_fraction": 1}, "below 1"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(LemanError, match=message):
        leman.NodeClassifier(**options).fit(communities(50))


def test_frozen_norms_keep_their_statistics():
    def statistics(epochs, freeze_norms):
        model = leman.GraphClassifier(
            "gin", epochs=epochs, freeze_norms=freeze_norms, average=0, validation_fraction=0
        )
        return model.fit(leman.datasets.motifs(20)).learner_.network.mix.statistics

    assert statistics(4, 2).equal(statistics(2, None))
    assert not statistics(4, None).equal(statistics(2, None))
