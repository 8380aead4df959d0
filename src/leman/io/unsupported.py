"""Formats that have no reader, and would make nonsense if they were read as a table."""

import re
from pathlib import Path

from leman.errors import LemanError
from leman.io.files import format_suffix

_SUFFIXES = {
    "a whole graph, not a table": ".graphml .gml .gexf .net .paj .mtx .mat",
    "DOT": ".dot .gv",
    "an adjacency list": ".adjlist .adj .metis",
    "Tripos MOL2": ".mol2",
    "a NumPy array": ".npy .npz",
    "JSON": ".json .jsonl",
    "XML": ".xml",
    "a pickle": ".pkl .pickle .gpickle .pt .pth",
    "a spreadsheet other than .xlsx": ".xls .ods",
    "a tar archive": ".tar .tgz",
    "a model": ".leman",
}
_OPENINGS = {
    "Matrix Market, whose name must end in .mtx": rb"%%MatrixMarket",
    "GraphML, whose name must end in .graphml": rb"(<[?!][^>]*>\s*)*<graphml",
    "GEXF, whose name must end in .gexf": rb"(<[?!][^>]*>\s*)*<gexf",
    "XML or HTML": rb"<(\?xml|!doctype|html)",
    "Pajek, whose name must end in .net": rb"(%.*\s+)*\*(vertices|network)\s",
    "GML, whose name must end in .gml": rb"(creator .*\s+)?(version .*\s+)?graph\s+\[",
    "DOT": rb"(strict )?(di)?graph\b[^\n,]*\{",
    "JSON": rb'\{\s*"|\[\s*[\[{]',
    "a Markdown code block": rb"```",
    "a Git LFS pointer": rb"version https://git-lfs",
}


def refuse_by_suffix(path: Path) -> None:
    suffix = format_suffix(path)
    for kind, suffixes in _SUFFIXES.items():
        if suffix in suffixes.split() and path.exists():
            raise _refusal(path, f"by its suffix this is {kind}")


def refuse_by_content(path: Path, data: bytes) -> None:
    for kind, opening in _OPENINGS.items():
        if re.match(opening, data[:4096].lstrip(), re.IGNORECASE):
            raise _refusal(path, f"by its first line this is {kind}")


def _refusal(path: Path, finding: str) -> LemanError:
    return LemanError(
        f"{path}: {finding}. Leman cannot read it here. It reads tables (CSV, TSV, whitespace-separated, "
        ".parquet, .xlsx), and as DATA also .graphml, .gml, .gexf, .net, .mtx, .mat, .npz, Planetoid and TU "
        "sets, graph6, sparse6 and molecules."
    )
