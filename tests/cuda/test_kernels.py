"""Each Triton kernel against its reference form: on a GPU, or without one in Triton's interpreter."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from leman import ops
from leman.ops import Adjacency, reference
from leman.ops.pattern import Pattern
from leman.ops.reference.attention import ADDITIVE, COSINE, DYNAMIC

triton = pytest.importorskip("triton")
from leman.ops import cuda  # noqa: E402
from leman.ops.cuda import _pieces  # noqa: E402

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]  # NumPy's, on idle lanes
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SOURCES = 9
# Empty rows first, last and between; rows that end on a cut, and just after one; a hub.
LENGTHS = [0, 3, 1, 0, 0, 45, 7, 8, 9, 2, 0]


@pytest.fixture(autouse=True)
def _short_pieces(monkeypatch):
    """So that a graph which the interpreter can manage has tails, and more of them than a tile holds."""
    monkeypatch.setattr(_pieces, "PIECE", 4)
    monkeypatch.setattr(_pieces, "_MOST_ENTRIES", 4)


def pattern_of(lengths, sources=SOURCES, dtype=torch.int32):
    indptr = torch.tensor([0, *lengths], device=DEVICE).cumsum(0).to(dtype)
    indices = (torch.rand(sum(lengths), device=DEVICE) ** 2 * sources).to(dtype)  # the transpose has hubs too
    return Pattern(indptr, indices, sources)


def random(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, device=DEVICE)


def agree(name, *arguments):
    """The kernel's result, once it has been compared with the reference form's in float64."""
    found = getattr(cuda, name)(*arguments)
    exact = [x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x for x in arguments]
    tolerance = 1e-11 if arguments[0].dtype == torch.float64 else 1e-4
    expected = getattr(reference, name)(*exact)
    assert_close(found, expected, rtol=tolerance, atol=tolerance, check_dtype=False, equal_nan=True)
    first = found[0] if isinstance(found, tuple) else found
    assert first.dtype == arguments[0].dtype
    assert first.is_contiguous()
    return found


def check_products(pattern, x, values):
    (rows, _), width, dtype = pattern.shape, x.shape[1], x.dtype
    matrix, reverse, grad = (
        (pattern.indptr, pattern.indices),
        pattern.transpose(),
        random(rows, width, dtype=dtype),
    )
    agree("spmm_sum", x, *matrix, values, None, None)
    _, winners = agree("spmm_max", x, *matrix, values)
    agree("spmm_winners", grad, winners, reverse.indptr, reverse.indices, reverse.order, values)
    agree("entry_dots", grad, x, *matrix, winners)
    agree("sddmm", grad, x, *matrix)


@pytest.mark.parametrize(
    ("width", "dtype", "index", "weighted"),
    [
        (1, torch.float32, torch.int32, True),
        (16, torch.float32, torch.int64, False),
        (131, torch.float64, torch.int32, True),
    ],
)
def test_products(width, dtype, index, weighted):
    values = random(sum(LENGTHS), dtype=dtype) if weighted else None
    check_products(pattern_of(LENGTHS, dtype=index), random(width, SOURCES, dtype=dtype).T, values)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 14), max_size=6))
def test_every_entry_is_in_one_piece(lengths):
    pattern = pattern_of(lengths)
    marks = 3.0 ** (torch.arange(sum(lengths), device=DEVICE) % 14).double()
    agree("spmm_sum", marks.new_ones(SOURCES, 1), pattern.indptr, pattern.indices, marks, None, None)


@pytest.mark.parametrize("sources", [len(LENGTHS) - 4, len(LENGTHS) + 4])
@pytest.mark.parametrize("per_row", [False, True])
def test_own_and_add_count_once_in_a_row_of_many_pieces(sources, per_row):
    pattern, rows = pattern_of(LENGTHS, sources), len(LENGTHS)
    own, add = (random(min(rows, sources)), random(rows, 5)) if per_row else (random(1), random(5))
    agree("spmm_sum", random(sources, 5), pattern.indptr, pattern.indices, None, own, add)


def test_a_maximum_takes_the_first_of_ties_and_lets_nan_win():
    pattern, x = pattern_of(LENGTHS), torch.randint(-3, 0, (SOURCES, 5), device=DEVICE).float()
    x[:, 0], x[8, 1], x[3:, 2], x[5, 3] = -torch.inf, torch.nan, torch.nan, torch.inf
    agree("spmm_max", x, pattern.indptr, pattern.indices, None)


@pytest.mark.parametrize(
    ("lengths", "sources", "width"), [([], 0, 3), ([0, 0], 0, 3), ([], 2, 3), ([2, 9], 2, 0)]
)
def test_nothing_to_do(lengths, sources, width):
    check_products(pattern_of(lengths, sources), random(sources, width), None)
    if width:
        for kind in ADDITIVE, DYNAMIC, COSINE:
            check_attention(pattern_of(lengths, sources), kind, 1, width, full=True)


def check_attention(pattern, kind, heads, channels, full, dtype=torch.float32):
    (rows, sources), entries, width = pattern.shape, len(pattern.indices), heads * channels

    def optional(*shape, needed=True):
        return random(*shape, dtype=dtype) if full and needed else None

    scored = (
        random(sources, width, dtype=dtype),
        optional(rows, width),
        random(2 if kind == ADDITIVE else 1, heads, channels, dtype=dtype) / channels**0.5,
        optional(entries, heads if kind == ADDITIVE else 3, needed=kind != COSINE),
        optional(3, width, needed=kind == DYNAMIC),
    )
    add, factors = random(*[rows] * full, width, dtype=dtype), optional(entries, heads)
    matrix, reverse = (pattern.indptr, pattern.indices), pattern.transpose()
    _, weights = agree("attend", *scored, add, factors, *matrix, kind, 0.3)
    grads = random(rows, width, dtype=dtype), optional(entries, heads)
    agree(
        "attend_backward", *grads, weights, *scored, factors,
        *matrix, reverse.indptr, reverse.indices, reverse.order, kind, 0.3, scored[3] is not None,
    )  # fmt: skip


kinds = pytest.mark.parametrize("kind", [ADDITIVE, DYNAMIC, COSINE], ids=["additive", "dynamic", "cosine"])


@kinds
@pytest.mark.parametrize(
    ("heads", "channels", "full", "dtype"),
    [(4, 16, False, torch.float32), (3, 33, True, torch.float64), (1, 1, True, torch.float32)],
)
def test_attention(kind, heads, channels, full, dtype):
    check_attention(pattern_of(LENGTHS, 12), kind, heads, channels, full, dtype)


def test_a_head_too_wide_for_the_registers():
    check_attention(pattern_of([2, 3], 2), DYNAMIC, 1, 9000, full=False, dtype=torch.float64)


def test_a_softmax_takes_scores_that_would_overflow_and_those_of_minus_infinity():
    pattern, x, att = pattern_of(LENGTHS, 12), random(12, 2, dtype=torch.float64), random(2, 1, 2).double()
    edge = 2000 * random(sum(LENGTHS), 1).double()
    edge[3:30] = -torch.inf  # a whole row, and the hub's first pieces
    agree("attend", x, None, att, edge, None, None, None, pattern.indptr, pattern.indices, ADDITIVE, 0.2)


def test_a_cosine_takes_vectors_of_length_0():
    pattern, x, att = pattern_of(LENGTHS, 12), random(12, 4), random(1, 1, 4)
    x[::5] = 0
    agree("attend", x, None, att, None, None, None, None, pattern.indptr, pattern.indices, COSINE, 0.2)


@pytest.fixture
def launched(monkeypatch):
    """Selects the kernels, and lists those that are launched."""
    names, launch = [], _pieces.Pieces._launch
    monkeypatch.setattr(
        _pieces.Pieces,
        "_launch",
        lambda self, kernel, *rest: (names.append(kernel.fn.__name__), launch(self, kernel, *rest)),
    )
    yield names
    ops.use_triton(False)


LAYERS = {
    "GCNConv": ({}, "_sum"),
    "SAGEConv": ({"aggr": "max"}, "_sum_winners"),
    "GATConv": ({"heads": 2}, "_at_sources"),
    "GATv2Conv": ({"heads": 2}, "_at_sources"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_runs_the_kernels_only_once_they_are_selected(name, launched):
    from leman import nn

    options, expected = LAYERS[name]
    layer, graph = getattr(nn, name)(4, 3, **options).to(DEVICE), Adjacency(pattern_of(LENGTHS, len(LENGTHS)))
    x = random(len(LENGTHS), 4).requires_grad_()

    def step():
        out = layer(x, graph).relu_()
        return out, torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])

    plain = step()
    assert not launched
    ops.use_triton()
    assert_close(step(), plain, rtol=1e-4, atol=1e-4)
    assert expected in launched


def test_second_derivatives_still_work(launched):
    graph, x = Adjacency(pattern_of([2, 0, 6], 3)), random(3, 2, dtype=torch.float64).requires_grad_()
    att = random(1, 1, 2, dtype=torch.float64)

    def curvature():
        out = ops.attend(graph, ops.spmm(graph, x), att, "dynamic")[0]
        return torch.autograd.grad(
            torch.autograd.grad(out.square().sum(), x, create_graph=True)[0].square().sum(), x
        )

    plain = curvature()
    ops.use_triton()
    assert_close(curvature(), plain)
    assert launched
