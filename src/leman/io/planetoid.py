"""The citation graphs of Yang, Cohen & Salakhutdinov (2016): ind.NAME.x, ind.NAME.graph and six more."""

import logging
import re
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from leman.errors import LemanError
from leman.graph import Graph
from leman.graph.targets import TEST, TRAIN, UNUSED, VALIDATION
from leman.io.array_pickle import read_array_pickle
from leman.io.files import read_text, readable_as
from leman.io.options import ReadOptions
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

PARTS = ("x", "y", "allx", "ally", "tx", "ty", "graph", "test.index")
_FILE_NAME = re.compile(rf"(ind\..+)\.({'|'.join(map(re.escape, PARTS))})")
# The files hold no validation rows. Since Kipf & Welling, they are so many nodes after the training nodes.
_VALIDATION_NODES = 500


def is_planetoid(path: Path) -> bool:
    return bool(_sets_at(path))


def read_planetoid(path: Path, options: ReadOptions) -> Graph:
    options.allow_only(["directed"], path, "to a Planetoid set, whose files say what they hold")
    files = _find_files(path)
    (x, y), (allx, ally), (tx, ty) = (_read_rows(files[f"{s}x"], files[f"{s}y"]) for s in ("", "all", "t"))
    for part, matrix, whole in (("x", x, allx), ("tx", tx, allx), ("y", y, ally), ("ty", ty, ally)):
        if matrix.shape[1] != whole.shape[1]:
            other = files[f"all{part[-1]}"].name
            raise LemanError(
                f"{files[part]}: has {count(matrix.shape[1], 'column')}, but {other} has {whole.shape[1]:,}."
            )
    trained, known = x.shape[0], allx.shape[0]
    for part, matrix, whole in (("x", x, allx), ("y", y, ally)):
        if trained > known or (matrix - whole[:trained]).count_nonzero():
            raise LemanError(f"{files[part]}: its rows are not the first of {files[f'all{part}'].name}.")

    lists = _read_neighbours(files["graph"])
    # A node has a row or a list of neighbours, or both, which bounds the ids that the files may claim.
    most = known + tx.shape[0] + len(lists)
    tested = _read_test_nodes(files["test.index"], tx.shape[0], range(known, most))
    described = np.concatenate([np.arange(known), tested])
    heads = _node_ids(files["graph"], list(lists), most)
    nodes = int(max(described.max(initial=-1), heads.max(initial=-1))) + 1
    neighbours = _node_ids(files["graph"], list(chain.from_iterable(lists.values())), nodes)

    # The nodes that no file describes share one last, empty row.
    rows = np.full(nodes, len(described))
    rows[described] = np.arange(len(described))
    if nodes > len(described):
        logger.info("%s: found no features and no label for %s", path, count(nodes - len(described), "node"))
    blank = scipy.sparse.csr_array((1, allx.shape[1]), dtype=allx.dtype)
    classes = np.concatenate([_classes(files["ally"], ally), _classes(files["ty"], ty), [np.nan]])[rows]
    split = np.full(nodes, UNUSED)
    split[: min(trained + _VALIDATION_NODES, known)] = VALIDATION
    split[:trained], split[tested] = TRAIN, TEST
    return Graph.from_edges(
        np.repeat(heads, [len(found) for found in lists.values()]),
        neighbours,
        num_nodes=nodes,
        directed=options.directed,
        features=scipy.sparse.vstack([allx, tx, blank], format="csr")[rows],
        targets=classes if np.isnan(classes).any() else classes.astype(np.int64),
        target_names=("label",),
        split=split,
    )


def _sets_at(path: Path) -> list[Path]:
    """The sets that a file belongs to or a folder holds, each as the path of its files up to the part."""
    if not path.is_dir():
        return _sets_of([path])
    with readable_as("a folder", path):
        found = (_sets_of(list(path.glob(f"{folders}ind.*"))) for folders in ("", "*/", "*/raw/"))
        return next(filter(None, found), [])


def _sets_of(files: list[Path]) -> list[Path]:
    return sorted({file.with_name(match[1]) for file in files if (match := _FILE_NAME.fullmatch(file.name))})


def _find_files(path: Path) -> dict[str, Path]:
    first, *others = sets = _sets_at(path)
    if others:
        raise LemanError(
            f"{path}: holds several Planetoid sets, {listing([one.name[4:] for one in sets])}. "
            f"Give a file of one, such as {first}.graph."
        )
    files = {part: Path(f"{first}.{part}") for part in PARTS}
    if not path.exists():
        raise LemanError(f"{path}: no such file.")
    if missing := [file.name for file in files.values() if not file.exists()]:
        raise LemanError(f"{first.parent}: the Planetoid set lacks {listing(missing, len(PARTS))}.")
    return files


def _read_rows(features: Path, labels: Path) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
    x, y = _read_matrix(features), _read_matrix(labels)
    if x.shape[0] != y.shape[0]:
        raise LemanError(f"{labels}: has {count(y.shape[0], 'row')}, but {features.name} has {x.shape[0]:,}.")
    return x, y


def _read_matrix(path: Path) -> scipy.sparse.csr_array:
    matrix = read_array_pickle(path)
    if not isinstance(matrix, np.ndarray | scipy.sparse.csr_array) or matrix.ndim != 2 or not matrix.shape[1]:
        raise LemanError(f"{path}: expected a matrix with a row per node.")
    matrix = scipy.sparse.csr_array(matrix.astype(np.promote_types(matrix.dtype, np.float32)))
    if not np.isfinite(matrix.data).all():
        raise LemanError(f"{path}: holds a NaN or an infinity.")
    return matrix


def _classes(path: Path, one_hot: scipy.sparse.csr_array) -> np.ndarray:
    """The column of each row's 1, or NaN for a row of zeros."""
    one_hot.eliminate_zeros()
    marks = np.diff(one_hot.indptr)
    if (unfit := (marks > 1) | (one_hot.sum(axis=1) != marks)).any():
        raise LemanError(f"{path}, row {unfit.argmax()} (from 0): expected zeros and at most one 1.")
    classes = np.full(len(marks), np.nan)
    classes[marks == 1] = one_hot.indices
    return classes


def _read_neighbours(path: Path) -> dict[Any, list[Any]]:
    lists = read_array_pickle(path)
    if not isinstance(lists, dict) or not all(isinstance(found, list) for found in lists.values()):
        raise LemanError(f"{path}: expected a dictionary from each node to the list of its neighbours.")
    return lists


def _node_ids(path: Path, ids: list[Any], limit: int) -> np.ndarray:
    if not all(type(node) is int and 0 <= node < limit for node in ids):
        raise LemanError(f"{path}: a node id must be a whole number from 0 to {limit - 1:,}.")
    return np.array(ids, np.int64)


def _read_test_nodes(path: Path, rows: int, allowed: range) -> np.ndarray:
    """The node that each row of tx and ty describes."""
    nodes: dict[int, None] = {}
    for number, line in enumerate(read_text(path, None).decode().splitlines(), start=1):
        if not (text := line.strip()):
            continue
        if not re.fullmatch(r"\d{1,18}", text) or int(text) not in allowed or int(text) in nodes:
            raise LemanError(
                f"{path}, line {number}: expected a node id from {allowed.start:,} to {allowed.stop - 1:,} "
                f"that no earlier line has, not {quote(text)}."
            )
        nodes[int(text)] = None
    if len(nodes) != rows:
        raise LemanError(f"{path}: names {count(len(nodes), 'node')}, for {count(rows, 'test row')}.")
    return np.array(list(nodes), np.int64)
