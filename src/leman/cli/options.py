"""Options that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leman.errors import DataError, LemanError

if TYPE_CHECKING:
    from leman.graph import Graph, GraphSet

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, one per core.")]

_data = functools.partial(typer.Option, rich_help_panel="Data", show_default=False)
_column = functools.partial(_data, metavar="COLUMN")
_guess = functools.partial(_data, rich_help_panel="To overrule a guess")
_guessed_column = functools.partial(_guess, metavar="COLUMN")


@dataclass(frozen=True)
class DataOptions:
    """What to read and how. Each field is a parameter of `leman.read`, and None where it was not given."""

    path: Annotated[Path, typer.Argument(metavar="DATA", help="An edge list, or a TU folder or zip.")]
    nodes: Annotated[Path | None, _data(metavar="TABLE", help="A table with one row per node.")] = None
    features: Annotated[Path | None, _data(metavar="FILE", help="Node features: .npy, .npz or .json.")] = None
    target: Annotated[list[str] | None, _column(help="The column to predict. Repeatable.")] = None
    split_column: Annotated[str | None, _column(help="The column that says train, val or test.")] = None
    id_column: Annotated[str | None, _column(help="The node table's column of ids.")] = None
    ignore: Annotated[list[str] | None, _column(help="Leave this column out. Repeatable.")] = None
    directed: Annotated[
        bool | None, _data("--directed/--undirected", help="Whether an edge points one way only.")
    ] = None
    sep: Annotated[str | None, _guess(metavar="CHAR", help="A character, 'tab' or 'whitespace'.")] = None
    header: Annotated[
        bool | None, _guess("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    encoding: Annotated[str | None, _guess(metavar="NAME", help="The text encoding, if not UTF-8.")] = None
    source_column: Annotated[str | None, _guessed_column(help="Where each edge starts.")] = None
    destination_column: Annotated[str | None, _guessed_column(help="Where each edge ends.")] = None
    weight_column: Annotated[str | None, _guessed_column(help="Each edge's weight.")] = None
    categorical: Annotated[
        list[str] | None, _guessed_column(help="Read this column as categories, not numbers. Repeatable.")
    ] = None

    @property
    def paths(self) -> list[Path]:
        """The inputs, which no output may overwrite."""
        return [path for path in (self.path, self.nodes, self.features) if path is not None]

    def read(self, **overrides: Any) -> "Graph | GraphSet":
        from leman.io import read

        options = asdict(self) | overrides
        return read(**{name: value for name, value in options.items() if value is not None})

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


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `DataOptions` in place of the command's parameter `data`."""
    signature = inspect.signature(command, eval_str=True)
    shared = inspect.signature(DataOptions).parameters.values()
    parameters = [
        # As keywords, parameters with and without a default may come in any order.
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for own in signature.parameters.values()
        for parameter in (shared if own.name == "data" else [own])
    ]

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        data = DataOptions(**{field.name: given.pop(field.name) for field in fields(DataOptions)})
        command(data=data, **given)

    expanded.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
