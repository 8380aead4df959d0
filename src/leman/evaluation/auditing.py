"""`audit`: how well any message-passing model could fit some data, found without training one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leman.errors import LemanError
from leman.evaluation.advice import Advisor
from leman.evaluation.bounds import Bound, Targets
from leman.evaluation.runs import classifies, given_folds
from leman.graph import GraphSet
from leman.graph.arrays import check_range
from leman.graph.convert import as_graph_or_set
from leman.splits import Split

# Without `rounds`, no more than these are listed one by one. The test 1-wl stands for all later ones.
_MOST_ROUNDS = 12


class Confusion(NamedTuple):
    """Graphs or nodes that 1-WL leaves together, though their targets differ.

    Attributes:
        rows, ids, targets: Each member's position, name and target.
        copies: A number that members share if they are true copies. None if that was too costly to find.
        separated_by: The cheapest test after which no members with different targets are together, if any.
    """

    rows: list[int]
    ids: list[Any]
    targets: list[Any]
    copies: list[int] | None
    separated_by: str | None


@dataclass(frozen=True)
class Audit:
    """What an audit found.

    Attributes:
        rounds: As it was asked for.
        by_round: From round 0. A model that sees h rounds cannot beat `by_round[h]` on these rows.
        by_test: Under each test that was not too large. "1-wl" is the limit of all the rounds.
        confused: From the largest group down.
        leaked: For each fold of the split, how many test rows have a true copy among the training rows.
        layers: How many rounds come close to the limit. None if more than were listed.
    """

    task: str
    objective: str | None
    rows: int
    rounds: int | None
    by_round: list[Bound]
    by_test: dict[str, Bound]
    confused: list[Confusion]
    leaked: list[int] | None
    layers: int | None
    recommendation: str

    @property
    def _headline(self) -> Bound:
        return self.by_test["1-wl"] if self.rounds is None else self.by_round[-1]

    @property
    def classes(self) -> int:
        """How many graphs or nodes 1-WL tells apart: after `rounds`, or after any number."""
        return self._headline.classes

    @property
    def ceiling(self) -> float:
        """The best accuracy, or R², that this allows."""
        return self._headline.ceiling

    def summary(self) -> dict[str, Any]:
        """What `leman audit --json` prints."""
        return vars(self) | {
            **self._headline._asdict(),
            "by_round": [{"round": number, **bound._asdict()} for number, bound in enumerate(self.by_round)],
            "by_test": {test: bound._asdict() for test, bound in self.by_test.items()},
            "confused": [group._asdict() for group in self.confused],
        }


def audit(
    data: Any,
    rounds: int | None = None,
    *,
    labels_only: bool = False,
    edge_labels: bool = True,
    splits: str | Path | Split | Sequence[Split] | None = None,
    objective: str | None = None,
) -> Audit:
    """Find which of a set's graphs, or of a graph's nodes, no model bounded by 1-WL can tell apart.

    >>> from leman.datasets import circular_skip_links, motifs
    >>> [round(bound.ceiling, 1) for bound in audit(motifs()).by_round[:2]]
    [0.6, 1.0]
    >>> found = audit(circular_skip_links())
    >>> found.classes, found.ceiling, found.by_test["exact"].classes
    (1, 0.1, 10)

    Args:
        rounds: List so many. By default, until the classes are stable.
        labels_only: Leave out numeric columns, the feature matrix and weights, which models do see.
        edge_labels: Whether edge columns count.
        splits: Folds, or their JSON file, to look for copies in. By default `data.split`.
        objective: "classification" or "regression". By default the targets tell.
    """
    from leman.evaluation.sight import Sight  # it loads Numba
    from leman.wl.rounds import checked_rounds

    data = as_graph_or_set(data)
    if isinstance(data, GraphSet) and data.rejected.any():
        data, splits = _without_rejected(data, given_folds(data, splits))
    task, names = ("graph", data.names) if isinstance(data, GraphSet) else ("node", data.ids)
    if not (size := len(data) if isinstance(data, GraphSet) else data.num_nodes):
        raise LemanError(f"there are no {task}s to audit")
    classify = data.targets is None or classifies(data.targets, objective, None)
    limit = _MOST_ROUNDS if rounds is None else checked_rounds(rounds)
    targets, sight = Targets(data.targets, classify), Sight(data, edge_labels, not labels_only)
    folds, tests = given_folds(data, splits), sight.by_test()
    by_test, by_round = {test: targets.bound(classes) for test, classes in tests.items()}, []
    for classes in sight.by_round(limit):
        by_round.append(targets.bound(classes))
        if rounds is None and by_round[-1].classes == by_test["1-wl"].classes:
            break
    copies, leaked = tests.get("exact"), None
    if folds and copies is not None:
        check_range("a split's rows", np.concatenate([rows for fold in folds for rows in fold]), size)
        leaked = [int(np.isin(copies[fold.test], copies[fold.train]).sum()) for fold in folds]
    ids = np.arange(size) if names is None else names
    confused = [] if data.targets is None else _confusions(tests, targets, ids, data.targets)
    kind = None if not targets else "classification" if classify else "regression"
    advice = Advisor(
        task, kind, targets.bound(np.zeros(size, int)), by_round, by_test, sight.has_edge_labels
    ).recommend()
    return Audit(task, kind, size, rounds, by_round, by_test, confused, leaked, *advice)


def _confusions(
    tests: dict[str, np.ndarray], targets: Targets, ids: np.ndarray, values: np.ndarray
) -> list[Confusion]:
    stable, copies = tests["1-wl"], tests.get("exact")
    # For each test, the rows that it leaves with a row of another target.
    stuck = {test: targets.disagree(classes)[classes] for test, classes in tests.items()}
    rows = np.flatnonzero(stuck["1-wl"])
    rows = rows[np.argsort(stable[rows], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(stable[rows])) + 1) if len(rows) else []
    return [
        Confusion(
            group.tolist(),
            ids[group].tolist(),
            values[group].tolist(),
            None if copies is None else np.unique(copies[group], return_inverse=True)[1].tolist(),
            next((test for test in tests if not stuck[test][group].any()), None),
        )
        for group in sorted(groups, key=len, reverse=True)
    ]


def _without_rejected(
    molecules: GraphSet, folds: Sequence[Split] | None
) -> tuple[GraphSet, list[Split] | None]:
    """As empty graphs, rejected molecules would all count as copies. Folds get the new positions."""
    kept = np.flatnonzero(~molecules.rejected)
    moved = [Split(*(np.flatnonzero(np.isin(kept, rows)) for rows in fold)) for fold in folds or []]
    names = kept if molecules.names is None else molecules.names[kept]
    return molecules[kept].replace(names=names), moved or None
