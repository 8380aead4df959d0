"""What each mechanism of GraLSP, each part of the default embedding and the length of the walks are worth."""

from pathlib import Path
from typing import Any

from benchmarks.harness import Worker, table
from benchmarks.vectors import micro_f1, read

PACKAGES = "torch", "numba", "scikit-learn"
PAGE = "methods/gralsp.md"
SETS = "Cora", "Triads", "USA"
_PLAIN = {"radius": False, "attention": False, "amplification": False}
PAPER: dict[str, dict[str, Any]] = {
    "As in the paper, walks of 8 nodes": {},
    **{f"`{name}=false`": {name: False} for name in _PLAIN},
    "None of the three": _PLAIN,
    "`walk_loss=0`": {"walk_loss": 0},
    **{f"`walk_length={length}`": {"walk_length": length} for length in (4, 6, 10)},
}
DEFAULT: dict[str, dict[str, Any]] = {
    "The default, walks of 6 nodes": {},
    **{f"`{name}=0`": {name: 0} for name in ("roles", "communities", "features")},
    **{f"`walk_length={length}`": {"walk_length": length} for length in (3, 4, 8, 10)},
}


def rows(preset: str, variants: dict[str, dict[str, Any]], data: Path) -> list[list[str]]:
    sets = [read(name, data) for name in SETS]
    return [
        [title, *(f"{micro_f1(graph, preset=preset, **settings):.3f}" for graph in sets)]
        for title, settings in variants.items()
    ]


def run(folder: Path, data: Path) -> str:
    with Worker("leman") as worker:
        return "\n\n".join(
            table([title, *SETS], worker.call(rows, preset, variants, data))
            for title, preset, variants in [
                ("`--preset paper`", "paper", PAPER),
                ("Default", "default", DEFAULT),
            ]
        )
