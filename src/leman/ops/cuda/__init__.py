"""Triton kernels. Each computes what its namesake in `ops.reference` does. Importing this needs Triton."""

from leman.ops.cuda.attention import attend
from leman.ops.cuda.attention_backward import attend_backward
from leman.ops.cuda.sparse import entry_dots, sddmm, spmm_max, spmm_sum, spmm_winners

__all__ = ["attend", "attend_backward", "entry_dots", "sddmm", "spmm_max", "spmm_sum", "spmm_winners"]
