"""Dense algebra on matrices with a row per node, in little more memory than they take."""

import torch
from torch import Tensor

# Means and covariances come from at most so many rows, and products are taken so many rows at a time.
SAMPLE_ROWS = 65_536
# A direction with less of the largest one's variance holds only float32's rounding.
_NEGLIGIBLE = 1e-6


def sample_rows(count: int, most: int = SAMPLE_ROWS) -> Tensor:
    """All rows, or `most` of them at random, in order."""
    return torch.arange(count) if count <= most else torch.randperm(count)[:most].sort().values


def unit_rows(x: Tensor) -> Tensor:
    """Scale each row to length 1, in place. Zeros stay zeros."""
    return x.div_(torch.linalg.vector_norm(x, dim=1, keepdim=True).clamp_(min=1e-20))


def spread(x: Tensor) -> float:
    """The root mean square distance of the rows from their mean."""
    return float(x.var(0, correction=0).sum().sqrt()) if x.numel() else 0.0


def principal_axes(moments: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues of a symmetric matrix that are not negligible, and their vectors as columns."""
    values, vectors = torch.linalg.eigh(moments.double())
    kept = min(most, int((values > _NEGLIGIBLE * values[-1:].clamp(min=1e-12)).sum()))
    return values.flip(0)[:kept].float(), vectors.flip(1)[:, :kept].float()


def whiten(x: Tensor, rows: Tensor) -> Tensor:
    """Make the columns uncorrelated and of equal variance, in place, as judged on `rows`."""
    sample = x[rows]
    mean = sample.mean(0)
    sample -= mean
    variances, axes = principal_axes(sample.T @ sample / len(sample), x.shape[1])
    transform = (axes * variances.rsqrt()) @ axes.T
    for block in x.split(SAMPLE_ROWS):
        block.copy_((block - mean) @ transform)
    return x
