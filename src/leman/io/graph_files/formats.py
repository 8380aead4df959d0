"""The table of formats, by suffix."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from leman.graph import Graph
from leman.io.files import format_suffix
from leman.io.graph_files import attributed, matrices, pajek
from leman.io.graph_files.content import Content
from leman.io.options import ReadOptions


class Format(NamedTuple):
    """
    Attributes:
        write: Writes what the format can hold, and returns phrases for what it cannot.
        first_row: For a matrix that names no nodes, the id of its first row.
    """

    name: str
    read: Callable[[Path, ReadOptions], Content]
    write: Callable[[Graph, Path], list[str]]
    takes_encoding: bool = False
    first_row: int | None = None


_PAJEK = Format("Pajek", pajek.read_pajek, pajek.write_pajek, takes_encoding=True)
FORMATS = {
    ".graphml": Format("GraphML", attributed.read_graphml, attributed.write_graphml),
    ".gml": Format("GML", attributed.read_gml, attributed.write_gml, takes_encoding=True),
    ".gexf": Format("GEXF", attributed.read_gexf, attributed.write_gexf),
    ".net": _PAJEK,
    ".paj": _PAJEK,
    ".mtx": Format("Matrix Market", matrices.read_mtx, matrices.write_mtx, takes_encoding=True, first_row=1),
    ".mat": Format("MATLAB", matrices.read_mat, matrices.write_mat, first_row=0),
    ".npz": Format("SciPy's .npz", matrices.read_npz, matrices.write_npz),
}


def is_graph_file(path: Path) -> bool:
    return format_suffix(path) in FORMATS and not path.is_dir()
