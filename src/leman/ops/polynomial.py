"""A polynomial in a sparse matrix, applied to features."""

from collections.abc import Sequence

from torch import Tensor

from leman.ops.adjacency import Adjacency
from leman.ops.aggregate import spmm


def polynomial(
    matrix: Adjacency, diagonal: Tensor | None, terms: Sequence[float | Tensor], x: Tensor
) -> Tensor:
    """The sum over k of terms[k] (matrix + diagonal)ᵏ x, by Horner's rule."""
    total = x * terms[-1]
    for term in reversed(terms[:-1]):
        total = spmm(matrix, total, own=diagonal, add=x * term)
    return total
