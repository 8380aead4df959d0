"""What a network's outputs mean: their number, their loss, and the predictions that they stand for."""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from leman.encoding import ClassEncoding, TargetEncoding, ValueEncoding
from leman.ops.transfers import send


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

    def goal(self, targets: np.ndarray) -> Tensor:
        """Targets in the form that `loss` takes."""
        return torch.from_numpy(np.maximum(self.encoding.transform(targets), -1))

    def loss(self, outputs: Tensor, goal: Tensor) -> Tensor:
        logits = self._logits(outputs)
        if not logits.is_cpu:  # there, only the form for a matrix can be made deterministic
            logits, goal = logits.mT.flatten(0, 1), goal.flatten()
        return torch.nn.functional.cross_entropy(logits, goal, ignore_index=-1)

    def predict(self, outputs: Tensor) -> np.ndarray:
        """Probabilities of shape (rows, targets, classes)."""
        return self._logits(outputs).softmax(1, dtype=torch.float64).numpy().swapaxes(1, 2)

    def _logits(self, outputs: Tensor) -> Tensor:
        """Shape (rows, classes, targets)."""
        logits = outputs.view(-1, *self._shape[::-1])
        return (
            logits
            if self._padding is None
            else logits.masked_fill(send(self._padding.T, logits.device), -torch.inf)
        )


class Binary(Classification):
    """One output: the log-odds of the second of two classes."""

    def __init__(self, encoding: ClassEncoding) -> None:
        super().__init__(encoding)
        self.outputs = 1

    def _logits(self, outputs: Tensor) -> Tensor:
        return torch.stack([torch.zeros_like(outputs), outputs], 1)


class Regression:
    """Squared error on standardised targets. The methods mean what `Classification`'s do."""

    def __init__(self, encoding: ValueEncoding) -> None:
        self.encoding = encoding
        self.outputs = len(encoding.mean)

    def goal(self, targets: np.ndarray) -> Tensor:
        return torch.from_numpy(self.encoding.transform(targets))

    def loss(self, outputs: Tensor, goal: Tensor) -> Tensor:
        known = ~goal.isnan()
        return (outputs - goal).where(known, 0).square().sum() / known.sum()

    def predict(self, outputs: Tensor) -> np.ndarray:
        """Values of shape (rows, targets)."""
        return self.encoding.inverse(outputs.numpy())


Objective: TypeAlias = Classification | Regression


def objective_for(targets: TargetEncoding) -> Objective:
    return Classification(targets) if isinstance(targets, ClassEncoding) else Regression(targets)
