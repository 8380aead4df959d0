"""Adam, through torch's fused kernel.

`torch.optim.Adam` runs the same kernel, but its first step imports torch's compiler, which takes longer than
a whole training on a small graph.
"""

from collections.abc import Iterable

import torch
from torch import Tensor


class Adam:
    """Adam with its usual constants, and an L2 penalty of `weight_decay` on the parameters in `decayed`."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float,
        weight_decay: float,
        decayed: Iterable[Tensor],
    ) -> None:
        self.learning_rate = learning_rate
        parameters = list(parameters)
        self._steps = torch.zeros((), device=parameters[0].device if parameters else None)
        penalised = {id(parameter) for parameter in decayed}
        self._groups: dict[float, list[tuple[Tensor, Tensor, Tensor]]] = {}
        for parameter in parameters:
            group = self._groups.setdefault(weight_decay if id(parameter) in penalised else 0.0, [])
            group.append((parameter, torch.zeros_like(parameter), torch.zeros_like(parameter)))

    @torch.no_grad()
    def step(self) -> None:
        """Update the parameters that have a gradient, and clear it."""
        self._steps += 1
        for decay, group in self._groups.items():
            live = [(p, p.grad, *moments) for p, *moments in group if p.grad is not None]
            if live:
                parameters, gradients, means, squares = zip(*live, strict=True)
                torch._fused_adam_(
                    parameters, gradients, means, squares, [], [self._steps] * len(live),
                    lr=self.learning_rate, beta1=0.9, beta2=0.999, weight_decay=decay, eps=1e-8,
                    amsgrad=False, maximize=False,
                )  # fmt: skip
                for parameter in parameters:
                    parameter.grad = None
