"""The scores of node vectors, beside DeepWalk's."""

import statistics
from pathlib import Path
from typing import Any

from benchmarks import graphs
from benchmarks.embedding import deepwalk, measure, write_edges
from benchmarks.harness import Worker, table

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


def run(folder: Path, data: Path) -> str:
    with Worker("leman") as worker:
        rows = [worker.call(scores, name, folder, data) for name in SETS]
    return table(["Micro-F1", "Default", "Default, edges only", "`--preset paper`", "DeepWalk"], rows)
