"""On a GPU, every layer and operator gives the outputs and gradients that it gives on a CPU in float64."""

import copy
import subprocess
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import pytest
import torch
from torch.testing import assert_close

from leman import Adjacency, LemanError, nn, ops
from leman.nn._arguments import pair_adjacency
from tests.cuda import pretend

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("_each_backend")]

GPU = "cuda" if torch.cuda.is_available() else pretend.DEVICE.type
# What a pretend device can run in a machine without a GPU.
STANDS_IN = {
    "test_edge_weights", "test_bipartite", "test_empty_and_tiny_graphs", "test_second_derivatives",
    "test_a_batch_of_signals_and_constant_features", "test_parts_of_an_adjacency", "test_receptive_field",
    "test_take_blocks", "test_a_twin_outlives_its_callers_positions",
}  # fmt: skip
NODES, WIDTH = 300, 24
REDUCTIONS = "sum", "mean", "max"
HALVES = torch.float16, torch.bfloat16
# The error allowed, as a share of a result's norm.
TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 4e-2}


@pytest.fixture(autouse=True)
def _device(request):
    precision = getattr(request.node, "callspec", None) and request.node.callspec.params.get("precision")
    if GPU != "cuda" and (
        request.node.originalname not in STANDS_IN or (precision and precision["dtype"] in HALVES)
    ):
        pytest.skip("needs a GPU")
    with nullcontext() if GPU == "cuda" else pretend.device():
        yield


class Layer(NamedTuple):
    build: Callable[[], torch.nn.Module]  # for WIDTH inputs
    weights: bool = False  # its third argument is `edge_weight`
    pairs: bool = False  # x may be (sources, destinations)
    whole: bool = False  # it needs the whole graph
    signals: bool = True  # x may be a batch of signals
    touchy: bool = False  # in half precision: a gradient all but cancels, or hangs on LeakyReLU's kink


def perceptron():
    return torch.nn.Sequential(torch.nn.Linear(WIDTH, 16), torch.nn.Softplus(), torch.nn.Linear(16, 7))


class WithEdgeFeatures(torch.nn.Module):
    """Gives a layer the first features of each edge's source as `edge_attr`, whatever form the graph has."""

    def __init__(self, conv, width=3):
        super().__init__()
        self.conv, self.width = conv, width

    def forward(self, x, graph):
        if isinstance(x, torch.Tensor) and x.dim() == 3:
            return torch.stack([self(signal, graph) for signal in x])
        sources = (x[0] if isinstance(x, tuple) else x).to_dense()
        edge_attr = ops.at_sources(pair_adjacency(x, graph, None), sources)[:, : self.width]
        return self.conv(x, graph, edge_attr) if self.width else self.conv(x, graph)


def edge_network(*last):
    return torch.nn.Sequential(
        torch.nn.Linear(3, 9), torch.nn.Softplus(), torch.nn.Linear(9, WIDTH * 7), *last
    )


def gine(edge_dim=None, **options):
    """Its edges' terms are exact in every type, so that rounding cannot cross the kink of the ReLU."""
    conv = nn.GINEConv(perceptron(), 0.5, True, edge_dim, **options)
    for parameter in conv.lin.parameters() if edge_dim else []:
        parameter.data = parameter.data.sign() * (torch.arange(parameter.shape[-1]) == 0)
    return WithEdgeFeatures(conv, edge_dim or WIDTH)


LAYERS = {
    "gat": Layer(lambda: WithEdgeFeatures(nn.GATConv(WIDTH, 8, 4, edge_dim=3)), pairs=True, touchy=True),
    "gatv2": Layer(lambda: WithEdgeFeatures(nn.GATv2Conv(WIDTH, 8, 4, edge_dim=3)), pairs=True, touchy=True),
    "agnn": Layer(lambda: WithEdgeFeatures(nn.AGNNConv(), width=0)),
    "gcn": Layer(lambda: nn.GCNConv(WIDTH, 7), weights=True),
    "gcn-widening": Layer(lambda: nn.GCNConv(WIDTH, 200), weights=True),
    "gcn-no-loops": Layer(lambda: nn.GCNConv(WIDTH, 7, add_self_loops=False), weights=True),
    "gcn-raw": Layer(lambda: nn.GCNConv(WIDTH, 7, normalize=False, bias=False), weights=True),
    "sage": Layer(lambda: nn.SAGEConv(WIDTH, 7), pairs=True),
    "sage-sum": Layer(lambda: nn.SAGEConv(WIDTH, 200, "sum", normalize=True), pairs=True),
    "sage-max": Layer(lambda: nn.SAGEConv(WIDTH, 7, "max"), pairs=True),
    "gin": Layer(lambda: nn.GINConv(perceptron(), 0.5, train_eps=True), pairs=True),
    "gin-max": Layer(lambda: nn.GINConv(perceptron(), aggr="max"), pairs=True),
    "gine": Layer(lambda: gine(3), pairs=True),
    "gine-max": Layer(lambda: gine(aggr="max"), pairs=True),
    "nn": Layer(lambda: WithEdgeFeatures(nn.NNConv(WIDTH, 7, edge_network(), "mean")), pairs=True),
    "nn-by-edge": Layer(lambda: WithEdgeFeatures(nn.NNConv(WIDTH, 7, edge_network(torch.nn.Tanh())))),
    "aggregate-combine": Layer(lambda: nn.AggregateCombine(perceptron(), "mean", "mean"), True, True),
    "mpnn": Layer(lambda: nn.MPNNConv(prepare=perceptron()), weights=True, pairs=True),
    "mpnn-messages": Layer(
        lambda: nn.MPNNConv(lambda e: e.source * e.destination, torch.add, "mean", nn.Linear(WIDTH, WIDTH)),
        pairs=True,
        signals=False,
    ),
    "cheb": Layer(lambda: nn.ChebConv(WIDTH, 7, 3), whole=True),
    "spectral": Layer(lambda: nn.SpectralConv(WIDTH, 7, 8), whole=True, signals=False, touchy=True),
    "graphsnn": Layer(lambda: nn.GraphSNNConv(perceptron()), whole=True),
}


def layers(having=None):
    names = [name for name, layer in LAYERS.items() if not having or getattr(layer, having)]
    return pytest.mark.parametrize("layer", [LAYERS[name] for name in names], ids=names)


def randn(*shape):
    """Numbers that every type holds exactly, so that rounding cannot change which is largest."""
    return (torch.randn(shape) * 32).round().clamp(-255, 255).double() / 32


def edges(sources=NODES, destinations=NODES, count=3000):
    """Unsorted and directed, with a hub, repeated edges, repeated self-loops and an isolated node."""
    edge_index = torch.stack([torch.randint(size - 1, (count,)) for size in (sources, destinations)])
    edge_index[1, : count // 4] = 3
    return torch.cat([edge_index, edge_index[:, :9], torch.full((2, 200), 2)], 1)


def moved(thing, device, dtype):
    if isinstance(thing, torch.nn.Module):
        return copy.deepcopy(thing).to(device, dtype)
    if isinstance(thing, torch.Tensor) and thing.is_floating_point():
        return thing.to(device, dtype, copy=True).requires_grad_()
    return thing.to(device)


def results(function, arguments, device, dtype, context=None, order=1):
    """The output of `function`, and its gradients for every float tensor and module in `arguments`."""
    arguments = [moved(argument, device, dtype) for argument in arguments]
    inputs = [argument for argument in arguments if getattr(argument, "requires_grad", False)]
    inputs += [p for module in arguments if isinstance(module, torch.nn.Module) for p in module.parameters()]
    with context or nullcontext():
        out = function(*arguments)
    assert out.device.type == device
    assert context or out.dtype == dtype
    loss = (out * (1 + torch.arange(out.numel(), device=device).view(out.shape) % 5) / 64).sum()
    if order == 2:
        slopes = torch.autograd.grad(loss.square(), inputs, create_graph=True, materialize_grads=True)
        loss = sum(slope.square().sum() for slope in slopes)
    return [out, *torch.autograd.grad(loss, inputs, materialize_grads=True)]


def assert_as_on_cpu(
    function, *arguments, dtype=torch.float64, autocast=False, order=1, on_gpu=None, tolerance=None
):
    expected = results(function, arguments, "cpu", torch.float64, order=order)
    types = (torch.float32, torch.autocast(GPU, dtype)) if autocast else (dtype, None)
    found = results(on_gpu or function, arguments, GPU, *types, order=order)
    for position, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert ours.shape == theirs.shape
        error = (ours.cpu().double() - theirs).norm()
        floor = 1 if theirs.numel() == 1 else 1e-3  # the terms of a single sum can all but cancel
        assert error <= (tolerance or TOLERANCES[dtype]) * (theirs.norm() + floor), f"result {position}"


def call(layer, *arguments):
    return layer(*arguments)


precisions = pytest.mark.parametrize(
    "precision",
    [{"dtype": dtype} for dtype in TOLERANCES] + [{"dtype": dtype, "autocast": True} for dtype in HALVES],
    ids=lambda precision: "-".join(map(str, precision.values())),
)
reductions = pytest.mark.parametrize("reduce", REDUCTIONS)

FORMS = {
    "edge_index": lambda edge_index: edge_index,
    "int32": lambda edge_index: edge_index.int(),
    "strided": lambda edge_index: edge_index.T.contiguous().T,
    "Adjacency": lambda edge_index: Adjacency.from_edge_index(edge_index, NODES),
    "moved": lambda edge_index: Adjacency.from_edge_index(edge_index.cpu(), NODES).to(edge_index.device),
    "csr": lambda edge_index: Adjacency.from_edge_index(edge_index, NODES).to_dense().to_sparse_csr(),
    "coo": lambda edge_index: Adjacency.from_edge_index(edge_index, NODES).to_dense().to_sparse_coo(),
}


@layers()
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_graph(layer, form):
    def twice(module, x, edge_index):  # the second call finds what the first derived
        graph = FORMS[form](edge_index)
        return module(x, graph) + module(2 * x, graph)

    assert_as_on_cpu(twice, layer.build(), randn(NODES, WIDTH), edges())


@layers()
@precisions
def test_every_precision(layer, precision):
    if layer.touchy and precision["dtype"] in HALVES:
        precision = precision | {"tolerance": 10 * TOLERANCES[torch.float16] + TOLERANCES[precision["dtype"]]}
    assert_as_on_cpu(call, layer.build(), randn(NODES, WIDTH), edges(), **precision)


@layers("weights")
@precisions
@pytest.mark.parametrize("learned", [False, True])
def test_edge_weights(layer, precision, learned):
    def weighted(module, x, edge_index, weights):
        return module(x, edge_index, weights if learned else weights.detach())

    edge_index = edges()
    weights = randn(edge_index.shape[1]).abs() + 0.5
    assert_as_on_cpu(weighted, layer.build(), randn(NODES, WIDTH), edge_index, weights, **precision)


@layers("pairs")
@pytest.mark.parametrize("destinations", [40, 500])
def test_bipartite(layer, destinations):
    x, edge_index = (randn(NODES, WIDTH), randn(destinations, WIDTH)), edges(NODES, destinations)
    assert_as_on_cpu(lambda module, e, *x: module(x, e), layer.build(), edge_index, *x)


@layers()
@pytest.mark.parametrize(("nodes", "count"), [(0, 0), (5, 0), (1, 1), (2, 50)])
def test_empty_and_tiny_graphs(layer, nodes, count):
    assert_as_on_cpu(call, layer.build(), randn(nodes, WIDTH), torch.randint(nodes or 1, (2, count)))


@layers()
def test_a_batch_of_signals_and_constant_features(layer):
    if layer.signals:
        assert_as_on_cpu(call, layer.build(), randn(2, NODES, WIDTH), edges())
    assert_as_on_cpu(
        lambda module, x, graph: module(ops.constant(x), graph), layer.build(), randn(NODES, WIDTH), edges()
    )


@layers()
def test_sparse_features(layer):
    assert_as_on_cpu(
        lambda module, x, graph: module(x.detach().to_sparse_csr(), graph),
        *(layer.build(), randn(NODES, WIDTH).relu(), edges()),
    )


@layers()
def test_second_derivatives(layer):
    assert_as_on_cpu(call, layer.build(), randn(NODES, WIDTH), edges(), order=2)


@layers()
def test_training_can_follow_inference_mode(layer):
    def after_inference(module, x, edge_index):
        with torch.inference_mode():
            module(x, edge_index)
        return module(x, edge_index)

    assert_as_on_cpu(after_inference, layer.build(), randn(NODES, WIDTH), edges())


@pytest.mark.parametrize(
    ("name", "form"), [("gcn", "Adjacency"), ("sage-max", "edge_index"), ("gatv2", "Adjacency")]
)
def test_compile(name, form):
    layer = LAYERS[name]

    def compiled(module, x, edge_index):
        torch.compiler.reset()
        return torch.compile(module, fullgraph=form == "Adjacency")(x, FORMS[form](edge_index))

    assert_as_on_cpu(call, layer.build(), randn(NODES, WIDTH), edges(), dtype=torch.float32, on_gpu=compiled)


@layers()
def test_a_warm_step_never_waits_for_the_gpu(layer):
    module, x = layer.build().to(GPU), torch.randn(NODES, WIDTH, device=GPU, requires_grad=True)
    adjacency = Adjacency.from_edge_index(edges().to(GPU), NODES)
    try:
        for mode in ("default", "error"):
            torch.cuda.set_sync_debug_mode(mode)
            module(x, adjacency).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@layers()
def test_deterministic_mode_repeats_every_bit(layer, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    arguments = layer.build(), torch.randn(NODES, WIDTH), edges(count=50_000)
    torch.use_deterministic_algorithms(True)
    try:
        assert_close(*[results(call, arguments, GPU, torch.float32) for _ in range(2)], rtol=0, atol=0)
    finally:
        torch.use_deterministic_algorithms(False)


@layers()
def test_a_changed_edge_index_gets_its_own_answer(layer):
    def changed(module, x, edge_index):
        edge_index = edge_index.clone()
        module(x, edge_index)
        edge_index.data[0, :500] = 7
        return module(x, edge_index)

    assert_as_on_cpu(changed, layer.build(), randn(NODES, WIDTH), edges())


@layers()
@pytest.mark.parametrize("pair", [(0, NODES), (NODES, 0), (-1, 0), (0, 2**32)])
def test_an_index_out_of_range_leaves_the_gpu_usable(layer, pair):
    module, x = layer.build().to(GPU), torch.ones(NODES, WIDTH, device=GPU)
    with pytest.raises(IndexError, match="index"):
        module(x, torch.tensor(pair, device=GPU)[:, None])
    assert module(x, edges().to(GPU)).isfinite().all()


def assert_any_stray_is_named(function, *arguments):
    for stray in range(len(arguments)):
        for here, there in ((GPU, "cpu"), ("cpu", GPU)):
            placed = [moved(a, there if i == stray else here, torch.float32) for i, a in enumerate(arguments)]
            with pytest.raises(LemanError, match=r"is on (cpu, but .* cuda|cuda:\d, but .* cpu)"):
                function(*placed)


@layers()
def test_a_layer_names_mixed_devices(layer):
    edge_index = edges()
    weights = [torch.ones(edge_index.shape[1])] if layer.weights else []
    assert_any_stray_is_named(call, layer.build(), randn(NODES, WIDTH), edge_index, *weights)


def test_a_lazy_layer_takes_shape_on_the_gpu():
    layer = nn.SAGEConv(-1, 7, root_weight=False).to(GPU)
    layer(torch.ones(NODES, WIDTH, device=GPU), edges().to(GPU))
    assert_as_on_cpu(call, layer, randn(NODES, WIDTH), edges())


def test_a_layer_warns_of_nothing():
    code = (
        "import torch, leman.nn; x, edge_index = torch.ones(3, 2).cuda(), torch.tensor([[0], [1]]).cuda();"
        "leman.nn.GCNConv(2, 2).cuda()(x, edge_index)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@reductions
@precisions
@pytest.mark.parametrize(("rows", "own_size", "whole"), [(NODES, 1, False), (40, 40, True)])
def test_spmm(reduce, precision, rows, own_size, whole):
    def product(adjacency, x, values, own, add):
        return ops.spmm(adjacency, x, reduce, values=values, own=own, add=add)

    adjacency = Adjacency.from_edge_index(edges(NODES, rows), (NODES, rows))
    add = randn(rows, WIDTH) if whole else randn(WIDTH)
    arguments = adjacency, randn(NODES, WIDTH), randn(adjacency.num_entries), randn(own_size), add
    assert_as_on_cpu(product, *arguments, **precision)
    if precision["dtype"] == torch.float64:
        assert_as_on_cpu(product, *arguments, order=2)
        assert_any_stray_is_named(product, *arguments)


@reductions
@pytest.mark.parametrize("width", [0, 1, 2, 3, 33, 257])
def test_spmm_of_any_width_and_strides(reduce, width):
    adjacency = Adjacency.from_edge_index(edges(), NODES)
    assert_as_on_cpu(lambda a, x: ops.spmm(a, x.T, reduce), adjacency, randn(width, NODES))
    for dtype in (torch.float32, torch.float64):  # a view that starts at an odd address
        assert_as_on_cpu(
            lambda a, x: ops.spmm(a, x[1:].view(NODES, width), reduce),
            *(adjacency, randn(NODES * width + 1)),
            dtype=dtype,
        )


@reductions
def test_spmm_of_integers_and_of_numbers_that_are_not_finite(reduce):
    adjacency, x = Adjacency.from_edge_index(edges(), NODES), randn(NODES, 4)
    x[5, 0], x[6, 1], x[:, 2] = torch.nan, torch.inf, -torch.inf
    for features in (x, torch.randint(-9, 9, (NODES, 4))):
        found = ops.spmm(adjacency.to(GPU), features.to(GPU), reduce)
        assert_close(found.cpu(), ops.spmm(adjacency, features, reduce), equal_nan=True)


@pytest.mark.parametrize("name", ["gcn", "sage-max", "gat", "gatv2", "agnn"])
def test_the_kernels_store_nothing_for_each_edge_and_column(name):
    ops.use_triton()
    graph = Adjacency.from_edge_index(edges(2000, 2000, 1_000_000).to(GPU), 2000)
    conv = {
        "gcn": nn.GCNConv(128, 128), "sage-max": nn.SAGEConv(128, 128, "max"), "gat": nn.GATConv(128, 32, 4),
        "gatv2": nn.GATv2Conv(128, 32, 4), "agnn": nn.AGNNConv(),
    }[name].to(GPU)  # fmt: skip
    x = torch.randn(2000, 128, device=GPU, requires_grad=True)
    conv(x, graph).sum().backward()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    conv(x, graph).sum().backward()
    assert torch.cuda.max_memory_allocated() - before < graph.num_entries * x[0].nbytes / 4


POOLS = pytest.mark.parametrize("pool", [nn.global_add_pool, nn.global_mean_pool, nn.global_max_pool])


@POOLS
@precisions
def test_pooling(pool, precision):
    x, batch = randn(NODES, WIDTH), torch.randint(9, (NODES,))
    assert_as_on_cpu(pool, x, batch, **precision)
    assert_as_on_cpu(lambda x, batch: pool(x, ops.as_segments(batch, 12)), x, batch, **precision)
    assert_as_on_cpu(lambda x: pool(x, None), x, **precision)
    assert_as_on_cpu(lambda x, batch: pool(x, batch, 2), x[:0], batch[:0], **precision)


@precisions
def test_set2set(precision):
    module, x, batch = nn.Set2Set(WIDTH, 2), randn(NODES, WIDTH) / 4, torch.randint(9, (NODES,))
    assert_as_on_cpu(call, module, x, batch, **precision)
    assert_as_on_cpu(call, module, x, **precision)


@precisions
@pytest.mark.parametrize("project", [False, True])
def test_gralsp(precision, project):
    attention = precision["dtype"] not in HALVES  # its gradient's terms all but cancel
    conv = nn.GraLSPConv(WIDTH, 7, nn.PatternVectors(5, 6), attention=attention, project=project)
    assert_as_on_cpu(call, conv, randn(NODES, WIDTH), edges(), **precision)


def test_nn_conv_where_the_cpu_finds_edge_types():
    edge_index, module = edges(), nn.NNConv(WIDTH, 7, torch.nn.Embedding(4, WIDTH * 7))
    assert_as_on_cpu(call, module, randn(NODES, WIDTH), edge_index, torch.randint(4, edge_index.shape[1:]))


@POOLS
def test_pooling_refuses_a_bad_batch(pool):
    x, batch = randn(3, 2), torch.tensor([0, 1, 2])
    assert_any_stray_is_named(pool, x, batch)
    with pytest.raises(IndexError, match="index 2"):
        pool(x.to(GPU), batch.to(GPU), 2)


@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision_loses_no_neighbour_of_a_hub(dtype):
    x = torch.full((100_000, 2), 0.5, dtype=dtype, device=GPU)
    assert_close(nn.global_mean_pool(x, None), x[:1])
    assert_close(nn.global_add_pool(x, None), x.sum(0, keepdim=True))


@reductions
@precisions
def test_pool_in_passing(reduce, precision):
    def both(x, batch):
        return torch.cat(ops.pool_in_passing(ops.as_segments(batch), x, reduce))

    assert_as_on_cpu(both, randn(NODES, WIDTH), torch.randint(9, (NODES,)), **precision)


@precisions
@pytest.mark.parametrize("rows", [5, 4001])
def test_linear(precision, rows):
    module, x = nn.Linear(50, 37), randn(rows, 50)
    assert_as_on_cpu(call, module, x, **precision)
    assert_as_on_cpu(
        lambda module, x: module(ops.as_adjacency(x.detach().to_sparse())), module, x, **precision
    )
    assert_any_stray_is_named(call, module, x)


@precisions
@pytest.mark.parametrize("in_channels", [None, 50])
@pytest.mark.parametrize("rows", [1, 4001])
def test_batch_norm_relu(precision, in_channels, rows):
    def train_then_evaluate(module, x):  # squaring smooths ReLU's kink, which rounding could cross
        return torch.cat([module.train()(x), module.eval()(x)]).square()

    module, x = nn.BatchNormReLU(50, in_channels), randn(rows, 50)
    assert_as_on_cpu(train_then_evaluate, module, x, **precision)
    assert_any_stray_is_named(call, module, x)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("function", [ops.dropout, ops.relu_dropout])
def test_dropout(function, dtype):
    x = torch.tensor([1, -1], dtype=dtype, device=GPU).repeat(100_000).requires_grad_()
    outs = []
    for _ in range(2):
        torch.manual_seed(1)
        outs.append(function(x, 0.75))
    assert torch.equal(*outs)
    assert outs[0][::2].unique().tolist() == [0, 4]
    assert outs[0][1::2].unique().tolist() == ([-4, 0] if function is ops.dropout else [0])
    assert outs[0][::2].float().mean().item() == pytest.approx(1, abs=0.03)
    assert_close(torch.autograd.grad(outs[0].sum(), x)[0], outs[0].abs())


def test_dropout_of_sparse_features():
    x = ops.as_adjacency(torch.eye(1000, device=GPU).to_sparse_csr())
    assert ops.dropout(x, 0.5).values.unique().tolist() == [0, 2]


def test_an_adjacency_moves_with_its_values_and_edge_order():
    edge_index = edges()
    weights = randn(edge_index.shape[1])
    on_cpu = Adjacency.from_edge_index(edge_index, NODES, weights)
    on_gpu = on_cpu.to(GPU)
    assert on_gpu.to(GPU) is on_gpu.to(on_gpu.device) is on_gpu
    assert_close(on_gpu.to("cpu").to_dense(), on_cpu.to_dense())
    assert_as_on_cpu(lambda a, w: a.with_values(w).transpose().to_dense(), on_cpu, weights)
    assert_as_on_cpu(
        lambda e, w: Adjacency.from_edge_index(e, NODES, w).to(GPU).to_dense().to(w), edge_index, weights
    )


def test_parts_of_an_adjacency():
    adjacency, rows = Adjacency.from_edge_index(edge_index := edges(), NODES), torch.tensor([3, 299, 3, 0])

    def parts(adjacency, weights, rows):
        adjacency = adjacency.with_values(weights)
        return torch.cat([adjacency.take_rows(rows).to_dense(), adjacency.head(9).to_dense()])

    assert_as_on_cpu(parts, adjacency, randn(edge_index.shape[1]), rows)
    assert_close(adjacency.to(GPU).take_rows(rows).to_dense().cpu(), adjacency.take_rows(rows).to_dense())
    with pytest.raises(LemanError, match="rows is on"):
        adjacency.take_rows(rows.to(GPU))
    with pytest.raises(IndexError, match="index 300"):
        adjacency.to(GPU).take_rows(rows.to(GPU) + 1)


def test_bad_csr_arrays_and_weights_are_errors():
    indptr, indices, values = torch.tensor([0, 1, 2]), torch.tensor([1, 0]), torch.ones(2)
    assert_any_stray_is_named(lambda p, i, v: Adjacency.from_csr(p, i, 2, v), indptr, indices, values)
    indptr, indices, values = indptr.to(GPU), indices.to(GPU), values.to(GPU)
    with pytest.raises(IndexError, match="index 2"):
        Adjacency.from_csr(indptr, indices + 1, 2)
    with pytest.raises(LemanError, match="indptr must rise"):
        Adjacency.from_csr(2 * indptr, indices, 2)
    with pytest.raises(LemanError, match="NaN or infinite"):
        Adjacency.from_csr(indptr, indices, 2, values / 0)
    with pytest.raises(LemanError, match="negative sum"):
        ops.normalize(Adjacency.from_csr(indptr, indices, 2, -2 * values), 1.0, torch.float32)


@layers()
@pytest.mark.parametrize(("built_on", "targets_on"), [("cpu", "cpu"), (GPU, "cpu"), (GPU, GPU)])
def test_receptive_field(layer, built_on, targets_on):
    if layer.whole:
        pytest.skip("it refuses a block")

    def on_block(module, x, adjacency, targets):
        nodes, blocks = ops.receptive_field([adjacency.to(built_on)], targets.to(targets_on), 2)
        return module(x[nodes.to(x.device)], blocks[0][0].to(x.device))

    def on_whole(module, x, adjacency, targets):
        nodes, blocks = ops.receptive_field([adjacency], targets, 2)
        return module(x, adjacency)[nodes[: blocks[0][0].shape[0]]]

    adjacency, targets = Adjacency.from_edge_index(edges(), NODES), torch.tensor([9, 2, 299])
    assert_as_on_cpu(on_whole, layer.build(), randn(NODES, WIDTH), adjacency, targets, on_gpu=on_block)
    with pytest.raises(LemanError, match="targets is on"):
        ops.receptive_field([adjacency], targets.to(GPU), 1)


def test_take_blocks():
    edge_index = torch.cat([torch.randint(10, (2, 30)) + start for start in (0, 10, 20)], 1)
    arguments = Adjacency.from_edge_index(edge_index, 30), torch.tensor([20, 0, 0]), torch.tensor([30, 0, 10])
    assert_as_on_cpu(
        lambda w, a, *ends: ops.take_blocks(a.with_values(w), *ends).to_dense(), randn(90), *arguments
    )
    graph, starts, stops = arguments
    assert_close(
        ops.take_blocks(graph.to(GPU), starts, stops).to_dense().cpu(), ops.take_blocks(*arguments).to_dense()
    )
    for strays in (graph, starts.to(GPU), stops.to(GPU)), (graph.to(GPU), starts, stops.to(GPU)):
        with pytest.raises(LemanError, match="is on"):
            ops.take_blocks(*strays)
    with pytest.raises(IndexError, match="bounds"):
        ops.take_blocks(arguments[0].to(GPU), arguments[1].to(GPU), arguments[2].to(GPU) + 1)


def test_a_twin_outlives_its_callers_positions():
    adjacency, rows = Adjacency.from_edge_index(edges(), NODES), torch.tensor([0, 1, 2])
    expected, part = adjacency.take_rows(rows).pattern.loops(), adjacency.to(GPU).take_rows(rows)
    rows.fill_(3)
    assert_close(part.pattern.loops().cpu(), expected)
