"""Finding the GPU that a user names, and saying what to do when it cannot serve."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from leman.errors import LemanError
from leman.ops.backend import uses_triton

_ON_CPU = "--device cpu (device='cpu')"


def find_device(name: str | torch.device) -> torch.device:
    """One of cpu, cuda and cuda:N; or auto, which is the GPU if there is one."""
    if not (parts := re.fullmatch(r"cpu|auto|cuda(?::(\d+))?", str(name))):
        raise LemanError(f"device must be cpu, cuda, cuda:N or auto, not {name!r}")
    if parts[0] == "cpu" or (parts[0] == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.backends.cuda.is_built():
        raise LemanError(
            f"this torch ({torch.__version__}) was built without CUDA. "
            f"Install a CUDA build of it, or use {_ON_CPU}"
        )
    if not torch.cuda.is_available():
        raise LemanError(
            f"torch finds no GPU. See what nvidia-smi and CUDA_VISIBLE_DEVICES say, or use {_ON_CPU}"
        )
    if parts[1] and int(parts[1]) >= (count := torch.cuda.device_count()):
        raise LemanError(f"there is no {name}: choose from {', '.join(f'cuda:{n}' for n in range(count))}")
    return torch.device("cuda", int(parts[1]) if parts[1] else torch.cuda.current_device())


@contextmanager
def gpu_memory_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Creating a context or a cuBLAS handle on a full card raises a plain error.
        if not isinstance(error, torch.OutOfMemoryError) and not re.search(
            "CUDA.*out of memory|CUBLAS_STATUS_ALLOC_FAILED", str(error)
        ):
            raise
        fused = "" if uses_triton() else "set LEMAN_TRITON=1, which most layers need far less with; or "
        raise LemanError(
            "the GPU ran out of memory. Lower hidden, layers, batch_size or dimensions; "
            f"or {fused}use {_ON_CPU}"
        ) from error
