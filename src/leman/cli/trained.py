"""What the commands that train a model, or use a saved one, share."""

import logging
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
_REMEMBERED = ("source_column", "destination_column", "weight_column", "id_column", "smiles_column", "header")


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
    return {name: value for name in _REMEMBERED if (value := getattr(data, name)) is not None}


def read_as_in_training(
    data: DataOptions, needs: "Needs", read_options: Mapping[str, Any]
) -> "Graph | GraphSet":
    """Read data for a saved model. What the user says now overrules what the model remembers."""
    from leman.graph.smiles_format import OF_MOLECULE
    from leman.io.molecules import is_molecule_file

    read_options = {} if is_molecule_file(data.path) else read_options  # such a file has its own layout
    inherited = {name: value for name, value in read_options.items() if getattr(data, name) is None}
    if ".parquet" in data.path.suffixes:
        inherited.pop("header", None)
    if inherited:
        flags = {True: "--header", False: "--no-header"}
        options = (
            flags.get(value, f"--{name.replace('_', '-')} {value}") for name, value in inherited.items()
        )
        logger.info(f"reading with {' '.join(options)}, as in training")
    if data.directed is None and needs.directed:
        inherited["directed"] = True
    # A molecule's atoms have columns that are not the table's.
    named = (*(data.target or ()), *(data.ignore or ())) if data.nodes else ()
    if withheld := [name for name in named if name in needs.node_columns]:
        raise LemanError(
            f"the model was fitted with {withheld[0]!r} as a feature, so it cannot do without it"
        )
    if data.nodes:
        inherited["columns"] = needs.node_columns
        inherited["categorical"] = [*(data.categorical or ()), *needs.categorical_columns]
    elif own := [name for name in needs.node_columns if name.startswith(OF_MOLECULE)]:
        inherited["columns"] = [name.removeprefix(OF_MOLECULE) for name in own]
        texts = [name.removeprefix(OF_MOLECULE) for name in own if name in needs.categorical_columns]
        inherited["categorical"] = [*(data.categorical or ()), *texts]
    read = data.read(**inherited)
    if not needs.weights and getattr(read, "weights", None) is not None:
        logger.info("the model ignores the edge weights")
    return read
