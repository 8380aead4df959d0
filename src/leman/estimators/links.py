"""The estimator for links."""

import logging
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from leman import metrics, registry
from leman.encoding import ClassEncoding
from leman.errors import LemanError
from leman.estimators.configurable import Configurable
from leman.estimators.holdout import checked_link_split
from leman.graph import Graph, as_graph
from leman.graph.links import Links, locate_pairs
from leman.learning import Examples, Problem
from leman.splits import HeldOut, LinkSplit

if TYPE_CHECKING:
    from leman.training.links import LinkLearner

logger = logging.getLogger(__name__)


class LinkPredictor(Configurable):
    """Learns from a graph's edges which pairs of nodes are linked. It never reads the nodes' targets.

    A probability is that of a link among pairs of which half are links, as in training.

    Args:
        model: The encoder: any network for nodes in `leman.registry.available()`. By default "gcn".
        metric: What validation goes by: "roc_auc", the default, "accuracy" or "f1".
        validation_fraction: The share of links held out for validation, if no split is given.
        preset, seed, threads, device, verbose, **settings: As for `NodeClassifier`. So are its attributes.

    >>> from leman.datasets import communities
    >>> graph = communities(200)
    >>> model = LinkPredictor(epochs=20).fit(graph)
    >>> model.predict_proba(graph, [(0, 1), (0, 2)]).shape
    (2,)
    >>> list(model.top_links(graph, 3))
    ['source', 'destination', 'rank', 'probability']
    """

    task = "link"
    classifies = True
    learner_: "LinkLearner"
    split_: LinkSplit
    ignored_: list[str]

    def __init__(
        self,
        model: str | None = None,
        *,
        preset: str = "default",
        metric: str | None = None,
        validation_fraction: float = 0.05,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.model, self.preset, self.metric = model, preset, metric
        self.validation_fraction = validation_fraction
        self.seed, self.threads, self.device, self.verbose = seed, threads, device, verbose
        self.set_params(**settings)

    def fit(self, data: Any, y: None = None, *, split: LinkSplit | None = None) -> Self:
        """Train on the graph without the links that `split` holds out, or without some for validation."""
        from leman.training.links import LinkLearner

        if y is not None:
            raise LemanError("a LinkPredictor learns from the graph's own edges, and takes no y")
        if "ensemble" in self._settings:
            raise LemanError(
                "an ensemble is for nodes or graphs, not links: leave out --ensemble (`ensemble=`)"
            )
        seed, metric = self._checked_seed(), self._metric(self.metric)
        name = registry.DEFAULTS[self.task] if self.model is None else self.model
        settings = LinkLearner.resolve(name, self.task, self.preset, self._settings)
        graph = as_graph(data)
        split = checked_link_split(graph, split, self.validation_fraction, seed)
        seen = split.training_graph(graph).replace(targets=None, target_names=(), split=None)
        nobody = np.zeros(0, np.int64)
        problem = Problem(
            seen, Examples(nobody, nobody), Examples(split.validation.pairs, split.validation.linked), nobody,
            ClassEncoding.fit([0, 1]), metric, seed, self.verbose,
        )  # fmt: skip
        with self._running() as device:
            self.learner_, outcome = LinkLearner.fit(name, settings, problem._replace(device=device))
        self.history_, self.notes_, self.ignored_ = outcome.history, outcome.notes, outcome.ignored
        self.split_, self.read_options_ = split, {}
        self.scores_ = {"metric": metric.name, **outcome.scores}
        return self

    @property
    def settings_(self) -> dict[str, Any]:
        return dict(self.learner_.settings)

    def predict_proba(self, data: Any, pairs: Any) -> np.ndarray:
        """The probability of a link from the first node of each pair to the second, given all of `data`.

        Args:
            pairs: Of the graph's ids, or of positions if it has none.
        """
        graph = as_graph(data)
        return _probabilities(self._outputs(graph, locate_pairs(graph, pairs)))

    def predict(self, data: Any, pairs: Any) -> np.ndarray:
        """Whether each pair's probability is above a half."""
        return self.predict_proba(data, pairs) > 0.5

    def top_links(self, data: Any, k: int = 10) -> dict[str, np.ndarray]:
        """Each node's `k` likeliest links that `data` lacks: `source`, `destination`, `rank`, `probability`.

        A node has fewer rows if fewer nodes are left for it to link to. In a bipartite graph they are those
        of the other side, and `side` says which one the `source` is on.
        """
        check_is_fitted(self)
        if not isinstance(k, Integral) or k < 1:
            raise LemanError(f"k must be a whole number, 1 or more, not {k!r}")
        graph = as_graph(data)
        with self._running() as device:
            pairs, logits = self.learner_.on(device).scorer(graph).top(int(k))
        sources, destinations = pairs.T
        return {
            "source": graph.node_ids[sources],
            **({} if graph.sides is None else {"side": graph.sides[sources].to_array()}),
            "destination": graph.node_ids[destinations],
            "rank": np.arange(1, len(pairs) + 1) - np.searchsorted(sources, sources),
            "probability": _probabilities(self.learner_.objective.predict(logits[:, None])),
        }

    def score(self, data: Any, links: Any, non_links: Any = None, *, metric: str | None = None) -> float:
        """How well `links` are told from `non_links`, on the graph without the `links`.

        The score is fair only for links that training did not see.

        Args:
            links: Pairs, as `predict_proba` takes them; or a part of a `LinkSplit`, which has both kinds.
            non_links: By default, as many pairs that neither an edge nor one of the `links` joins.
            metric: By default "roc_auc".
        """
        graph, chosen = as_graph(data), self._metric(metric)
        if isinstance(links, LinkSplit):
            raise LemanError("score takes one part of a split: its test, or its validation")
        if isinstance(links, HeldOut):
            held_out = links
        elif non_links is None:
            held_out = HeldOut.against_random(graph, locate_pairs(graph, links), self._checked_seed())
        else:
            held_out = HeldOut(locate_pairs(graph, links), locate_pairs(graph, non_links))
        held_out = held_out.checked("scored", graph)
        if not len(held_out.links):
            raise LemanError("there are no links to score. Without a split, fit holds none out for a test")
        outputs = self._outputs(Links(graph).without_pairs(held_out.links), held_out.pairs)
        return chosen.score(held_out.linked[:, None], outputs)

    def _outputs(self, graph: Graph, pairs: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        with self._running() as device:
            return self.learner_.on(device).predict(graph, pairs)

    @staticmethod
    def _metric(name: str | None) -> metrics.Metric:
        if not (metric := metrics.get(name or "roc_auc")).for_classes:
            raise LemanError(f"{metric.name} scores regression, so it does not suit links")
        return metric

    def _to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        description, arrays = self.learner_.to_stored()
        return {
            "model": self.learner_.model,
            "task": self.task,
            "settings": self.settings_,
        } | description, arrays

    def _restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        from leman.training.links import LinkLearner

        self.learner_ = LinkLearner.from_stored(header, arrays, ClassEncoding.fit([0, 1]))


def _probabilities(outputs: np.ndarray) -> np.ndarray:
    return outputs[:, 0, 1].astype(np.float32)
