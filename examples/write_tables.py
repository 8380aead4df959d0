"""Write a generated graph as an edge list and a node table: `python examples/write_tables.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from leman.datasets import communities

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

graph = communities(nodes=3000, classes=12)
ids = np.array([f"member-{node}" for node in range(graph.num_nodes)])
once = graph.indices < graph.destinations
edges = pd.DataFrame({"source": ids[graph.indices[once]], "target": ids[graph.destinations[once]]})
edges.to_csv(folder / "edges.csv", index=False)

nodes = pd.DataFrame(graph.features.round(3), index=pd.Index(ids, name="id")).add_prefix("x")
# Every other node is left unlabelled, for the model to fill in.
nodes["community"] = ["" if node % 2 else "ABCDEFGHIJKL"[target] for node, target in enumerate(graph.targets)]
nodes.to_csv(folder / "nodes.csv")
