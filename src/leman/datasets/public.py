"""Public sets by name."""

from pathlib import Path
from typing import Any

from leman.datasets import catalog
from leman.errors import LemanError
from leman.graph import Graph, GraphSet
from leman.io import read


def load(
    name: str, *, cache: str | Path | None = None, mirror: str | None = None, **options: Any
) -> Graph | GraphSet:
    """Read a public set, such as "tu:MUTAG", "planetoid:Cora" or "moleculenet:ESOL", with its targets.

    Args:
        name: One of `names()`, in any letter case. The family may be left out.
        cache, mirror: As for `fetch`.
        **options: For `leman.read`.
    """
    known, path = catalog.find(name), fetch(name, cache=cache, mirror=mirror)
    if known.smiles is not None:
        options = _molecule_columns(known, path) | options
    return read(path, **options)


def fetch(name: str, *, cache: str | Path | None = None, mirror: str | None = None) -> Path:
    """Download a public set unless it is in the cache, and return the path that `leman.read` takes.

    Args:
        cache: The folder. By default `LEMAN_DATA`, or else the system's cache folder for "leman".
        mirror: An address that serves a copy of such a folder, to ask in place of the sets' publishers. By
            default `LEMAN_DATA_MIRROR`.
    """
    from leman.datasets.download import cached  # pooch and requests are slow to import

    known = catalog.find(name)
    try:
        paths = [cached(known.family, file, cache, mirror) for file in known.files]
    except LemanError as error:
        if known in catalog.SETS:
            raise
        raise LemanError(f"{known.name} is not a listed set. {catalog.suggestion(name)}\n{error}") from None
    return paths[-1]


def _molecule_columns(known: catalog.PublicSet, path: Path) -> dict[str, Any]:
    import pandas as pd

    assert known.smiles is not None
    try:
        header = [name.strip() for name in pd.read_csv(path, nrows=0).columns]
        return {"smiles_column": header[known.smiles], "target": [header[column] for column in known.targets]}
    except (IndexError, ValueError, OSError, EOFError):
        raise LemanError(
            f"{path}: this is not the table of {known.name}. Delete it, to download it again."
        ) from None
