"""Options that several commands share, declared once."""

import functools
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leman._jit import thread_limit
from leman.errors import DataError, LemanError

if TYPE_CHECKING:
    from leman.graph import Graph, GraphSet

logger = logging.getLogger(__name__)

DATA_HELP = "An edge list, molecules, a graph's file (GraphML, graph6, ...), or a Planetoid or TU set."
_PUBLIC = "Or a public set, such as tu:MUTAG, planetoid:Cora or moleculenet:ESOL."
_NODES, _FEATURES = "A table with one row per node.", "Node features: .npy, .npz or .json."

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, one per core.")]
Device = Annotated[
    str, typer.Option(metavar="NAME", help="cpu, cuda, cuda:N, or auto for the GPU if there is one.")
]

_data = functools.partial(typer.Option, rich_help_panel="Data", show_default=False)
_column = functools.partial(_data, metavar="COLUMN")
_guess = functools.partial(_data, rich_help_panel="To overrule a guess")
_guessed_column = functools.partial(_guess, metavar="COLUMN")


@dataclass(frozen=True)
class DataOptions:
    """What to read and how. Each field is a parameter of `leman.read`, and None where it was not given."""

    path: Annotated[Path, typer.Argument(metavar="DATA", help=f"{DATA_HELP} {_PUBLIC}")]
    nodes: Annotated[Path | None, _data(metavar="TABLE", help=_NODES)] = None
    graphs: Annotated[Path | None, _data(metavar="TABLE", help="A table with one row per graph_id.")] = None
    features: Annotated[Path | None, _data(metavar="FILE", help=_FEATURES)] = None
    target: Annotated[list[str] | None, _column(help="The column to predict. Repeatable.")] = None
    split_column: Annotated[str | None, _column(help="The column that says train, val or test.")] = None
    id_column: Annotated[str | None, _column(help="The node table's column of ids.")] = None
    ignore: Annotated[list[str] | None, _column(help="Leave this column out. Repeatable.")] = None
    edge_feature: Annotated[list[str] | None, _column(help="Keep this column of the edges. Repeatable.")] = (
        None
    )
    columns: Annotated[
        list[str] | None,
        _column("--column", help="Use this column, even of molecules, as a feature. Repeatable."),
    ] = None
    directed: Annotated[
        bool | None, _data("--directed/--undirected", help="Whether an edge points one way only.")
    ] = None
    bipartite: Annotated[
        bool | None, _data("--bipartite/--no-bipartite", help="Whether each end's column has ids of its own.")
    ] = None
    sep: Annotated[str | None, _guess(metavar="CHAR", help="A character, 'tab' or 'whitespace'.")] = None
    header: Annotated[
        bool | None, _guess("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    encoding: Annotated[str | None, _guess(metavar="NAME", help="The text encoding, if not UTF-8.")] = None
    source_column: Annotated[str | None, _guessed_column(help="Where each edge starts.")] = None
    destination_column: Annotated[str | None, _guessed_column(help="Where each edge ends.")] = None
    weight_column: Annotated[str | None, _guessed_column(help="Each edge's weight.")] = None
    graph_column: Annotated[str | None, _guessed_column(help="Which graph each row belongs to.")] = None
    smiles_column: Annotated[str | None, _guessed_column(help="Each molecule's SMILES.")] = None
    categorical: Annotated[
        list[str] | None, _guessed_column(help="Read this column as categories, not numbers. Repeatable.")
    ] = None

    @property
    def paths(self) -> list[Path]:
        """The inputs, which no output may overwrite."""
        return [path for path in (self.path, self.nodes, self.graphs, self.features) if path is not None]

    def read(self, **overrides: Any) -> "Graph | GraphSet":
        from leman import datasets, io

        options = {name: value for name, value in (asdict(self) | overrides).items() if value is not None}
        if datasets.catalog.names_a_set(options["path"]):
            return datasets.load(str(options.pop("path")), **options)
        return io.read(**options)

    @contextmanager
    def blamed(self, read: "Graph | GraphSet") -> Iterator[None]:
        """Name the file, and the row's id, in an error about what has been `read`."""
        try:
            yield
        except DataError as error:
            path = {"nodes": self.nodes, "features": self.features}.get(error.part) or self.path
            ids = getattr(read, "ids", getattr(read, "names", None))
            place = error if error.row is None or ids is None else f"id {ids[error.row]}: {error.cause}"
            raise LemanError(f"{path}: {place}") from None


@dataclass(frozen=True)
class SharedDataOptions:
    """The options of a command that reads one input or two."""

    given: dict[str, Any]

    def of(self, *paths: Path) -> list[DataOptions]:
        """Each input's options. A file that is given once serves all of them."""
        own: list[dict[str, Any]] = [{"path": path} for path in paths]
        for name in _PER_INPUT:
            files = self.given[name] or []
            if len(files) not in (0, 1, len(paths)):
                inputs = "is one input" if len(paths) == 1 else f"are {len(paths)} inputs"
                raise LemanError(f"--{name} is given {len(files)} times, but there {inputs}")
            if len(files) == 1 < len(paths):
                logger.info(f"--{name} {files[0]} serves both inputs. Give it twice if each has its own")
            for options, file in zip(own, cycle(files or [None])):
                options[name] = file
        return [DataOptions(**self.given | options) for options in own]


_PER_INPUT = {
    name: Annotated[
        list[Path] | None, _data(metavar=metavar, help=f"{text} Once for both inputs, or once for each.")
    ]
    for name, metavar, text in [("nodes", "TABLE", _NODES), ("features", "FILE", _FEATURES)]
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `DataOptions` in place of the command's parameter `data`."""
    return _expand(command, list(inspect.signature(DataOptions).parameters.values()), DataOptions)


def reads_two_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Likewise for a command that declares its paths itself, and whose `data` is `SharedDataOptions`."""
    shared = [
        parameter.replace(annotation=_PER_INPUT.get(name, parameter.annotation))
        for name, parameter in inspect.signature(DataOptions).parameters.items()
        if name != "path"
    ]
    return _expand(command, shared, lambda **given: SharedDataOptions(given))


def _expand(
    command: Callable[..., None], shared: list[inspect.Parameter], gather: Callable[..., Any]
) -> Callable[..., None]:
    signature = inspect.signature(command, eval_str=True)
    parameters = [
        # As keywords, parameters with and without a default may come in any order.
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for own in signature.parameters.values()
        for parameter in (shared if own.name == "data" else [own])
    ]

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        data = gather(**{parameter.name: given.pop(parameter.name) for parameter in shared})
        with thread_limit(given.get("threads")):  # it holds for reading too
            command(data=data, **given)

    expanded.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
