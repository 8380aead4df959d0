"""From files to a graph: a large CSV beside pandas and SciPy, and NCI1 beside PyG."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Worker, fastest, figure, race, table

PACKAGES = "pandas", "pyarrow", "scipy", "torch-geometric"
EDGES = 10_000_000


def write_edges(path: Path, edges: int, weighted: bool) -> None:
    """Ten edges to a node, with skewed degrees, under ids such as user_3fa94c01b."""
    import pyarrow as pa
    import pyarrow.csv

    rng, nodes = np.random.default_rng(0), edges // 10
    ids = pa.array([f"user_{number:x}" for number in rng.choice(2**36, nodes, replace=False)])
    sources = (nodes * rng.random(edges) ** 2).astype(np.int64)
    destinations = (sources + rng.integers(1, nodes, edges)) % nodes  # no self-loops, which A + Aᵀ doubles
    columns = {"source": ids.take(sources), "target": ids.take(destinations)}
    columns |= {"weight": rng.integers(1, 100, edges) / 4} if weighted else {}
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def edge_list(library: str, mode: str, path: Path) -> Callable[[], Any]:
    """Each side gives an undirected CSR matrix and the ids. The sizes and the total weight must agree."""
    if library == "leman":
        import leman

        def read() -> tuple[int, int, float]:
            graph = leman.read(path)
            return len(graph.ids), len(graph.indices), 0 if graph.weights is None else graph.weights.sum()

        return read
    import pandas as pd
    import scipy.sparse

    def by_hand() -> tuple[int, int, float]:
        frame = pd.read_csv(path, engine="pyarrow", dtype_backend="pyarrow")
        codes, ids = pd.factorize(pd.concat([frame["source"], frame["target"]], ignore_index=True))
        weighted = "weight" in frame
        values = frame["weight"].to_numpy() if weighted else np.ones(len(frame), bool)
        matrix = scipy.sparse.csr_array(
            (values, tuple(codes.astype(np.int32).reshape(2, -1))), (len(ids),) * 2
        )
        matrix = matrix + matrix.T
        return len(ids), matrix.nnz, matrix.data.sum() if weighted else 0

    return by_hand


def tu_set(library: str, mode: str, folder: Path) -> Callable[[], Any]:
    if library == "leman":
        import leman

        def read() -> tuple[int, int]:
            graphs = leman.read(folder)
            return len(graphs), len(graphs.graph.indices)

        return read
    from torch_geometric.io import read_tu_data

    def with_pyg() -> tuple[int, int]:
        data, *_ = read_tu_data(str(folder), folder.name)
        return len(data.y), data.edge_index.shape[1]

    return with_pyg


def run(folder: Path, data: Path) -> str:
    rows, path = [], folder / "edges.csv"

    def add(title: str, peer: str, name: str, job: Any, source: Path, rounds: int) -> None:
        with Worker("leman") as ours, Worker(peer) as theirs:
            times = race([(ours, "read"), (theirs, "read")], job, (source,), np.allclose, rounds)
        own, other = (fastest(times[library])[1] for library in ("leman", peer))
        rows.append([title, figure(1000 * own), name, figure(1000 * other), f"{other / own:.1f}×"])

    for weighted in False, True:
        write_edges(path, EDGES, weighted)
        title = f"CSV, {EDGES:,} edges with text ids" + " and weights" * weighted
        add(title, "pandas", "pandas (Arrow engine) and SciPy", edge_list, path, 3)
    path.unlink()
    add("NCI1", "pyg", "PyG's `read_tu_data`", tu_set, data / "tu" / "NCI1", 5)
    return table(["Input", "Leman, ms", "Peer", "Peer, ms", "Speed-up"], rows)
