"""Vectors for nodes, as a scikit-learn transformer."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from leman.estimators.configurable import Configurable
from leman.graph.convert import as_graph_or_set

if TYPE_CHECKING:
    from leman.embedding import Embedder


class GraLSP(TransformerMixin, Configurable):
    """A vector for each node, which keeps its role, its community and its features. No target is read.

    A fitted model also embeds nodes that were added to its graph, and other graphs. A set of graphs gets one
    vector for each graph.

    >>> from leman.datasets import communities
    >>> GraLSP(dimensions=16).fit_transform(communities(nodes=200)).shape
    (200, 16)

    Args:
        dimensions: By default 128, or 32 for the paper's model.
        preset: "default", or "paper" for the network of Jin, Song & Shi (2020).
        seed: Fixes the result, on one machine's CPU and number of threads.
        threads: By default, as many as torch uses.
        device: As for `NodeClassifier`. Walks are always made on the host.
        verbose: Show a progress bar.
        **settings: Overrule the preset: `walk_length`, `roles`, `communities` and so on.

    Attributes:
        settings_: Every setting, as it was used.
        notes_: What the model left out of the data, or filled in.
    """

    embedder_: "Embedder"

    def __init__(
        self,
        dimensions: int | None = None,
        *,
        preset: str = "default",
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.dimensions, self.preset = dimensions, preset
        self.seed, self.threads, self.device, self.verbose = seed, threads, device, verbose
        self.set_params(**settings)

    def fit(self, data: Any, y: Any = None) -> Self:
        self.fit_transform(data)
        return self

    def fit_transform(self, data: Any, y: Any = None) -> np.ndarray:
        """Fit, and return what `transform` would. `y` is there for pipelines, and is not read."""
        from leman.embedding import Embedder
        from leman.embedding.settings import resolve

        size = {} if self.dimensions is None else {"dimensions": self.dimensions}
        settings, seed = resolve(self.preset, self._settings | size), self._checked_seed()
        with self._running() as device:
            fitted = Embedder.fit(as_graph_or_set(data), self.preset, settings, seed, self.verbose, device)
        self.embedder_, vectors, self.notes_ = fitted
        self.read_options_, self.scores_ = {}, {}
        return vectors

    def transform(self, data: Any) -> np.ndarray:
        """A float32 row for each node, in the graph's order, or for each graph of a set."""
        check_is_fitted(self)
        with self._running() as device:
            return self.embedder_.transform(as_graph_or_set(data), device)

    @property
    def settings_(self) -> dict[str, Any]:
        return dict(self.embedder_.method.settings)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `leman embed` writes."""
        check_is_fitted(self)
        return np.array([f"dimension_{number}" for number in range(self.settings_["dimensions"])], object)

    def _to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.embedder_.to_stored()

    def _restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        from leman.embedding import Embedder

        self.embedder_ = Embedder.from_stored(header, arrays)
