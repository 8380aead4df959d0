"""What surrounds any training: its seed, and a plain error when memory runs out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from leman.errors import LemanError


@contextmanager
def seeded(seed: int, device: torch.device | str = "cpu") -> Iterator[None]:
    """Draw from `seed`, on the host and on the device, and leave torch's generators as they were."""
    gpus = [torch.device(device).index] if torch.device(device).type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(
            "allocate memory|size calculation overflow", str(error)
        ):
            raise
        raise LemanError("the model does not fit in memory: lower hidden, layers or batch_size") from error
