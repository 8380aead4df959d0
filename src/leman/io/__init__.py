"""Reading users' files into graphs, and writing results."""

from leman.io.atomic import atomic_path, check_writable
from leman.io.description import describe
from leman.io.matrix_writer import check_matrix_path, write_matrix
from leman.io.pairs import read_pairs
from leman.io.reader import read
from leman.io.table_writer import check_table_path, write_table
from leman.io.writer import check_graph_paths, write

__all__ = [
    "atomic_path",
    "check_graph_paths",
    "check_matrix_path",
    "check_table_path",
    "check_writable",
    "describe",
    "read",
    "read_pairs",
    "write",
    "write_matrix",
    "write_table",
]
