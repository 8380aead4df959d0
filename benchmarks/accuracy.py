"""Test accuracy, with every choice made on validation data."""

import sys
from pathlib import Path
from typing import Any

from benchmarks import graphs
from benchmarks.harness import Worker, figure, table

MODELS = "gcn", "sage", "gin", "gat", "gatv2", "agnn", "cheb", "spectral", "mpnn", "graphsnn", "gralsp", "mlp"
# The data, the model, the preset, and the number of seeds.
JOBS = [
    *(
        (name, model, "paper", 10)
        for name in ("cora", "citeseer")
        for model in ("gcn", "cheb", "gat", "agnn", "graphsnn")
    ),
    *(("cora", model, "default", 10) for model in MODELS),
    *(("facebook", model, "default", 3) for model in MODELS),
    ("nci1", "gin", "default", 1),
    ("nci1", "mlp", "default", 1),
    *((name, "wl", "default", 1) for name in ("nci1", "proteins", "imdb-binary", "enzymes")),
]
TITLES = {
    "cora": "Cora, public split",
    "citeseer": "Citeseer, public split",
    "facebook": "Facebook pages, 80/10/10",
    "nci1": "NCI1, Errica's folds",
    "proteins": "PROTEINS, Errica's folds",
    "imdb-binary": "IMDB-BINARY, Errica's folds",
    "enzymes": "ENZYMES, Errica's folds",
}
FOLDS = {
    "nci1": "NCI1/NCI1_splits.json",
    "proteins": "PROTEINS/PROTEINS_full_splits.json",
    "imdb-binary": "IMDB-BINARY/COLLABORATIVE_1/IMDB-BINARY_splits.json",
    "enzymes": "ENZYMES/ENZYMES_splits.json",
}


def score(data: Path, name: str, model: str, preset: str, runs: int) -> dict[str, Any]:
    import leman

    splits = data / "tu" / FOLDS[name] if name in FOLDS else None
    return leman.evaluate(graphs.read(name, data), model, preset=preset, runs=runs, splits=splits).summary()


def run(folder: Path, data: Path) -> str:
    rows = []
    with Worker("leman") as worker:
        for name, model, preset, seeds in JOBS:
            found = worker.call(score, data, name, model, preset, seeds)
            runs, accuracy = len(found["runs"]), f"{100 * found['test']:.1f} ± {100 * found['test_std']:.1f}"
            print(name, model, preset, accuracy, file=sys.stderr, flush=True)
            rows.append([TITLES[name], f"`{model}`", preset, runs, accuracy, figure(found["seconds"] / runs)])
    return table(["Data", "Model", "Preset", "Runs", "Accuracy, %", "Seconds a run"], rows)
