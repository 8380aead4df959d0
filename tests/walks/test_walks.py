import subprocess
import sys
import tracemalloc
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from leman import Graph, GraphSet, _jit, datasets, walks
from leman.errors import LemanError, LimitError
from leman.walks import frequencies

# A triangle on a square, with a tail, a self-loop and an isolated node. With direction, 5 is a dead end.
EDGES = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 0), (4, 5), (3, 3), (1, 4)]
WEIGHTS = [1.0, 2.5, 0.5, 4.0, 1.0, 3.0, 2.0, 9.0, 0.0]
# The chance that one statistical check fails on a correct sampler.
RISK = 1e-6


def small(weighted=True, directed=False):
    return Graph.from_edges(EDGES, num_nodes=7, weights=WEIGHTS if weighted else None, directed=directed)


def exact_walks(weighted, directed, start, length):
    """The chance of every walk, by enumeration."""
    matrix = np.zeros((7, 7))
    matrix[*np.transpose(EDGES)] = WEIGHTS if weighted else 1
    matrix = matrix if directed else matrix + matrix.T
    np.fill_diagonal(matrix, 0)
    steps = {v: {u: row[u] / row.sum() for u in np.flatnonzero(row).tolist()} for v, row in enumerate(matrix)}
    chances = {(start,): 1.0}
    for _ in range(length - 1):
        chances = {
            (*walk, node): chance * step
            for walk, chance in chances.items()
            for node, step in (steps.get(walk[-1]) or {-1: 1}).items()
        }
    return chances


def assert_drawn_from(counts, chances):
    """Each count lies in its exact binomial interval, and the common ones together pass a χ² test."""
    counts, chances, total = np.asarray(counts), np.clip(chances, 0, 1), round(np.sum(counts))
    low, high = scipy.stats.binom.interval(1 - RISK / len(counts), total, chances)
    assert ((low <= counts) & (counts <= high)).all()
    if (common := chances * total >= 50).sum() > 1:
        expected = chances[common] / chances[common].sum() * counts[common].sum()
        assert scipy.stats.chisquare(counts[common], expected).pvalue > RISK


def frequencies_of(sampled, each):
    table = np.zeros((len(sampled) // each, walks.pattern_count(sampled.shape[1]) + 1))
    np.add.at(table, (np.arange(len(sampled)) // each, walks.numbers(sampled)), 1)
    return table[:, :-1] / each


@st.composite
def graphs(draw):
    nodes = draw(st.integers(1, 7))
    edges = draw(st.lists(st.tuples(*[st.integers(0, nodes - 1)] * 2), max_size=14))
    weights = st.lists(st.sampled_from([0, 0.3, 1, 7]), min_size=len(edges), max_size=len(edges))
    return Graph.from_edges(
        *np.array(edges, int).reshape(-1, 2).T,
        num_nodes=nodes,
        weights=draw(st.none() | weights),
        directed=draw(st.booleans()),
        multigraph=draw(st.booleans()),
    )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
class TestAgainstEnumeration:
    def test_walks(self, weighted, directed):
        for start in range(7):
            chances = exact_walks(weighted, directed, start, 5)
            sampled = walks.sample(small(weighted, True), 5, 20_000, starts=[start], directed=directed)
            counts = Counter(map(tuple, sampled.tolist()))
            assert counts.keys() <= chances.keys()
            assert_drawn_from([counts[walk] for walk in chances], list(chances.values()))

    @pytest.mark.parametrize("length", [4, 8])
    def test_pattern_frequencies(self, weighted, directed, length):
        each, columns = 200_000, {tuple(row): i for i, row in enumerate(walks.patterns(length).tolist())}
        found = walks.distribution(small(weighted, directed), length, each, directed=directed)
        for start, row in enumerate(found.toarray()):
            chances = np.zeros(len(columns) + 1)  # the last is for walks that are cut
            for walk, chance in exact_walks(weighted, directed, start, length).items():
                order = list(dict.fromkeys(walk))
                chances[-1 if -1 in walk else columns[tuple(order.index(v) + 1 for v in walk)]] += chance
            counts = np.rint(row.astype(float) * each)
            assert_drawn_from(np.append(counts, each - counts.sum()), chances)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_hub_favours_no_neighbour(weighted):
    leaves = np.arange(1, 600_002)  # enough for the kernel to prefetch
    weights = np.random.default_rng(0).pareto(1.0, len(leaves)) if weighted else np.ones(len(leaves))
    star = Graph.from_edges(0 * leaves, leaves, weights=weights if weighted else None)
    sampled = walks.sample(star, 3, 1_000_000, starts=[0])
    assert not sampled[:, 2].any()
    for bins in (leaves % 64, leaves // 10_000, np.argsort(np.argsort(weights)) // 10_000):
        chances = np.bincount(bins, weights) / weights.sum()
        assert_drawn_from(np.bincount(bins[sampled[:, 1] - 1], minlength=len(chances)), chances)


@given(
    st.lists(st.sampled_from([5e-324, 0.1, 1 / 3, 1, 1e308]) | st.floats(0.01, 9), min_size=1, max_size=50)
)
def test_an_alias_table_holds_the_exact_chances(weights):
    leaves = np.arange(1, len(weights) + 1)
    prepared = walks.Walker(Graph.from_edges(0 * leaves, leaves, weights=weights, directed=True), True)
    own, other, chance = prepared._choices[prepared._rows[1] : prepared._rows[2]].T
    chance = chance.astype(np.uint32) / 2**32
    found = np.bincount(np.append(own, other), np.append(chance, 1 - chance))[1:] / len(weights)
    scaled = np.divide(weights, max(weights))
    np.testing.assert_allclose(found, scaled / scaled.sum(), rtol=0, atol=2**-31)


def test_steps_are_independent_across_walks_nodes_seeds_and_stages():
    nodes = 300
    ring = nx.circulant_graph(nodes, [1, 2, 3, 4])
    prepared = walks.Walker(ring)
    moves = np.diff([walks.sample(prepared, 36, 20, seed) for seed in (0, 1)]).reshape(2, nodes, 20, 35)
    moves = np.searchsorted([0, 1, 2, 3, 5, 6, 7, 8], (moves + 4) % nodes)
    pairs = [(moves[0], moves[1]), (moves[:, ::2], moves[:, 1::2]), (moves[:, :, ::2], moves[:, :, 1::2])]
    pairs += [(moves[..., :-1:2], moves[..., 1::2]), (moves[..., :16], moves[..., 16:32])]
    pairs += [(moves[:, :, ::2, 1:], moves[:, :, 1::2, :-1])]
    for first, second in pairs:
        assert_drawn_from(np.bincount((8 * first + second).ravel()), np.full(64, 1 / 64))


def test_parallel_edges_each_count():
    graph = Graph.from_edges([(0, 1), (0, 1), (0, 1), (0, 2)], multigraph=True)
    assert_drawn_from(np.bincount(walks.sample(graph, 2, 10_000, starts=[0])[:, 1]), [0, 0.75, 0.25])


@given(graphs(), st.integers(1, 40), st.booleans())
def test_walks_follow_edges_until_a_dead_end(graph, length, directed):
    matrix = (graph if directed else graph.undirected()).to_scipy().toarray() > 0
    np.fill_diagonal(matrix, False)
    allowed = np.pad(matrix, (0, 1))
    allowed[:, -1] = ~allowed.any(axis=1)
    sampled = walks.sample(graph, length, 50, directed=directed)
    assert sampled.dtype == np.int32
    assert np.array_equal(sampled[:, 0], np.repeat(np.arange(graph.num_nodes), 50))
    assert allowed[sampled[:, :-1], sampled[:, 1:]].all()


@given(graphs(), st.integers(1, 10), st.sampled_from([1, 7, 256, 300]), st.booleans())
def test_distribution_counts_the_walks_of_sample(graph, length, each, directed):
    options = {"first": 5, "directed": directed}
    expected = frequencies_of(walks.sample(graph, length, each, 3, **options), each)
    found = walks.distribution(graph, length, each, 3, **options)
    assert found.dtype == np.float32
    assert found.has_canonical_format
    assert found.data.all()
    assert np.array_equal(found.toarray(), expected.astype(np.float32))
    mean = walks.distribution(graph, length, each, 3, per="graph", **options)
    np.testing.assert_allclose(mean.toarray(), expected.mean(axis=0, keepdims=True), rtol=1e-6)


def test_a_walk_depends_only_on_its_start_and_number():
    every = walks.sample(small(), 40, 30).reshape(7, 30, 40)
    some = walks.sample(small(), 20, 10, starts=[4, 0, 4], first=15).reshape(3, 10, 20)
    assert np.array_equal(some, every[[4, 0, 4], 15:25, :20])
    assert not np.array_equal(walks.sample(small(), seed=1), walks.sample(small(), seed=2**62 + 1))


@given(st.lists(graphs(), min_size=1, max_size=4), st.booleans())
def test_a_graph_gets_the_same_walks_in_any_set(members, directed):
    union = GraphSet.from_graphs(members)
    sampled = walks.sample(union, 5, 20, directed=directed)
    means = walks.distribution(union, 5, 20, per="graph", directed=directed).toarray()
    for member, offset, mean in zip(union, union.offsets, means, strict=False):
        alone = walks.sample(member, 5, 20, directed=directed)
        assert np.array_equal(sampled[20 * offset :][: len(alone)], np.where(alone < 0, -1, alone + offset))
        np.testing.assert_allclose(mean, frequencies_of(alone, 20).mean(axis=0), rtol=1e-6)


def test_neither_the_weights_nor_the_direction_of_other_graphs_matter():
    plain = small(weighted=False)
    sampled = walks.sample([plain, small(directed=True)], starts=range(7))
    assert np.array_equal(sampled, walks.sample(plain))


@pytest.mark.parametrize(("room", "piece"), [(1, 1), (40, 50), (500, 20), (10**6, 10**6)])
def test_chunks_and_pieces_leave_no_trace(monkeypatch, room, piece):
    monkeypatch.setattr(frequencies, "_ROOM", room)
    monkeypatch.setattr(frequencies, "_PIECE", piece)
    empty = nx.empty_graph(0)
    members = [empty, nx.petersen_graph(), empty, empty, nx.empty_graph(2), nx.wheel_graph(30), empty]
    union = GraphSet.from_graphs(members)
    starts = np.random.default_rng(0).integers(42, size=90)
    expected = frequencies_of(walks.sample(union, 6, 10, starts=starts), 10)
    np.testing.assert_allclose(walks.distribution(union, 6, 10, starts=starts).toarray(), expected, rtol=1e-6)
    homes = np.repeat(np.arange(len(union)), union.sizes)[starts]
    means = [expected[homes == i].sum(axis=0) / max(1, (homes == i).sum()) for i in range(len(union))]
    found = walks.distribution(union, 6, 10, starts=starts, per="graph")
    np.testing.assert_allclose(found.toarray(), means, rtol=1e-6)


def results_on(graph):
    prepared = walks.Walker(graph)
    sampled = walks.sample(prepared, 6, 70)
    counted = (walks.distribution(prepared, 6, 300, per=per).toarray() for per in ("node", "graph"))
    return [sampled, walks.anonymize(sampled), walks.numbers(sampled), *counted]


@pytest.mark.parametrize("parts", [2, 7])
def test_results_do_not_depend_on_how_the_work_is_shared(monkeypatch, parts):
    graph = datasets.communities(500)
    graph = graph.replace(weights=1.0 + (graph.indices + graph.destinations) % 5)
    with _jit.thread_limit(1):
        expected = results_on(graph)

    def in_parts(kernel, work, *arguments):
        for part in reversed(range(parts)):
            kernel.serial(part, parts, *arguments)

    monkeypatch.setattr(_jit.Kernel, "__call__", in_parts)
    monkeypatch.setattr(frequencies, "thread_count", lambda: parts)
    assert all(map(np.array_equal, results_on(graph), expected))


def test_threads_give_what_one_gives(monkeypatch):
    monkeypatch.setattr(_jit._pool, "has_cores", lambda: True)
    monkeypatch.setattr(_jit, "WORK_PER_THREAD", 1)
    graph = datasets.triads(600)
    with _jit.thread_limit(1):
        expected = results_on(graph)
    with _jit.thread_limit(4):
        assert all(map(np.array_equal, results_on(graph), expected))


def test_graphs_without_edges_or_nodes():
    assert walks.sample(nx.empty_graph(2), 3, 1).tolist() == [[0, -1, -1], [1, -1, -1]]
    assert walks.distribution(nx.empty_graph(2)).nnz == 0
    for nothing, starts, members in [(nx.empty_graph(0), None, 1), (small(), [], 1), ([], None, 0)]:
        assert walks.sample(nothing, starts=starts).shape == (0, 8)
        assert walks.distribution(nothing, starts=starts).shape == (0, 877)
        means = walks.distribution(nothing, starts=starts, per="graph")
        assert (means.shape, means.nnz) == ((members, 877), 0)


def test_every_kind_of_graph_gives_the_same_walks():
    graph = small()
    for same in (graph.to_networkx(), graph.to_scipy(), [graph], walks.Walker(graph), small(directed=True)):
        assert np.array_equal(walks.sample(same), walks.sample(graph))
    assert np.array_equal(walks.sample(graph, weighted=False), walks.sample(small(weighted=False)))
    assert walks.Walker(graph).degrees.tolist() == [3, 2, 3, 2, 3, 1, 0]


def test_a_walker_keeps_its_options():
    graph = small(directed=True)
    options = {"directed": True, "weighted": False}
    assert np.array_equal(walks.sample(walks.Walker(graph, **options)), walks.sample(graph, **options))
    for name, value in options.items():
        with pytest.raises(LemanError, match=f"Give {name}={value} to Walker"):
            walks.sample(walks.Walker(graph), **{name: value})


def test_a_negative_weight_is_named():
    graph = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "b")], weights=[1, -2, 5], directed=True)
    with pytest.raises(LemanError, match="from 'b' to 'c' has the weight -2"):
        walks.sample(graph)
    with pytest.raises(LemanError, match=r"from 0 to 1 in graph 1 \(from 0\) has the weight -0.5"):
        walks.Walker([small(), Graph.from_edges([(0, 1)], weights=[-0.5])])
    assert walks.sample(graph, weighted=False).min() == 0


def test_weights_may_not_add_up_to_infinity():
    with pytest.raises(LemanError, match="infinity"):
        walks.Walker(Graph.from_edges([(0, 1), (1, 0)], weights=[1e308, 1.5e308], directed=True))


@pytest.mark.parametrize("function", [walks.sample, walks.distribution])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("length", value) for value in (0, 2.5, True, "8")],
        *[("walks_per_node", value) for value in (0, 2**31)],
        *[("seed", value) for value in (-1, None, 2**64)],
        *[("starts", value) for value in ([7], [-1], [2**32], [0.5], [[0]], [True])],
        ("first", -1),
    ],
)
def test_bad_arguments_are_named(function, name, value):
    with pytest.raises(LemanError, match=name):
        function(small(), **{name: value})


def test_per_is_checked():
    with pytest.raises(LemanError, match="per must be"):
        walks.distribution(small(), per="edge")


def test_results_that_would_not_fit_are_refused(monkeypatch):
    with pytest.raises(LimitError, match="700 walks of"):
        walks.sample(small(), length=2**62)
    monkeypatch.setenv("LEMAN_MEMORY_LIMIT", "0.01")
    graph = datasets.triads(60)
    with pytest.raises(LimitError, match="fewer or shorter walks"):
        walks.sample(graph, walks_per_node=10_000)
    assert walks.distribution(graph, walks_per_node=10_000).nnz
    with pytest.raises(LimitError, match="some starts at a time"):
        walks.distribution(graph, walks_per_node=1000, starts=np.arange(10**5) % 60)


def peak_of(job):
    job()
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_counting_keeps_no_walks():
    prepared = walks.Walker(datasets.triads(12))
    few, many = (peak_of(lambda each=each: walks.distribution(prepared, 8, each)) for each in (5000, 200_000))
    assert many < 1.2 * few


def test_the_mean_of_a_graph_keeps_no_row_for_each_node():
    prepared = walks.Walker(datasets.triads(18_000))
    per_node, per_graph = (
        peak_of(lambda per=per: walks.distribution(prepared, per=per)) for per in ("node", "graph")
    )
    assert per_graph < per_node / 10


def test_walks_load_no_torch():
    code = "import leman; leman.walks.distribution(leman.datasets.triads(12))"
    subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; assert 'torch' not in sys.modules"], check=True
    )
