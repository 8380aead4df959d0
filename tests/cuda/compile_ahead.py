"""Compile every kernel for a GPU that need not be there: `python tests/cuda/compile_ahead.py 90`.

The operators run on tensors without data, and each launch compiles in place of running. A line of JSON tells
what ptxas made of each kernel.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

from leman.ops import cuda


class Driver:
    def __init__(self, capability):
        self.get_current_target = lambda: GPUTarget("cuda", capability, 32)
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0


def resources(compiled):
    with tempfile.TemporaryDirectory() as folder:
        (binary := Path(folder, "kernel.cubin")).write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", binary]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = {name.lower(): int(count) for name, count in re.findall(r"(REG|STACK):(\d+)", usage)}
    ptx = compiled.asm["ptx"]
    return found | {"target": re.search(r"\.target (\w+)", ptx)[1], "wide_loads": "ld.global.v4" in ptx}


def run_operators(heads, channels, dtype, index, full):
    def floats(*shape, needed=True):
        return torch.empty(shape, dtype=dtype, device="meta") if needed else None

    nodes, entries, width = 1000, 20_000, heads * channels
    indptr, indices, winners = (
        torch.empty(shape, dtype=index, device="meta") for shape in (nodes + 1, entries, (nodes, width))
    )
    x, values = floats(nodes, width), floats(entries, needed=full)
    cuda.spmm_sum(x, indptr, indices, values, floats(nodes, needed=full), floats(width, needed=full))
    cuda.spmm_max(x, indptr, indices, values)
    cuda.spmm_winners(x, winners, indptr, indices, indices, values)
    cuda.entry_dots(x, x, indptr, indices, winners if full else None)
    for kind, sides, features in (0, 2, heads), (1, 1, 3), (2, 1, 0):
        edge, edge_weight = (
            floats(entries, features, needed=full and features),
            floats(3, width, needed=full and kind == 1),
        )
        scored, cells = (
            (x, None, floats(sides, heads, channels), edge, edge_weight),
            floats(entries, heads, needed=full),
        )
        _, weights = cuda.attend(*scored, floats(width, needed=full), cells, indptr, indices, kind, 0.2)
        cuda.attend_backward(
            x, cells, weights, *scored, cells, indptr, indices, indptr, indices, indices, kind, 0.2, full
        )


def main(capability, *shapes):
    triton.runtime.driver.set_active(Driver(int(capability)))
    launch, seen = triton.JITFunction.run, set()

    def compile_only(kernel, *arguments, warmup, **options):
        compiled = launch(kernel, *arguments, warmup=True, **options)
        if compiled.hash not in seen:
            seen.add(compiled.hash)
            print(json.dumps({"kernel": compiled.name, "shape": shape} | resources(compiled)), flush=True)

    triton.JITFunction.run = compile_only
    for shape in shapes or ["4x16"]:
        heads, channels, *flags = re.split(r"[x,]", shape)
        dtype, index = (torch.float64, torch.int64) if "64" in flags else (torch.float32, torch.int32)
        run_operators(int(heads), int(channels), dtype, index, "full" in flags)


if __name__ == "__main__":
    main(*sys.argv[1:])
