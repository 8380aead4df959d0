import pytest
import torch

from leman import ops


@pytest.fixture(params=["reference", "triton"][: 1 + torch.cuda.is_available()])
def _each_backend(request):
    """Runs a test on the reference forms and, on a GPU, on the Triton kernels too."""
    ops.use_triton(request.param == "triton")
    yield
    ops.use_triton(False)
