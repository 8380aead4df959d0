"""Adjacency matrices, through SciPy. A[i, j] is the edge from i to j."""

import io
import logging
import re
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from leman.errors import LemanError
from leman.graph import Categories, Graph
from leman.io.arrow import from_numpy
from leman.io.features import read_arrays
from leman.io.fields import distinct_ids, lost_without_attributes, row_numbers
from leman.io.files import read_bytes, read_text, readable_as
from leman.io.graph_files.content import Content
from leman.io.options import ReadOptions
from leman.io.wording import listing, quote
from leman.limits import check_memory

logger = logging.getLogger(__name__)

_BYTES_PER_NODE, _BYTES_PER_ENTRY = 150, 64
_ADJACENCY = ("network", "a", "adj", "adjacency", "w")
_LABELS = ("group", "label", "labels", "gnd", "y")
_FEATURES = ("features", "attributes", "attrb", "x", "fea")


def read_mtx(path: Path, options: ReadOptions) -> Content:
    import scipy.io

    data = read_text(path, options.encoding).strip() + b"\n"
    # SciPy stops at the comma of 1,5 and takes the number for 1.
    if b"," in data and (comma := re.search(rb"(?m)^[^%\n,]*,", data)):
        line = data.count(b"\n", 0, comma.start()) + 1
        raise LemanError(
            f"{path}, line {line}: Matrix Market has spaces between numbers, and decimal points."
        )
    with readable_as("Matrix Market", path, OverflowError):
        rows, columns, entries, _, _, symmetry = scipy.io.mminfo(io.BytesIO(data))
        _check_size(path, max(rows, columns), entries)
        matrix = scipy.io.mmread(io.BytesIO(data))
    content = _content(path, matrix, options, first=1)
    return replace(content, directed=False) if symmetry == "symmetric" else content


def read_npz(path: Path, options: ReadOptions) -> Content:
    matrix, ids = read_arrays(path, may_be_empty=True)
    content = _content(path, matrix, options, first=0)
    if ids is not None and len(ids) != len(content.ids):
        raise LemanError(f"{path}: 'ids' names only the rows, so --bipartite does not apply.")
    return content if ids is None else replace(content, ids=ids)


def read_mat(path: Path, options: ReadOptions) -> Content:
    """The matrix of the graph, and whatever else has a row per node."""
    variables = _variables(path)
    square = [name for name, matrix in variables.items() if matrix.shape[0] == matrix.shape[1] > 1]
    usual = sorted(
        (name for name in variables if name.lower() in _ADJACENCY), key=lambda n: _ADJACENCY.index(n.lower())
    )
    ignored = set(map(str.lower, options.ignore))
    found = [name for name in usual if name.lower() not in ignored][:1]
    found = found or [name for name in square or variables if name.lower() not in ignored]
    if len(found) != 1:
        raise LemanError(
            f"{path}: cannot tell which matrix is the graph among {listing([*variables]) or 'none'}. "
            "Save it as 'network', or pass --ignore for the others."
        )
    content = _content(path, variables.pop(found[0]), options, first=0)
    size, wanted = len(content.ids), set(map(str.lower, options.target))
    nodes: dict[str, pa.ChunkedArray] = {}
    labels: dict[str, list[str]] = {}
    features, unused = None, []
    for name, matrix in variables.items():
        matrix = matrix.T if matrix.shape == (1, size) else matrix
        if name.lower() in ignored:
            labels[name] = []
        elif matrix.shape[0] != size:
            unused.append(name)
        elif name.lower() in {*_LABELS, *wanted}:
            columns = _columns(path, name, matrix)
            nodes |= columns
            labels[name] = list(columns)
        elif name.lower() in _FEATURES and features is None:
            features = name, matrix
        elif matrix.shape[1] == 1:
            nodes |= _columns(path, name, matrix)
        else:
            unused.append(name)
    if unused:
        logger.info("%s: read the graph from %s, and left out %s", path, quote(found[0]), listing(unused))
    target = tuple(name for name in labels if labels[name])[:1]
    return replace(content, nodes=nodes, labels=labels, target=target, features=features)


def _variables(path: Path) -> dict[str, Any]:
    """The matrices of real numbers, with those one level down in a struct, as SuiteSparse keeps them."""
    import scipy.io

    file = io.BytesIO(read_bytes(path))
    malformed = scipy.io.matlab.MatReadError, TypeError, LookupError, OverflowError, MemoryError
    with readable_as("MATLAB", path, *malformed), warnings.catch_warnings(action="ignore"):
        if scipy.io.matlab.matfile_version(file)[0] == 2:
            raise LemanError(f"{path}: this is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
        for _, shape, kind in scipy.io.whosmat(file):
            _check_size(
                path, max(shape, default=0), 0 if kind == "sparse" else np.prod(shape, dtype=float) / 8
            )
        loaded = scipy.io.loadmat(file)
        for value in list(loaded.values()):
            if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
                loaded = dict(zip(value.dtype.names, value.item(), strict=True)) | loaded
        matrices = {
            name: value
            for name, value in loaded.items()
            if getattr(value, "ndim", 0) == 2 and value.dtype.kind in "biuf" and not name.startswith("__")
        }
        for matrix in matrices.values():
            if hasattr(matrix, "check_format"):  # SciPy's own kernels trust the indices
                matrix.check_format(full_check=True)
    return matrices


def _columns(path: Path, name: str, matrix: Any) -> dict[str, pa.ChunkedArray]:
    """A column keeps the matrix's name, and several are numbered from 1."""
    check_memory(32 * np.prod(matrix.shape, dtype=float), f"{path}: {quote(name)}", f"pass --ignore {name}")
    dense = (matrix.toarray() if scipy.sparse.issparse(matrix) else matrix).astype(np.float64)
    names = [name] if dense.shape[1] == 1 else [f"{name}_{j + 1}" for j in range(dense.shape[1])]
    return {name: pa.chunked_array([from_numpy(column)]) for name, column in zip(names, dense.T, strict=True)}


def _check_size(path: Path, nodes: int, entries: float) -> None:
    needed = _BYTES_PER_NODE * nodes + _BYTES_PER_ENTRY * entries
    check_memory(needed, f"{path}: the matrix that it claims, with a side of {nodes:,},", "check its header")


def _content(path: Path, matrix: Any, options: ReadOptions, first: int) -> Content:
    rows, columns = matrix.shape
    _check_size(path, max(rows, columns), 0)
    if matrix.dtype.kind not in "biuf":
        raise LemanError(f"{path}: holds {matrix.dtype}, and weights must be real numbers.")
    if rows != columns and not options.bipartite:
        raise LemanError(
            f"{path}: the matrix has {rows:,} rows and {columns:,} columns, but that of a graph is square. "
            "If rows and columns are two kinds of node, pass --bipartite."
        )
    entries = scipy.sparse.coo_array(matrix, dtype=np.float64)
    entries.eliminate_zeros()
    edges = {} if (entries.data == 1).all() else {"weight": pa.chunked_array([from_numpy(entries.data)])}
    if len(bad := np.flatnonzero(~np.isfinite(entries.data))):
        place = f"row {entries.row[bad[0]] + first}, column {entries.col[bad[0]] + first} (from {first})"
        raise LemanError(f"{path}, {place}: a weight must be a finite number, not {entries.data[bad[0]]}.")
    ids = list(map(str, range(first, first + max(rows, columns))))
    if options.bipartite:
        sides = Categories(np.repeat([0, 1], matrix.shape), ("row", "column"))
        ends = entries.row, entries.col.astype(np.int64) + rows
        return Content(ids[:rows] + ids[:columns], *ends, None, edges=edges, sides=sides)
    square = entries.tocsr()
    directed = True if (square != square.T).nnz else None
    return Content(ids, entries.row, entries.col, directed, edges=edges)


def write_mtx(graph: Graph, path: Path) -> list[str]:
    import scipy.io

    matrix, _, lost = _numbered(graph, 1)
    field = "pattern" if (matrix.data == 1).all() else "real"
    with path.open("wb") as file:
        scipy.io.mmwrite(file, matrix, field=field, symmetry="general" if graph.directed else "symmetric")
    return lost + lost_without_attributes(graph)


def write_mat(graph: Graph, path: Path) -> list[str]:
    import scipy.io

    matrix, order, lost = _numbered(graph, 0)
    variables = {"network": matrix.tocsc()}
    if graph.features is not None:
        variables["features"], graph = graph.features[order].astype(np.float64), graph.replace(features=None)
    if graph.targets is not None and graph.targets.dtype != object:
        variables["group"], graph = graph.targets[order], graph.replace(targets=None)
    with path.open("wb") as file:
        scipy.io.savemat(file, variables, do_compression=True, oned_as="column")
    return lost + lost_without_attributes(graph)


def write_npz(graph: Graph, path: Path) -> list[str]:
    """What `scipy.sparse.load_npz` reads, with the array `ids` beside it."""
    matrix = graph.to_scipy()
    lost = _lost_in_matrix(graph, matrix)
    with path.open("wb") as file:
        scipy.sparse.save_npz(file, matrix)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive,
        archive.open("ids.npy", "w", force_zip64=True) as member,
    ):
        np.save(member, np.array(distinct_ids(graph, lost), str), allow_pickle=False)
    return lost + lost_without_attributes(graph)


def _numbered(graph: Graph, first: int) -> tuple[Any, np.ndarray, list[str]]:
    """The matrix, the node of each of its rows, and what it loses."""
    numbers = row_numbers(graph, first)
    order, matrix = np.argsort(numbers), graph.to_scipy()
    lost = _lost_in_matrix(graph, matrix)
    if list(map(str, numbers.tolist())) != list(map(str, graph.node_ids.tolist())):
        lost.append(f"the ids (the nodes are numbered from {first})")
    return matrix[order][:, order], order, lost


def _lost_in_matrix(graph: Graph, matrix: Any) -> list[str]:
    findings = {
        "edges of weight 0": (matrix.data == 0).any(),
        "parallel edges (they are added up)": matrix.nnz < len(graph.indices),
        "that a symmetric graph is directed (read it with --directed)": graph.directed
        and not (matrix != matrix.T).nnz,
    }
    return [phrase for phrase, found in findings.items() if found]
