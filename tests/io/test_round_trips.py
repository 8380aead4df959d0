"""A random graph, written in each format and spelling, reads back as the same graph."""

import bz2
import gzip
import lzma
from pathlib import Path
from tempfile import TemporaryDirectory

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leman
from leman import Graph, GraphSet
from tests.io.content import cells, edges

TRICKY = [
    "1",
    "01",
    "1.0",
    "NA",
    "nan",
    "é",
    "名",
    "a b",
    "a,b",
    'a"b',
    "a\\b",
    "<&>",
    "&#38;",
    "x#",
    "9" * 30,
]
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
quickly = settings(max_examples=15)


@st.composite
def graphs(draw, numbered_from=None, columns=False):
    ids = draw(st.lists(st.sampled_from(TRICKY), min_size=2, max_size=6, unique=True))
    if numbered_from is not None:
        ids = draw(st.permutations([str(numbered_from + i) for i in range(len(ids))]))
    directed, node = draw(st.booleans()), st.integers(0, len(ids) - 1)
    pairs = draw(
        st.lists(st.tuples(node, node), min_size=1, max_size=8, unique_by=tuple if directed else frozenset)
    )

    def rows(values, size):
        return draw(st.lists(st.sampled_from(values), min_size=size, max_size=size))

    fields = {"weights": rows([0.25, 2.0, -3.0, 1e-20, 1e22], len(pairs))} if draw(st.booleans()) else {}
    if columns:
        fields["node_columns"] = {
            "age": [1.5, *rows([-2.0, 1e-7, None], len(ids) - 1)],
            "role": ["boss", *rows(["é <b>", 'say "no"', None], len(ids) - 1)],
        }
        fields["edge_columns"] = {"kind": rows(["road", "rail & sea"], len(pairs))}
        fields |= {"targets": ["x", *rows(["y", None], len(ids) - 1)], "target_names": ["club"]}
        fields["split"] = [0, *rows([0, 1, 2, -1], len(ids) - 1)]
    return Graph.from_edges(pairs, ids=ids, directed=directed, **fields)


def facts(graph):
    """All that a graph holds, whatever the order of its nodes."""
    ids = graph.node_ids.tolist()
    of_nodes = dict(graph.node_columns) | {"targets": graph.targets, "split": graph.split}
    ends = list(zip(graph.node_ids[graph.indices], graph.node_ids[graph.destinations], strict=True))
    return (
        (graph.directed, sorted(ids), edges(graph)),
        {name: dict(zip(ids, cells(c), strict=True)) for name, c in of_nodes.items() if c is not None},
        {name: dict(zip(ends, cells(c), strict=True)) for name, c in graph.edge_columns.items()},
    )


def packed(path, suffix):
    target = path.with_name(path.name + suffix)
    target.write_bytes(PACKERS[suffix](path.read_bytes()))
    return target


ALL_COLUMNS = {"target": "club", "split_column": "split", "edge_feature": "kind"}


@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf"])
@quickly
@given(graph=graphs(columns=True), packing=st.sampled_from([*PACKERS]))
def test_formats_with_attributes(suffix, graph, packing):
    with TemporaryDirectory() as folder:
        assert leman.write(graph, path := Path(folder, f"g.{suffix}")) == []
        assert facts(leman.read(packed(path, packing), **ALL_COLUMNS)) == facts(graph)


@pytest.mark.parametrize(("suffix", "first"), [("net", None), ("npz", None), ("mtx", 1), ("mat", 0)])
@quickly
@given(data=st.data(), packing=st.sampled_from([*PACKERS]))
def test_formats_of_edges_alone(suffix, first, data, packing):
    graph = data.draw(graphs(numbered_from=first))
    with TemporaryDirectory() as folder:
        lost = leman.write(graph, path := Path(folder, f"g.{suffix}"))
        assert all("--directed" in phrase for phrase in lost)
        assert facts(leman.read(packed(path, packing), directed=bool(lost) or None)) == facts(graph)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
@quickly
@given(graph=graphs(columns=True))
def test_tables(suffix, graph):
    with TemporaryDirectory() as folder:
        path, nodes = Path(folder, f"e.{suffix}"), Path(folder, f"n.{suffix}")
        assert len(leman.write(graph, path, nodes=nodes)) == graph.directed
        assert facts(leman.read(path, nodes=nodes, directed=graph.directed, **ALL_COLUMNS)) == facts(graph)


@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf", "net", "mtx", "mat", "npz"])
@pytest.mark.parametrize("nodes", [0, 1])
def test_graphs_without_edges(tmp_path, suffix, nodes):
    leman.write(Graph.from_edges([], num_nodes=nodes), tmp_path / f"g.{suffix}")
    assert leman.read(tmp_path / f"g.{suffix}").num_nodes == nodes


def test_ids_that_are_tuples_become_text(tmp_path):
    leman.write(nx.grid_2d_graph(1, 2), tmp_path / "g.csv")
    assert edges(leman.read(tmp_path / "g.csv")) == [("(0, 0)", "(0, 1)")]


def frame_of(graph):
    return pd.DataFrame(
        edges(graph), columns=["source", "target", "weight"][: 2 + (graph.weights is not None)]
    )


@given(
    graph=graphs(),
    sep=st.sampled_from(",;\t| "),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([0, 1]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    top=st.sampled_from(["", "# made by hand\n", "\n\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    flipped=st.booleans(),
    packing=st.sampled_from([*PACKERS]),
)
def test_spellings_of_an_edge_list(graph, sep, line_end, quoting, encoding, top, case, flipped, packing):
    frame = frame_of(graph).rename(columns=case).iloc[:: -1 if flipped else 1, :: -1 if flipped else 1]
    text = frame.to_csv(
        sep=sep, index=False, lineterminator=line_end, quoting=quoting, decimal="," if sep == ";" else "."
    )
    with TemporaryDirectory() as folder:
        (path := Path(folder, "e.txt")).write_bytes((top + text).encode(encoding))
        assert edges(leman.read(packed(path, packing), directed=graph.directed)) == edges(graph)


@quickly
@given(graph=graphs())
def test_data_frames_and_workbooks(graph):
    assert edges(leman.read(frame_of(graph), directed=graph.directed)) == edges(graph)
    with TemporaryDirectory() as folder:
        frame_of(graph).to_excel(path := Path(folder, "e.xlsx"), index=False)
        assert edges(leman.read(path, directed=graph.directed)) == edges(graph)


@pytest.mark.parametrize("library", ["networkx", "igraph"])
@pytest.mark.parametrize("suffix", ["graphml", "gml", "net"])
@quickly
@given(graph=graphs(numbered_from=7))
def test_files_that_other_libraries_wrote(library, suffix, graph):
    kind, options = {"net": "pajek"}.get(suffix, suffix), {}
    with TemporaryDirectory() as folder:
        path = str(Path(folder, f"g.{suffix}"))
        if library == "networkx":
            getattr(nx, f"write_{kind}")(graph.to_networkx(), path)
        else:
            other = igraph.Graph.from_networkx(graph.to_networkx(), vertex_attr_hashable="name")
            other.write(path, kind)
            options = {} if suffix == "net" else {"id_column": "name"}
        assert facts(leman.read(path, **options)) == facts(graph)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@quickly
@given(members=st.lists(graphs(), min_size=1, max_size=3), with_empty=st.booleans())
def test_sets_of_graphs(suffix, members, with_empty):
    members = [graph.undirected() for graph in members] + [Graph.from_edges([])] * with_empty
    names = ["01", "1", "NA", "z"][: len(members)]
    whole = GraphSet.from_graphs(members, np.arange(len(members)) + 0.5, names).replace(target_names=["y"])
    with TemporaryDirectory() as folder:
        path, nodes, table = (Path(folder, f"{name}.{suffix}") for name in "eng")
        assert leman.write(whole, path, nodes=nodes, graphs=table) == []
        read = leman.read(path, nodes=nodes, graphs=table, target="y")
    assert (read.names.tolist(), read.targets.tolist()) == (names, whole.targets.tolist())
    assert list(map(facts, read)) == list(map(facts, whole))
