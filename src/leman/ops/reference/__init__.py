"""Every kernel in plain torch: the definition, the test oracle, and the form for other devices and types.

A CSR matrix is `indptr`, `indices` and `values`, where no values means ones.
"""

from leman.ops.reference.attention import attend, attend_backward, row_softmax, row_softmax_backward
from leman.ops.reference.dense import (
    batch_norm_relu,
    batch_norm_relu_backward,
    inner,
    linear,
    linear_batch_norm_relu,
    linear_batch_norm_relu_backward,
    mask,
    moments,
    normalize_relu,
)
from leman.ops.reference.edge_matrices import basis_sum, basis_sum_backward, grouped_inner, grouped_linear
from leman.ops.reference.gated import (
    gated_sum,
    gated_sum_backward,
    sparse_gated_sum,
    sparse_gated_sum_backward,
)
from leman.ops.reference.rectified import rectified_sum, rectified_sum_backward
from leman.ops.reference.sparse import entry_dots, sddmm, spmm_max, spmm_sum, spmm_winners
from leman.ops.reference.structure import entry_rows, group_by, take_blocks
