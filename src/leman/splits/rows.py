"""Which nodes or graphs are held out: random splits, and those that the user gives."""

import json
import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leman.encoding import looks_continuous, numeric_targets
from leman.encoding.selection import without_names
from leman.errors import LemanError
from leman.graph import TEST, TRAIN, VALIDATION, Categories, Graph, GraphSet, as_targets, is_missing
from leman.graph.arrays import check_range, integers
from leman.graph.convert import as_graph_or_set
from leman.graph.smiles_format import structures

_QUANTILE_BINS = 10
_FILE_KEYS = {"train": "train", "test": "test"} | dict.fromkeys(["validation", "valid", "val"], "validation")


class Split(NamedTuple):
    """The positions of the nodes or graphs in each part."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def random(
    data: Graph | GraphSet,
    *,
    seed: int = 0,
    fractions: Sequence[float] = (0.8, 0.1, 0.1),
    targets: Any = None,
    rows: np.ndarray | None = None,
    continuous: bool | None = None,
) -> Split:
    """Split the labelled nodes or graphs at random, with the same mix of targets in each part.

    A rare class goes to training first, and copies of one graph stay on one side.

    Args:
        fractions: The shares of training, validation and test. A part is empty only if its share is 0.
        targets: Stands in for `data.targets`.
        rows: Split only these positions.
        continuous: Whether targets are quantities, which are stratified by decile. By default it is guessed.

    >>> graph = Graph.from_edges([], targets=[0] * 10 + [1] * 10)
    >>> graph.targets[random(graph).test].tolist()
    [0, 1]
    """
    check_fractions(fractions)
    data = as_graph_or_set(data)
    table = _target_table(data, targets)
    positions = usable_rows(data, table, rows)
    table = table[positions]

    if isinstance(data, GraphSet):
        groups, unit = _copies(data[positions]), "distinct labelled graphs"
    else:
        groups, unit = np.arange(len(positions)), "labelled nodes"
    sizes, needed = np.bincount(groups), np.count_nonzero(fractions)
    if len(sizes) < needed:
        raise LemanError(f"a split into {needed} parts needs as many {unit}, but there are {len(sizes)}")

    strata = np.full(len(sizes), np.iinfo(np.int64).max)
    np.minimum.at(
        strata, groups, _strata(table, looks_continuous(table) if continuous is None else continuous)
    )
    order = _interleave(strata, sizes, np.random.default_rng(seed))
    parts = np.empty(len(sizes), np.int8)
    parts[order] = _cut(sizes[order], fractions)
    return Split(*(positions[parts[groups] == part] for part in (TRAIN, VALIDATION, TEST)))


def check_fractions(fractions: Sequence[float]) -> None:
    if len(fractions) != 3 or min(fractions) < 0 or not math.isclose(sum(fractions), 1, abs_tol=1e-6):
        raise LemanError(f"fractions must be three shares that add up to 1, not {tuple(fractions)}")


def _target_table(data: Graph | GraphSet, targets: Any = None) -> np.ndarray:
    if targets is None and data.targets is None:
        raise LemanError("there are no targets, so there are no labelled rows to split")
    table = as_targets(data.targets if targets is None else targets)
    if len(table) != (size := len(data) if isinstance(data, GraphSet) else data.num_nodes):
        raise LemanError(f"there are {len(table)} targets for {size} rows")
    return table[:, None] if table.ndim == 1 else table


def labelled_rows(targets: np.ndarray, rows: Any = None) -> np.ndarray:
    """The rows that have a target, in order: of all, or of `rows` (positions or a mask)."""
    known = ~is_missing(targets)
    labelled = known if known.ndim == 1 else np.logical_or.reduce(known, axis=1)
    return np.flatnonzero(labelled if rows is None else labelled & _mask(rows, len(targets)))


def usable_rows(data: Graph | GraphSet, targets: np.ndarray, rows: Any = None) -> np.ndarray:
    """The `labelled_rows`, without the molecules that were rejected."""
    labelled = labelled_rows(targets, rows)
    return labelled[~data.rejected[labelled]] if isinstance(data, GraphSet) else labelled


def _mask(rows: Any, size: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (size,):
        return rows
    check_range("rows", rows := integers("rows", rows), size)
    return np.bincount(rows, minlength=size) > 0


def _copies(graphs: GraphSet) -> np.ndarray:
    """One number for all graphs that a model would see as the same, whatever their nodes are called."""
    from leman.wl import isomorphism_classes  # it loads Numba, which splits of nodes do without

    if graphs.smiles is not None:  # a molecule that was measured under other conditions is still a copy
        return isomorphism_classes(structures(graphs))
    return isomorphism_classes(without_names(graphs), features=True)


def _strata(table: np.ndarray, continuous: bool) -> np.ndarray:
    """Number the classes of all targets from the rarest up, and give each row the rarest that it has."""
    if continuous:
        table = np.stack([_quantile_bins(column) for column in numeric_targets(table).T], axis=1)
    codes = np.stack([Categories.from_values(column).codes for column in table.T], axis=1, dtype=np.int64)
    gaps, widths = codes < 0, codes.max(axis=0) + 1
    codes += np.cumsum(widths) - widths
    rarity = np.bincount(codes[~gaps], minlength=widths.sum()).argsort(kind="stable").argsort()
    return np.where(gaps, len(rarity), rarity[codes]).min(axis=1)


def _quantile_bins(values: np.ndarray) -> np.ndarray:
    known = np.sort(values[~np.isnan(values)])
    bins = np.clip(len(known) // 10, 1, _QUANTILE_BINS)
    edges = known[len(known) * np.arange(1, bins) // bins]
    return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))


def _interleave(strata: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle groups so that every stratum is spread evenly, and one group of each stratum leads."""
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    strata, sizes = strata[order], sizes[order]
    totals = np.bincount(strata, sizes)
    before = np.cumsum(sizes) - sizes - (np.cumsum(totals) - totals)[strata]
    progress = (before + sizes * rng.random(len(totals))[strata]) / totals[strata]
    return order[np.argsort(progress - (before == 0), kind="stable")]


def _cut(sizes: np.ndarray, fractions: Sequence[float]) -> np.ndarray:
    """The part of each of a row of groups, with at least one group in each part that has a share."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    wanted = np.flatnonzero(fractions)
    counts = np.diff([0, *np.searchsorted(middles, np.cumsum(fractions)[wanted[:-1]], "right"), len(sizes)])
    for part in np.flatnonzero(counts == 0):
        counts[counts.argmax()] -= 1
        counts[part] = 1
    return np.repeat(wanted, counts)


def from_column(data: Graph | GraphSet) -> Split:
    """The split that `data.split` gives, without unlabelled rows. Validation and test may be empty."""
    data = as_graph_or_set(data)
    if data.split is None:
        raise LemanError("the data has no split of its own")
    labelled = usable_rows(data, _target_table(data))
    split = Split(*(labelled[data.split[labelled] == part] for part in (TRAIN, VALIDATION, TEST)))
    if not len(split.train):
        raise LemanError("the split marks no labelled row for training")
    return split


def from_file(path: str | PathLike[str], size: int) -> list[Split]:
    """Read the folds of a JSON file of positions below `size`.

    It holds one fold or a list of them. A fold is an object with the lists `train`, `validation` (or `val`)
    and `test`. As in the files of Errica et al., the first two may instead lie in a list `model_selection`,
    whose first member is then used.
    """
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise LemanError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise LemanError(f"{path} is not valid JSON: {error}") from None
    folds = content if isinstance(content, list) else [content]
    if not folds:
        raise LemanError(f"{path} holds no folds")
    splits = []
    for number, fold in enumerate(folds, start=1):
        try:
            splits.append(_read_fold(fold, size))
        except LemanError as error:
            raise LemanError(f"{path}, fold {number}: {error}") from None
    return splits


def _read_fold(fold: Any, size: int) -> Split:
    if not isinstance(fold, dict):
        raise LemanError("expected an object with the lists 'train', 'validation' and 'test'")
    if "model_selection" in fold:
        inner = fold.pop("model_selection")
        if not (isinstance(inner, list) and inner and isinstance(inner[0], dict)):
            raise LemanError("'model_selection' must be a list of objects with 'train' and 'validation'")
        fold |= inner[0]

    parts: dict[str, np.ndarray] = {}
    for key, positions in fold.items():
        if (part := _FILE_KEYS.get(key.lower())) is None:
            if isinstance(positions, list):  # more likely a misspelt part than a remark
                raise LemanError(f"{key!r} is none of 'train', 'validation' and 'test'")
        elif part in parts:
            raise LemanError(f"{part!r} is given twice")
        else:
            parts[part] = _read_positions(key, positions, size)
    split = Split(*(parts.get(part, np.zeros(0, np.int64)) for part in Split._fields))
    if not len(split.train):
        raise LemanError("'train' is missing or empty")
    if (counts := np.bincount(np.concatenate(split))).max() > 1:
        repeated = counts.argmax()
        homes = " and ".join(repr(part) for part, positions in parts.items() if repeated in positions)
        raise LemanError(f"position {repeated} is listed more than once, in {homes}")
    return split


def _read_positions(key: str, positions: Any, size: int) -> np.ndarray:
    if not isinstance(positions, list):
        raise LemanError(f"{key!r} must be a list of positions")
    for position in positions:
        if type(position) is not int or not 0 <= position < size:
            raise LemanError(f"{key!r} holds {position!r}, but positions are integers from 0 to {size - 1}")
    return np.array(positions, dtype=np.int64)
