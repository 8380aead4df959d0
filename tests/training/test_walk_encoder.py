"""GraLSP without labels."""

import numpy as np
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from leman import Graph, nn, walks
from leman.datasets import communities
from leman.errors import LemanError, LimitError
from leman.training import walk_encoder
from leman.training.walk_encoder import WalkEncoder

SETTINGS = {
    "dimensions": 17, "hidden": 20, "layers": 2, "walk_length": 5, "walks_per_node": 12, "samples": 6,
    "pattern_width": 4, "window": 3, "negatives": 4, "walk_loss": 0.1, "radius": True, "attention": True,
    "amplification": True, "learning_rate": 0.01, "weight_decay": 1e-5, "steps": 3, "batch_size": 200,
}  # fmt: skip
GRAPH = communities(200)


def inputs(nodes=200):
    return np.random.default_rng(0).random((nodes, 20), np.float32).round()


def fit(graph=GRAPH, x=None, seed=0, **settings):
    return WalkEncoder.fit(graph, inputs(graph.num_nodes) if x is None else x, SETTINGS | settings, seed)


def test_it_finds_communities_from_names_alone():
    x = scipy.sparse.eye_array(200, dtype=np.float32, format="csr")
    y, ends = np.arange(200) // 50, np.random.default_rng(0).integers(200, size=(2, 2400))
    graph = Graph.from_edges(*ends[:, (y[ends[0]] == y[ends[1]]) | (np.arange(2400) < 60)], num_nodes=200)
    encoder = fit(graph, x, steps=200)
    z, (first, *_, last) = encoder.transform(graph, x), encoder.history
    assert last.node_loss < first.node_loss
    assert last.walk_loss < first.walk_loss
    assert LogisticRegression().fit(z[::2], y[::2]).score(z[1::2], y[1::2]) > 0.9


def test_a_seed_repeats_and_leaves_the_generators_alone():
    before = torch.get_rng_state()
    first, again, other = (fit(seed=seed).transform(GRAPH, inputs()) for seed in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), before)
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("off", ["radius", "attention", "amplification"])
def test_arrays_restore_it_for_any_graph(off):
    encoder, unseen = fit(**{off: False}), communities(80, seed=1)
    restored = WalkEncoder.from_arrays(20, encoder.settings, 0, encoder.to_arrays())
    assert_array_equal(restored.transform(unseen, inputs(80)), encoder.transform(unseen, inputs(80)))
    with pytest.raises(LemanError, match="do not fit"):
        WalkEncoder.from_arrays(21, encoder.settings, 0, encoder.to_arrays())


@pytest.mark.parametrize("layers", [1, 3])
def test_blocks_and_receptive_fields_give_what_the_whole_graph_does(layers, monkeypatch):
    encoder, x = fit(layers=layers, samples=12), inputs()
    expected, sampled = torch.from_numpy(x), nn.SampledWalks.sample(GRAPH, 5, 12)
    for depth, layer in enumerate(encoder.layers):
        expected = layer(expected.relu() if depth else expected, sampled).detach()
    expected = expected / expected.norm(dim=1, keepdim=True)
    monkeypatch.setattr(walk_encoder, "_WALKS_PER_BLOCK", 12 * 70)
    for form in (x, scipy.sparse.csr_array(x)):
        assert_allclose(encoder.transform(GRAPH, form), expected, atol=1e-5)
    nodes, rng = np.array([150, 3]), np.random.default_rng(0)
    found = encoder._encode(walks.Walker(GRAPH), torch.from_numpy(x), nodes, rng)
    assert_allclose(found.detach(), expected[nodes], atol=1e-5)


def test_a_step_computes_only_its_receptive_field(monkeypatch):
    ring, rows, forward = Graph.from_edges(np.arange(20_000), np.arange(1, 20_001)), [], nn.GraLSPConv.forward

    def counted(*arguments):
        rows.append(len(out := forward(*arguments)))
        return out

    monkeypatch.setattr(nn.GraLSPConv, "forward", counted)
    fit(ring, batch_size=10)
    assert 0 < max(rows) <= 10 * (5 + 1) * 9


@pytest.mark.parametrize(("edges", "nodes"), [([], 0), ([], 1), ([], 5), ([(0, 0)], 1), ([(0, 1)], 4)])
def test_graphs_with_few_edges_or_none(edges, nodes):
    graph = Graph.from_edges(edges, num_nodes=nodes)
    z = fit(graph).transform(graph, inputs(nodes))
    assert (z.shape, z.dtype) == ((nodes, 17), np.float32)
    assert_allclose(np.linalg.norm(z, axis=1), 1, atol=1e-5)


def test_what_cannot_work_is_refused():
    with pytest.raises(LimitError, match="smaller length"):
        fit(walk_length=40)
    with pytest.raises(LemanError, match="shape"):
        fit(x=inputs(199))
    with pytest.raises(LemanError, match="diverged"):
        fit(learning_rate=1e30)
