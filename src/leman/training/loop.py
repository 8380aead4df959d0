"""The training loop."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from leman.errors import LemanError
from leman.learning import Examples
from leman.metrics import Metric
from leman.models import Batch, Network
from leman.models.links import LinkNetwork
from leman.nn import BatchNormReLU
from leman.ops.transfers import checks_deferred, send
from leman.training.batching import Batcher
from leman.training.objectives import Objective
from leman.training.optimizer import Adam

Trainable: TypeAlias = Network | LinkNetwork


class Epoch(NamedTuple):
    """One line of a training's history. The last two are NaN without validation data."""

    number: int
    loss: float
    validation_loss: float
    validation_score: float


class Schedule(NamedTuple):
    """What is trained on: without end, each epoch's `steps` batches, and the goal of each."""

    steps: int
    epochs: Iterator[Iterable[tuple[Any, Tensor]]]


def train(
    network: Trainable,
    schedule: Schedule,
    objective: Objective,
    metric: Metric,
    validate: Callable[[Trainable], tuple[float, float]],
    report: Callable[[Epoch], None],
) -> tuple[list[Epoch], Epoch]:
    """Train by the network's settings, and leave it as it was after its best epoch, which is returned too.

    The best epoch has the best validation score, and among equals the least validation loss. Training stops
    once neither has improved for `patience` epochs. Without validation data, the last epoch counts.
    """
    settings = network.settings
    optimizer = Adam(
        network.parameters(),
        settings["learning_rate"],
        settings["weight_decay"],
        network.decayed_parameters(),
    )
    steps, epochs = schedule
    judged = _Average(network, settings["average"] * steps)
    stopping = _EarlyStopping(metric, settings["patience"])
    history: list[Epoch] = []
    network.train()
    for number in range(1, settings["epochs"] + 1):
        losses = []
        with checks_deferred():
            for batch, goal in next(epochs):
                step_loss = objective.loss(network(batch), goal)
                step_loss.backward()
                optimizer.step()
                judged.update()
                losses.append(step_loss.detach())
        loss = sum(torch.stack(losses).tolist()) / steps
        if not math.isfinite(loss):
            raise LemanError(f"training diverged in epoch {number}: try a smaller learning_rate")
        history.append(epoch := Epoch(number, loss, *validate(judged.network)))
        report(epoch)
        if stopping.is_best(epoch):
            best, best_state = epoch, [tensor.clone() for tensor in judged.state]
        if stopping.is_over(epoch):
            break
        if settings["halve_every"] and number % settings["halve_every"] == 0:
            optimizer.learning_rate /= 2
        if number == settings.get("freeze_norms"):
            # A batch's own statistics shift all its outputs, which bounds how exact a network can get.
            for module in network.modules():
                if isinstance(module, BatchNormReLU):
                    module.eval()
    torch._foreach_copy_(_state(network), best_state)
    network.eval()
    return history, best


@torch.no_grad()
def infer(network: Trainable, batches: Iterable[Any]) -> Tensor:
    """The outputs for all the batches, from a network in evaluation mode."""
    return torch.cat([network(batch) for batch in batches])


def shuffled(batcher: Batcher, rows: np.ndarray, goal: Tensor, batch_size: int | None) -> Schedule:
    """All the rows in each epoch, in batches of even size. A single batch is built once."""
    steps = math.ceil(len(rows) / (batch_size or len(rows)))

    def epochs() -> Iterator[Iterable[tuple[Batch, Tensor]]]:
        if steps == 1:
            yield from itertools.repeat([(batcher.batch(rows), goal)])
        while True:
            chunks = torch.randperm(len(rows)).tensor_split(steps)
            yield ((batcher.batch(rows[chunk.numpy()]), goal[send(chunk, goal.device)]) for chunk in chunks)

    return Schedule(steps, epochs())


def validator(
    batches: Callable[[np.ndarray], Iterable[Any]], objective: Objective, metric: Metric, examples: Examples
) -> Callable[[Trainable], tuple[float, float]]:
    """A function that gives a network's loss and score on the examples, whose `batches` are built once."""
    if not len(examples.rows):
        return lambda network: (math.nan, math.nan)
    built = list(batches(examples.rows))
    goal, truth = objective.goal(examples.targets), objective.encoding.truth(examples.targets)

    def validate(network: Trainable) -> tuple[float, float]:
        outputs = infer(network, built).cpu()
        return objective.loss(outputs, goal).item(), metric.score(truth, objective.predict(outputs))

    return validate


def _state(network: Trainable) -> list[Tensor]:
    return list(network.state_dict().values())


class _Average:
    """A copy of a network, in evaluation mode, whose state is a moving average over about `horizon` steps.

    With no horizon it shares the original's state. Whole numbers, such as a hash, are not averaged.
    """

    def __init__(self, original: Trainable, horizon: float) -> None:
        self._horizon, self._steps = horizon, 0
        self.network = copy.deepcopy(original).eval()
        if horizon <= 1:
            self.network.load_state_dict(original.state_dict(), assign=True)
        self.state = _state(self.network)
        self._means, self._latest = (
            [tensor for tensor in state if tensor.is_floating_point()]
            for state in (self.state, _state(original))
        )

    def update(self) -> None:
        if self._horizon > 1:
            self._steps += 1
            # The first steps are far from the rest, so a short run averages over its last quarter only.
            torch._foreach_lerp_(self._means, self._latest, 1 / max(1, min(self._horizon, self._steps / 4)))


class _EarlyStopping:
    def __init__(self, metric: Metric, patience: int | None) -> None:
        self._metric, self._patience = metric, patience or math.inf
        self._best, self._least_loss, self._last_gain = (-math.inf, -math.inf), math.inf, 0

    def is_best(self, epoch: Epoch) -> bool:
        # What is undefined ties, and a tie goes to the later epoch.
        merit = self._metric.merit(epoch.validation_score, epoch.validation_loss)
        best = merit >= self._best
        if best or epoch.validation_loss < self._least_loss:
            self._last_gain = epoch.number
        self._best, self._least_loss = max(self._best, merit), min(self._least_loss, epoch.validation_loss)
        return best

    def is_over(self, epoch: Epoch) -> bool:
        return epoch.number - self._last_gain >= self._patience
