"""The default embedding: roles, communities and content in one vector."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from leman.embedding.algebra import principal_axes, sample_rows, spread
from leman.embedding.anchors import Anchors
from leman.embedding.communities import Communities
from leman.embedding.content import Content
from leman.embedding.roles import Roles
from leman.embedding.walk_graph import WalkGraph
from leman.encoding.scaling import Matrix
from leman.errors import LemanError
from leman.graph import Graph, GraphSet

logger = logging.getLogger(__name__)

# How far each block's rows spread in the vectors. Without features, roles and communities get more.
_SPREADS = {"roles": 1.5, "communities": 1.25}
_SPREADS_WITHOUT_FEATURES = {"roles": 2.2, "communities": 1.8}
# Those of a node's own features and of their mean along walks: where neighbours don't agree, and do.
_OWN, _NEARBY = (2.5, 0.6), (0.8, 2.0)
# A block whose rows are more alike than this is not scaled up all the way: that would only magnify noise.
_LEAST_SPREAD = 0.5
_NARROWEST = 32


class Projection(NamedTuple):
    """From the blocks, side by side, to the vectors.

    Attributes:
        covariance: That of the other blocks with the communities, by which a new graph's are turned to match.
    """

    mean: Tensor
    basis: Tensor
    covariance: Tensor


@dataclass(frozen=True)
class Blend:
    """The parts that are in use, and the projection of their outputs on their principal axes."""

    settings: Mapping[str, Any]
    seed: int
    projection: Projection
    roles: Roles | None = None
    words: Content | None = None
    table: Content | None = None
    communities: Communities | None = None
    anchors: Anchors | None = None

    @classmethod
    def fit(
        cls,
        data: Graph | GraphSet,
        features: Matrix | None,
        groups: Mapping[str, np.ndarray],
        settings: Mapping[str, Any],
        seed: int,
        verbose: bool,
        device: str,
    ) -> tuple[Self, np.ndarray]:
        """The model, drawn from torch's generator, and the nodes' vectors. `groups` are `column_groups`."""
        around, dimensions = WalkGraph(data, device), settings["dimensions"]
        parts: dict[str, Any] = {}
        blocks: list[Tensor] = []
        gains: list[float] = []

        def add(block: Tensor, wanted: float, found: float | None = None) -> None:
            blocks.append(block)
            gains.append(wanted / (found or max(spread(block), _LEAST_SPREAD)))

        spreads, places = _SPREADS if groups else _SPREADS_WITHOUT_FEATURES, 0
        # The widest come first, while there is most room for their working copies.
        if settings["communities"] and isinstance(data, Graph):
            places = max(dimensions // 2 if groups else dimensions * 7 // 8, _NARROWEST)
            parts["communities"], block = Communities.fit(around, settings, places, verbose)
            parts["anchors"] = Anchors.fit(around)
            # Points on a sphere spread as far as the graph has communities, so they are not rescaled.
            add(block, spreads["communities"] * settings["communities"], found=1)
        for name, columns in groups.items():
            assert features is not None
            hops, width = settings["hops"], max(dimensions * 3 // 4, _NARROWEST)
            parts[name], agreement = Content.fit(around, features, columns, name == "words", hops, width)
            for block, ends in zip(
                parts[name].transform(around, features, hops), (_OWN, _NEARBY), strict=True
            ):
                add(block, np.interp(agreement, (0, 1), ends) * settings["features"] / len(groups) ** 0.25)
        if settings["roles"]:
            parts["roles"], block = Roles.fit(around, settings, seed)
            add(block, spreads["roles"] * settings["roles"])
        if not blocks:
            raise LemanError(
                "with these settings nothing is left to describe the nodes by: set roles above 0"
            )
        blend = cls(settings, seed, _projection(blocks, gains, places, settings), **parts)
        return blend, blend._projected(blocks)

    def transform(self, data: Graph | GraphSet, features: Matrix | None, device: str) -> np.ndarray:
        around = WalkGraph(data, device)
        blocks: list[Tensor] = []
        for content in filter(None, (self.words, self.table)):
            assert features is not None
            blocks += content.transform(around, features, self.settings["hops"])
        if self.roles:
            blocks.append(self.roles.transform(around, self.settings, self.seed))
        if self.communities:
            blocks.insert(0, self._places(data, around, blocks))
        return self._projected(blocks)

    def _places(self, data: Graph | GraphSet, around: WalkGraph, others: list[Tensor]) -> Tensor:
        assert self.communities
        assert self.anchors
        width, nodes = self.communities.points.shape[1], around.graph.num_nodes
        if isinstance(data, GraphSet):
            return self.projection.mean[:width].to(around.device).expand(nodes, width)
        if (known := self.anchors.locate(around)) is not None:
            places = self.communities.transform(around, known)
            if new := int((known < 0).sum()):
                logger.info(f"{new:,} of {nodes:,} nodes are new, and are placed by the known ones near them")
            if far := int(((known < 0) & (~places.any(1) & (around.degrees > 0)).cpu()).sum()):
                logger.warning(
                    f"{far:,} new nodes are near no known one, and get no community: fit anew for that"
                )
            return places
        logger.info(
            "this is not the graph that the model was fitted on, so its communities are found afresh: "
            "only roles and features compare between the two"
        )
        _, places = Communities.fit(around, self.settings, width)
        if not others:
            return places
        rows = sample_rows(nodes)
        expected = torch.cat([block[rows] for block in others], 1).cpu() - self.projection.mean[width:]
        left, _, right = torch.linalg.svd(places[rows].cpu().T @ expected @ self.projection.covariance)
        return places @ (left @ right).to(around.device)

    def _projected(self, blocks: list[Tensor]) -> np.ndarray:
        mean, basis, _ = (part.to(blocks[0].device) for part in self.projection)
        vectors = (-mean @ basis).repeat(len(blocks[0]), 1)
        for block, rows in zip(blocks, basis.split([block.shape[1] for block in blocks]), strict=True):
            vectors.addmm_(block, rows)
        return vectors.numpy(force=True)

    def to_arrays(self) -> dict[str, np.ndarray]:
        parts = {name: part for name in _PARTS if (part := getattr(self, name))}
        return {
            f"{name}.{field}": tensor.numpy()
            for name, part in parts.items()
            for field, tensor in part._asdict().items()
        }

    @classmethod
    def from_arrays(cls, settings: Mapping[str, Any], seed: int, arrays: Mapping[str, np.ndarray]) -> Self:
        parts = {
            name: kind(*(torch.tensor(arrays[f"{name}.{field}"]) for field in kind._fields))
            for name, kind in _PARTS.items()
            if f"{name}.{kind._fields[0]}" in arrays
        }
        return cls(settings, seed, **parts)


_PARTS: dict[str, Any] = {
    "projection": Projection,
    "roles": Roles,
    "words": Content,
    "table": Content,
    "communities": Communities,
    "anchors": Anchors,
}


def _projection(
    blocks: list[Tensor], gains: list[float], places: int, settings: Mapping[str, Any]
) -> Projection:
    """The first `places` columns are the communities."""
    rows, dimensions = sample_rows(len(blocks[0])), settings["dimensions"]
    joined = torch.cat([block[rows] for block in blocks], 1).cpu()
    gain = torch.tensor(np.repeat(gains, [block.shape[1] for block in blocks]), dtype=torch.float32)
    mean = joined.mean(0)
    covariance = (joined - mean).T @ (joined - mean) / len(joined) * gain * gain[:, None]
    # Axes along which the training graph does not vary still take up spare dimensions: a new graph may.
    _, axes = principal_axes(covariance + 1e-4 * torch.eye(len(gain)), dimensions)
    basis = torch.nn.functional.pad(gain[:, None] * axes, (0, dimensions - axes.shape[1]))
    if settings["rotate"]:
        basis = basis @ torch.linalg.qr(torch.randn(dimensions, dimensions)).Q
    return Projection(mean, basis, gain[places:, None] * covariance[places:, :places])
