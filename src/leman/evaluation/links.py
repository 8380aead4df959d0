"""What a model of links is scored on, and the scores that it is set beside."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leman import metrics
from leman.errors import LemanError
from leman.estimators import LinkPredictor
from leman.graph import Graph
from leman.splits import LinkSplit


def link_folds(splits: Any) -> Sequence[LinkSplit] | None:
    folds = [splits] if isinstance(splits, LinkSplit) else splits
    if folds is not None and not (
        isinstance(folds, list | tuple) and all(isinstance(fold, LinkSplit) for fold in folds)
    ):
        raise LemanError(
            "a split of nodes or graphs does not apply to links, which are held out at random. "
            "In Python, pass a leman.splits.LinkSplit or a list of them"
        )
    return folds


def link_scores(estimator: LinkPredictor, graph: Graph) -> dict[str, float]:
    """The test scores of the model, of a constant and of Adamic-Adar. All see the training graph alone."""
    from leman.structure import adamic_adar

    test, metric = estimator.split_.test, metrics.get(estimator.scores_["metric"])
    seen = estimator.split_.training_graph(graph)

    def score(evidence: np.ndarray) -> float:
        """The order is kept, and any evidence at all predicts a link."""
        against = 0.5 / (1 + evidence)
        return metric.score(test.linked[:, None], np.stack([against, 1 - against], axis=1)[:, None])

    return {
        "test": estimator.score(seen, test, metric=metric.name),
        "baseline": score(np.zeros(len(test.linked))),
        "adamic_adar": score(adamic_adar(seen, test.pairs)),
    }
