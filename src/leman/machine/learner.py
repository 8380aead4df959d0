"""The learner of `wl`: a support vector machine, or for values ridge regression, with a WL kernel."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from leman.encoding import TargetEncoding
from leman.graph import Graph, GraphSet
from leman.learning import Learner, Needs, Outcome, Problem
from leman.learning.learner import announce
from leman.learning.progress import progress_bar
from leman.learning.settings import settle
from leman.machine.labelling import Labelling
from leman.machine.readout import readout_for
from leman.machine.search import Candidate, Search
from leman.machine.settings import PRESETS, RULES, UNTRIED
from leman.machine.weights import Weights


class KernelLearner(Learner):
    def __init__(
        self,
        model: str,
        settings: Mapping[str, Any],
        targets: TargetEncoding,
        labelling: Labelling,
        weights: Weights,
    ) -> None:
        super().__init__(model, "graph", settings, targets)
        self.labelling, self.weights = labelling, weights

    @classmethod
    def resolve(cls, model: str, task: str, preset: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return settle(model, task, PRESETS, RULES, preset, chosen)

    @classmethod
    def fit(cls, model: str, settings: Mapping[str, Any], problem: Problem) -> tuple[Self, Outcome]:
        search = Search(problem)
        labellings = _labellings(search.training.graph, settings)
        history: list[Candidate] = []
        with progress_bar(model, None, problem.metric.name, problem.verbose) as show:
            for tried in search.candidates(labellings, settings) if search.folds else ():
                history.append(tried)
                show(f"{tried.kind}, {tried.rounds} rounds", tried.validation_score)
            found = search.best(history)._asdict() if history else UNTRIED
            used = {name: found[name] if value is None else value for name, value in settings.items()}
            labelling = labellings[used["numbers"]]
            weights, used["C"], score = search.train(labelling, used)

        chosen = {name: used[name] for name in settings if settings[name] is None}
        if len(labellings) == 1:
            chosen.pop("numbers", None)
        notes, ignored = labelling.remarks(search.training.graph)
        if problem.device != "cpu":
            notes.append(f"{model} is no network, and runs on the CPU")
        if len(search.folds) > 1:
            notes.append(f"validation is by {len(search.folds)} folds of the training rows")
        elif not search.folds:
            notes.append("too few distinct graphs to validate on, so no setting is tuned")
        scores = {"validation": score, "chosen": chosen}
        outcome = Outcome(history, scores, announce(model, notes, ignored), ignored)
        return cls(model, used, problem.targets, labelling, weights), outcome

    def predict(self, data: Graph | GraphSet, rows: np.ndarray | None = None) -> np.ndarray:
        assert isinstance(data, GraphSet)
        graphs = self.labelling.apply(data if rows is None else data[rows])
        margins = self.weights.margins(graphs, self.settings["kind"], self.settings["normalize"])
        return readout_for(self.targets).predict(margins, self.weights.slopes)

    @property
    def needs(self) -> Needs:
        nodes = self.labelling.nodes
        return Needs(self.labelling.directed, False, [*nodes], [name for name in nodes if nodes[name]])

    @property
    def rounds(self) -> int:
        return self.settings["rounds"]

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"labels": self.labelling.to_dict()}, self.weights._asdict()

    @classmethod
    def from_stored(
        cls, header: dict[str, Any], arrays: dict[str, np.ndarray], targets: TargetEncoding
    ) -> Self:
        labelling = Labelling.from_dict(header["labels"])
        return cls(header["model"], header["settings"], targets, labelling, Weights(**arrays))


def _labellings(graph: Graph, settings: Mapping[str, Any]) -> dict[str, Labelling]:
    """The values of `numbers` that are worth a trial, since they make different labels of the data.

    Whole numbers may be codes, such as an atom's element, or measurements that drown the other labels.
    """
    found: dict[str, Labelling] = {}
    for numbers in [settings["numbers"]] if settings["numbers"] else ["indicators", "whole"]:
        if (labelling := Labelling.fit(graph, numbers, settings["edge_labels"])) not in found.values():
            found[numbers] = labelling
    return found
