"""The low end of a graph's spectrum, in whole eigenspaces."""

import hashlib
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from leman.errors import LemanError
from leman.ops.adjacency import Adjacency
from leman.ops.eigensolver import lowest_eigenpairs
from leman.ops.laplacian import laplacian
from leman.ops.transfers import send

# Eigenvalues count as one if they differ by less than this share, plus this amount.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-6, 1e-11

# Each fit and each prediction builds its own Adjacency. While a spectrum is in use, they share it.
_IN_USE: WeakValueDictionary[tuple[object, ...], "Spectrum"] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Orthonormal eigenvectors of I − D^-½ A D^-½, where A is made symmetric and loses its self-loops.

    Attributes:
        null: The eigenspace of 0, with a row for each component, an isolated node included. It is sparse,
            so any number of components costs one entry per node.
        values: The next eigenvalues, in rising order.
        vectors: Their vectors, as columns.
    """

    null: Adjacency
    values: Tensor
    vectors: Tensor


def spectrum(adjacency: Adjacency, frequencies: int, dtype: torch.dtype = torch.float32) -> Spectrum:
    """The null space, and the next eigenspaces for as long as they fit whole into `frequencies` vectors.

    A part of an eigenspace would be the solver's arbitrary choice, and would change with the nodes' order.

    >>> ring = Adjacency.from_edge_index(torch.tensor([[0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0]]))
    >>> spectrum(ring, 3).values  # 1.5 comes next, twice
    tensor([0.5000, 0.5000])
    """
    if adjacency.shape[0] != adjacency.shape[1] or adjacency.origin is not None:
        raise LemanError("eigenvectors need a whole graph, not a part of one; a Network sets whole_graph")
    if adjacency.requires_grad and torch.is_grad_enabled():
        raise LemanError("no gradient reaches edge weights through eigenvectors: detach the weights")

    def derive() -> Spectrum:
        if (device := adjacency.device).type != "cpu":
            here = spectrum(adjacency.on_host(), frequencies, dtype)
            return Spectrum(here.null.to(device), send(here.values, device), send(here.vectors, device))
        matrix = _undirected(adjacency)
        digests = (hashlib.sha256(part).digest() for part in (matrix.indptr, matrix.indices, matrix.data))
        if (found := _IN_USE.get(key := (*digests, frequencies, dtype))) is None:
            null, values, vectors = _solve(matrix, frequencies)
            found = _IN_USE[key] = Spectrum(null, values.to(dtype), vectors.to(dtype))
        return found

    return adjacency.derived(("spectrum", frequencies, dtype), derive)


def _undirected(adjacency: Adjacency) -> scipy.sparse.csr_array:
    """A + Aᵀ, without self-loops and without zeros."""
    rows, columns = adjacency.pattern.rows().numpy(), adjacency.pattern.indices.numpy()
    weights = np.ones(len(rows)) if adjacency.values is None else adjacency.values.detach().double().numpy()
    if (weights < 0).any():
        raise LemanError("a spectral filter cannot take negative edge weights")
    kept = (rows != columns) & (weights > 0)
    matrix = scipy.sparse.csr_array((weights[kept], (rows[kept], columns[kept])), shape=adjacency.shape)
    return matrix + matrix.T


def _solve(matrix: scipy.sparse.csr_array, frequencies: int) -> tuple[Adjacency, Tensor, Tensor]:
    linked = np.flatnonzero(np.diff(matrix.indptr))
    core = matrix[linked][:, linked]
    normalized = laplacian(Adjacency.from_scipy(core), "sym", torch.float64)
    # One more than is wanted shows whether the last eigenspace is whole.
    values, found = lowest_eigenpairs(normalized, _null_space(core), frequencies + 1)
    count = len(values)
    if count > frequencies:
        gaps = (values.diff() > _RELATIVE_TIE * values[1:] + _ABSOLUTE_TIE).nonzero()
        count = int(gaps[-1]) + 1 if len(gaps) else 0
    vectors = found.new_zeros(matrix.shape[0], count)
    vectors[torch.from_numpy(linked)] = found[:, :count]
    return _null_space(matrix), values[:count].clamp(0, 2), vectors


def _null_space(matrix: scipy.sparse.csr_array) -> Adjacency:
    """On each component, the square roots of the degrees, scaled to length 1."""
    components, owners = connected_components(matrix, directed=False)
    degrees = matrix.sum(axis=1)
    degrees[degrees == 0] = 1
    entries = np.sqrt(degrees / np.bincount(owners, degrees)[owners]), (owners, np.arange(len(owners)))
    return Adjacency.from_scipy(scipy.sparse.csr_array(entries, shape=(components, len(owners))))
