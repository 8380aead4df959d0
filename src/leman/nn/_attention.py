"""What the GAT and GATv2 layers share: all but their scores."""

from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor

from leman import ops
from leman.errors import LemanError
from leman.nn.linear import Linear

# The output; or with `return_attention_weights`, also the `edge_index` with its self-loops, and the weights.
Attended: TypeAlias = Tensor | tuple[Tensor, tuple[Tensor, Tensor]]

_FILLS = {"mean": "mean", "add": "sum", "sum": "sum", "max": "max", "min": "max"}


class AttentionConv(torch.nn.Module):
    def __init__(
        self, in_channels: int | tuple[int, int], out_channels: int, heads: int, concat: bool,
        negative_slope: float, dropout: float, add_self_loops: bool, edge_dim: int | None,
        fill_value: float | Tensor | str, bias: bool, residual: bool,
    ) -> None:  # fmt: skip
        super().__init__()
        if isinstance(fill_value, str) and fill_value not in _FILLS:
            raise LemanError(f"fill_value must be a number or one of {', '.join(_FILLS)}, not {fill_value!r}")
        if heads < 1 or out_channels < 1:
            raise LemanError(f"heads and out_channels must be 1 or more, not {heads} and {out_channels}")
        self.in_channels, self.out_channels, self.heads, self.concat = (
            in_channels,
            out_channels,
            heads,
            concat,
        )
        self.negative_slope, self.dropout, self.add_self_loops = negative_slope, dropout, add_self_loops
        self.edge_dim, self.fill_value, self.residual = edge_dim, fill_value, residual
        width = out_channels * (heads if concat else 1)
        self.lin_edge = None if edge_dim is None else self._linear(edge_dim)
        self.res = Linear(self._widths[1], width, False, "glorot") if residual else None
        self.bias = torch.nn.Parameter(torch.zeros(width)) if bias else None

    @property
    def _widths(self) -> tuple[int, int]:
        """Of the sources' and the destinations' features."""
        return self.in_channels if isinstance(self.in_channels, tuple | list) else (self.in_channels,) * 2

    def _linear(self, in_channels: int, bias: bool = False) -> Linear:
        return Linear(in_channels, self.heads * self.out_channels, bias, "glorot")

    def _att(self) -> torch.nn.Parameter:
        return torch.nn.Parameter(torch.empty(1, self.heads, self.out_channels))

    def reset_parameters(self) -> None:
        for linear in self.children():
            linear.reset_parameters()  # type: ignore[operator]
        bound = (6 / (self.heads + self.out_channels)) ** 0.5
        for name, parameter in self.named_parameters(recurse=False):
            torch.nn.init.zeros_(parameter) if name == "bias" else torch.nn.init.uniform_(
                parameter, -bound, bound
            )

    def _with_loops(self, adjacency: ops.Adjacency, edge_attr: Tensor | None) -> tuple[ops.Adjacency, Any]:
        """The graph to attend over, and its edge features as a matrix."""
        if edge_attr is not None:
            edge_attr = edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr.flatten(1)
            adjacency.check_edge_rows(edge_attr, "edge_attr")
        if not self.add_self_loops:
            return adjacency, edge_attr
        looped, nodes, fill = ops.with_self_loops(adjacency), min(adjacency.shape), self.fill_value
        if edge_attr is None:
            return looped.adjacency, None
        kept = edge_attr.index_select(0, looped.kept)
        if isinstance(fill, str):
            sign = -1 if fill == "min" else 1
            into = adjacency.derived("kept by destination", looped.kept_by_destination)
            loops = sign * ops.spmm(into, sign * kept, _FILLS[fill])[:nodes]
        else:
            loops = torch.as_tensor(1 if fill is None else fill).to(kept).expand(nodes, kept.shape[1])
        return looped.adjacency, torch.cat([kept, loops])

    def _attend(
        self, adjacency: ops.Adjacency, x: Tensor, att: Tensor, score: Literal["additive", "dynamic"],
        destinations: ops.Features | None, return_weights: bool | None, **more: Any,
    ) -> Attended:  # fmt: skip
        add: Tensor | None = self.bias
        if self.res is not None and destinations is not None:
            add = ops.linear(destinations, self.res.weight_for(destinations), add)
        averaged = not self.concat and self.heads > 1
        out, weights = ops.attend(
            adjacency, x, att, score, slope=self.negative_slope, dropout=self.dropout if self.training else 0,
            add=None if averaged else add, return_weights=bool(return_weights), **more,
        )  # fmt: skip
        if averaged:
            out = out.unflatten(1, (self.heads, self.out_channels)).mean(1)
            out = out if add is None else out + add
        return out if weights is None else (out, (adjacency.edge_index(), weights))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, heads={self.heads})"
