"""`Adjacency` and the operators that layers are written in.

On a CPU, in float32 and float64, they run Numba kernels. After `use_triton`, the main ones run Triton kernels
on a GPU. Everywhere else they run `ops.reference`.
"""

from leman.ops.adjacency import Adjacency
from leman.ops.aggregate import pool_in_passing, segment, spmm
from leman.ops.attention import attend
from leman.ops.backend import use_triton
from leman.ops.basis import basis_spmm
from leman.ops.batch_norm import batch_norm_relu
from leman.ops.blocks import receptive_field, take_blocks
from leman.ops.coerce import as_adjacency, as_segments
from leman.ops.dropout import dropout, relu_dropout
from leman.ops.edges import edge_softmax, sddmm
from leman.ops.gated import gated_spmm
from leman.ops.linear import Features, is_sparse, linear
from leman.ops.loops import with_self_loops
from leman.ops.messages import at_destinations, at_sources, collect
from leman.ops.normalization import normalize
from leman.ops.propagate import constant, propagate
from leman.ops.rectified import relu_spmm
from leman.ops.typed import EdgeTypes, edge_types, typed_spmm

__all__ = [
    "Adjacency",
    "EdgeTypes",
    "Features",
    "as_adjacency",
    "as_segments",
    "at_destinations",
    "at_sources",
    "attend",
    "basis_spmm",
    "batch_norm_relu",
    "collect",
    "constant",
    "dropout",
    "edge_softmax",
    "edge_types",
    "gated_spmm",
    "is_sparse",
    "linear",
    "normalize",
    "pool_in_passing",
    "propagate",
    "receptive_field",
    "relu_dropout",
    "relu_spmm",
    "sddmm",
    "segment",
    "spmm",
    "take_blocks",
    "typed_spmm",
    "use_triton",
    "with_self_loops",
]
