"""Whether CUDA tensors run the Triton kernels of `ops.cuda`, or the plain forms of `ops.reference`."""

import importlib
import os
from collections.abc import Callable
from typing import Any

from torch import Tensor

from leman.errors import LemanError

_VARIABLE = "LEMAN_TRITON"
_kernels: dict[str, Callable[..., Any]] = {}
_interpreted = False


def use_triton(enabled: bool = True) -> None:
    """Run `spmm`, `sddmm` and `attend` on the Triton kernels from now on, in this process, or no longer.

    `LEMAN_TRITON=1` in the environment does the same. In Triton's interpreter (`TRITON_INTERPRET=1`), CPU
    tensors run them too.
    """
    global _interpreted
    _kernels.clear()
    if not enabled:
        return
    try:
        triton = importlib.import_module("triton")
    except ImportError:
        raise LemanError(
            f"the Triton kernels need the package triton, which torch's CUDA builds for Linux bring. "
            f"Install it, or do without use_triton and {_VARIABLE}"
        ) from None
    from leman.ops import cuda

    _kernels.update({name: getattr(cuda, name) for name in cuda.__all__})
    _interpreted = triton.knobs.runtime.interpret


def uses_triton() -> bool:
    return bool(_kernels)


def triton_kernel(name: str, first: Tensor) -> Callable[..., Any] | None:
    """The kernel that an operator should run on its `first` argument, if any."""
    return _kernels.get(name) if _kernels and (first.is_cuda or (_interpreted and first.is_cpu)) else None


if os.environ.get(_VARIABLE, "").lower() in ("1", "true"):
    use_triton()
