"""Random walks beside fastnode2vec and DGL; what preparing a graph costs; and the counting of patterns."""

import importlib
import timeit
import tracemalloc
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from benchmarks import graphs
from benchmarks.harness import Worker, fastest, figure, race, table

PACKAGES = "numba", "fastnode2vec", "dgl"
TITLES = {
    "cora": "Cora",
    "facebook": "Facebook pages",
    "power-law": "Power law, 100,000 nodes",
    "million": "Power law, a million nodes",
}
# A job has about so many steps. With weights it has fewer, since DGL then reads a node's whole row each step.
STEPS = {False: 4_000_000, True: 1_000_000}
LENGTHS = 8, 80
COMPARED = 10_000


def prepare(folder: Path) -> None:
    """Each graph as a matrix with symmetric weights, and without loops, which only Leman would ignore."""
    for name in TITLES:
        if name == "million":
            matrix = graphs.power_law(10**6, 10**7).to_scipy()
        else:
            saved = graphs.load(folder, name)
            ends = saved["edge_index"].astype(np.int32)
            matrix = scipy.sparse.coo_array((np.ones(ends.shape[1]), ends), shape=(int(saved["nodes"]),) * 2)
        upper = scipy.sparse.triu(matrix, 1, "csr")
        upper.data = np.random.default_rng(0).lognormal(size=upper.nnz).astype(np.float32)
        matrix = upper + upper.T
        linked = np.flatnonzero(np.diff(matrix.indptr))  # fastnode2vec cannot hold an isolated node
        matrix = matrix[linked][:, linked].sorted_indices()
        scipy.sparse.save_npz(folder / f"walks-{name}", matrix, compressed=False)


@cache
def matrix_of(folder: Path, name: str) -> Any:
    return scipy.sparse.load_npz(folder / f"walks-{name}.npz")


@cache
def prepared(library: str, mode: str, folder: Path, name: str, weighted: bool) -> Any:
    matrix = matrix_of(folder, name)
    if library == "leman":
        import leman

        if mode == "Walker":
            return leman.walks.Walker(prepared(library, "Graph", folder, name, weighted))
        fields = {"indptr": matrix.indptr, "indices": matrix.indices}
        return leman.Graph(**fields, weights=matrix.data if weighted else None)
    if library == "dgl":
        import dgl
        import torch

        rows = torch.from_numpy(matrix.indptr), torch.from_numpy(matrix.indices), []
        graph = dgl.graph(("csr", rows), num_nodes=matrix.shape[0], idtype=getattr(torch, mode))
        graph.edata["weight"] = torch.from_numpy(matrix.data)
        return graph
    # What fastnode2vec's Graph holds. Its own constructor reads edge by edge in Python.
    from fastnode2vec.graph import _csr_row_cumsum

    chances = matrix.data / matrix.sum(axis=1, dtype=float).repeat(np.diff(matrix.indptr))
    return matrix.indptr, matrix.indices, _csr_row_cumsum(matrix.indptr, chances) if weighted else chances[:0]


@cache
def fastnode2vec_loop() -> Callable[..., np.ndarray]:
    """Its compiled walk in a compiled, threaded loop. Its public method makes one Python list per call."""
    import numba
    from fastnode2vec.graph import _random_walk, _random_walk_weighted

    @numba.njit(parallel=True)
    def loop(indptr: Any, indices: Any, chances: Any, starts: Any, walks: Any) -> Any:
        for i in numba.prange(len(starts)):
            if len(chances):
                walk = _random_walk_weighted(indptr, indices, chances, walks.shape[1], 1.0, 1.0, starts[i])
            else:
                walk = _random_walk(indptr, indices, walks.shape[1], 1.0, 1.0, starts[i])
            for position, node in enumerate(walk):
                walks[i, position] = node
        return walks

    return loop


def plan(nodes: int, length: int, weighted: bool) -> tuple[np.ndarray, int]:
    """The starts, and the walks from each."""
    walks = STEPS[weighted] // length
    return np.arange(min(nodes, walks)), max(1, walks // nodes)


def walk(library: str, mode: str, folder: Path, name: str, length: int, weighted: bool) -> Callable[[], Any]:
    graph, module = prepared(library, mode, folder, name, weighted), importlib.import_module(library)
    nodes, each = plan(matrix_of(folder, name).shape[0], length, weighted)
    starts = np.repeat(nodes, each)
    some = slice(None, None, 1 + len(starts) // COMPARED)
    if library == "leman":
        return lambda: module.walks.sample(graph, length, each, starts=nodes)[some]
    if library == "dgl":
        seeds = importlib.import_module("torch").from_numpy(starts).to(graph.idtype)
        options = {"length": length - 1, "prob": "weight" if weighted else None}
        return lambda: module.sampling.random_walk(graph, seeds, **options)[0].numpy()[some]
    return lambda: fastnode2vec_loop()(*graph, starts, np.empty((len(starts), length), np.int32))[some]


def alike(matrix: Any) -> Callable[[np.ndarray, np.ndarray], bool]:
    """Whether two samples start alike, follow edges, and agree in their mean weight and rate of return."""

    def traits(walks: np.ndarray) -> np.ndarray:
        weights = matrix[walks[:, -2], walks[:, -1]]
        assert weights.all()
        return np.stack([np.log(weights), (walks[:, 2:] == walks[:, :-2]).mean(axis=1)])

    def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
        gaps = traits(ours) - traits(theirs)
        errors = gaps.std(axis=1) / np.sqrt(len(ours))
        return np.array_equal(ours[:, 0], theirs[:, 0]) and (abs(gaps.mean(axis=1)) <= 5 * errors).all()

    return agree


def preparation_seconds(folder: Path, name: str, weighted: bool) -> float:
    """What the race leaves out, as it leaves out the peers' preparation."""
    from leman.walks import Walker

    graph = prepared("leman", "Graph", folder, name, weighted)
    return np.median(timeit.repeat(lambda: Walker(graph), number=1, repeat=4)[1:])


def walk_table(leman: Worker, fastnode2vec: Worker, dgl: Worker, folder: Path) -> str:
    entrants = [(leman, "Walker"), (fastnode2vec, "loop"), (dgl, "int64"), (dgl, "int32")]
    rows = []
    for name, title in TITLES.items():
        matrix = matrix_of(folder, name)
        for weighted in (False, True):
            preparing = leman.call(preparation_seconds, folder, name, weighted)
            for length in LENGTHS:
                times = race(entrants, walk, (folder, name, length, weighted), alike(matrix), rounds=2)
                nodes, each = plan(matrix.shape[0], length, weighted)
                first, (mode, second) = times["fastnode2vec"]["loop"], fastest(times["dgl"])
                job = [title, "yes" if weighted else "no", f"{len(nodes) * each:,} × {length}"]
                ours = times["leman"]["Walker"]
                cells = figure(1e3 * first), f"{figure(1e3 * second)} ({mode})", figure(1e3 * ours)
                rows.append([*job, *cells, f"{figure(min(first, second) / ours)}×", figure(1e3 * preparing)])
    header = ["Graph", "Weights", "Walks × nodes", "fastnode2vec", "DGL", "Leman", "Ratio", "`Walker`, once"]
    return table(header, rows)


def counting(folder: Path, name: str) -> list[str]:
    """Milliseconds for 100 walks from every node, and the MiB that the mean over the graph takes."""
    from leman import walks

    walker = prepared("leman", "Walker", folder, name, False)
    repeat = 1 if walker.num_nodes > 500_000 else 3

    def milliseconds(length: int, per: Any) -> str:
        walks.distribution(walker, length, per=per, starts=np.arange(1000))
        times = timeit.repeat(lambda: walks.distribution(walker, length, per=per), number=1, repeat=repeat)
        return figure(1e3 * np.median(times))

    cells = [milliseconds(length, "node") for length in (4, 8)]
    cells.append(milliseconds(8, "graph"))
    tracemalloc.start()  # the resident size would not show memory that the runs above have freed
    walks.distribution(walker, per="graph")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [*cells, figure(peak / 2**20)]


def counting_table(folder: Path) -> str:
    with Worker("leman") as fresh:
        rows = [[title, *fresh.call(counting, folder, name)] for name, title in TITLES.items()]
    header = [
        "`distribution`, 100 walks a node",
        "Length 4",
        "Length 8",
        "Length 8, per graph",
        "Its peak, MiB",
    ]
    return table(header, rows)


def run(folder: Path, data: Path) -> str:
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(name)) for name in ("leman", "fastnode2vec", "dgl")]
        workers[0].call(prepare, folder)
        walks = walk_table(*workers, folder)
    return f"{walks}\n\n{counting_table(folder)}"
