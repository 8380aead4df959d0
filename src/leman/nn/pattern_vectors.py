"""A learnt vector for each anonymous walk."""

import torch

from leman.errors import LemanError
from leman.walks.anonymous import check_tables

# A table of float32 has a gradient, and two moments in Adam.
BYTES_PER_NUMBER = 16


class PatternVectors(torch.nn.Module):
    """`weight` has the vector u of each row of `leman.walks.patterns(length)`. Layers may share one.

    >>> PatternVectors(length=8, width=30).weight.shape
    torch.Size([877, 30])

    Raises:
        LimitError: If the table would not fit in memory.
    """

    def __init__(self, length: int = 8, width: int = 30) -> None:
        super().__init__()
        if length < 2 or width < 1:
            raise LemanError(f"patterns need a length of 2 or more and a width, not {length} and {width}")
        self.length, self.width = length, width
        count = check_tables(length, BYTES_PER_NUMBER * width + length)
        self.weight = torch.nn.Parameter(torch.empty(count, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.weight, std=self.width**-0.5)

    def extra_repr(self) -> str:
        return f"length={self.length}, width={self.width}"
