"""What a network's outputs mean: their number, their loss, and the predictions that they stand for."""

from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from leman import metrics
from leman.encoding import ClassEncoding, ValueEncoding


class Classification:
    """A softmax for each target. Multi-label data is several targets of two classes each."""

    def __init__(self, encoding: ClassEncoding) -> None:
        self.encoding = encoding
        counts = torch.tensor([len(classes) for classes in encoding.classes])
        self._shape = len(counts), int(counts.max())
        self._padding = (
            None if counts.min() == counts.max() else torch.arange(self._shape[1]) >= counts[:, None]
        )
        self.outputs = self._shape[0] * self._shape[1]

    def truth(self, targets: np.ndarray) -> np.ndarray:
        """Targets in the form that `leman.metrics` takes."""
        return self.encoding.transform(targets)

    def goal(self, targets: np.ndarray) -> Tensor:
        """Targets in the form that `loss` takes."""
        return torch.from_numpy(np.maximum(self.truth(targets), -1))

    def loss(self, outputs: Tensor, goal: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(self._logits(outputs), goal, ignore_index=-1)

    def predict(self, outputs: Tensor) -> np.ndarray:
        """Probabilities of shape (rows, targets, classes)."""
        return self._logits(outputs).softmax(1, dtype=torch.float64).numpy().swapaxes(1, 2)

    def trivial(self, targets: np.ndarray, rows: int) -> np.ndarray:
        """What `predict` would give for `rows` rows if it knew only the training `targets`."""
        return metrics.trivial_output(self.truth(targets), rows, self._shape[1])

    def _logits(self, outputs: Tensor) -> Tensor:
        """Shape (rows, classes, targets)."""
        logits = outputs.view(-1, *self._shape[::-1])
        return logits if self._padding is None else logits.masked_fill(self._padding.T, -torch.inf)


class Regression:
    """Squared error on standardised targets. The methods mean what `Classification`'s do."""

    def __init__(self, encoding: ValueEncoding) -> None:
        self.encoding = encoding
        self.outputs = len(encoding.mean)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return self.encoding.table(targets)

    def goal(self, targets: np.ndarray) -> Tensor:
        return torch.from_numpy(self.encoding.transform(targets))

    def loss(self, outputs: Tensor, goal: Tensor) -> Tensor:
        known = ~goal.isnan()
        return (outputs - goal).where(known, 0).square().sum() / known.sum()

    def predict(self, outputs: Tensor) -> np.ndarray:
        """Values of shape (rows, targets)."""
        return self.encoding.inverse(outputs.numpy())

    def trivial(self, targets: np.ndarray, rows: int) -> np.ndarray:
        return metrics.trivial_output(self.truth(targets), rows, None)


Objective: TypeAlias = Classification | Regression


def fit_objective(classify: bool, targets: np.ndarray) -> Objective:
    return Classification(ClassEncoding.fit(targets)) if classify else Regression(ValueEncoding.fit(targets))


def load_objective(classify: bool, stored: dict[str, Any]) -> Objective:
    if classify:
        return Classification(ClassEncoding.from_dict(stored))
    return Regression(ValueEncoding.from_dict(stored))
