"""Which rows an estimator trains on, stops on and is scored on."""

import logging
from typing import Any

import numpy as np

from leman import splits
from leman.encoding import labels
from leman.errors import LemanError
from leman.graph import Categories, Graph, GraphSet
from leman.graph.links import Links
from leman.splits import LinkSplit, Split, usable_rows

logger = logging.getLogger(__name__)

# A choice made on fewer validation rows than this is noise, and those rows are missed in training.
_FEWEST_FOR_VALIDATION = 5
_FIRST_LOOK = 16


def with_targets(data: Graph | GraphSet, y: Any) -> tuple[Graph | GraphSet, np.ndarray]:
    """The data with `y`, if given, as its targets; and those targets."""
    if y is not None and y is not data.targets:
        names = getattr(y, "columns", [y.name] if getattr(y, "name", None) is not None else [])
        data = data.replace(targets=y, target_names=tuple(map(str, names)))
    if data.targets is None:
        raise LemanError("the data has no targets: name their column with --target (`target=`), or pass `y`")
    return data, data.targets


def without_target_columns(graph: Graph, rows: np.ndarray) -> Graph:
    """Drop the node columns that are the targets again: by name, or by their values in the training `rows`.

    A reader keeps the target out of the features, but cannot know of one that is passed as `y`.
    """
    assert graph.targets is not None
    copies = set(graph.target_names) & set(graph.node_columns)
    for target in graph.targets[rows].reshape(len(rows), -1).T:
        known = Categories.from_values(target)
        if len(known.values) < 2:
            continue
        present = known.codes >= 0
        codes, chosen = known.codes[present], rows[present]
        for name, column in graph.node_columns.items():
            # A few rows rule most columns out, which matters where there are thousands.
            parts = slice(_FIRST_LOOK), slice(None)
            if all(
                (labels.match(column[chosen[part]], list(known.values)) == codes[part]).all()
                for part in parts
            ):
                copies.add(name)
    if not copies:
        return graph
    logger.warning("left out of the features, as the target itself: %s", ", ".join(map(repr, sorted(copies))))
    return graph.replace(
        node_columns={name: c for name, c in graph.node_columns.items() if name not in copies}
    )


def checked_split(
    data: Graph | GraphSet, split: Split | None, fraction: float, seed: int, continuous: bool
) -> Split:
    """The labelled rows of the given split, or of the data's, with validation rows drawn if it has none."""
    assert data.targets is not None
    _check_fraction(fraction)
    if split is None:
        split = (
            Split(np.arange(len(data.targets)), *np.zeros((2, 0), int))
            if data.split is None
            else splits.from_column(data)
        )
    if not isinstance(split, tuple | list) or len(split) != 3:
        raise LemanError("a split is three lists of rows: for training, validation and test")
    train, validation, test = (usable_rows(data, data.targets, rows) for rows in split)
    if not len(train):
        raise LemanError("no training row has a target")
    if (counts := np.bincount(np.concatenate([train, validation, test]))).max() > 1:
        raise LemanError(f"row {counts.argmax()} is in two parts of the split")
    if unused := len(usable_rows(data, data.targets)) - int(counts.sum()):
        logger.info(f"{unused:,} labelled rows are in no part of the split, so their targets are not used")
    if not len(validation) and fraction:
        if len(train) * fraction < _FEWEST_FOR_VALIDATION:
            logger.info("too few labelled rows to hold some out for validation, so all of them train")
        else:
            shares = 1 - fraction, fraction, 0
            train, validation, _ = splits.random(
                data, seed=seed, fractions=shares, rows=train, continuous=continuous
            )
    return Split(train, validation, test)


def checked_link_split(graph: Graph, split: LinkSplit | None, fraction: float, seed: int) -> LinkSplit:
    """The given split, or one that holds links out for validation alone."""
    _check_fraction(fraction)
    if isinstance(split, LinkSplit):
        return split.checked(graph)
    if split is not None:
        raise LemanError("a split of links is a leman.splits.LinkSplit, as leman.splits.random_links gives")
    if fraction and len(Links(graph)) * fraction < _FEWEST_FOR_VALIDATION:
        logger.info("too few links to hold some out for validation, so all of them train")
        fraction = 0
    return splits.random_links(graph, seed=seed, fractions=(1 - fraction, fraction, 0))


def _check_fraction(fraction: float) -> None:
    if not 0 <= fraction < 1:
        raise LemanError(f"validation_fraction must be at least 0 and below 1, not {fraction}")
