"""One model, trained and scored over folds and seeds."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leman import metrics
from leman.encoding import looks_continuous
from leman.errors import LemanError
from leman.estimators import Estimator, LinkPredictor, estimator_for
from leman.estimators.holdout import with_targets
from leman.evaluation.links import link_folds, link_scores
from leman.graph import Graph, GraphSet
from leman.graph.convert import as_graph_or_set
from leman.splits import LinkSplit, Split, from_column, from_file, random, random_links, scaffold, usable_rows

logger = logging.getLogger(__name__)

OBJECTIVES = ("classification", "regression")


class Run(NamedTuple):
    """The scores of one training. `baseline` is the test score of the majority class, or of the mean.

    Validation picks a network's `best_epoch` among `epochs`, and another model's `chosen` settings. For
    links, `adamic_adar` is that heuristic's score on the same test pairs. An ensemble is scored by its mean,
    and `members` has each one's seed, validation score and epochs.
    """

    seed: int
    validation: float
    test: float
    baseline: float
    seconds: float
    best_epoch: int | None = None
    epochs: int | None = None
    chosen: dict[str, Any] | None = None
    adamic_adar: float | None = None
    members: list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class Evaluation:
    """All the runs, and the `estimator` of the one with the best validation score."""

    runs: list[Run]
    estimator: Estimator | LinkPredictor

    def summary(self) -> dict[str, Any]:
        """Means over the runs. A score is NaN if no run has one, and `test_std` is 0 for a single run."""
        unused = set() if self.estimator.task == "link" else {"adamic_adar"}
        unused |= set() if self.runs[0].members else {"members"}
        names = [name for name in ("validation", "test", "baseline", "adamic_adar") if name not in unused]
        scores = {name: [getattr(run, name) for run in self.runs] for name in names}
        scores = {
            name: [x for x in values if not math.isnan(x)] or [math.nan] for name, values in scores.items()
        }
        return {
            "task": self.estimator.task,
            "objective": OBJECTIVES[not self.estimator.classifies],
            "model": self.estimator.learner_.model,
            "ensemble": len(self.runs[0].members or []) or 1,
            "metric": self.estimator.scores_["metric"],
            **{name: float(np.mean(values)) for name, values in scores.items()},
            "test_std": float(np.std(scores["test"], ddof=len(scores["test"]) > 1)),
            "seconds": sum(run.seconds for run in self.runs),
            "runs": [{k: v for k, v in run._asdict().items() if k not in unused} for run in self.runs],
            "settings": self.estimator.settings_,
            "notes": self.estimator.notes_,
        }


def evaluate(
    data: Any,
    model: str | None = None,
    *,
    task: str | None = None,
    splits: str | Path | Split | LinkSplit | Sequence[Split] | Sequence[LinkSplit] | None = None,
    runs: int = 1,
    objective: str | None = None,
    metric: str | None = None,
    seed: int = 0,
    **parameters: Any,
) -> Evaluation:
    """Train on a graph's nodes or links or on a set of graphs, and score on what nothing else has read.

    Args:
        task: "link", or what the data suggests anyway: "node" or "graph".
        splits: Folds, or their JSON file. By default `data.split`, or else 80/10/10, drawn for each seed.
            "scaffold" draws that by molecules' scaffolds. For links, `LinkSplit`s, by default 85/5/10.
        runs: How many seeds to train each fold with, counting up from `seed`.
        objective: "classification" or "regression". By default `metric` tells, or else the targets do.
        **parameters: For the estimator.

    >>> from leman.datasets import communities
    >>> summary = evaluate(communities(), "sage").summary()
    >>> summary["baseline"], summary["test"] > 0.8
    (0.25, True)
    """
    if runs < 1:
        raise LemanError(f"runs must be 1 or more, not {runs}")
    data = as_graph_or_set(data)
    check_task(task, data, "the data")
    plan = (_for_links if task == "link" else _for_targets)(data, splits, objective, metric)
    folds = plan.folds
    done: list[Run] = []
    best: Estimator | LinkPredictor | None = None
    for run_seed in range(seed, seed + runs):
        for split in folds or [plan.draw(seed=run_seed)]:
            estimator = plan.kind(model, metric=metric, seed=run_seed, **parameters)
            done.append(run := _run(estimator, plan, split))
            best = estimator if best is None or _merit(estimator) > _merit(best) else best
            if (total := runs * len(folds or [split])) > 1:
                logger.info(
                    f"run {len(done)} of {total}: validation {run.validation:.4f}, test {run.test:.4f}"
                )
    assert best is not None
    return Evaluation(done, best)


def check_task(task: str | None, data: Graph | GraphSet, name: str) -> None:
    if task not in (None, "node", "graph", "link"):
        raise LemanError(f"task must be node, graph or link, not {task!r}")
    if task and (task == "graph") != isinstance(data, GraphSet):
        holds = "a set of graphs" if isinstance(data, GraphSet) else "one graph"
        raise LemanError(f"--task {task} does not suit {name}, which holds {holds}")


class _Plan(NamedTuple):
    """All that differs between tasks. `draw` gives a seed's split, and `test` a fitted estimator's scores."""

    data: Graph | GraphSet
    kind: type[Estimator] | type[LinkPredictor]
    folds: Sequence[Any] | None
    draw: Callable[..., Any]
    test: Callable[[Any, Any], dict[str, float]]


def _for_targets(data: Graph | GraphSet, splits: Any, objective: str | None, metric: str | None) -> _Plan:
    data, targets = with_targets(data, None)
    by_scaffold = isinstance(splits, str) and splits == "scaffold"
    folds = None if by_scaffold else given_folds(data, splits)
    seen = usable_rows(data, targets, folds[0].train if folds else None)
    classify = classifies(targets[seen], objective, metric)
    kind = estimator_for("graph" if isinstance(data, GraphSet) else "node", classify)
    draw = partial(scaffold, data) if by_scaffold else partial(random, data, continuous=not classify)
    return _Plan(data, kind, folds, draw, _target_scores)


def _for_links(data: Graph | GraphSet, splits: Any, objective: str | None, metric: str | None) -> _Plan:
    if objective not in (None, OBJECTIVES[0]):
        raise LemanError(f"a pair is linked or not, so the objective cannot be {objective}")
    if data.targets is not None or data.split is not None:
        logger.info("the nodes' targets and split play no part in predicting links")
    return _Plan(data, LinkPredictor, link_folds(splits), partial(random_links, data), link_scores)


def given_folds(
    data: Graph | GraphSet, splits: str | Path | Split | Sequence[Split] | None
) -> Sequence[Split] | None:
    """The folds that `splits` or else the data gives, if any."""
    if isinstance(splits, str | Path):
        splits = from_file(splits, len(data) if isinstance(data, GraphSet) else data.num_nodes)
    elif splits is None and data.split is not None and data.targets is not None:
        splits = from_column(data)
    folds = [splits] if isinstance(splits, Split) else splits
    if folds and not all(isinstance(fold, Split) for fold in folds):
        raise LemanError("splits must be a leman.splits.Split, a list of them, or the path of a JSON file")
    return folds


def classifies(targets: np.ndarray, objective: str | None, metric: str | None) -> bool:
    if objective not in (None, *OBJECTIVES):
        raise LemanError(f"objective must be {' or '.join(OBJECTIVES)}, not {objective!r}")
    if objective or metric:
        return objective == OBJECTIVES[0] if objective else metrics.get(metric or "").for_classes
    classify = not looks_continuous(targets)
    if classify and targets.ndim == 2 and any(map(looks_continuous, targets.T)):
        raise LemanError("some targets are text and some are quantities: fit a model for each kind")
    if not classify or any(
        not isinstance(value, str | bool | np.bool_ | None) for value in targets.flat[:100]
    ):
        taken, other = ("classes", "regression") if classify else ("quantities", "classification")
        logger.info(f"the targets are taken as {taken}; --objective {other} overrules that")
    return classify


def _run(estimator: Estimator | LinkPredictor, plan: _Plan, split: Any) -> Run:
    start = time.perf_counter()
    estimator.fit(plan.data, split=split)
    estimator.scores_ |= plan.test(estimator, plan.data)
    found = {name: estimator.scores_[name] for name in Run._fields if name in estimator.scores_}
    return Run(seed=estimator.seed, seconds=time.perf_counter() - start, **found)


def _target_scores(estimator: Estimator, data: Graph | GraphSet) -> dict[str, float]:
    assert data.targets is not None
    metric, encoding = estimator.scores_["metric"], estimator.learner_.targets
    train, _, test = estimator.split_
    if not len(test):
        return {"test": math.nan, "baseline": math.nan}
    trivial = metrics.trivial_output(encoding.truth(data.targets[train]), len(test), encoding.most_classes)
    return {
        "test": estimator.score(data, rows=test, metric=metric),
        "baseline": metrics.get(metric).score(encoding.truth(data.targets[test]), trivial),
    }


def _merit(estimator: Estimator | LinkPredictor) -> tuple[float, float]:
    return metrics.get(estimator.scores_["metric"]).merit(estimator.scores_["validation"])
