"""The time of `leman embed` beside DeepWalk's, and how its time and memory grow."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import graphs
from benchmarks.harness import THREADS, Worker, figure, table

PACKAGES = "torch", "numba", "gensim"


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


def generate(nodes: int, path: Path) -> None:
    write_edges(graphs.power_law(nodes, 20 * nodes), path)


def run(folder: Path, data: Path) -> str:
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
        table(["Seconds", "DeepWalk", "`leman embed`", "`leman embed`, edges only"], times),
        table(["Nodes", "Edges", "Seconds", "Peak GiB"], growth),
    ])  # fmt: skip
