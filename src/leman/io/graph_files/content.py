"""What a library found in a file, before any option is applied to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from leman.graph import Categories
from leman.io.arrow import from_text
from leman.io.features import Matrix


@dataclass(frozen=True)
class Content:
    """Nodes, edges between their positions, and the attributes of both as the columns of a `Table`.

    Attributes:
        directed: None for a matrix that is symmetric without saying so, and may be read either way.
        names: Node attributes that are other names for the nodes. They are read only if an option asks.
        labels: For each matrix of labels, the node attributes that are its columns. They are never features.
        target: What to predict if the user names nothing.
        features: A matrix with a row per node, and its name.
    """

    ids: list[str]
    sources: np.ndarray
    destinations: np.ndarray
    directed: bool | None
    nodes: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    edges: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    sides: Categories | None = None
    names: tuple[str, ...] = ()
    labels: dict[str, list[str]] = field(default_factory=dict)
    target: tuple[str, ...] = ()
    features: tuple[str, Matrix] | None = None


def as_cells(values: Iterable[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([from_text(map(as_cell, values))])


def as_cell(value: Any) -> str:
    """A value as a table would spell it. Many writers know one type of number, so 3.0 is the class 3.

    >>> list(map(as_cell, [3.0, 0.5, True, None, "01"]))
    ['3', '0.5', 'true', '', '01']
    """
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return str(
        int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
    )
