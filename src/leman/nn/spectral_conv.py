"""The spectral convolution of Bruna, Zaremba, Szlam & LeCun (2014), with smooth filters."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from leman import ops
from leman.errors import LemanError
from leman.nn._arguments import count
from leman.nn.linear import Linear
from leman.ops.spectrum import spectrum
from leman.ops.transfers import send


class SpectralConv(torch.nn.Module):
    """X'[:, j] = U Σᵢ diag(θᵢⱼ(λ)) Uᵀ X[:, i] + bⱼ, for the lowest eigenpairs (λ, U) of the Laplacian.

    Each θᵢⱼ is a spline from 0 to the largest λ. The Laplacian is the normalised one, and ignores direction
    and self-loops. Its eigenvectors are found on the first call, and kept for as long as the graph lives.

    >>> SpectralConv(8, 4)(torch.ones(3, 8), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 4])

    Args:
        frequencies: U holds the eigenvectors of 0, one for each component, and at most this many more.
            An eigenspace that does not fit whole is left out.
        coefficients: Of each spline. Fewer make it smoother, and the filter more local. From 4 it is cubic.
        root_weight: Also add X W, so that a node keeps what the low frequencies cannot carry.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        frequencies: int = 128,
        coefficients: int = 4,
        root_weight: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if min(frequencies, coefficients) < 1:
            raise LemanError(
                f"frequencies and coefficients must be 1 or more, not {frequencies}, {coefficients}"
            )
        self.in_channels, self.out_channels, self.frequencies = in_channels, out_channels, frequencies

        def linear() -> Linear:
            return Linear(in_channels, out_channels, bias=False, weight_initializer="glorot")

        self.lins: Any = torch.nn.ModuleList(linear() for _ in range(coefficients))
        self.root = linear() if root_weight else None
        self.bias = torch.nn.Parameter(torch.zeros(out_channels)) if bias else None

    def reset_parameters(self) -> None:
        for linear in self.modules():
            if isinstance(linear, Linear):
                linear.reset_parameters()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(
        self, x: ops.Features, edge_index: Tensor | ops.Adjacency, edge_weight: Tensor | None = None
    ) -> Tensor:
        if isinstance(x, tuple | list):
            raise LemanError("SpectralConv takes one set of nodes, not a (source, destination) pair")
        adjacency = ops.as_adjacency(edge_index, count(x), edge_weight)
        weights = [linear.weight_for(x) for linear in self.lins]
        dtype = weights[0].dtype
        if isinstance(x, Tensor) and not x.is_floating_point():
            x = x.to(dtype)
        basis = spectrum(adjacency, self.frequencies, dtype)

        def derive() -> Tensor:
            values = spectrum(adjacency.on_host(), self.frequencies, dtype).values
            return send(_b_splines(values, len(weights)), adjacency.device)

        splines = adjacency.derived(("splines", self.frequencies, len(weights), dtype), derive)
        if isinstance(x, Tensor) and not ops.is_sparse(x):
            amplitudes = basis.vectors.T @ x
        else:
            amplitudes = ops.spmm(ops.as_adjacency(x).transpose(), basis.vectors).T
        filtered = sum(spline * (amplitudes @ w.T) for spline, w in zip(splines, weights, strict=True))
        rest: Tensor | None = self.bias
        if self.root is not None:
            rest = ops.linear(x, self.root.weight_for(x), rest)
        # At 0, a spline equals its first coefficient.
        means = ops.spmm(basis.null, ops.linear(x, weights[0]))
        return ops.spmm(basis.null.transpose(), means, add=rest) + basis.vectors @ filtered

    def __repr__(self) -> str:
        options = f"frequencies={self.frequencies}, coefficients={len(self.lins)}"
        return f"SpectralConv({self.in_channels}, {self.out_channels}, {options})"


def _b_splines(values: Tensor, number: int) -> Tensor:
    """Evenly spaced B-splines from 0 to the last of the `values`, at those. Shape (number, values, 1)."""
    from scipy.interpolate import BSpline  # slow to import, and no other layer needs it

    degree, points = min(3, number - 1), values.double().numpy()
    knots = np.pad(np.linspace(0, 1, number - degree + 1), degree, mode="edge")
    heights = BSpline(knots, np.eye(number), degree)(points / (points.max(initial=0) or 1))
    return torch.from_numpy(heights.T[:, :, None]).to(values)
