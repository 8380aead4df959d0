import logging

import pytest

import leman

GEXF = """<gexf xmlns="{}" version="1.3"><graph defaultedgetype="undirected">
<nodes><node id="a"/><node id="b"/></nodes>
<edges><edge id="0" source="a" target="b"/></edges></graph></gexf>"""


@pytest.mark.parametrize(
    "text",
    ["from,to,smiles\na,b,CCO\nb,c,CCN\n", "source,target,smiles\na,b,C\nb,c,N\n", "jsmiles,bob\nbob,carl\n"],
)
def test_an_edge_list_that_mentions_smiles_is_still_an_edge_list(write, text):
    graph = leman.read(write("edges.csv", text))
    assert (graph.num_nodes, graph.num_edges) == (3, 2)


@pytest.mark.parametrize(
    "version", ["www.gexf.net/1.3", "gexf.net/1.3", "gexf.net/1.2", "www.gexf.net/1.2draft"]
)
def test_gephis_namespaces(write, version):
    assert leman.read(write("g.gexf", GEXF.format(f"http://{version}"))).num_edges == 1


def test_gephis_unquoted_creator(write):
    text = "graph\n[\n  Creator Gephi\n  node [ id 0 ]\n  node [ id 1 ]\n  edge [ source 0 target 1 ]\n]\n"
    assert leman.read(write("g.gml", text)).num_edges == 1


def test_gephis_colours_are_no_features(write):
    names = "r", "g", "b", "x", "age", "class"
    keys = "".join(f'<key id="{name}" attr.name="{name}" attr.type="int" for="node"/>' for name in names)
    cells = ["".join(f'<data key="{name}">{node}</data>' for name in names) for node in (0, 1)]
    nodes = "".join(f'<node id="{node}">{row}</node>' for node, row in enumerate(cells))
    text = f'<graphml>{keys}<graph>{nodes}<edge source="0" target="1"/></graph></graphml>'
    assert list(leman.read(write("g.graphml", text), target="class").node_columns) == ["age"]


def test_molecules_that_share_an_id_stay_apart_when_written(write, tmp_path):
    pytest.importorskip("rdkit")
    molecules = leman.read(write("m.csv", "id,smiles,y\nA,CCO,1\nA,CCN,0\nB,CCC,1\n"), target="y")
    leman.write(molecules, tmp_path / "edges.csv", graphs=tmp_path / "graphs.csv")
    again = leman.read(tmp_path / "edges.csv", graphs=tmp_path / "graphs.csv", target="y")
    assert again.targets.tolist() == [1, 0, 1]
    assert "original_id" in (tmp_path / "graphs.csv").read_text()


def test_an_empty_row_among_molecules_is_not_skipped_in_silence(write, caplog):
    pytest.importorskip("rdkit")
    with caplog.at_level(logging.WARNING):
        assert len(leman.read(write("m.csv", 'smiles\nCCO\n""\nCCN\n'))) == 2
    assert "skipped 1 row of empty cells" in caplog.text
