"""Run the suites, and put their tables between the markers of docs/benchmarks.md, or of their `PAGE`."""

import argparse
import importlib
import platform
import re
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks import graphs
from benchmarks.harness import THREADS, Worker

ROOT = Path(__file__).parents[1]
PACKAGES = "torch", "numba", "torch-geometric", "dgl"
SUITES = (
    "layers",
    "attention",
    "edge_layers",
    "training",
    "memory",
    "startup",
    "accuracy",
    "wl",
    "beyond",
    "links",
    "walks",
    "vectors",
    "embedding",
    "mechanisms",
    "reading",
    "molecules",
)


def machine(packages: Sequence[str]) -> str:
    cpu_info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else []
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    processor = (names or [platform.machine()])[0]
    return f"{processor}, {THREADS} threads. Python {platform.python_version()}, {versions}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the public sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is missing; docs/benchmarks.md lists the files that --data must hold")
    with tempfile.TemporaryDirectory() as folder:
        with Worker("leman") as worker:
            worker.call(graphs.prepare, arguments.data, Path(folder))
        for name in arguments.suites or SUITES:
            suite = importlib.import_module(f"benchmarks.{name}")
            packages = getattr(suite, "PACKAGES", PACKAGES)
            text = f"{suite.run(Path(folder), arguments.data)}\n\n{machine(packages)}"
            print(text, flush=True)
            page = ROOT / "docs" / getattr(suite, "PAGE", "benchmarks.md")
            before, _, after = page.read_text("utf-8").split(marker := f"<!-- {name} -->")
            page.write_text(f"{before}{marker}\n{text}\n{marker}{after}", "utf-8")


if __name__ == "__main__":
    main()
