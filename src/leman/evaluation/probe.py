"""How much vectors say about a target, by a linear model on top of them."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from leman import metrics
from leman.encoding import ClassEncoding, looks_continuous, numeric_targets
from leman.errors import LemanError
from leman.graph import Graph, as_targets
from leman.splits import labelled_rows, random

_FEWEST_ROWS = 7
_ANSWERS = dict.fromkeys(("0", "0.0", "false", "no", "n"), 0) | dict.fromkeys(
    ("1", "1.0", "true", "yes", "y"), 1
)


def score_vectors(
    vectors: Any, targets: Any, *, fraction: float = 0.3, splits: int = 10, seed: int = 0
) -> dict[str, float]:
    """Train on a stratified `fraction` of the labelled rows and score on the rest: the mean of `splits`.

    Classes get logistic regression, and `micro_f1` and `macro_f1`. Several targets of 0 and 1, or no and
    yes, are taken as labels that a row has or lacks, and only having one counts. Quantities get ridge
    regression, and `r2`. Each score comes with its deviation over the splits, as `<name>_std`.

    >>> score_vectors([[1.0], [-1.0]] * 50, ["a", "b"] * 50)["micro_f1"]
    1.0
    """
    vectors, targets = np.asarray(vectors), as_targets(targets)
    if vectors.ndim != 2 or len(vectors) != len(targets):
        raise LemanError(
            f"{len(targets):,} targets need as many vectors, not an array of shape {vectors.shape}"
        )
    if not 0 < fraction < 1 or splits < 1:
        raise LemanError("fraction must lie between 0 and 1, and splits must be 1 or more")
    if not np.isfinite(vectors).all():
        raise LemanError("the vectors hold NaN or infinity")
    rows = scorable_rows(targets)
    table = targets[rows].reshape(len(rows), -1)
    if looks_continuous(table):
        truth, score = numeric_targets(table), _regression
    else:
        truth, as_labels = _codes(table)
        score = partial(_classification, as_labels=as_labels)
    labelled, found = Graph.from_edges([], targets=targets[rows]), []
    for number in range(seed * splits, (seed + 1) * splits):
        train, _, test = random(labelled, seed=number, fractions=(fraction, 0, 1 - fraction))
        found.append(score(vectors[rows[train]], truth[train], vectors[rows[test]], truth[test]))
    scores: dict[str, float] = {}
    for name in found[0]:
        values = [each[name] for each in found]
        scores |= {name: float(np.mean(values)), f"{name}_std": float(np.std(values, ddof=splits > 1))}
    return scores


def scorable_rows(targets: np.ndarray) -> np.ndarray:
    """The rows that have a target. Too few are an error."""
    if len(rows := labelled_rows(targets)) < _FEWEST_ROWS:
        raise LemanError(
            f"scoring needs {_FEWEST_ROWS} or more rows with a target, but there are {len(rows)}. "
            "For the vectors alone, name its column with --ignore"
        )
    table = targets[rows].reshape(len(rows), -1)
    if not looks_continuous(table) and any(map(looks_continuous, table.T)):
        raise LemanError("some targets are classes and some are quantities: score one kind at a time")
    return rows


def _codes(table: np.ndarray) -> tuple[np.ndarray, bool]:
    """Each cell's class, or -1; and whether the targets are several labels, with 1 for having one."""
    encoding = ClassEncoding.fit(table)
    codes = encoding.transform(table)
    answers = [[_ANSWERS.get(str(value).casefold()) for value in classes] for classes in encoding.classes]
    if len(answers) == 1 or any(None in each for each in answers):
        return codes, False
    return np.stack(
        [np.array([*each, -1])[column] for each, column in zip(answers, codes.T, strict=True)], 1
    ), True


def _classification(
    x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray, as_labels: bool
) -> dict[str, float]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score

    guesses = np.zeros_like(y_test)
    for target, codes in enumerate(y.T):
        known = codes >= 0
        if len(classes := np.unique(codes[known])) < 2:
            guesses[:, target] = classes.max(initial=0)
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = LogisticRegression(max_iter=1000).fit(x[known], codes[known])
        guesses[:, target] = model.predict(x_test)
    # Each pair of a target and a class gets a number of its own.
    classes, known = max(y.max(), y_test.max()) + 1, y_test >= 0
    first = np.arange(y.shape[1]) * max(classes, 2)
    counted = first + 1 if as_labels else None
    pairs = (y_test + first)[known], (guesses + first)[known]
    return {
        f"{kind}_f1": float(f1_score(*pairs, labels=counted, average=kind, zero_division=0))
        for kind in ("micro", "macro")
    }


def _regression(x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray) -> dict[str, float]:
    from sklearn.linear_model import Ridge

    guesses = np.zeros_like(y_test)
    for target, values in enumerate(y.T):
        if (known := ~np.isnan(values)).any():
            guesses[:, target] = Ridge().fit(x[known], values[known]).predict(x_test)
    return {"r2": metrics.get("r2").score(y_test, guesses)}
