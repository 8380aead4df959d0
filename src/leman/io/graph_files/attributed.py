"""GraphML, GEXF and GML, through networkx. Unlike igraph, it keeps ids as text and big integers whole."""

import io
import logging
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from leman.errors import LemanError
from leman.graph import Categories, Column, Graph
from leman.io.fields import distinct_ids, lost_in_any_text, node_fields, renamed
from leman.io.files import read_bytes, read_text, readable_as
from leman.io.graph_files.content import Content, as_cell, as_cells
from leman.io.options import ReadOptions
from leman.io.wording import count, listing, quote

logger = logging.getLogger(__name__)

# A string or comment, which is left alone; the graph's opening; or the digits before a bare exponent.
_GML_TOKEN = re.compile(r'"[^"]*"|#.*|(?P<graph>\bgraph\s*\[)|(?<![\w.])(?P<digits>\d+)(?=[eE][-+]?\d)')
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GEPHI_DRAWING = "r", "g", "b", "x", "y", "z", "size"
# Gephi has spelt the namespace in ways that networkx does not know. All read as version 1.2 does.
_GEXF_NAMESPACE = re.compile(rb"""(xmlns(?::viz)?=["'])https?://(?:www\.)?gexf\.net/1\.[23](?:draft)?""")
_GEXF_WORDS = ("id", "pid", "start", "end", "viz", "parents", "spells", "slices")


def read_graphml(path: Path, options: ReadOptions) -> Content:
    import networkx

    content = _read_xml(path, "GraphML", lambda file: networkx.read_graphml(file, force_multigraph=True))
    if not {"r", "g", "b"} <= content.nodes.keys():
        return content
    # Nodes are usually coloured and placed by their class, which would give the target away.
    drawing = [name for name in _GEPHI_DRAWING if name in content.nodes]
    logger.info("%s: left out how Gephi draws the nodes (%s)", path, listing(drawing))
    return replace(content, names=(*drawing, *["label"] * _names_each(content.nodes.get("label"))))


def read_gexf(path: Path, options: ReadOptions) -> Content:
    import networkx

    def read(file: io.BytesIO) -> Any:
        return networkx.read_gexf(
            io.BytesIO(_GEXF_NAMESPACE.sub(rb"\1http://www.gexf.net/1.2draft", file.read()))
        )

    content = _read_xml(path, "GEXF", read)
    edges = {name: cells for name, cells in content.edges.items() if name != "id"}
    return replace(content, edges=edges, names=("label",) if _names_each(content.nodes.get("label")) else ())


def read_gml(path: Path, options: ReadOptions) -> Content:
    """The ids are the labels if each node has its own, and otherwise the numbers under `id`."""
    import networkx

    text = _GML_TOKEN.sub(_respelt, read_text(path, options.encoding).decode())
    lines = re.split(r"\r\n?|\n", re.sub(r"\bCreator Gephi\s*$", "", text, count=1, flags=re.MULTILINE))
    content = _content(path, _parsed(path, "GML", lambda: networkx.parse_gml(lines, label=None)))
    nodes = {"id": as_cells(content.ids)} | content.nodes
    if not _names_each(nodes.get("label")):
        return replace(content, nodes=nodes, names=("id",))
    return replace(content, ids=nodes["label"].to_pylist(), nodes=nodes, names=("id", "label"))


def _respelt(token: re.Match[str]) -> str:
    """networkx refuses the repeated edges of well-known files, and would read igraph's 1e-05 as 1."""
    return token[0] + {"graph": " multigraph 1 ", "digits": ".0"}.get(token.lastgroup or "", "")


def _names_each(cells: pa.ChunkedArray | None) -> bool:
    return cells is not None and len(set(cells.to_pylist()) - {""}) == len(cells)


def _parsed(path: Path, kind: str, parse: Callable[[], Any]) -> Any:
    import networkx

    malformed = networkx.NetworkXException, SyntaxError, LookupError, TypeError, AttributeError
    with readable_as(kind, path, *malformed), warnings.catch_warnings(action="ignore"):
        return parse()


def _read_xml(path: Path, kind: str, read: Callable[[io.BytesIO], Any]) -> Content:
    data = read_bytes(path)
    graph = _parsed(path, kind, lambda: read(io.BytesIO(data)))
    # networkx passes over further graphs, nested ones and repeated ids without a word.
    elements = re.findall(rb"(?s)<!--.*?-->|<!\[CDATA\[.*?]]>|<(node|edge)\s", data)
    for noun, found in ("node", len(graph)), ("edge", graph.number_of_edges()):
        if (listed := elements.count(noun.encode())) > found:
            logger.warning(
                "%s: read %s of %s; the others repeat an id, or lie in a nested or further graph",
                *(path, f"{found:,}", count(listed, noun)),
            )
    return _content(path, graph)


def _content(path: Path, graph: Any) -> Content:
    position = {node: number for number, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    return Content(
        list(map(as_cell, graph)),
        np.array([position[source] for source, _, _ in edges], np.int64),
        np.array([position[destination] for _, destination, _ in edges], np.int64),
        graph.is_directed(),
        nodes=_attributes(path, "node", graph.nodes.values(), graph.graph.get("node_default")),
        edges=_attributes(path, "edge", [row for *_, row in edges], graph.graph.get("edge_default")),
    )


def _attributes(
    path: Path, noun: str, rows: Collection[Mapping[str, Any]], defaults: Any
) -> dict[str, pa.ChunkedArray]:
    defaults = defaults if isinstance(defaults, dict) else {}
    names = dict.fromkeys(name for row in (*rows, defaults) for name in row)
    columns = {name: [row.get(name, defaults.get(name)) for row in rows] for name in names}
    if nested := [name for name in names if any(isinstance(x, list | dict) for x in columns[name])]:
        logger.info(
            "%s: left out the %s attributes that hold several values (%s)", path, noun, listing(nested)
        )
    return {
        name: as_cells(values)
        for name, values in columns.items()
        if name not in nested and any(value is not None for value in values)
    }


def write_graphml(graph: Graph, path: Path) -> list[str]:
    import networkx

    result, lost = _to_networkx(graph, (), ("key",))
    networkx.write_graphml(_checked_for_xml(result), path)
    return lost


def write_gexf(graph: Graph, path: Path) -> list[str]:
    import networkx

    result, lost = _to_networkx(graph, _GEXF_WORDS, (*_GEXF_WORDS, "type", "key", "label"))
    if any("label" in row for row in result.nodes.values()):
        for row in result.nodes.values():  # a gap would be filled with the id
            row["label"] = as_cell(row.get("label"))
    networkx.write_gexf(_checked_for_xml(result), path)
    return lost


def write_gml(graph: Graph, path: Path) -> list[str]:
    import networkx

    def as_key(name: str) -> str:
        return re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", name, flags=re.ASCII))

    result, lost = _to_networkx(graph, ("id", "label"), ("source", "target", "key"), as_key)
    networkx.write_gml(result, path)
    return lost


def _to_networkx(
    graph: Graph, node_words: Iterable[str], edge_words: Iterable[str], spell: Callable[[str], str] = str
) -> tuple[Any, list[str]]:
    """The graph with plain attributes, under names other than the format's own words; and what was lost."""
    lost = lost_in_any_text(graph, nodes=True) + ["the feature matrix"] * (graph.features is not None)
    fields = node_fields(graph)
    nodes: dict[str, Column] = {
        name: Categories.from_values(values) if values.dtype.kind != "f" else values
        for name, values in renamed(fields, node_words, lost, spell).items()
    }
    edges = renamed(graph.edge_columns.items(), (*edge_words, "weight"), lost, spell)
    result = graph.replace(
        ids=distinct_ids(graph, lost), node_columns=nodes, features=None, targets=None, split=None
    )
    result = Graph.unchecked(**result._fields() | {"edge_columns": edges}).to_networkx()
    result.graph.clear()
    return result, lost


def _checked_for_xml(graph: Any) -> Any:
    rows = (*graph.nodes.values(), *(row for *_, row in graph.edges(data=True)))
    for text in (*graph, *(part for row in rows for item in row.items() for part in item)):
        if isinstance(text, str) and _NOT_IN_XML.search(text):
            raise LemanError(f"XML cannot hold the control character in {quote(text)}. Write GML or a table.")
    return graph
