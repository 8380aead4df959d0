import csv
import json

import networkx as nx
import pytest

import leman

NAMES = ["007", "7", "NA", "1e3", "Zoë", *(f"n{number}" for number in range(29))]


def rows(text):
    return list(csv.reader(text.splitlines()))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    edges = "".join(f"{NAMES[u]},{NAMES[v]}\n" for u, v in nx.karate_club_graph().edges)
    (folder / "edges.csv").write_text(f"source,target\n{edges}", "utf-8")
    leman.LinkPredictor(epochs=5).fit(leman.read(folder / "edges.csv")).save(folder / "links.leman")
    return folder / "links.leman", folder / "edges.csv"


@pytest.mark.parametrize("direction", ["--undirected", "--directed"])
def test_a_random_graph_listed_in_both_directions_scores_a_half(run, tmp_path, direction):
    edges = nx.gnm_random_graph(1000, 5000, seed=0).edges
    (tmp_path / "edges.csv").write_text("".join(f"{u},{v}\n{v},{u}\n" for u, v in edges))
    code, out, _ = run("fit", tmp_path / "edges.csv", direction, "--task", "link", "--epochs", 40, "--json")
    result = json.loads(out)
    assert (code, result["task"], result["metric"]) == (0, "link", "roc_auc")
    assert [result["test"], result["adamic_adar"]] == pytest.approx([0.5, 0.5], abs=0.05)


def test_the_summary_has_adamic_adar(run, files, tmp_path):
    options = "--task", "link", "--epochs", 2, "--runs", 2, "--metric", "f1", "--set", "dimensions=8"
    code, out, _ = run("fit", files[1], *options, "-o", tmp_path / "m.leman")
    assert code == 0
    assert "66 training, 4 validation and 8 test links" in out
    assert "Adamic-Adar" in out
    assert leman.load(tmp_path / "m.leman").settings_["dimensions"] == 8


@pytest.mark.parametrize(
    "text",
    [
        "source,target\nNA,007\n7,1e3\nNA,007\nZoë,n3\n",
        "NA 007\n7 1e3\nNA 007\nZoë n3\n",
        "who;whom\r\nNA;007\r\n7;1e3\r\n\r\nNA;007\r\nZoë;n3",
        "To\tnote\tFrom\n007\ta\tNA\n1e3\tb\t7\n007\tc\tNA\nn3\td\tZoë\n",
    ],
)
def test_pairs_keep_their_order_ids_and_repeats(run, files, tmp_path, text):
    (tmp_path / "pairs.txt").write_bytes(text.encode())
    code, out, _ = run("predict", *files, "--pairs", tmp_path / "pairs.txt")
    header, *found = rows(out)
    pairs = [["NA", "007"], ["7", "1e3"], ["NA", "007"], ["Zoë", "n3"]]
    assert (code, header, [row[:2] for row in found]) == (0, ["source", "destination", "probability"], pairs)
    expected = leman.load(files[0]).predict_proba(leman.read(files[1]), pairs)
    assert [float(row[2]) for row in found] == pytest.approx(expected)


def test_the_top_links_are_a_file_of_pairs_with_the_same_scores(run, files, tmp_path):
    code, out, _ = run("predict", *files, "--top", 3, "-o", tmp_path / "top.csv", "--json")
    assert (code, json.loads(out)) == (0, {"rows": 3 * 34})
    top = rows((tmp_path / "top.csv").read_text("utf-8"))
    assert top[0] == ["source", "destination", "rank", "probability"]
    assert rows(run("predict", *files, "--pairs", tmp_path / "top.csv")[1]) == [r[:2] + r[3:] for r in top]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\n7,NA\n\n7,07\n", "line 4, column 'target': the graph has no node '07'"),
        ("ghost,7\nn1,n2\n", "line 1, column '1': the graph has no node 'ghost'"),
        ("n98,n99\nn1,n2\n", "line 1, column '1': the graph has no node 'n98'"),
        ("7,Zoe\u0308\n", r"'Zoe\u0308' is not 'Zo\xeb'"),
        ("ghost,phantom\n", "names no node"),
        ("source,target\n7,\n", "line 2, column 'target': this is empty"),
        ("7\nNA\n", "two columns"),
        ("", "empty"),
    ],
)
def test_a_bad_pair_is_named(run, files, tmp_path, text, message):
    (tmp_path / "pairs.csv").write_text(text, "utf-8")
    code, out, err = run("predict", *files, "--pairs", tmp_path / "pairs.csv")
    assert (code, out) == (2, "")
    assert message in err


def test_options_that_do_not_suit_the_model_are_refused(run, files, tmp_path):
    model, edges = files
    leman.NodeClassifier(epochs=1).fit(leman.datasets.communities(50)).save(nodes := tmp_path / "nodes.leman")
    leman.GraLSP().fit(leman.read(edges)).save(vectors := tmp_path / "vectors.leman")
    (pairs := tmp_path / "pairs.csv").write_text("7,NA\n")
    for arguments, message in [
        (["predict", model, edges], "give --pairs FILE"),
        (["predict", model, edges, "--top", 1, "--pairs", pairs], "only one of"),
        (["predict", model, edges, "--top", 1, "--attention", tmp_path / "a.csv"], "--attention needs"),
        (["predict", model, edges, "--pairs", pairs, "-o", pairs], "input"),
        (["predict", nodes, edges, "--top", 1], "--task link"),
        (["predict", vectors, edges], "leman embed DATA --load"),
        (["fit", edges, "--task", "link", "--splits", pairs], "does not apply to links"),
        (["fit", edges, "--task", "link", "--objective", "regression"], "linked or not"),
    ]:
        code, _, err = run(*arguments)
        assert code == 2
        assert message in err


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("product,buyer\n12,11\n", []),
        ("label,buyer,product\n1,11,12\n", []),
        ("note,a,b\nx,11,12\n", []),
        (",0,1\n0,11,12\n", []),
        ("0,1\n11,12\n", ["--header"]),
        ("id,a,b\n1,11,12\n", None),
    ],
)
def test_the_ends_of_pairs_are_never_guessed_wrong(run, files, tmp_path, text, options):
    (edges := tmp_path / "edges.csv").write_text(
        "buyer,product\n" + "".join(f"{n},{n + 2}\n" for n in range(20))
    )
    (tmp_path / "pairs.csv").write_text(text)
    code, out, err = run("predict", files[0], edges, "--pairs", tmp_path / "pairs.csv", *options or [])
    if options is None:
        assert (code, "could be the pair" in err) == (2, True)
    else:
        assert [row[:2] for row in rows(out)[1:]] == [["11", "12"]]


def test_a_sparse_random_graph_scores_a_half_though_held_out_links_leave_nodes_isolated(run, tmp_path):
    edges = nx.gnm_random_graph(8000, 4000, seed=0).edges
    (tmp_path / "edges.csv").write_text("".join(f"{u},{v}\n" for u, v in edges))
    out = run("fit", tmp_path / "edges.csv", "--task", "link", "--epochs", 30, "--json")[1]
    assert json.loads(out)["test"] == pytest.approx(0.5, abs=0.08)
