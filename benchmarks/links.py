"""Link prediction: test scores beside Adamic-Adar's and PyG's, and the cost of each node's top links."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import graphs
from benchmarks.harness import Worker, figure, table
from benchmarks.memory import mebibytes

PACKAGES = "torch", "numba", "torch-geometric"
# The title, and the number of seeds.
JOBS = {
    "cora": ("Cora", 5),
    "bare": ("Cora without features", 3),
    "citeseer": ("Citeseer", 3),
    "airports": ("Airports of the USA", 3),
    "facebook": ("Facebook pages", 1),
    "gnutella": ("Gnutella, directed", 1),
}
AGAINST_PYG, SEARCHED, TOP = ("cora",), ("cora", "facebook", "gnutella"), 10
_PYG_SEEDS = 2


def read(name: str, data: Path) -> Any:
    import leman

    if name == "airports":
        return leman.read(data / "airports" / "usa-airports.edgelist")
    if name == "gnutella":
        return leman.read(data / "networks" / "gnutella31" / "p2p-Gnutella31.txt", directed=True)
    if name == "facebook":
        folder = data / "networks" / "facebook-page-page"
        return leman.read(folder / "facebook_edges.csv", features=folder / "facebook.json")
    if name == "citeseer":
        return graphs.read(name, data)
    cora = leman.read(data / "planetoid" / "cora")
    return cora.replace(features=None) if name == "bare" else cora


def ours(name: str, data: Path, folder: Path) -> dict[str, Any]:
    import leman

    graph = read(name, data)
    leman.evaluate(graph, task="link", epochs=1)  # compiling is the start-up suite's subject
    result = leman.evaluate(graph, task="link", runs=JOBS[name][1])
    result.estimator.save(folder / f"{name}-links.leman")
    return result.summary()


def for_pyg(name: str, data: Path, seed: int) -> tuple[Any, ...]:
    """The features, the training edges and the held-out pairs of Leman's run with this seed, as arrays."""
    import leman

    graph = read(name, data)
    split = leman.splits.random_links(graph, seed=seed)
    seen = split.training_graph(graph).to_pyg()
    return seen.x.numpy(), seen.edge_index.numpy(), *(tuple(part) for part in split)


def gae(seed: int, features: np.ndarray, edges: np.ndarray, *held_out: Any) -> tuple[float, float]:
    """A two-layer GCN under `GAE`, 400 epochs, tested at its best validation epoch. Its score and seconds."""
    import torch
    from torch_geometric.nn import GAE, GCNConv, Sequential

    torch.manual_seed(seed)
    start = time.perf_counter()
    x, edge_index = torch.nn.functional.normalize(torch.from_numpy(features), p=1), torch.from_numpy(edges)
    validation, test = ([torch.from_numpy(pairs).T for pairs in part] for part in held_out)
    layers = [GCNConv(x.shape[1], 32, cached=True), GCNConv(32, 16, cached=True)]
    first, second = ((layer, "x, edges -> x") for layer in layers)
    model = GAE(Sequential("x, edges", [first, torch.nn.ReLU(), second]))
    optimizer, best = torch.optim.Adam(model.parameters(), 0.01), (0.0, x)
    positives = edge_index[:, edge_index[0] < edge_index[1]]
    for _ in range(400):
        optimizer.zero_grad()
        vectors = model.encode(x, edge_index)
        model.recon_loss(vectors, positives).backward()
        optimizer.step()
        # There is no dropout, so the step's own vectors serve validation.
        if (score := model.test(vectors.detach(), *validation)[0]) > best[0]:
            best = score, vectors.detach()
    return model.test(best[1], *test)[0], time.perf_counter() - start


def search(name: str, data: Path, folder: Path) -> list[str]:
    import leman

    graph, model = read(name, data), leman.load(folder / f"{name}-links.leman")
    model.predict_proba(graph, graph.node_ids[None, :2])
    leman.structure.Neighbourhoods(graph).around(0, 1)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = mebibytes("VmRSS"), time.perf_counter()
    model.top_links(graph, TOP)
    seconds, peak = time.perf_counter() - start, mebibytes("VmHWM") - before
    dense = 4 * graph.num_nodes**2 / 2**20
    return [JOBS[name][0], f"{graph.num_nodes:,}", figure(seconds), figure(peak), figure(dense)]


def run(folder: Path, data: Path) -> str:
    scores, searches = [], []
    with Worker("leman") as worker, Worker("pyg") as peer:
        for name, (title, runs) in JOBS.items():
            found, theirs = worker.call(ours, name, data, folder), ["", ""]
            if name in AGAINST_PYG:
                inputs = ((seed, *worker.call(for_pyg, name, data, seed)) for seed in range(_PYG_SEEDS))
                score, seconds = np.mean([peer.call(gae, *given) for given in inputs], axis=0)
                theirs = [f"{score:.3f}", figure(seconds)]
            spread = f" ± {found['test_std']:.3f}" if runs > 1 else ""
            ourselves = [f"{found['test']:.3f}{spread}", figure(found["seconds"] / runs)]
            scores.append([title, runs, f"{found['adamic_adar']:.3f}", *ourselves, *theirs])
    for name in SEARCHED:
        with Worker("leman") as worker:
            searches.append(worker.call(search, name, data, folder))
    header = ["Data", "Runs", "Adamic-Adar, ROC-AUC", "Leman, ROC-AUC", "Seconds a run"]
    header += [f"PyG's GAE, ROC-AUC of {_PYG_SEEDS} runs", "Seconds a run"]
    costs = [f"Top {TOP} links of each node", "Nodes", "Seconds", "Peak, MiB", "An n × n matrix, MiB"]
    return f"{table(header, scores)}\n\n{table(costs, searches)}"
