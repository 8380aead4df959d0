"""`GraLSPConv` and its losses against loops over the walks."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid
from torch.testing import assert_close

from leman import Graph, nn, ops, walks
from leman.errors import LemanError, LimitError

LENGTH = 6
NUMBERS = {tuple(pattern): number for number, pattern in enumerate(walks.patterns(LENGTH).tolist())}
# A triangle with a tail, a lone edge, an isolated node and one with only a self-loop.
GRAPH = Graph.from_edges([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (6, 7), (9, 9)])


def layer(**options):
    return nn.GraLSPConv(17, 18, nn.PatternVectors(LENGTH, 5), **options).double()


def features():
    return torch.randn(10, 17, dtype=torch.float64) * (torch.rand(10, 17) < 0.4)


def looped(conv, x, sampled):
    rows = []
    for row in sampled.nodes.tolist():
        whole = [walk for walk in row if -1 not in walk]
        ranks = [tuple(list(dict.fromkeys(walk)).index(node) + 1 for node in walk) for walk in whole]
        vectors = [conv.patterns.weight[NUMBERS[pattern]] for pattern in ranks]
        scores = [conv.attention(u).exp() if conv.attention else 1 for u in vectors]
        messages = []
        for walk, u, score in zip(whole, vectors, scores, strict=True):
            gate = conv.amplification(u).sigmoid() if conv.amplification else 1
            for node in walk[: 2 * LENGTH // len(set(walk)) if conv.radius else LENGTH]:
                message = gate * conv.lin_walks(x[node]) if conv.project else conv.lin_walks(gate * x[node])
                messages.append(len(whole) * score / sum(scores) * message)
        rows.append(conv.lin_self(x[row[0][0]]) + sum(messages) / max(len(messages), 1))
    return torch.stack(rows)


def assert_same_with_gradients(found, expected, inputs):
    assert_close(*((out, torch.autograd.grad(out.sin().sum(), inputs)) for out in (found, expected)))


@pytest.mark.parametrize(
    ("radius", "attention", "amplification"), [*itertools.product([False, True], repeat=3)]
)
@pytest.mark.parametrize("project", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_it_is_the_formula(radius, attention, amplification, project, sparse):
    conv = layer(radius=radius, attention=attention, amplification=amplification, project=project)
    conv.patterns.requires_grad_(attention or amplification)
    x, sampled = features().requires_grad_(not sparse), nn.SampledWalks.sample(GRAPH, LENGTH, 5)
    inputs = [tensor for tensor in (x, *conv.parameters()) if tensor.requires_grad]
    found = conv(x.to_sparse() if sparse else x, sampled)
    assert_same_with_gradients(found, looped(conv, x, sampled), inputs)


def test_walks_of_ones_own_may_be_cut_short():
    nodes = torch.tensor([[[4, 1, 4, 2, 0, 3], [4, 1, -1, -1, -1, -1], [4, 3, 4, 3, 4, 3]]])
    conv, x, sampled = layer(), features(), nn.SampledWalks(nodes, 10)
    assert_same_with_gradients(conv(x, sampled), looped(conv, x, sampled), list(conv.parameters()))


@pytest.mark.parametrize("sparse", [False, True])
def test_some_starts_get_what_they_get_among_all(sparse):
    conv, x, starts = layer(), features(), torch.tensor([7, 8, 0])
    whole, some = (nn.SampledWalks.sample(GRAPH, LENGTH, starts=rows) for rows in (None, starts))
    nodes, visits = some.visits().renumbered()
    assert 9 not in nodes
    for rows, given in ((x, some), (x[nodes], visits)):
        assert_close(conv(rows.to_sparse() if sparse else rows, given), conv(x, whole)[starts])


def test_every_form_of_a_graph_gives_the_same_walks():
    graph = Graph.from_edges([(0, 1), (1, 2), (2, 0), (2, 3)], weights=[1, 9, 3, 0], num_nodes=10)
    conv, x, adjacency = layer(), features(), ops.Adjacency.from_graph(graph)
    expected = conv(x, nn.SampledWalks.sample(graph, LENGTH))
    for form in (adjacency, adjacency.to_dense().to_sparse()):
        assert_close(conv(x, form), expected)
    edge_index = ops.Adjacency.from_graph(GRAPH).edge_index().flip(1)
    assert_close(conv(x, edge_index), conv(x, nn.SampledWalks.sample(GRAPH, LENGTH)))


@pytest.mark.parametrize("nodes", [0, 3])
@pytest.mark.parametrize("sparse", [False, True])
def test_without_edges_only_a_nodes_own_state_counts(nodes, sparse):
    conv, x = layer(), features()[:nodes]
    out = conv(x.to_sparse() if sparse else x, torch.empty(2, 0, dtype=torch.int64))
    out.sum().backward()
    assert_close(out, conv.lin_self(x))
    assert not conv.patterns.weight.grad.any()


def test_it_compiles_into_one_graph():
    conv, x, visits = layer(), features().requires_grad_(), nn.SampledWalks.sample(GRAPH, LENGTH).visits()
    compiled = torch.compile(conv, fullgraph=True, backend="aot_eager")
    assert_same_with_gradients(compiled(x, visits), conv(x, visits), [x, *conv.parameters()])


def test_autocast_changes_little():
    conv, x, sampled = layer().float(), features().float(), nn.SampledWalks.sample(GRAPH, LENGTH)
    with torch.autocast("cpu", torch.float16):
        found = conv(x, sampled)
    assert_close(found.float(), conv(x, sampled), atol=0.01, rtol=0)


def test_extreme_attention_stays_finite():
    conv = layer()
    conv.attention.weight.data *= 1e6
    assert conv(features(), nn.SampledWalks.sample(GRAPH, LENGTH)).isfinite().all()


def test_tables_that_would_not_fit_are_refused(monkeypatch):
    monkeypatch.setenv("LEMAN_MEMORY_LIMIT", "1")
    for length in (14, 30, 10**9):
        with pytest.raises(LimitError, match="smaller length"):
            nn.PatternVectors(length)
    with pytest.raises(LimitError, match="21,147 patterns"):
        nn.GraLSPConv(5000, 8, nn.PatternVectors(10))


def test_bad_arguments_are_refused():
    sampled, block = nn.SampledWalks.sample(GRAPH, LENGTH), torch.ones(2, 3).to_sparse()
    z, pair = torch.ones(3, 2), torch.tensor([[0, 1]])
    for attempt, message in [
        (lambda: nn.SampledWalks(sampled.nodes, 9), "below 9"),
        (lambda: nn.SampledWalks(sampled.nodes[0], 10), "shape"),
        (lambda: nn.SampledWalks(sampled.nodes.float(), 10), "integers"),
        (lambda: nn.SampledWalks(sampled.nodes.transpose(0, 1), 10), "same node"),
        (lambda: nn.SampledWalks(-torch.ones(1, 1, 3, dtype=int), 10), "negative"),
        (lambda: nn.SampledWalks.sample(GRAPH, num_nodes=3), "10 nodes"),
        (lambda: nn.SampledWalks.sample(block), "whole graph"),
        (lambda: nn.PatternVectors(1), "2 or more"),
        (lambda: nn.GraLSPConv(-1, 4), "in_channels"),
        (lambda: nn.GraLSPConv(17, 4)(features(), sampled), "length 8"),
        (lambda: layer()(features()[1:], sampled), "10 nodes"),
        (lambda: nn.skip_gram_loss(z, pair + 2, pair), "out of range"),
        (lambda: nn.skip_gram_loss(z, pair, pair[0]), "matrices"),
        (lambda: nn.walk_loss(z, pair), "3 columns"),
    ]:
        with pytest.raises(LemanError, match=message):
            attempt()


@pytest.mark.parametrize("window", [1, 2, 9])
def test_the_skip_gram_loss_is_its_formula(window):
    z, negatives = torch.randn(10, 4, dtype=torch.float64, requires_grad=True), torch.randint(10, (20, 3))
    paths = torch.from_numpy(walks.sample(GRAPH, 5, 2))
    terms = [
        -logsigmoid(z[walk[i]] @ z[walk[j]]) - logsigmoid(-z[others] @ z[walk[i]]).sum()
        for walk, others in zip(paths.tolist(), negatives, strict=True)
        for i, j in itertools.permutations(range(5), 2)
        if abs(i - j) <= window and -1 not in (walk[i], walk[j])
    ]
    assert_same_with_gradients(nn.skip_gram_loss(z, paths, negatives, window), sum(terms) / len(terms), z)
    assert nn.skip_gram_loss(z, paths[-4:], negatives[-4:]) == 0


def test_the_walk_loss_is_its_formula():
    u, triples = torch.randn(9, 4, dtype=torch.float64, requires_grad=True), torch.randint(9, (20, 3))
    expected = sum(-logsigmoid(u[j] @ u[k] - u[j] @ u[n]) for j, k, n in triples) / 20
    assert_same_with_gradients(nn.walk_loss(u, triples), expected, u)
    assert nn.walk_loss(u, triples[:0]) == 0


def test_the_triples_are_those_that_some_node_vouches_for():
    distribution = walks.distribution(GRAPH, 4)
    shares = distribution.toarray()[:8]
    allowed = {
        triple
        for row in shares - shares.mean(0)
        for triple in itertools.product(*map(np.flatnonzero, (row > 1e-6, row > 1e-6, row < -1e-6)))
    }
    assert set(map(tuple, nn.pattern_triples(distribution, 5000).tolist())) == allowed
    assert nn.pattern_triples(distribution[6:], 10).shape == (0, 3)
