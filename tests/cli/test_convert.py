import csv
import io
import json
from itertools import product

import pytest

import leman


@pytest.fixture(autouse=True)
def _tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "e.csv").write_text("source,target,weight,kind\na,b,2,x\nb,c,0.5,y\n")
    (tmp_path / "n.csv").write_text("id,age,label\na,1,p\nb,2,q\nc,3,p\nd,4,\n")


DATA = ("e.csv", "--nodes", "n.csv", "--target", "label", "--edge-feature", "kind")


def test_json_is_that_of_info(run):
    status, out, err = run("convert", *DATA, "g.graphml", "--json")
    assert (status, "cannot hold" in err) == (0, False)
    assert json.loads(out) == json.loads(run("info", *DATA, "--json")[1])
    written = json.loads(run("info", "g.graphml", *DATA[3:], "--json")[1])
    assert json.loads(out) | {"reading_notes": []} == written


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("g.tsv", ["1 node without edges", "'age'", "the targets", "--nodes-output"]),
        ("g.gml", ["the name 'label' (written as 'label_')"]),
        ("g.net", ["'age'", "the targets", "'kind'"]),
        ("g.mtx", ["the ids", "'age'", "the targets", "'kind'"]),
        ("g.g6", ["the ids", "the weights", "the targets"]),
    ],
)
def test_it_says_what_is_lost(run, name, phrases):
    status, _, err = run("convert", *DATA, name)
    assert status == 0
    assert all(phrase in err for phrase in [f"{name} cannot hold", *phrases])


def test_a_node_table_follows_a_matrix(run):
    assert run("convert", *DATA, "g.mtx", "--nodes-output", "m.csv")[0] == 0
    graph = leman.read("g.mtx", nodes="m.csv", target="label")
    assert (graph.targets.tolist(), graph.node_columns["original_id"].values) == (
        ["p", "q", "p", None],
        tuple("abcd"),
    )


def test_a_tu_set_becomes_tables(run, data):
    assert (
        run("convert", data / "tu/MUTAG", "o.csv", "--nodes-output", "m.csv", "--graphs-output", "g.csv")[0]
        == 0
    )
    options = {"target": "label", "edge_feature": "label", "categorical": "label"}
    tables, tu = leman.read("o.csv", nodes="m.csv", graphs="g.csv", **options), leman.read(data / "tu/MUTAG")
    assert tables.targets.tolist() == list(map(str, tu.targets))
    assert (tables.graph.indices == tu.graph.indices).all()
    for part in "node_columns", "edge_columns":
        assert (getattr(tables.graph, part)["label"].codes == getattr(tu.graph, part)["label"].codes).all()


def test_refusals_leave_all_files_whole(run, tmp_path):
    (tmp_path / "two.g6").write_text("A_\nBw\n")
    (tmp_path / "odd.csv").write_text("source,target\na\x01,b\n")
    (tmp_path / "old.graphml").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        ((*DATA, "e.csv"), "it is an input"),
        ((*DATA, "o.csv", "--nodes-output", "n.csv"), "it is an input"),
        ((*DATA, "o.csv", "--nodes-output", "o.csv"), "its own file"),
        ((*DATA, "o.dot"), ".graphml"),
        (("two.g6", "old.graphml"), "holds one graph"),
        (("odd.csv", "old.graphml"), "control character"),
    ]:
        status, _, err = run("convert", *arguments)
        assert (status, message in err) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def rows_of(result):
    assert result[0] == 0, result[2]
    return list(csv.DictReader(io.StringIO(result[1])))


def test_a_model_remembers_how_its_files_were_read(run, tmp_path):
    lines = "".join(f"é{i}:é{(i + 1) % 30}:{i % 3}\n" for i in range(30))
    (tmp_path / "e.txt").write_text("source:target:kind\n" + lines, "cp1252")
    (tmp_path / "n.txt").write_text("id:y\n" + "".join(f"é{i}:{i % 2}\n" for i in range(30)), "cp1252")
    files = "e.txt", "--nodes", "n.txt"
    reading = "--sep", ":", "--encoding", "cp1252", "--edge-feature", "kind", "--categorical", "kind"
    assert (
        run("fit", *files, *reading, "--target", "y", "--model", "gin", "--epochs", 1, "-o", "m.leman")[0]
        == 0
    )
    result = run("predict", "m.leman", *files)
    assert "--edge-feature kind" in result[2]
    assert run("convert", *files, *reading, "g.graphml")[0] == 0
    assert rows_of(run("predict", "m.leman", "g.graphml")) == rows_of(result)


@pytest.mark.parametrize("direction", ["--directed", "--undirected"])
def test_links_between_users_and_items(run, tmp_path, direction):
    rated = {(str(user), str(item)) for user, item in product(range(12), range(9)) if (user + item) % 3 == 0}
    (tmp_path / "r.csv").write_text("user,item\n" + "".join(f"{u},{i}\n" for u, i in sorted(rated)))
    assert (
        run("fit", "r.csv", "--bipartite", direction, "--task", "link", "--epochs", 2, "-o", "m.leman")[0]
        == 0
    )
    top = rows_of(run("predict", "m.leman", "r.csv", "--top", 99))
    unrated = set(product(map(str, range(12)), map(str, range(9)))) - rated
    of_users = {
        (row["source"], row["destination"]): row["probability"] for row in top if row["side"] == "user"
    }
    of_items = {(row["destination"], row["source"]) for row in top if row["side"] == "item"}
    assert (of_users.keys(), of_items) == (unrated, set() if direction == "--directed" else unrated)
    (tmp_path / "p.csv").write_text("user,item\n1,1\n")
    assert rows_of(run("predict", "m.leman", "r.csv", "--pairs", "p.csv")) == [
        {"source": "1", "destination": "1", "probability": of_users["1", "1"]}
    ]


def test_outputs_say_the_side(run, tmp_path):
    (tmp_path / "r.csv").write_text("user,item\n" + "".join(f"{i},{i % 4}\n{i},{i % 3}\n" for i in range(20)))
    (tmp_path / "u.csv").write_text("user,y\n" + "".join(f"{i},{i % 2}\n" for i in range(20)))
    expected = [(str(i), "user") for i in range(20)] + [(str(i), "item") for i in range(4)]
    files = "r.csv", "--nodes", "u.csv"
    assert run("fit", *files, "--bipartite", "--target", "y", "--epochs", 1, "-o", "m.leman")[0] == 0
    for command in ("predict", "m.leman", *files), ("embed", "r.csv", "--bipartite", "--dimensions", 8):
        assert [(row["id"], row["side"]) for row in rows_of(run(*command))] == expected
