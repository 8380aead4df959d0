"""Pajek's networks, through igraph. networkx merges vertices of one label, and misreads lists and 2 modes."""

import logging
import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from leman.errors import LemanError
from leman.graph import Categories, Graph
from leman.io.fields import distinct_ids, lost_without_attributes, once
from leman.io.files import read_text, readable_as
from leman.io.graph_files.content import Content, as_cells
from leman.io.options import ReadOptions
from leman.io.wording import listing
from leman.limits import check_memory

logger = logging.getLogger(__name__)

_BYTES_PER_NODE = 250
_DIRECTED = {"arcs": True, "arcslist": True, "matrix": True, "edges": False, "edgeslist": False}
_DRAWING = {
    *("x", "y", "z", "shape", "color", "framecolor", "labelcolor", "xfact", "yfact", "fontsize", "font"),
    *("labeldist", "labeldegree", "labeldegree2", "framewidth", "rotation", "radius", "diamondratio"),
}


def read_pajek(path: Path, options: ReadOptions) -> Content:
    """The ids are the labels if each vertex has its own, and otherwise their numbers."""
    vertices, *sections = _sections(path, read_text(path, options.encoding).decode())
    if not (claim := re.match(r"\*vertices\s+(\d{1,30})", vertices[0][1], re.IGNORECASE)):
        raise LemanError(f"{path}, line {vertices[0][0]}: Pajek needs the number of vertices here.")
    what = f"{path}: the {int(claim[1]):,} vertices that it claims"
    check_memory(_BYTES_PER_NODE * int(claim[1]), what, "check the line *Vertices")

    # igraph gives all lines the direction of the last section, so arcs and edges are parsed apart.
    kinds: dict[bool, list[_Line]] = {}
    for (number, head), *lines in sections:
        if lines:
            kinds.setdefault(_DIRECTED[_kind(head)], []).extend([(number, f"*{_kind(head)}"), *lines])
    graphs = [_parse(path, vertices + lines) for lines in kinds.values() or [[]]]
    directed = True in kinds if kinds else any(_DIRECTED[_kind(lines[0][1])] for lines in sections)
    ends, rows = [], []
    for graph in graphs:
        ends.append(pairs := np.array(graph.get_edgelist(), np.int64).reshape(-1, 2))
        rows += (
            attributes := [edge.attributes() for edge in graph.es]
            if graph.es.attributes()
            else [{}] * len(pairs)
        )
        if directed and not graph.is_directed():
            ends.append(pairs[proper := np.flatnonzero(pairs[:, 0] != pairs[:, 1]), ::-1])
            rows += [attributes[row] for row in proper]
    names = dict.fromkeys(name for graph in graphs for name in graph.es.attributes())
    edges = {name: [row.get(name) for row in rows] for name in names}
    if all(weight == 1 for weight in edges.get("weight", ())):  # many programs write a 1 for no weight
        edges.pop("weight", None)

    nodes = {name: graphs[0].vs[name] for name in graphs[0].vs.attributes() if name not in _DRAWING}
    modes = nodes.pop("type") if len(vertices[0][1].split()) > 2 and "type" in nodes else None
    numbers = list(map(str, range(1, graphs[0].vcount() + 1)))
    labels = [
        _unescaped(label) or number for label, number in zip(nodes.pop("name", numbers), numbers, strict=True)
    ]
    distinct = len(set(zip(labels, modes or [0] * len(labels), strict=True))) == len(labels)
    if not distinct:
        logger.info("%s: some vertices share a label, so their numbers are the ids", path)
    sources, destinations = np.concatenate(ends).T
    return Content(
        labels if distinct else numbers,
        sources,
        destinations,
        directed=directed,
        nodes={name: as_cells(values) for name, values in (nodes | {"id": numbers, "label": labels}).items()},
        edges={name: as_cells(values) for name, values in edges.items()},
        sides=None if modes is None else Categories(np.array(modes, np.int32), ("1", "2")),
        names=("id", "label"),
    )


_Line = tuple[int, str]


def _kind(head: str) -> str:
    return re.split(r"\W", head[1:].lower())[0]


def _sections(path: Path, text: str) -> list[list[_Line]]:
    """The numbered lines of the first network: its vertices, and then each section of arcs or edges."""
    sections: list[list[_Line]] = []
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), start=1):
        if not line or line.startswith("%") or (not sections and _kind(line) == "network"):
            continue
        if not sections and (line[0] != "*" or _kind(line) != "vertices"):
            raise LemanError(f"{path}, line {number}: a Pajek file starts with *Vertices.")
        if line[0] != "*":
            sections[-1].append((number, line))
        elif not sections or _kind(line) in _DIRECTED:
            sections.append([(number, line)])
        else:
            logger.warning("%s, line %d: left out %s and all below it", path, number, listing([line]))
            break
    if not sections:
        raise LemanError(f"{path}: a Pajek file starts with *Vertices, and this has no such line.")
    return sections


def _parse(path: Path, lines: list[_Line]) -> Any:
    import igraph

    with tempfile.TemporaryDirectory() as folder:  # igraph reads only files on disk
        (file := Path(folder, "part.net")).write_text("".join(f"{line}\n" for _, line in lines), "utf-8")
        with readable_as("Pajek", path), warnings.catch_warnings(action="ignore"):
            try:
                return igraph.Graph.Read_Pajek(str(file))
            except igraph.InternalError as error:
                cause = re.sub(r"^Error at \S+ |\s*-- .*$", "", str(error))
                raise ValueError(
                    re.sub(r"(?<=line )\d+", lambda m: str(lines[min(int(m[0]), len(lines)) - 1][0]), cause)
                ) from None


def _unescaped(label: str) -> str:
    return re.sub(r"&#(\d{1,5});", lambda code: chr(int(code[1])), label)


def write_pajek(graph: Graph, path: Path) -> list[str]:
    import igraph

    lost = lost_without_attributes(graph)
    entries = once(graph)
    ends = np.stack([graph.indices[entries], graph.destinations[entries]], axis=1)
    result = igraph.Graph(graph.num_nodes, ends.tolist(), graph.directed)
    escaped = re.compile(r'["\\\0-\x1f]|&(?=#)')
    result.vs["name"] = [escaped.sub(lambda c: f"&#{ord(c[0])};", name) for name in distinct_ids(graph, lost)]
    if graph.weights is not None:
        result.es["weight"] = graph.weights[entries].tolist()
    result.write_pajek(str(path))
    return lost
