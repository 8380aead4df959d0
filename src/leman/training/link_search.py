"""A trained model's scores on one graph: of given pairs, and each node's best among all."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from leman.graph import Graph, owners
from leman.graph.entries import Entries
from leman.graph.links import runs_one_way
from leman.limits import check_memory
from leman.models.links import Ends, LinkNetwork, pairs_on
from leman.ops.transfers import send
from leman.structure import Neighbourhoods

# A search holds the scores of this many pairs at a time, or else of so many nodes with all others.
_PAIRS_PER_BLOCK, _FEWEST_ROWS = 1 << 22, 32
# The decoder's states for so many pairs stay in the processor's cache.
_PAIRS_PER_BATCH = 1 << 13
_GROUP = 64


class LinkScorer:
    """Logits are computed in double precision, so that a pair's does not depend on the pairs beside it."""

    def __init__(
        self, network: LinkNetwork, ends: Ends, graph: Graph, neighbourhoods: Neighbourhoods | None
    ) -> None:
        self._network, self._graph, self._neighbourhoods = network, graph, neighbourhoods
        self._ends, self._exact_ends = ends, Ends(*(part.double() for part in ends))
        self._device = ends.sources.device
        self._edges = np.append(_keys(graph.indices, graph.destinations), np.iinfo(np.int64).max)

    @torch.no_grad()
    def logits(self, pairs: np.ndarray) -> Tensor:
        """For checked pairs of positions. They come back on the host."""
        step = max(_PAIRS_PER_BLOCK // 8, self._graph.num_nodes)
        return torch.cat([self._logits(part) for part in np.split(pairs, range(step, len(pairs), step))])

    def _logits(self, pairs: np.ndarray) -> Tensor:
        if not self._graph.directed:
            pairs = np.sort(pairs, axis=1)
        logits = self._network.decode(self._exact_ends, *pairs_on(self._device, pairs, self._neighbourhoods))
        if self._graph.directed:
            returns = self._has_edge(pairs[:, ::-1]) & ~self._has_edge(pairs)
            logits += self._network.log_reciprocity * send(returns, self._device)
        return logits.cpu()

    def _has_edge(self, pairs: np.ndarray) -> np.ndarray:
        keys = _keys(*pairs.T)
        return self._edges[np.searchsorted(self._edges, keys)] == keys

    @torch.no_grad()
    def top(self, count: int) -> tuple[np.ndarray, Tensor]:
        """Each node's best pairs that are no edge, loop or pair within a side, in order, with logits."""
        size = self._graph.num_nodes
        count = min(count, max(size - 1, 0))
        check_memory(128 * size * count, f"{count:,} links for each of {size:,} nodes", "ask for fewer")
        found = [np.zeros((0, 2), np.int64)]
        for start, scores in self._blocks() if count else ():
            values, columns = _largest(scores, count)
            rows, places = (values > -torch.inf).nonzero().T
            found.append(torch.stack([rows + start, columns[rows, places]], 1).numpy(force=True))
        pairs = np.concatenate(found)
        logits = self.logits(pairs)
        order = np.lexsort([pairs[:, 1], -logits.numpy(), pairs[:, 0]])
        return pairs[order], logits[order]

    def _blocks(self) -> Iterator[tuple[int, Tensor]]:
        """The first of some nodes, and their logits with all nodes in whole groups. −∞ rules a pair out."""
        graph, size = self._graph, self._graph.num_nodes
        sources, destinations = self._network.factors(self._ends)
        destinations = pad(destinations, (0, 0, 0, -size % _GROUP)).T.contiguous()
        outward = graph.reverse()
        # The few pairs that would return an edge follow a rule of their own.
        inward = _pairs(graph, 0, size * graph.directed)
        returning = self.logits(inward).float().to(self._device)
        step = min(max(_PAIRS_PER_BLOCK // size, _FEWEST_ROWS), size)
        room = sources.new_empty(step, destinations.shape[1])
        sides = None if graph.sides is None else send(graph.sides.codes.astype(bool), self._device)
        one_way = runs_one_way(graph)
        for start in range(0, size, step):
            stop = min(start + step, size)
            scores = torch.mm(sources[start:stop], destinations, out=room[: stop - start])
            if self._neighbourhoods:
                self._correct(scores, start, *self._neighbourhoods.around(start, stop))
            if graph.directed:
                entries = slice(graph.indptr[start], graph.indptr[stop])
                edges = send(inward[entries], self._device)
                scores[edges[:, 0] - start, edges[:, 1]] = returning[entries]
            edges = send(_pairs(outward, start, stop), self._device)
            scores[edges[:, 0] - start, edges[:, 1]] = -torch.inf
            scores.diagonal(start).fill_(-torch.inf)
            scores[:, size:] = -torch.inf
            if sides is not None:
                own = sides[start:stop, None]
                scores[:, :size].masked_fill_((own == sides) | (own & one_way), -torch.inf)
            yield start, scores

    def _correct(self, scores: Tensor, start: int, pairs: np.ndarray, paths: np.ndarray) -> None:
        flat = scores.view(-1)
        for first in range(0, len(pairs), _PAIRS_PER_BATCH):
            some, counts = (
                send(rows[first : first + _PAIRS_PER_BATCH], self._device) for rows in (pairs, paths)
            )
            places = (some[:, 0] - start) * scores.shape[1] + some[:, 1]
            added = self._network.correction(self._ends, some, counts, flat.index_select(0, places))
            flat.index_add_(0, places, added)


def _keys(sources: np.ndarray, destinations: np.ndarray) -> np.ndarray:
    return Entries.of(sources, destinations, None, {}).keys


def _pairs(graph: Graph, start: int, stop: int) -> np.ndarray:
    """Each of some nodes with each source of an edge into it."""
    bounds = graph.indptr[start : stop + 1]
    return np.stack([owners(bounds) + start, graph.indices[bounds[0] : bounds[-1]]], axis=1, dtype=np.int64)


def _largest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(count)`, unsorted. They lie in the groups with the greatest maxima, which are cheap."""
    groups = scores.view(len(scores), -1, _GROUP)
    chosen = groups.amax(2).topk(min(count, groups.shape[1]), sorted=False).indices
    values, places = groups.take_along_dim(chosen[:, :, None], 1).flatten(1).topk(count, sorted=False)
    return values, chosen.gather(1, places // _GROUP) * _GROUP + places % _GROUP
