"""Several learners of one problem, which differ in their seeds and answer with their mean."""

import logging
import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from leman import registry
from leman.encoding import TargetEncoding
from leman.errors import LemanError
from leman.graph import Graph, GraphSet
from leman.learning.learner import Learner, Needs, Outcome, Problem

logger = logging.getLogger(__name__)


class Ensemble(Learner):
    """Its members share their settings, their training rows and so their encodings."""

    def __init__(self, members: Sequence[Learner]) -> None:
        first = members[0]
        super().__init__(first.model, first.task, first.settings, first.targets)
        self.members = list(members)

    @classmethod
    def resolve(cls, model: str, task: str, preset: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return registry.find(model, task).learner().resolve(model, task, preset, chosen)

    @classmethod
    def fit(cls, model: str, settings: Mapping[str, Any], problem: Problem) -> tuple[Self, Outcome]:
        """The outcome has each member's history, and each one's scores under `members`."""
        kind = registry.find(model, "graph" if isinstance(problem.data, GraphSet) else "node").learner()
        members, histories, scores = [], [], []
        for number, seed in enumerate(member_seeds(problem.seed, problem.members), 1):
            member, outcome = kind.fit(model, settings, problem._replace(seed=seed, members=1))
            members.append(member)
            histories.append(outcome.history)
            scores.append({"seed": seed, **outcome.scores})
            logger.info(f"trained member {number} of {problem.members}")
        ensemble, (rows, targets) = cls(members), problem.validation
        validation = math.nan
        if len(rows):
            mean = ensemble.on(problem.device).predict(problem.data, rows)
            validation = problem.metric.score(problem.targets.truth(targets), mean)
        summary = {"validation": validation, "members": scores}
        return ensemble, outcome._replace(history=histories, scores=summary)

    def on(self, device: str) -> Self:
        return type(self)([member.on(device) for member in self.members])

    def predict(self, data: Graph | GraphSet, rows: np.ndarray | None = None) -> np.ndarray:
        return self.mean_and_spread(data, rows)[0]

    def mean_and_spread(
        self, data: Graph | GraphSet, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the members' outputs, and their sample deviation."""
        # Welford's update holds one member's outputs at a time.
        first = self.members[0].predict(data, rows)
        mean, squares = first.astype(np.float64), np.zeros(first.shape)
        for count, member in enumerate(self.members[1:], 2):
            step = member.predict(data, rows) - mean
            mean += step / count
            squares += step**2 * ((count - 1) / count)
        spread = np.sqrt(squares / (len(self.members) - 1))
        return mean.astype(first.dtype), spread.astype(first.dtype)

    @property
    def needs(self) -> Needs:
        return self.members[0].needs

    @property
    def rounds(self) -> int | None:
        return self.members[0].rounds

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The description, which the members share, is stored once."""
        stored = [member.to_stored() for member in self.members]
        arrays = {
            f"{_prefix(number)}{name}": array
            for number, (_, own) in enumerate(stored)
            for name, array in own.items()
        }
        return stored[0][0] | {"members": len(stored)}, arrays

    @classmethod
    def from_stored(
        cls, header: dict[str, Any], arrays: dict[str, np.ndarray], targets: TargetEncoding
    ) -> Self:
        kind = registry.find(header["model"], header["task"]).learner()
        members = []
        for prefix in map(_prefix, range(header["members"])):
            own = {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
            members.append(kind.from_stored(header, own, targets))
        return cls(members)


def checked_size(size: Any, model: registry.Model) -> int:
    """The number of members that a user asks for."""
    if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 1:
        raise LemanError(f"ensemble must be a whole number, 1 or more, not {size!r}")
    if size != 1 and not model.is_network:
        raise LemanError(
            f"{model.name} starts from no random weights, so the members of an ensemble would be alike: "
            "leave out --ensemble (`ensemble=`), or choose a network"
        )
    return int(size)


def member_seeds(seed: int, size: int) -> list[int]:
    """The first member is the single model of `seed`. The others' seeds are hashed, not counted up, so that
    the ensembles of neighbouring seeds share no member."""
    return [seed, *np.random.SeedSequence(seed).generate_state(size - 1).tolist()]


def _prefix(number: int) -> str:
    return f"members.{number}."
