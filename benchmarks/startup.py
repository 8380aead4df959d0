"""Whole commands: the first run, which compiles the kernels, and later ones."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import figure, table


def seconds(arguments: list[object], cache: Path) -> float:
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def run(folder: Path, data: Path) -> str:
    cora = [data / "cora-csv" / "edges.csv", "--nodes", data / "cora-csv" / "nodes.csv.gz"]
    model = folder / "cora.leman"
    commands = {
        "`leman --help`": ["--help"],
        "`leman info`, Cora": ["info", *cora],
        "`leman fit`, Cora": ["fit", *cora, "--target", "label", "--split-column", "split", "-o", model],
        "`leman predict`, Cora": ["predict", model, *cora, "-o", folder / "predictions.csv"],
        "`leman fit --epochs 1`, NCI1": ["fit", data / "tu" / "NCI1", "--epochs", 1],
    }
    programs = {title: ["-m", "leman", *arguments] for title, arguments in commands.items()}
    programs["For scale: importing `torch_geometric`"] = ["-c", "import torch_geometric"]
    rows = []
    for number, (title, arguments) in enumerate(programs.items()):
        first, *later = (seconds(arguments, folder / f"cache-{number}") for _ in range(4))
        rows.append([title, figure(first), figure(statistics.median(later))])
    return table(["Command", "First run", "Later runs"], rows)
