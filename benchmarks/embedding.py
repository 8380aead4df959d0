"""Node vectors: their scores and the whole command's time beside DeepWalk, and how both grow."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import graphs
from benchmarks.harness import THREADS, Worker, figure, table

PACKAGES = "torch", "numba", "gensim", "scikit-learn"
SETS = "Cora", "Citeseer", "Facebook pages", "BlogCatalog", "Triads", "Brazil", "Europe", "USA"


def read(name: str, data: Path) -> Any:
    import scipy.io

    import leman

    if name == "Triads":
        return leman.datasets.triads()
    if name == "BlogCatalog":
        arrays = scipy.io.loadmat(data / "networks" / "blogcatalog" / "blogcatalog.mat")
        return leman.Graph.from_scipy(arrays["network"], targets=arrays["group"].toarray())
    if (stem := name.lower().split()[0]) in ("brazil", "europe", "usa"):
        nodes = data / "airports" / f"labels-{stem}-airports.txt"
        return leman.read(data / "airports" / f"{stem}-airports.edgelist", nodes=nodes, target="label")
    return graphs.read(stem, data)


def micro_f1(graph: Any, seeds: int = 1, **parameters: Any) -> float:
    import leman
    from leman.evaluation.probe import score_vectors

    fits = (leman.GraLSP(seed=seed, **parameters).fit_transform(graph) for seed in range(seeds))
    return statistics.mean(
        score_vectors(vectors, graph.targets, seed=seed)["micro_f1"] for seed, vectors in enumerate(fits)
    )


def write_edges(graph: Any, path: Path) -> None:
    from leman.io import write_table

    once = graph.indices <= graph.destinations
    write_table({"source": graph.indices[once], "target": graph.destinations[once]}, path)


def deepwalk(edges: Path, output: Path, mode: str) -> list[object]:
    return [Path(__file__).with_name("deepwalk.py"), edges, output, mode, THREADS]


def measure(arguments: list[object]) -> tuple[float, float]:
    """A program's seconds, and its peak of resident GiB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def scores(name: str, folder: Path, data: Path) -> list[str]:
    import pandas as pd

    from leman.evaluation.probe import score_vectors

    graph = read(name, data)
    bare, seeds = graph.replace(features=None, node_columns={}), 3 if graph.num_nodes < 5000 else 1
    has_features = graph.features is not None or bool(graph.node_columns)
    write_edges(graph, folder / "edges.csv")
    measure(deepwalk(folder / "edges.csv", folder / "deepwalk.csv", "file"))
    peer = pd.read_csv(folder / "deepwalk.csv", index_col="id").reindex(range(graph.num_nodes), fill_value=0)
    found = [
        micro_f1(graph, seeds) if has_features else None,
        micro_f1(bare, seeds),
        micro_f1(graph, preset="paper"),
        score_vectors(peer.to_numpy(), graph.targets)["micro_f1"],
    ]
    return [name, *("" if score is None else f"{score:.3f}" for score in found)]


def generate(nodes: int, path: Path) -> None:
    write_edges(graphs.power_law(nodes, 20 * nodes), path)


def run(folder: Path, data: Path) -> str:
    with Worker("leman") as worker:
        accuracy = [worker.call(scores, name, folder, data) for name in SETS]
    cora, facebook, output = data / "cora-csv", data / "networks" / "facebook-page-page", folder / "out.csv"
    embed = ["-m", "leman", "embed", "-o", output]
    words, times = ["--nodes", cora / "nodes.csv.gz", "--ignore", "label", "--ignore", "split"], []
    for name, edges, features, rounds in [
        ("Cora", cora / "edges.csv", words, 3),
        ("Facebook pages", facebook / "facebook_edges.csv", ["--features", facebook / "facebook.json"], 1),
    ]:  # fmt: skip
        programs = [[*embed, edges, *features], [*embed, edges]]
        programs += [deepwalk(edges, output, mode) for mode in ("lists", "file")]
        *own, lists, file = np.median([[measure(each)[0] for each in programs] for _ in range(rounds)], 0)
        best = f"{figure(min(lists, file))} ({'lists' if lists < file else 'file'})"
        times.append([name, best, *(f"{figure(t)} ({min(lists, file) / t:.1f}×)" for t in own)])
    growth = []
    for nodes in 100_000, 1_000_000:
        with Worker("leman") as worker:
            worker.call(generate, nodes, folder / "edges.csv")
        seconds, memory = measure([*embed, folder / "edges.csv"])
        growth.append([f"{nodes:,}", f"{10 * nodes:,}", figure(seconds), figure(memory)])
    return "\n\n".join([
        table(["Micro-F1", "Default", "Default, edges only", "`--preset paper`", "DeepWalk"], accuracy),
        table(["Seconds", "DeepWalk", "`leman embed`", "`leman embed`, edges only"], times),
        table(["Nodes", "Edges", "Seconds", "Peak GiB"], growth),
    ])  # fmt: skip
