"""What the commands that train a model, or use a saved one, share."""

import logging
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from leman.cli.options import DataOptions
from leman.errors import LemanError

if TYPE_CHECKING:
    from leman.graph import Graph, GraphSet
    from leman.learning import Needs

logger = logging.getLogger(__name__)

Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting, as the docs list them. Repeatable."),
]

# Options without which a saved model would read the same files as another graph.
_OF_COLUMNS = ("source_column", "destination_column", "graph_column", "smiles_column")
_OF_ANY_GRAPH = ("weight_column", "id_column", "edge_feature", "bipartite")
_OF_TEXT = ("header", "sep", "encoding")


def parse_settings(
    texts: Iterable[str] | None, command: str, *takers: Callable[..., Any], **options: Any
) -> dict[str, Any]:
    """The settings that `--set` gives.

    Args:
        takers: The functions that will get them as keywords. Their named parameters are no settings.
        **options: Settings that have an option of their own, such as `epochs`. None means not given.
    """
    chosen = dict(map(_setting, texts or []))
    for name in chosen:
        if any(name in signature(taker).parameters for taker in takers):
            raise LemanError(f"{name} is not a setting of the model: see leman {command} --help")
    for name, value in options.items():
        if value is not None and chosen.setdefault(name, value) != value:
            raise LemanError(f"{name} is given twice, by --{name.replace('_', '-')} and by --set")
    return chosen


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    name = name.replace("-", "_")
    if not equals or not name:
        raise LemanError(f"--set takes NAME=VALUE, not {text!r}")
    for parse in (int, float):
        with suppress(ValueError):
            return name, parse(value)
    return name, {"true": True, "false": False, "none": None}.get(value.lower(), value)


def check_device(name: str) -> None:
    """Raise before any data is read."""
    if name != "cpu":
        from leman.ops import devices

        devices.find_device(name)


def remembered(data: DataOptions) -> dict[str, Any]:
    """The options that an estimator keeps as its `read_options_`."""
    options = {name: getattr(data, name) for name in (*_OF_COLUMNS, *_OF_ANY_GRAPH, *_OF_TEXT)}
    # The model itself knows which columns of the nodes are categories.
    of_edges = set(map(str.casefold, data.edge_feature or ()))
    options["categorical"] = [name for name in data.categorical or () if name.casefold() in of_edges] or None
    return {name: value for name, value in options.items() if value is not None}


def _inherited(data: DataOptions, read_options: Mapping[str, Any]) -> dict[str, Any]:
    """The remembered options that the user leaves open, and that apply to the formats at hand."""
    from leman.io.files import format_suffix
    from leman.io.graph_files import FORMATS
    from leman.io.molecules import is_molecule_file
    from leman.io.table_reader import PARQUET, WORKBOOK

    if is_molecule_file(data.path) or data.path.is_dir():  # these have a layout of their own
        return {}
    kind = FORMATS.get(format_suffix(data.path))
    tables = {format_suffix(path) for path in (None if kind else data.path, data.nodes, data.graphs) if path}
    is_text = bool(tables - {*PARQUET, *WORKBOOK})
    applies = dict.fromkeys(_OF_COLUMNS, not kind) | {
        "header": bool(tables - {*PARQUET}),
        "sep": is_text,
        "encoding": is_text or (kind is not None and kind.takes_encoding),
    }
    return {
        name: value
        for name, value in read_options.items()
        if getattr(data, name) is None and applies.get(name, True)
    }


def _as_typed(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return " ".join(f"--{flag} {shlex.quote(one)}" for one in (value if isinstance(value, list) else [value]))


def read_as_in_training(
    data: DataOptions, needs: "Needs", read_options: Mapping[str, Any]
) -> "Graph | GraphSet":
    """Read data for a saved model. What the user says now overrules what the model remembers."""
    from leman.graph.smiles_format import OF_MOLECULE
    from leman.io.graph_files import is_graph_file

    if inherited := _inherited(data, read_options):
        logger.info(f"reading with {' '.join(map(_as_typed, inherited, inherited.values()))}, as in training")
    has_node_columns = data.nodes is not None or is_graph_file(data.path)
    if data.directed is None and needs.directed:
        inherited["directed"] = True
    # A molecule's atoms have columns that are not the table's.
    named = (*(data.target or ()), *(data.ignore or ())) if has_node_columns else ()
    if withheld := [name for name in named if name in needs.node_columns]:
        raise LemanError(
            f"the model was fitted with {withheld[0]!r} as a feature, so it cannot do without it"
        )
    if has_node_columns:
        inherited["columns"] = needs.node_columns
        inherited["categorical"] = [
            *(data.categorical or ()),
            *read_options.get("categorical", ()),
            *needs.categorical_columns,
        ]
    elif own := [name for name in needs.node_columns if name.startswith(OF_MOLECULE)]:
        inherited["columns"] = [name.removeprefix(OF_MOLECULE) for name in own]
        texts = [name.removeprefix(OF_MOLECULE) for name in own if name in needs.categorical_columns]
        inherited["categorical"] = [*(data.categorical or ()), *texts]
    read = data.read(**inherited)
    if not needs.weights and getattr(read, "weights", None) is not None:
        logger.info("the model ignores the edge weights")
    return read
