"""Traffic between the host and a GPU. To read anything back, the host must wait for all work in flight."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

_deferring = ContextVar("deferring", default=False)


def send(values: Tensor | np.ndarray, device: torch.device | str) -> Tensor:
    """The values on the device. A copy from the host does not ask to wait, though a large one may have to."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
    if not tensor.is_cpu or torch.device(device).type == "cpu" or torch.compiler.is_compiling():
        return tensor.to(device)
    # From pinned memory the copy would start later, by when the caller may have changed it.
    return tensor.to(device, non_blocking=not tensor.is_pinned())


@contextmanager
def checks_deferred() -> Iterator[None]:
    """Leave checks of values to the device that holds them. For data that was validated on the host."""
    token = _deferring.set(True)
    try:
        yield
    finally:
        _deferring.reset(token)


def is_deferred(tensor: Tensor) -> bool:
    return not tensor.is_cpu and not torch.compiler.is_compiling() and _deferring.get()


def fails(condition: Tensor) -> bool:
    """Whether any element is false. Compiled code checks nothing, and a deferred check stops the device."""
    if is_deferred(condition):
        torch._assert_async(condition.all())
        return False
    return not torch.compiler.is_compiling() and not condition.all()
