"""The options of `read`, as the readers get them."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path

from leman.errors import LemanError
from leman.io.frames import Frame


@dataclass(frozen=True)
class ReadOptions:
    nodes: Path | Frame | None = None
    graphs: Path | Frame | None = None
    features: Path | None = None
    target: tuple[str, ...] = ()
    split_column: str | None = None
    id_column: str | None = None
    ignore: tuple[str, ...] = ()
    columns: tuple[str, ...] | None = None
    edge_feature: tuple[str, ...] = ()
    directed: bool = False
    bipartite: bool = False
    sep: str | None = None
    header: bool | None = None
    encoding: str | None = None
    source_column: str | None = None
    destination_column: str | None = None
    weight_column: str | None = None
    graph_column: str | None = None
    smiles_column: str | None = None
    categorical: tuple[str, ...] = ()

    def is_edge_feature(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.edge_feature)

    def refuse(self, names: Collection[str], path: Path, reason: str) -> None:
        """Raise if one of these options was given, as none is ever passed over in silence."""
        for field in fields(self):
            if field.name in names and (value := getattr(self, field.name)) != field.default:
                flag = ("no-" if value is False else "") + field.name.replace("_", "-")
                raise LemanError(f"{path}: --{flag} does not apply {reason}.")

    def allow_only(self, names: Collection[str], path: Path, reason: str) -> None:
        self.refuse({field.name for field in fields(self)}.difference(names), path, reason)
