import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import leman

STORED = Path(__file__).with_name("stored")


def stored_input(name, nodes=12):
    """The models were fitted on 10 nodes. It is written out, so that no generator can alter it."""
    edges = [
        (0, 1),
        (1, 2),
        (2, 0),
        (2, 3),
        (3, 4),
        (4, 5),
        (5, 6),
        (6, 3),
        (6, 7),
        (8, 7),
        (10, 4),
        (11, 10),
    ]
    edges = [(f"n{a}", f"n{b}") for a, b in edges if max(a, b) < nodes]
    fields = {"ids": [f"n{node}" for node in range(nodes)]}
    if name == "words":
        fields["features"] = scipy.sparse.csr_array(np.arange(130) % (np.arange(nodes)[:, None] + 5) == 1)
    else:
        fields |= {"directed": True, "weights": np.arange(len(edges)) + 1}
        fields["node_columns"] = {"size": np.arange(nodes) % 5, "kind": list("abbaabababba")[:nodes]}
    return leman.Graph.from_edges(edges, **fields)


@pytest.mark.parametrize("name", ["columns", "words", "paper"])
def test_stored_files_keep_their_vectors(name):
    """Never write these files anew: they stand for what users have stored."""
    expected = json.loads((STORED / "vectors.json").read_text())[name]
    np.testing.assert_allclose(
        leman.load(STORED / f"{name}.leman").transform(stored_input(name)), expected, atol=1e-4
    )
