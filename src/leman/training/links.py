"""A network that learns links by having some of them hidden from it."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from leman import ops
from leman.encoding import ClassEncoding
from leman.encoding.blocks import Degrees
from leman.errors import DataError
from leman.graph import Graph, GraphSet
from leman.graph.links import Links
from leman.learning import Problem
from leman.models import Layout, Network
from leman.models.links import LinkNetwork, PairBatch, Scene, pairs_on
from leman.ops.transfers import send
from leman.structure import Neighbourhoods
from leman.training.batching import as_features
from leman.training.learner import NetworkLearner
from leman.training.link_search import LinkScorer
from leman.training.loop import Schedule, Trainable
from leman.training.objectives import Binary, Objective


class _View(NamedTuple):
    """One graph, in the forms that the network and the counts of paths take."""

    scene: Scene
    neighbourhoods: Neighbourhoods | None
    isolated: np.ndarray

    def batch(self, pairs: np.ndarray) -> PairBatch:
        return PairBatch(self.scene, *pairs_on(self.scene.degrees.device, pairs, self.neighbourhoods))


class LinkLearner(NetworkLearner):
    """Its rows are pairs of nodes, and their classes are 0 and 1.

    A problem's data is the graph without the held-out links, and all its links are the training examples.
    """

    _task_on_one_graph = "link"
    trainable: LinkNetwork

    def _build(self, kind: type[Network], layout: Layout) -> tuple[Objective, Network, Trainable]:
        assert isinstance(self.targets, ClassEncoding)
        layout = layout._replace(task="node", outputs=self.settings["dimensions"], graph_varies=True)
        encoder = kind(layout, self.settings)
        return Binary(self.targets), encoder, LinkNetwork(encoder, self.wiring.directed)

    def _course(self, problem: Problem) -> tuple[Schedule, Callable[[np.ndarray], Iterable[Any]]]:
        assert isinstance(problem.data, Graph)
        graph, settings = self.wiring.conform(problem.data), self.settings
        links = Links(graph)
        if not len(links) or not links.num_unlinked:
            found = "all pairs of nodes are linked" if len(links) else "no edge joins two nodes"
            raise DataError(f"{found}, so there is nothing to learn links from", "edges")
        # Degrees would give a hidden link away, so they are taken anew. Other features stay as they are.
        fixed = not isinstance(self.features.blocks[0], Degrees)
        features = as_features(self.features.transform(graph), self.device) if fixed else None
        whole = self._view(graph, features)
        count = math.ceil(settings["hide"] * len(links))
        steps = math.ceil(count / (settings["batch_size"] or count))
        rng = np.random.default_rng([problem.seed, 1])  # the split is drawn from the seed alone

        def step(view: _View, hidden: np.ndarray) -> tuple[PairBatch, Tensor]:
            positives = links.edges(hidden)
            negatives = _unlinked_like(positives, links, view.isolated, rng)
            linked = torch.arange(len(positives) + len(negatives)) < len(positives)
            return view.batch(np.concatenate([positives, negatives])), send(
                linked.long()[:, None], self.device
            )

        def hide() -> tuple[_View, np.ndarray]:
            hidden = rng.choice(len(links), count, replace=False)
            return self._view(links.without(hidden), features), hidden

        def epochs() -> Iterator[Iterable[tuple[PairBatch, Tensor]]]:
            while True:
                view, hidden = hide()
                yield (step(view, np.sort(part)) for part in np.array_split(hidden, steps))

        self.trainable.calibrate(step(*hide())[0], graph.num_edges - len(links), len(links))
        return Schedule(steps, epochs()), lambda pairs: [whole.batch(pairs)]

    def predict(self, data: Graph | GraphSet, rows: np.ndarray | None = None) -> np.ndarray:
        assert isinstance(data, Graph)
        assert rows is not None
        return self.objective.predict(self.scorer(data).logits(rows)[:, None])

    @torch.no_grad()
    def scorer(self, graph: Graph) -> LinkScorer:
        """The model, with every edge of this graph in sight."""
        graph = self.wiring.conform(graph)
        view = self._view(graph)
        ends = self.trainable.encode(view.scene)
        if not (finite := torch.cat(ends, 1).isfinite().all(1).numpy(force=True)).all():
            raise DataError("the model's output overflows on these inputs", row=int(finite.argmin()))
        return LinkScorer(self.trainable, ends, graph, view.neighbourhoods)

    @property
    def rounds(self) -> None:
        return None

    def _view(self, graph: Graph, features: ops.Features | None = None) -> _View:
        nodes = self._batcher_of(graph, features=features).batch(np.arange(graph.num_nodes))
        around = Neighbourhoods(graph)
        scene = Scene.of(nodes._replace(rows=None), around, self.settings["diffusion"])
        return _View(scene, around if self.settings["structure"] else None, around.degrees == 0)


def _unlinked_like(
    positives: np.ndarray, links: Links, isolated: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """As many random unlinked pairs, with isolated ends at least as often.

    Every node of an edge list has an edge, so one without any has had it hidden. A model must not learn that.
    """
    negatives = links.unlinked(len(positives), rng, replace=True)
    wanted, drawn = (isolated[pairs].sum(1) for pairs in (positives, negatives))
    for count in 2, 1:
        lacking = np.count_nonzero(wanted == count) - np.count_nonzero(drawn == count)
        if lacking > 0:
            # An isolated end of a positive, and a node of the same kind as its partner.
            pairs = positives[wanted == count][rng.permutation(np.count_nonzero(wanted == count))[:lacking]]
            redrawn = np.arange(lacking), isolated[pairs].argmin(1)
            pairs[redrawn] = links.stand_ins(pairs[redrawn], isolated == (count == 2), rng)
            pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (links.find(pairs) < 0)]
            slots = np.flatnonzero(drawn == 0)[: len(pairs)]
            negatives[slots], drawn[slots] = pairs[: len(slots)], count
    return negatives
