"""What the four estimators with targets share: fitting, scoring and their part of the file."""

import logging
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from leman import metrics, registry
from leman.encoding import ClassEncoding, ValueEncoding, numeric_targets
from leman.errors import LemanError
from leman.estimators.configurable import Configurable
from leman.estimators.holdout import checked_split, with_targets, without_target_columns
from leman.graph import Categories, Graph, GraphSet, as_graph, as_graph_set
from leman.learning import Examples, Learner, Problem
from leman.learning.ensemble import Ensemble, checked_size
from leman.splits import Split, usable_rows

logger = logging.getLogger(__name__)


class Estimator(Configurable):
    """A model for the nodes of a graph, or for whole graphs.

    Args:
        model: A name in `leman.registry.available()`. By default "gcn", or "gin" for graphs.
        preset: "default", or "paper" for the set-up of the model's paper.
        metric: What validation goes by. By default "accuracy", "roc_auc" for several targets or for two
            classes of molecules, or "rmse".
        validation_fraction: The share of training rows held out for validation, if the split has none.
        ensemble: Train this many networks on one split, from different seeds, and answer with their mean.
        seed: Fixes the result, on one machine's CPU and number of threads.
        threads: By default, as many as torch uses, or without torch one per core.
        device: "cpu", "cuda", "cuda:N", or "auto" for the GPU if there is one. It may change after fitting.
        verbose: Show a progress bar.
        **settings: Overrule the preset: `hidden`, `layers`, `epochs`, `learning_rate` and so on.

    Attributes:
        settings_: Every setting, as it was used.
        split_: The rows that were trained on, validated on, and left alone.
        history_: For each epoch, or each candidate of "wl", the validation loss and score and more.
        scores_: The `metric` and its value on `validation` data. For a network, the `best_epoch` and the
            `epochs` run; for "wl", the settings that were `chosen`. An ensemble has these under
            `members`, and a history for each member.
        notes_: What the model left out of the data, or filled in.
        ignored_: The weights, columns and features that the model has no use for.

    `split_`, `history_` and `ignored_` describe a training, and are not saved.
    """

    task: ClassVar[str]
    classifies: ClassVar[bool]
    _encoding: ClassVar[type[ClassEncoding] | type[ValueEncoding]]
    learner_: Learner
    split_: Split
    target_names_: tuple[str, ...]
    ignored_: list[str]
    _one_target: bool

    def __init__(
        self,
        model: str | None = None,
        *,
        preset: str = "default",
        metric: str | None = None,
        validation_fraction: float = 0.1,
        ensemble: int = 1,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.model, self.preset, self.metric, self.validation_fraction = (
            model,
            preset,
            metric,
            validation_fraction,
        )
        self.seed, self.threads, self.device, self.verbose = seed, threads, device, verbose
        self.ensemble = ensemble
        self.set_params(**settings)

    def fit(self, data: Any, y: Any = None, *, split: Split | None = None) -> Self:
        """Train on the labelled nodes of a graph, or on the labelled graphs of a set.

        Args:
            y: One target or row of targets per node or graph; a gap is None or NaN. Or else `data.targets`.
            split: Which rows to train and to stop on; by default `data.split`. No other row's target is read.
        """
        seed = self._checked_seed()
        name = registry.DEFAULTS[self.task] if self.model is None else self.model
        members = checked_size(self.ensemble, found := registry.find(name, self.task))
        kind: type[Learner] = Ensemble if members > 1 else found.learner()
        data, targets = with_targets(self._convert(data), y)
        of_molecules = isinstance(data, GraphSet) and data.smiles is not None
        tuned = (
            getattr(found.load(), "for_molecules", {}) if of_molecules and self.preset == "default" else {}
        )
        settings = kind.resolve(name, self.task, self.preset, {**tuned, **self._settings})
        metric = self._metric(targets)
        if not self.classifies:
            numeric_targets(targets)  # here, an error still has the row's own number
        split = checked_split(data, split, self.validation_fraction, seed, not self.classifies)
        training, validation = (Examples(rows, targets[rows]) for rows in split[:2])
        if y is not None and isinstance(data, Graph):
            data = without_target_columns(data, split.train)
        if self.classifies:
            _warn_of_odd_classes(training.targets)
        held_out, encoding = np.concatenate(split[1:]), self._encoding.fit(training.targets)
        if of_molecules and not self.metric and encoding.most_classes == 2:
            metric = metrics.get(
                "roc_auc"
            )  # few molecules are active, and accuracy would favour finding none
        problem = Problem(data, training, validation, held_out, encoding, metric, seed, self.verbose)
        with self._running() as device:
            self.learner_, outcome = kind.fit(
                name, settings, problem._replace(device=device, members=members)
            )
        self.history_, self.notes_, self.ignored_ = outcome.history, outcome.notes, outcome.ignored
        self.split_, self.target_names_, self._one_target = split, data.target_names, targets.ndim == 1
        self.read_options_ = {}
        self.scores_ = {"metric": metric.name, **outcome.scores}
        return self

    @property
    def settings_(self) -> dict[str, Any]:
        return dict(self.learner_.settings)

    @property
    def rounds_(self) -> int | None:
        """The rounds of 1-WL whose ceiling in `leman.audit` this model cannot beat. None if there is none."""
        return self.learner_.rounds

    def score(self, data: Any, y: Any = None, *, rows: Any = None, metric: str | None = None) -> float:
        """The score on the labelled nodes or graphs, or on those among `rows`.

        Args:
            metric: By default accuracy or R², as scikit-learn expects.
        """
        check_is_fitted(self)
        data, targets = with_targets(self._convert(data), y)
        if (
            targets.ndim == 2
            and data.target_names
            and sorted(data.target_names) == sorted(self.target_names_)
        ):
            targets = targets[:, [data.target_names.index(name) for name in self.target_names_]]
        chosen = self._metric(targets, metric or ("accuracy" if self.classifies else "r2"))
        rows = usable_rows(data, targets, rows)
        outputs = self._outputs(data, rows)
        return chosen.score(self.learner_.targets.truth(targets[rows]), outputs)

    def predict_table(self, data: Any) -> dict[str, np.ndarray]:
        """What `leman predict` writes: `id`, `prediction` and, for classes, `probability_<class>`.

        An ensemble's `spread` stands beside its prediction. With several targets, the target's name follows
        `prediction`, `spread` and `probability`. Molecules have their `smiles` too.
        """
        data = self._convert(data)
        outputs, spreads = self._outputs_and_spreads(data)
        names = self.target_names_ or range(outputs.shape[1])
        suffixes = [""] if outputs.shape[1] == 1 else [f"_{name}" for name in names]
        columns = self._columns(outputs, suffixes)
        if spreads is not None:
            beside: dict[str, np.ndarray] = {}
            for suffix, spread in zip(suffixes, spreads.T, strict=True):
                beside |= {f"prediction{suffix}": columns[f"prediction{suffix}"], f"spread{suffix}": spread}
            columns = beside | columns
        if isinstance(data, GraphSet) and data.smiles is not None:
            columns = {"smiles": data.smiles} | columns
        if not isinstance(data, GraphSet):
            return data.id_columns() | columns
        return {"id": np.arange(len(outputs)) if data.names is None else data.names} | columns

    def predict_spread(self, data: Any) -> np.ndarray:
        """How far an ensemble's members disagree, in the shape of `predict`.

        It is the sample deviation of their values, or of their probabilities for the predicted class.
        """
        check_is_fitted(self)
        if not isinstance(self.learner_, Ensemble):
            raise LemanError("a single model has no spread: fit with ensemble=2 or more")
        _, spreads = self._outputs_and_spreads(data)
        assert spreads is not None
        return self._shaped(spreads)

    def attention_table(self, data: Any) -> dict[str, np.ndarray]:
        """What `leman predict --attention` writes: how much each `target` node attends to each `source`.

        There is a row for each edge, and for each node with itself. `attention_<layer>_<head>` sums to 1 for
        each target, as does its mean `attention`. A set has the column `graph`. On a directed graph, each
        `direction` sums to 1, and "out" marks an edge that runs from the target to the source. An ensemble
        has `attention` alone, as the mean over its members.
        """
        from leman.training.attention import attention_table

        check_is_fitted(self)
        with self._running() as device:
            return attention_table(self.learner_.on(device), self._convert(data))

    def _to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        learner = self.learner_
        description, arrays = learner.to_stored()
        header = {
            "target_names": self.target_names_,
            "one_target": self._one_target,
            "model": learner.model,
            "task": learner.task,
            "settings": self.settings_,  # every one, so that defaults may change
            "targets": learner.targets.to_dict(),
        }
        return header | description, arrays

    def _restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        kind: type[Learner] = registry.find(header["model"], self.task).learner()
        kind = Ensemble if "members" in header else kind
        self.learner_ = kind.from_stored(header, arrays, self._encoding.from_dict(header["targets"]))
        self.target_names_, self._one_target = tuple(header["target_names"]), header["one_target"]

    def _convert(self, data: Any) -> Graph | GraphSet:
        return as_graph(data) if self.task == "node" else as_graph_set(data)

    def _outputs(self, data: Any, rows: np.ndarray | None = None) -> np.ndarray:
        check_is_fitted(self)
        with self._running() as device:
            data = self._convert(data)
            return _blanked(self.learner_.on(device).predict(data, rows), data, rows)

    def _outputs_and_spreads(self, data: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The spreads have a column per target. A single model has none."""
        check_is_fitted(self)
        if not isinstance(self.learner_, Ensemble):
            return self._outputs(data), None
        with self._running() as device:
            data = self._convert(data)
            outputs, spreads = (
                _blanked(each, data) for each in self.learner_.on(device).mean_and_spread(data)
            )
        if self.classifies:
            spreads = np.take_along_axis(spreads, outputs.argmax(2, keepdims=True), 2)[:, :, 0]
            return outputs, spreads.astype(np.float32)
        return outputs, spreads

    def _shaped(self, table: np.ndarray) -> np.ndarray:
        return table[:, 0] if self._one_target else table

    def _columns(self, outputs: np.ndarray, suffixes: list[str]) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _metric(self, targets: np.ndarray, name: str | None = None) -> metrics.Metric:
        several = targets.ndim == 2 and targets.shape[1] > 1
        default = "rmse" if not self.classifies else "roc_auc" if several else "accuracy"
        metric = metrics.get(name or self.metric or default)
        if metric.for_classes != self.classifies:
            kind = "classes" if metric.for_classes else "regression"
            raise LemanError(f"{metric.name} scores {kind}, so it does not suit a {type(self).__name__}")
        return metric

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _blanked(outputs: np.ndarray, data: Graph | GraphSet, rows: np.ndarray | None = None) -> np.ndarray:
    """With NaN for each molecule that was rejected."""
    if isinstance(data, GraphSet):
        outputs[data.rejected[slice(None) if rows is None else rows]] = np.nan
    return outputs


def _warn_of_odd_classes(targets: np.ndarray) -> None:
    classes = [len(Categories.from_values(target).values) for target in targets.reshape(len(targets), -1).T]
    if max(classes) < 2:
        logger.warning("all training rows have the same class, so there is nothing to learn")
    elif 2 * max(classes) > len(targets) > 20:
        logger.warning("most training rows have a class of their own; if they are quantities, use regression")
