"""`gated_spmm` against a loop over the edges."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from leman import ops
from leman.errors import LemanError
from leman.ops import reference
from leman.ops.cpu.gated import reached_columns


def problem(rows=5, sources=7, edges=20, width=3, kinds=4, dtype=torch.float64):
    ends = torch.stack([torch.randint(sources, (edges,)), torch.randint(rows, (edges,))])
    x = torch.randn(sources, width, dtype=dtype) * (torch.rand(sources, width) < 0.5)
    gates, values = torch.randn(kinds, width, dtype=dtype), torch.randn(edges, dtype=dtype)
    adjacency = ops.Adjacency.from_edge_index(ends, (sources, rows))
    return adjacency, torch.randint(kinds, (edges,)), [t.requires_grad_() for t in (x, gates, values)]


def fused(adjacency, types, x, gates, values, sparse=False):
    out = ops.gated_spmm(adjacency, x.detach().to_sparse() if sparse else x, gates, types, values=values)
    assert isinstance(out, ops.Adjacency) == sparse
    return out.to_dense()


def looped(adjacency, types, x, gates, values):
    rows = [0 * (x.sum(0) + gates.sum(0) + values.sum())] * adjacency.shape[0]
    for edge, (source, destination) in enumerate(adjacency.edge_index().T):
        rows[destination] = rows[destination] + values[edge] * gates[types[edge]] * x[source]
    return torch.stack(rows)


def with_gradients(out, inputs):
    weights = torch.arange(out.numel()).view_as(out).sin()
    return out, torch.autograd.grad((out * weights).sum(), inputs)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 30), st.integers(17, 150), st.booleans())
def test_it_is_the_sum_over_edges(rows, sources, edges, width, sparse):
    torch.manual_seed(edges + width)
    adjacency, types, inputs = problem(rows, sources, edges, width)
    found, expected = fused(adjacency, types, *inputs, sparse), looped(adjacency, types, *inputs)
    assert_close(with_gradients(found, inputs[sparse:]), with_gradients(expected, inputs[sparse:]))


@pytest.mark.parametrize("sparse", [False, True])
def test_first_and_second_derivatives(sparse):
    adjacency, types, inputs = problem(width=17)
    inputs[0].requires_grad_(not sparse)
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda *tensors: fused(adjacency, types, *tensors, sparse), inputs, fast_mode=True)


@pytest.mark.parametrize("sparse", [False, True])
def test_threads_change_nothing(sparse, threads):
    adjacency, types, inputs = problem(2000, 2000, 20_000, 40, dtype=torch.float32)
    results = []
    for count in (1, 2):
        threads(count)
        results.append(with_gradients(fused(adjacency, types, *inputs, sparse), inputs[sparse:]))
    assert_close(*results, atol=0, rtol=0)
    (x, gates, values), pattern = inputs, adjacency.pattern
    entries = *map(adjacency.in_entry_order, (values, types)), pattern.indptr, pattern.indices
    expected = with_gradients(reference.gated_sum(x, gates, *entries), inputs[sparse:])
    assert_close(results[0], expected, atol=1e-3, rtol=1e-4)


def test_sparse_features_that_are_learnt_get_their_gradient():
    adjacency, types, inputs = problem(width=17)
    learnt = ops.Adjacency.from_edge_index(torch.ones(17, 7).nonzero().T, (17, 7), inputs[0].T.flatten())
    found = ops.gated_spmm(adjacency, learnt, inputs[1], types, values=inputs[2])
    assert_close(with_gradients(found, inputs), with_gradients(looped(adjacency, types, *inputs), inputs))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("backward", [False, True])
def test_opcheck_and_the_reference_form(sparse, backward):
    adjacency, types, (x, gates, values) = problem(width=17)
    pattern, features = adjacency.pattern, ops.as_adjacency(x.detach().to_sparse())
    arguments = [x, gates, values, types.int(), pattern.indptr, pattern.indices]
    if sparse:
        arguments = [features.values, *arguments[1:], features.pattern.indptr, features.pattern.indices]
        arguments += map(torch.from_numpy, reached_columns(17, *(t.numpy() for t in arguments[4:])))
    name = "sparse_" * sparse + "gated_sum"
    if backward:
        grad = torch.randn_like(getattr(reference, name)(*arguments))
        name, arguments = name + "_backward", [grad, *(tensor.detach() for tensor in arguments)]
    expected, operator = getattr(reference, name)(*arguments), getattr(torch.ops.leman, name).default
    arguments += () if sparse or backward else pattern.transposed_for(x)
    assert_close(operator(*arguments), expected)
    assert set(torch.library.opcheck(operator, tuple(arguments)).values()) == {"SUCCESS"}


def test_bad_arguments_are_refused():
    adjacency, types, (x, gates, _) = problem()
    for arguments, message in [
        ((x, gates, types + 4), "out of range"),
        ((x, gates, types - 4), "negative"),
        ((x, gates, types.float()), "integers"),
        ((x, gates, types[1:]), "one per edge"),
        ((x, gates, types[:, None]), "one number per edge"),
        ((x[1:], gates, types), "7 sources"),
        ((x, gates[:, 1:], types), "one width"),
    ]:
        with pytest.raises(LemanError, match=message):
            ops.gated_spmm(adjacency, *arguments)
