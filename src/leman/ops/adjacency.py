"""The torch view of a sparse matrix."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import torch
from torch import Tensor

from leman.errors import LemanError
from leman.ops._operator import check_devices
from leman.ops.pattern import Pattern, T, check_indices, index_type, remember
from leman.ops.transfers import fails, send

if TYPE_CHECKING:
    from leman.graph import Graph

# One number for a graph; (sources, destinations) where they differ. None stands for the least that fits.
Size: TypeAlias = int | tuple[int | None, int | None] | None

FeaturesT = TypeVar("FeaturesT", Tensor, "Adjacency")


class Adjacency:
    """An immutable CSR matrix with a row per destination and a column per source.

    Build one with a `from_*` method, which validates it, and pass it to layers in place of `edge_index`. It
    keeps what is derived from it, such as its transpose and its normalisations. It may be rectangular: the
    destinations are then the first of the sources.

    >>> adjacency = Adjacency.from_edge_index(torch.tensor([[0, 2], [1, 1]]), num_nodes=3)
    >>> adjacency.to_dense()[1].tolist()
    [1.0, 0.0, 1.0]

    Attributes:
        values: One number per entry of `pattern`, or None for ones.
        symmetric: Whether the matrix is known to equal its transpose.
        origin: For a part of a larger graph, that graph and the node that each source is there.
        twin: As for a `Pattern`.
    """

    __slots__ = ("_cache", "origin", "pattern", "symmetric", "twin", "values")

    def __init__(
        self,
        pattern: Pattern,
        values: Tensor | None = None,
        symmetric: bool = False,
        origin: "tuple[Adjacency, Tensor] | None" = None,
    ) -> None:
        if not isinstance(pattern, Pattern):
            raise TypeError("build an Adjacency with from_edge_index, from_csr, from_scipy or from_graph")
        if values is not None and values.shape != pattern.indices.shape:
            raise LemanError(
                f"{len(pattern.indices)} entries cannot take values of shape {tuple(values.shape)}"
            )
        self.pattern, self.values, self.symmetric, self.origin = pattern, values, symmetric, origin
        self.twin: Callable[[], Adjacency] | None = None
        self._cache: dict[Hashable, Any] = {}

    @staticmethod
    def from_edge_index(
        edge_index: Tensor, num_nodes: Size = None, edge_weight: Tensor | None = None
    ) -> "Adjacency":
        """From PyG's form: a row of sources above a row of destinations. Repeated edges count repeatedly."""
        if edge_index.dim() != 2 or edge_index.shape[0] != 2:
            raise LemanError(f"edge_index must have shape (2, edges), not {tuple(edge_index.shape)}")
        sources, destinations = edge_index
        if isinstance(num_nodes, tuple | list):
            columns = check_indices(sources, num_nodes[0], "edge_index[0]")
            rows = check_indices(destinations, num_nodes[1], "edge_index[1]")
        else:
            rows = columns = check_indices(edge_index, num_nodes, "edge_index")
        adjacency = Adjacency(Pattern.from_pairs(destinations, sources, (rows, columns)))
        return adjacency if edge_weight is None else adjacency.with_values(edge_weight)

    @staticmethod
    def from_csr(indptr: Any, indices: Any, num_sources: int, values: Any = None) -> "Adjacency":
        """From CSR arrays or tensors, by destination. They are copied."""
        indptr, indices = _copy(indptr), _copy(indices)
        values = None if values is None else _copy(values)
        check_devices("indptr", indptr.device, indices=indices, values=values)
        check_indices(indices, num_sources, "indices")
        check_indices(indptr, None, "indptr")
        shaped = indptr.dim() == indices.dim() == 1 and len(indptr) > 0
        if not shaped or indptr[0] != 0 or indptr[-1] != len(indices) or (indptr[1:] < indptr[:-1]).any():
            raise LemanError(f"indptr must rise from 0 to the number of entries, {indices.numel()}")
        dtype = index_type(len(indices), len(indptr), num_sources)
        pattern = Pattern(indptr.to(dtype), indices.to(dtype), num_sources)
        return Adjacency(pattern, None if values is None else _checked(values, len(indices)))

    @staticmethod
    def from_scipy(matrix: Any) -> "Adjacency":
        """From a SciPy matrix as it stands, so that `spmm(adjacency, x)` is `matrix @ x`."""
        matrix = matrix.tocsr()
        return Adjacency.from_csr(matrix.indptr, matrix.indices, matrix.shape[1], matrix.data)

    @staticmethod
    def from_graph(graph: "Graph", weighted: bool = True) -> "Adjacency":
        """From a `Graph`, with its weights unless `weighted` is false."""
        weights = graph.weights if weighted else None
        adjacency = Adjacency.from_csr(graph.indptr, graph.indices, graph.num_nodes, weights)
        return Adjacency(adjacency.pattern, adjacency.values, symmetric=not graph.directed)

    @property
    def shape(self) -> tuple[int, int]:
        """(destinations, sources)."""
        return self.pattern.shape

    @property
    def num_entries(self) -> int:
        return self.pattern.indices.shape[0]

    @property
    def device(self) -> torch.device:
        return self.pattern.indices.device

    @property
    def requires_grad(self) -> bool:
        return self.values is not None and self.values.requires_grad

    def own(self, x: FeaturesT) -> FeaturesT:
        """The destinations' own rows of the sources' features."""
        rows, columns = self.shape
        if rows > columns:
            raise LemanError(f"{rows} destinations cannot all be among {columns} sources")
        if rows == columns:
            return x
        return x.head(rows) if isinstance(x, Adjacency) else x[..., :rows, :]

    def head(self, rows: int) -> "Adjacency":
        """A view of the first rows."""
        if not 0 <= rows <= self.shape[0]:
            raise LemanError(f"a matrix of {self.shape[0]} rows has no first {rows}")
        pattern = self.pattern.head(rows)
        return Adjacency(pattern, None if self.values is None else self.values[: pattern.indices.shape[0]])

    def derived(self, key: Hashable, derive: Callable[[], T]) -> T:
        """`derive()`, computed once, unless it is part of a gradient's path."""
        return derive() if self.requires_grad else remember(self._cache, key, derive)

    def with_values(self, values: Tensor) -> "Adjacency":
        """The same entries with other values, which are given in the caller's edge order."""
        check_devices("the graph", self.device, edge_weight=values)
        values, order = _checked(values, self.num_entries), self.pattern.order
        return Adjacency(self.pattern, values.clone() if order is None else values.index_select(0, order))

    def ends(self) -> tuple[Tensor, Tensor]:
        """Each edge's source and destination, in the caller's edge order."""
        return self.in_caller_order(self.pattern.indices), self.in_caller_order(self.pattern.rows())

    def edge_index(self) -> Tensor:
        """The edges in PyG's form."""
        return torch.stack(self.ends()).long()

    def check_edge_rows(self, tensor: Tensor, name: str) -> None:
        """Raise unless the tensor has a row for each edge, on the graph's device."""
        check_devices("the graph", self.device, **{name: tensor})
        if not tensor.dim() or tensor.shape[0] != self.num_entries:
            raise LemanError(
                f"{name} must have {self.num_entries} rows, one per edge, not {tuple(tensor.shape)}"
            )

    def in_entry_order(self, tensor: Tensor) -> Tensor:
        """Rows in the caller's edge order, put in the order of the CSR entries."""
        order = self.pattern.order
        return tensor if order is None else tensor.index_select(0, order)

    def in_caller_order(self, tensor: Tensor) -> Tensor:
        """Undo `in_entry_order`."""
        return tensor if self.pattern.order is None else tensor.index_select(0, self.pattern.positions())

    def transpose(self) -> "Adjacency":
        """Every edge reversed."""

        def derive() -> Adjacency:
            pattern = self.pattern.transpose()
            return Adjacency(pattern, self._values_at(pattern))

        return self if self.symmetric else self.derived("transpose", derive)

    def to(self, target: torch.dtype | torch.device | str) -> "Adjacency":
        """With values of another type, or on another device."""
        values, pattern, origin = self.values, self.pattern, self.origin
        if isinstance(target, torch.dtype):
            if values is None or values.dtype == target:
                return self
            return self.derived(target, lambda: Adjacency(pattern, values.to(target), self.symmetric, origin))
        if (pattern := pattern.to(target)) is self.pattern:
            return self  # with all that it has derived
        origin = origin and (origin[0].to(target), send(origin[1], target))
        moved = Adjacency(pattern, None if values is None else send(values, target), self.symmetric, origin)
        moved.twin = self.on_host if pattern.twin else None
        return moved

    def twinned(self, twin: Callable[[], "Adjacency"]) -> "Adjacency":
        """Tell a new matrix on a GPU how to make the same on the host, should that be needed."""
        self.twin, self.pattern.twin = twin, partial(_pattern_of, twin)
        return self

    def on_host(self) -> "Adjacency":
        """The same matrix on the host. One that came from there is not read back."""
        if self.pattern.indptr.is_cpu:
            return self
        return self.derived("host", self.twin or partial(self.to, "cpu"))

    def take_rows(self, rows: Tensor) -> "Adjacency":
        """The given rows, with all the columns. Rows on the host spare a GPU the wait for the size."""
        check_devices("the graph", self.device, rows=None if rows.is_cpu else rows)
        check_indices(rows, self.shape[0], "rows")
        taken = self.pattern.take_rows(rows)
        part = Adjacency(Pattern(taken.indptr, taken.indices, self.shape[1]), self._values_at(taken))
        return (
            part
            if rows.device == self.device
            else part.twinned(partial(self.on_host().take_rows, rows.clone()))
        )

    def to_dense(self, dtype: torch.dtype | None = None) -> Tensor:
        values = torch.ones(self.num_entries, device=self.device) if self.values is None else self.values
        values = values.to(dtype or values.dtype)
        places = self.pattern.rows(), self.pattern.indices
        return values.new_zeros(self.shape).index_put(places, values, accumulate=True)

    def _values_at(self, pattern: Pattern) -> Tensor | None:
        assert pattern.order is not None
        return None if self.values is None else self.values.index_select(0, pattern.order)

    def __repr__(self) -> str:
        return (
            f"Adjacency(shape={self.shape}, entries={self.num_entries}, weighted={self.values is not None})"
        )


def _pattern_of(twin: Callable[[], Adjacency]) -> Pattern:
    return twin().pattern


def _copy(array: Any) -> Tensor:
    return array.clone() if isinstance(array, Tensor) else torch.tensor(array)


def _checked(values: Tensor, entries: int) -> Tensor:
    if values.shape not in ((entries,), (entries, 1)):
        raise LemanError(f"{entries} edges need one weight each, not a tensor of shape {tuple(values.shape)}")
    values = values.reshape(entries) if values.is_floating_point() else values.reshape(entries).float()
    if entries and fails(torch.stack(values.aminmax()).isfinite()):
        raise LemanError(f"the weight of edge {int((~values.isfinite()).nonzero()[0])} is NaN or infinite")
    return values
