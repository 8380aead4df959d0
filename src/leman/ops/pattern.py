"""Which entries a sparse matrix has. Matrices that differ only in their values share one `Pattern`."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from leman import _rows
from leman.errors import IndexRangeError, LemanError
from leman.ops._operator import INDICES, operator
from leman.ops.cpu import structure
from leman.ops.transfers import fails, is_deferred, send

T = TypeVar("T")
TRANSPOSED = "t_indptr", "t_indices", "t_order"

_group_by = operator(_rows.group_by, INDICES)
_entry_rows = operator(structure.entry_rows, INDICES)


def remember(cache: dict[Hashable, Any], key: Hashable, derive: Callable[[], T]) -> T:
    """`cache[key]`, derived on first use."""
    if key not in cache:
        if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
            cache[key] = derive()
        else:
            with torch.inference_mode(False):  # or a later training step could not use the tensors
                cache[key] = derive()
    return cache[key]


def index_type(*sizes: int) -> torch.dtype:
    return torch.int32 if max(sizes) < 2**31 - 1 else torch.int64


def check_indices(indices: Tensor, size: int | None, name: str) -> int:
    """Raise unless all `indices` are integers in range(size). Returns the size, or the least that fits."""
    if indices.dtype not in (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8):
        raise LemanError(f"{name} must hold integers, not {indices.dtype}")
    if size is not None and size < 0:
        raise LemanError(f"the size given for {name} is negative: {size}")
    if size is not None and is_deferred(indices) and not fails((indices >= 0) & (indices < size)):
        return size
    low, high = map(int, torch.aminmax(indices)) if indices.numel() else (0, -1)
    if low < 0:
        raise IndexRangeError(f"{name} holds the negative index {low}")
    if size is not None and high >= size:
        raise IndexRangeError(f"{name} holds the index {high}, which is out of range for size {size}")
    return high + 1 if size is None else int(size)


class Pattern:
    """CSR structure: row v has entries in the columns `indices[indptr[v]:indptr[v + 1]]`.

    The constructor trusts its arguments. `order`, if any, is each entry's position in the list it came from.

    Attributes:
        twin: For a pattern on a GPU, a way to the same on the host that reads nothing back, if there is one.
    """

    __slots__ = ("_cache", "indices", "indptr", "order", "shape", "twin")

    def __init__(self, indptr: Tensor, indices: Tensor, columns: int, order: Tensor | None = None) -> None:
        self.indptr, self.indices, self.order = indptr, indices, order
        self.twin: Callable[[], Pattern] | None = None
        self.shape = indptr.shape[0] - 1, columns
        self._cache: dict[Hashable, Any] = {}

    @staticmethod
    def from_pairs(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> "Pattern":
        """Group checked (row, column) pairs by row. A row's entries keep their order."""
        dtype = index_type(rows.shape[0], *shape)
        indptr, indices, order = _group_by(rows.to(dtype), columns.to(dtype), shape[0])
        return Pattern(indptr, indices, shape[1], order)

    def to(self, device: torch.device | str) -> "Pattern":
        if (indptr := send(self.indptr, device)) is self.indptr:
            return self  # with all that it has derived
        order = None if self.order is None else send(self.order, device)
        moved = Pattern(indptr, send(self.indices, device), self.shape[1], order)
        moved.twin = self.on_host if self.indptr.is_cpu else None
        return moved

    def on_host(self) -> "Pattern":
        """The same on the host, for work whose size depends on the entries, and for the Numba kernels."""
        return (
            self
            if self.indptr.is_cpu
            else remember(self._cache, "host", self.twin or partial(self.to, "cpu"))
        )

    def select(self, test: Callable[["Pattern"], Tensor]) -> Tensor:
        """The positions that pass a test of the entries. A twin finds them, since their number is a shape."""
        return send(test(self._nearest()).nonzero()[:, 0], self.indptr.device)

    def _nearest(self) -> "Pattern":
        return self.on_host() if self.twin and not torch.compiler.is_compiling() else self

    def rows(self) -> Tensor:
        """The row of each entry."""
        return _entry_rows(self.indptr, self.indices.shape[0])

    def transpose(self) -> "Pattern":
        """The transpose. Its `order` gives each entry's position here."""

        def derive() -> Pattern:
            reverse = Pattern.from_pairs(self.indices, self.rows(), (self.shape[1], self.shape[0]))
            reverse.twin = self.twin and partial(_transposed, self.twin)
            return reverse

        return remember(self._cache, "transpose", derive)

    def transposed_for(self, *inputs: Tensor | None) -> tuple[Tensor | None, ...]:
        """An operator's arguments `TRANSPOSED`. They are None unless one of its `inputs` needs a gradient."""
        if not (torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs)):
            return None, None, None
        reverse = self.transpose()
        return reverse.indptr, reverse.indices, reverse.order

    def positions(self) -> Tensor:
        """The inverse of `order`: where each member of the list went."""
        order = self.order
        assert order is not None

        def derive() -> Tensor:
            entries = torch.arange(order.shape[0], dtype=order.dtype, device=order.device)
            return torch.empty_like(order).scatter(0, order.long(), entries)

        return remember(self._cache, "positions", derive)

    def loops(self) -> Tensor:
        """The positions of the entries on the diagonal."""
        return remember(self._cache, "loops", lambda: self.select(lambda own: own.indices == own.rows()))

    def head(self, rows: int) -> "Pattern":
        """A view of the first rows."""

        def derive() -> Pattern:
            entries = int(self._nearest().indptr[rows])
            return Pattern(self.indptr[: rows + 1], self.indices[:entries], self.shape[1])

        return remember(self._cache, ("head", rows), derive)

    def take_rows(self, rows: Tensor) -> "Pattern":
        """The given rows, which may be on the host. The result's `order` gives each entry's position here."""
        sized = self.on_host() if rows.is_cpu else self
        starts = sized.indptr.index_select(0, rows)
        counts = sized.indptr[1:].index_select(0, rows) - starts
        entries = int(counts.sum())
        starts, counts = send(starts, self.indptr.device), send(counts, self.indptr.device)
        dtype = index_type(entries, self.indices.shape[0], *self.shape)
        indptr = torch.nn.functional.pad(counts.cumsum(0, dtype=dtype), (1, 0))
        order = (starts - indptr[:-1]).index_select(0, _entry_rows(indptr, entries))
        order += torch.arange(entries, dtype=dtype, device=order.device)
        return Pattern(indptr, self.indices.index_select(0, order).to(dtype), self.shape[1], order)


def _transposed(twin: Callable[[], Pattern]) -> Pattern:
    return twin().transpose()
