"""Formats that have no reader, and would make nonsense if they were read as a table."""

import re
from pathlib import Path

from leman.errors import LemanError
from leman.io.files import format_suffix
from leman.io.table import Table, name_key
from leman.io.wording import quote

_SUFFIXES = {
    "GraphML": ".graphml",
    "GML": ".gml",
    "GEXF": ".gexf",
    "Pajek": ".net .paj",
    "DOT": ".dot .gv",
    "Matrix Market": ".mtx",
    "MATLAB": ".mat",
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
    "Matrix Market": rb"%%MatrixMarket",
    "XML or HTML": rb"<(\?xml|!doctype|graphml|gexf|html)",
    "Pajek": rb"(%.*\s+)*\*(vertices|network)\s",
    "GML": rb"(creator .*\s+)?(version .*\s+)?graph\s+\[",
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


def refuse_graph_sets(table: Table, accounted_for: set[str], *, molecules: bool) -> None:
    """Refuse a table with a column that makes it many graphs, unless an option says what that column is."""
    for name in table.columns.keys() - accounted_for:
        key = name_key(name)
        if key == "graphid" or (molecules and "smiles" in key):
            kind = "many graphs" if key == "graphid" else "molecules"
            raise table.error(
                f"this looks like a table of {kind}, which Leman cannot read. "
                f"If it describes one graph, pass --ignore {quote(name)}.",
                name,
            )


def _refusal(path: Path, finding: str) -> LemanError:
    return LemanError(
        f"{path}: {finding}, which Leman cannot read as a graph or a table. It reads edge lists and node "
        "tables (CSV, TSV, whitespace-separated, Parquet, .xlsx), Planetoid and TU sets, graph6 and sparse6."
    )
