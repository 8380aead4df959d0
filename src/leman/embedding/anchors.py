"""Telling whether a graph is the training graph grown, or another one that reuses its ids."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from leman.embedding.walk_graph import WalkGraph
from leman.graph import Graph
from leman.io.arrow import from_text

# So many of the witnesses must still be neighbours, beyond those that would be by chance.
_STILL_LINKED, _FEWEST_WITNESSES = 0.25, 20


class Anchors(NamedTuple):
    """The training nodes' ids, as UTF-8 `text` cut at `offsets`, and a neighbour of each, or -1."""

    text: Tensor
    offsets: Tensor
    witnesses: Tensor

    @classmethod
    def fit(cls, around: WalkGraph) -> "Anchors":
        ids, pattern = _ids(around.graph), around.pattern.on_host()
        _, offsets, text = ids.buffers()
        degrees = pattern.indptr.diff()
        # The first neighbour would mostly be a hub, which another graph may have under the same number.
        middles = (pattern.indptr[:-1] + degrees // 2)[degrees > 0]
        witnesses = torch.full((len(ids),), -1)
        witnesses[degrees > 0] = pattern.indices[middles].long()
        bounds = torch.tensor(np.frombuffer(offsets, np.int64, len(ids) + 1))
        return cls(torch.tensor(np.frombuffer(text, np.uint8, int(bounds[-1]))), bounds, witnesses)

    def locate(self, around: WalkGraph) -> Tensor | None:
        """Each node's position in training, or -1 for a new one. None if this is another graph."""
        count, nodes = len(self.witnesses), around.graph.num_nodes
        buffers = (pa.py_buffer(part.numpy()) for part in (self.offsets, self.text))
        stored, ids = pa.LargeStringArray.from_buffers(count, *buffers), _ids(around.graph)
        if stored.equals(ids):  # also where two ids print alike
            known = torch.arange(nodes)
        else:
            known = torch.tensor(pc.index_in(ids, stored).fill_null(-1).to_numpy()).long()
        here = torch.full((count + 1,), -1)
        here[known[known >= 0]] = (known >= 0).nonzero()[:, 0]
        witnesses = here[self.witnesses[known]].masked_fill_(known < 0, -1)
        pattern, asked = around.pattern.on_host(), int((witnesses >= 0).sum())
        linked = int((witnesses.index_select(0, pattern.rows()) == pattern.indices).sum())
        chance = min(len(pattern.indices) / max(nodes * (nodes - 1), 1), 1)
        # A few edges prove nothing, unless they are all that a small graph has.
        enough = asked >= min(_FEWEST_WITNESSES, int((self.witnesses >= 0).sum()) / 2, nodes / 4)
        return known if enough and linked >= asked * (chance + _STILL_LINKED * (1 - chance)) else None


def _ids(graph: Graph) -> pa.Array:
    ids = map(str, graph.node_ids.tolist())
    if graph.sides is not None:
        ids = map("{}\0{}".format, graph.sides.codes.tolist(), ids)
    return from_text(ids).cast(pa.large_string())
