"""The public sets read with their published counts. Molecules have tests of their own."""

import numpy as np
import pytest

from leman import GraphSet, read

FACEBOOK = "networks/facebook-page-page/facebook"
BREC = {
    "basic": 60, "regular": 50, "strongly-regular": 50, "extension": 100, "cfi": 100, "4-vertex": 20,
    "distance-regular": 20,
}  # fmt: skip


def airports(name):
    return f"airports/{name}-airports.edgelist", {
        "nodes": f"airports/labels-{name}-airports.txt",
        "target": "label",
    }


@pytest.mark.parametrize(
    ("name", "options", "graphs", "nodes", "edges", "classes"),
    [
        ("tu/MUTAG", {}, 188, 3371, 3721, 2),
        ("tu/PTC_MR", {}, 344, 4915, 5054, 2),
        ("tu/PROTEINS", {}, 1113, 43471, 81044, 2),
        ("tu/NCI1", {}, 4110, 122747, 132753, 2),
        ("tu/ENZYMES", {}, 600, 19580, 37282, 6),
        ("tu/IMDB-BINARY", {}, 1000, 19773, 96531, 2),
        ("planetoid/cora", {}, 1, 2708, 5278, 7),
        ("planetoid/citeseer", {}, 1, 3327, 4552, 6),
        ("cora-csv/edges.csv", {"nodes": "cora-csv/nodes.csv.gz", "target": "label"}, 1, 2708, 5278, 7),
        (*airports("brazil"), 1, 131, 1003, 4),
        (*airports("europe"), 1, 399, 5993, 4),
        (*airports("usa"), 1, 1190, 13599, 4),
        ("expressivity/EXP/GRAPHSAT.txt", {}, 1200, 58442, 72530, 2),
        ("expressivity/EXP/GRAPHSAT_from_pkl.txt", {}, 1200, 53336, 66130, 2),
        ("expressivity/sr251256.g6", {}, 15, 15 * 25, 15 * 150, 0),
        ("expressivity/graph8c.g6", {}, 11117, 11117 * 8, None, 0),
        *((f"expressivity/brec/{name}.g6", {}, 2 * pairs, None, None, 0) for name, pairs in BREC.items()),
        ("networks/gnutella31/p2p-Gnutella31.txt", {"directed": True}, 1, 62586, 147892, 0),
        (
            f"{FACEBOOK}_edges.csv",
            {"nodes": f"{FACEBOOK}_target.csv", "features": f"{FACEBOOK}.json", "target": "page_type"},
            *(1, 22470, 170823, 4),
        ),
    ],
)
def test_counts(data, name, options, graphs, nodes, edges, classes):
    files = {key: data / options[key] for key in ("nodes", "features") if key in options}
    found = read(data / name, **options | files)
    graph = found.graph if isinstance(found, GraphSet) else found
    labels = [] if found.targets is None else found.targets.tolist()
    assert (len(found) if isinstance(found, GraphSet) else 1) == graphs
    assert (graph.num_nodes, graph.num_edges) == (nodes or graph.num_nodes, edges or graph.num_edges)
    assert len({label for label in labels if label is not None and label == label}) == classes


def test_blogcatalog(data):
    graph = read(data / "networks/blogcatalog/blogcatalog.mat")
    assert (graph.num_nodes, graph.num_edges, graph.directed, graph.weights) == (10312, 333983, False, None)
    assert (graph.targets.shape, graph.targets.sum(), [*graph.node_columns]) == ((10312, 39), 14476, [])
    assert np.count_nonzero(graph.targets.sum(axis=1) > 1) == 2852
