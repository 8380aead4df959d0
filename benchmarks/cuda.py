"""The layers suite on a GPU, beside PyG. It needs no data: `PYTHONPATH=src python -m benchmarks.cuda`."""

import argparse
import gc
import itertools
import platform
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import attention, graphs, layers
from benchmarks.harness import Worker, fastest, figure, race, table

DEVICE = "cuda"
# Power-law graphs, by their nodes and entries. The first is as small as Cora.
GRAPHS = {"Small": (2_700, 10_000), "Medium": (100_000, 2_000_000), "Large": (500_000, 10_000_000)}
# Names in the `LAYERS` of `layers` or `attention`, and the modes that PyG has for them on a GPU.
LAYERS = {
    "GCN": layers.MODES["pyg"],
    "SAGE": layers.MODES["pyg"],
    "SAGE max": ("edge_index",),
    "GIN": layers.MODES["pyg"],
} | {name: attention.modes(name)["pyg"] for name in attention.LAYERS}
HEADER = "Graph", "Layer", "Width", "Triton", "Reference", "PyG", "× PyG", "Triton, MiB", "PyG, MiB"


def prepare(folder: Path) -> None:
    for name, (nodes, entries) in GRAPHS.items():
        graph = graphs.power_law(nodes, entries)
        edge_index = np.stack([graph.indices, graph.destinations]).astype(np.int64)
        # Without self-loops, which PyG's sparse GCN would double.
        np.savez(
            folder / name, edge_index=edge_index.compress(edge_index[0] != edge_index[1], 1), nodes=nodes
        )


@lru_cache(1)
def select_kernels(mode: str) -> None:
    from leman import ops

    ops.use_triton(mode == "Triton")


def build(library: str, mode: str, *case: Any) -> Callable[[], Any]:
    """The job of `layers.build`, which returns only once the GPU has finished it."""
    import torch

    suite, ours = layers if case[2] in layers.LAYERS else attention, library == "leman"
    step = suite.build(library, "Adjacency" if ours else mode, *case, device=DEVICE)

    def job() -> Any:
        if ours:
            select_kernels(mode)
        result = step()
        torch.cuda.synchronize()
        return result

    return job


def peak_mebibytes(*arguments: Any) -> float:
    """The most that tensors take during a warm step, with the graph, the input and the gradients."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()  # the other process needs the room
    before = torch.cuda.memory_allocated()
    job = build(*arguments)
    job()
    torch.cuda.reset_peak_memory_stats()
    job()
    return (torch.cuda.max_memory_allocated() - before) / 2**20


def machine() -> str | None:
    import torch

    if not torch.cuda.is_available():
        return None
    return (
        f"{torch.cuda.get_device_name()}. Python {platform.python_version()}, torch {torch.__version__}, "
        f"Triton {version('triton')}, torch-geometric {version('torch-geometric')}."
    )


def measure(leman: Worker, pyg: Worker, folder: Path, name: str, layer: str, width: int) -> list[Any]:
    case = folder, name, layer, width
    modes = {leman: ("Triton", "reference"), pyg: LAYERS[layer]}
    times = race([(worker, mode) for worker in modes for mode in modes[worker]], build, case, layers.agree, 3)
    ours, (best, seconds) = times["leman"], fastest(times["pyg"])
    peak = leman.call(peak_mebibytes, "leman", "Triton", *case)
    leanest = min(pyg.call(peak_mebibytes, "pyg", mode, *case) for mode in times["pyg"])
    return [
        name, layer, width, *(figure(1e3 * time) for time in ours.values()),
        f"{figure(1e3 * seconds)} {best}", f"{seconds / ours['Triton']:.2f}",
        figure(peak), figure(leanest),
    ]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=GRAPHS)
    parser.add_argument("--layers", nargs="+", choices=LAYERS, default=LAYERS)
    parser.add_argument("--widths", nargs="+", type=int, default=[64])
    arguments, rows = parser.parse_args(), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        leman, pyg = (stack.enter_context(Worker(library)) for library in ("leman", "pyg"))
        if not (card := leman.call(machine)):
            parser.error("torch finds no GPU")
        leman.call(prepare, folder)
        for case in itertools.product(arguments.graphs, arguments.layers, arguments.widths):
            rows.append(measure(leman, pyg, folder, *case))
            print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(f"{table(HEADER, rows)}\n\n{card}")


if __name__ == "__main__":
    main()
