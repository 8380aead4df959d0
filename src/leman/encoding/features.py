"""What a graph says of its nodes, or of its edges, as one matrix of numbers."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from leman.encoding.blocks import Block, Degrees, FeatureMatrix, Numbers, OneHot, Weights
from leman.encoding.labels import seen_values
from leman.encoding.lookup import NOUNS, each_edge_once, listing
from leman.encoding.scaling import Matrix, Scaling, to_dense
from leman.encoding.selection import reason_to_leave_out
from leman.errors import LemanError
from leman.graph import Categories, Column, Graph, owners
from leman.graph.columns import comparable
from leman.limits import check_memory

_VERSION = 1
_BLOCKS: tuple[type[Block], ...] = (Numbers, OneHot, FeatureMatrix, Weights, Degrees)
_SPARSE_FROM_WIDTH, _SPARSE_UP_TO_DENSITY = 128, 0.25
_BYTES_PER_FEATURE = 200  # its statistics, though a sparse matrix need store nothing of it
_CONSTANT = "the same on all training edges"


@dataclass(frozen=True)
class FeatureEncoding:
    """How node data becomes a model's input: numeric columns, then categories, then the feature matrix.

    One from `fit_edges` does the same for edge data, where the weights come last.

    Attributes:
        sparse: Whether `transform` gives a sparse matrix. It is settled in fitting.
        normalize_rows: Whether each row is divided by its L1 norm.
        notes: What fitting left out, imputed or made up, for the user to read.
        left_out: Why each column that is no input is none. It is not stored.

    >>> graph = Graph.from_edges([(0, 1)], node_columns={"age": [20, 40], "role": ["b", "a"]})
    >>> FeatureEncoding.fit(graph).transform(graph).tolist()
    [[-1.0, 0.0, 1.0], [1.0, 1.0, 0.0]]
    """

    blocks: list[Block]
    sparse: bool
    normalize_rows: bool
    notes: list[str]
    left_out: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def fit(
        cls, graph: Graph, rows: np.ndarray | None = None, *, normalize_rows: bool = False
    ) -> "FeatureEncoding":
        """Take statistics and categories from `rows` alone: the nodes that are not held out, or all."""
        chosen = slice(None) if rows is None else np.asarray(rows)
        fits, notes, left_out = _fit_columns(graph.node_columns, chosen, "nodes")
        if graph.features is not None and graph.features.shape[1]:
            fits.append(_fit_matrix(graph.features if rows is None else graph.features[chosen]))
        if not any(fit.varies for fit in fits):
            notes.append("no feature tells the nodes apart, so their degrees are used")
            left_out = dict.fromkeys(graph.node_columns, "the same on all training nodes") | left_out
            return cls([Degrees.fit(graph, chosen)], False, normalize_rows, notes, left_out)
        width, filled = sum(fit.block.width for fit in fits), sum(fit.filled for fit in fits)
        sparse = scipy.sparse.issparse(graph.features) or (
            width >= _SPARSE_FROM_WIDTH and filled <= _SPARSE_UP_TO_DENSITY * width
        )
        notes += [note for fit in fits for note in fit.notes]
        return cls([fit.block for fit in fits], bool(sparse), normalize_rows, notes, left_out)

    @classmethod
    def fit_edges(
        cls, graph: Graph, nodes: np.ndarray | None = None, *, weights: bool = True
    ) -> "FeatureEncoding":
        """Fit on the edges with an end among `nodes`. It is dense, and has no width if nothing varies.

        >>> graph = Graph.from_edges([(0, 1), (1, 2)], weights=[5, 7], edge_columns={"bond": ["-", "="]})
        >>> FeatureEncoding.fit_edges(graph).transform(graph)[1:3].tolist()
        [[1.0, 0.0, -1.0], [0.0, 1.0, 1.0]]
        """
        weights = weights and graph.weights is not None
        if not weights and not graph.edge_columns:
            return cls([], False, False, [])
        # Counted from both ends, no column of names would look unique.
        chosen = each_edge_once(graph)
        if nodes is not None:
            seen = np.isin(np.arange(graph.num_nodes), nodes)
            chosen &= seen[graph.indices] | seen[graph.destinations]
        fits, notes, left_out = _fit_columns(graph.edge_columns, chosen, "edges")
        blocks, notes = [fit.block for fit in fits], notes + [note for fit in fits for note in fit.notes]
        if weights and graph.weights is not None:
            if _varies(column := graph.weights[chosen, None]):
                blocks.append(Weights(Scaling.fit(column, keep_geometry=False)))
            else:
                notes.append(f"left out the edge weights: {_CONSTANT}")
        return cls(blocks, False, False, notes, left_out)

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def columns(self) -> list[str]:
        """The columns that `transform` needs."""
        numeric = [name for block in self.blocks if isinstance(block, Numbers) for name in block.names]
        return numeric + self.categorical_columns

    @property
    def categorical_columns(self) -> list[str]:
        return [name for block in self.blocks if isinstance(block, OneHot) for name in block.values]

    @property
    def needs_weights(self) -> bool:
        return any(isinstance(block, Weights) for block in self.blocks)

    def transform(self, graph: Graph) -> Matrix:
        """A new float32 matrix with a row per node or entry. Columns go by name; extra ones are ignored."""
        parts = [block.transform(graph, self.sparse) for block in self.blocks]
        if self.sparse:
            matrix = parts[0] if len(parts) == 1 else scipy.sparse.hstack(parts, format="csr")
        else:
            matrix = to_dense(parts[0]) if len(parts) == 1 else np.hstack([*map(to_dense, parts)])
        if self.normalize_rows:
            _normalize_rows(matrix)
        return matrix

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": _VERSION,
            "blocks": [{"kind": block.kind} | block.to_dict() for block in self.blocks],
            "sparse": self.sparse,
            "normalize_rows": bool(self.normalize_rows),
            "notes": self.notes,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "FeatureEncoding":
        kinds = {block.kind: block for block in _BLOCKS}
        if stored["version"] > _VERSION or any(block["kind"] not in kinds for block in stored["blocks"]):
            raise LemanError("the model's feature encoding comes from a newer version of leman")
        blocks = [kinds[block["kind"]].from_dict(block) for block in stored["blocks"]]
        return cls(blocks, stored["sparse"], stored["normalize_rows"], stored["notes"])


class _Fit(NamedTuple):
    block: Block
    varies: bool
    filled: float  # non-zero outputs per row
    notes: list[str]


def _fit_columns(
    columns: Mapping[str, Column], rows: np.ndarray | slice, part: str
) -> tuple[list[_Fit], list[str], dict[str, str]]:
    """Blocks for the columns that are usable in `rows`; and for the rest, notes and each one's reason."""
    numbers, categories, left_out = {}, {}, defaultdict(list)
    for name in sorted(columns, key=_natural_order):
        column = columns[name][rows]
        if reason := reason_to_leave_out(name, column):
            left_out[reason].append(name)
        elif part == "edges" and not _varies(comparable(column)):
            left_out[_CONSTANT].append(name)
        elif isinstance(column, Categories):
            categories[name] = column
        else:
            numbers[name] = column
    fits = [_fit_numbers(numbers, part)] if numbers else []
    fits += [_fit_categories(categories, part)] if categories else []
    notes = [f"left out {listing(names, NOUNS[part])}: {why}" for why, names in left_out.items()]
    return fits, notes, {name: why for why, names in left_out.items() for name in names}


def _natural_order(name: str) -> tuple[str, int, str, str]:
    """A key that makes the order of a table's columns irrelevant, and puts "w2" before "w10"."""
    return name.casefold().rstrip("0123456789"), len(name), name.casefold(), name


def _fit_numbers(columns: dict[str, np.ndarray], part: str) -> _Fit:
    names, matrix = [*columns], np.array([*columns.values()]).T
    scaling = Scaling.fit(matrix, keep_geometry=False)
    notes, noun = [], NOUNS[part]
    if gappy := [names[j] for j in np.flatnonzero(scaling.flag >= 0)]:
        notes.append(
            f"imputed and flagged {np.isnan(matrix).sum():,} missing values in {listing(gappy, noun)}"
        )
    if heavy := [names[j] for j in np.flatnonzero(scaling.heavy)]:
        notes.append(f"put {listing(heavy, noun)} on a logarithmic scale: a few values dwarf the rest")
    return _Fit(Numbers(names, scaling, part), _varies(matrix), _filled(matrix), notes)


def _fit_categories(columns: dict[str, Categories], part: str) -> _Fit:
    values: dict[str, list[Hashable]] = {name: seen_values(column) for name, column in columns.items()}
    gaps = {name: count for name, column in columns.items() if (count := int((column.codes < 0).sum()))}
    for name in gaps:
        values[name].append(None)
    where = listing([*gaps], NOUNS[part])
    notes = [f"flagged {sum(gaps.values()):,} missing values in {where}"] if gaps else []
    return _Fit(OneHot(values, part), any(len(known) > 1 for known in values.values()), len(values), notes)


def _fit_matrix(matrix: Matrix) -> _Fit:
    width = matrix.shape[1]
    check_memory(_BYTES_PER_FEATURE * width, f"{width:,} features", "number the features without gaps")
    gaps = np.isnan(matrix if isinstance(matrix, np.ndarray) else matrix.data).sum()
    notes = [f"imputed and flagged {gaps:,} missing values in the feature matrix"] if gaps else []
    block = FeatureMatrix(Scaling.fit(matrix, keep_geometry=True))
    return _Fit(block, _varies(matrix), _filled(matrix), notes)


def _varies(matrix: Matrix) -> bool:
    """Whether any two rows differ."""
    if isinstance(matrix, np.ndarray):
        # The first few rows nearly always settle it.
        blocks = (matrix[:16], matrix)
        return any(((b != b[:1]) & ~(np.isnan(b) & np.isnan(b[:1]))).any() for b in blocks)
    sizes = np.diff(matrix.indptr)
    if not matrix.nnz or (sizes != sizes[0]).any():
        return bool(matrix.nnz)
    return any(_varies(part.reshape(len(sizes), -1)) for part in (matrix.indices, matrix.data))


def _filled(matrix: Matrix) -> float:
    cells = np.count_nonzero(matrix != 0) if isinstance(matrix, np.ndarray) else matrix.nnz
    return cells / max(matrix.shape[0], 1)


def _normalize_rows(matrix: Matrix) -> None:
    if isinstance(matrix, np.ndarray):
        norms = np.abs(matrix).sum(axis=1, keepdims=True)
        np.divide(matrix, norms, out=matrix, where=norms > 0)
    else:
        rows = owners(matrix.indptr)
        matrix.data /= np.bincount(rows, np.abs(matrix.data))[rows]
