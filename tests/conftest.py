import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import leman  # noqa: F401  # its thread policy must be in place before torch is loaded

# isort: split
import torch

# Triton reads this when it is first imported, which torch may do at any time.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# No deadline: the first example of a test may compile a kernel.
settings.register_profile(
    "leman", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("leman")


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark sets that stands beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmark data is not beside the checkout")
    return folder


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def threads():
    """`torch.set_num_threads`, for the length of a test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
