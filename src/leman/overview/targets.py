"""The balance of classes, the range of quantities, and whether neighbours are alike in them."""

from typing import Any

import numpy as np

from leman.encoding import ClassEncoding, ValueEncoding, looks_continuous
from leman.graph import Graph, GraphSet, is_missing
from leman.overview.shape import Edges, summary


def target_facts(data: Graph | GraphSet, edges: Edges) -> dict[str, Any]:
    if data.targets is None:
        return {"target_details": []}
    table = data.targets[:, None] if data.targets.ndim == 1 else data.targets
    details = []
    # As in training, one quantity among numbers makes quantities of them all.
    quantities = looks_continuous(table)
    for number, target in enumerate(table.T):
        known = ~is_missing(target)
        facts: dict[str, Any] = {
            "name": data.target_names[number] if data.target_names else None,
            "labelled": int(known.sum()),
            **dict.fromkeys(["classes", "values", "homophily", "homophily_by_chance", "assortativity"]),
        }
        if known.any():
            # A graph's target belongs to none of its nodes.
            both = known[edges.sources] & known[edges.destinations] if isinstance(data, Graph) else slice(0)
            labelled = Edges(edges.sources[both], edges.destinations[both])
            continuous = quantities or looks_continuous(target)
            facts |= _of_quantities(target, labelled) if continuous else _of_classes(target, labelled)
        details.append(facts)
    return {"target_details": details}


def _of_classes(target: np.ndarray, edges: Edges) -> dict[str, Any]:
    encoding = ClassEncoding.fit(target)
    classes, codes = encoding.classes[0].tolist(), encoding.transform(target)[:, 0]
    counts = np.bincount(codes[codes >= 0])
    facts: dict[str, Any] = {
        "classes": [
            {"class": classes[c], "count": int(counts[c])} for c in np.argsort(-counts, kind="stable")
        ]
    }
    if size := len(edges.sources):
        sources, destinations = (codes[ends] for ends in edges)
        alike = float(np.mean(sources == destinations))
        outward, inward = (
            np.bincount(ends, minlength=len(classes)) / size for ends in (sources, destinations)
        )
        chance = float(outward @ inward)
        facts |= {"homophily": alike, "homophily_by_chance": chance}
        facts["assortativity"] = (alike - chance) / (1 - chance) if chance < 1 else None
    return facts


def _of_quantities(target: np.ndarray, edges: Edges) -> dict[str, Any]:
    encoding = ValueEncoding.fit(target)
    values = encoding.table(target)[:, 0]
    facts: dict[str, Any] = {"values": summary(values[~np.isnan(values)])}
    sources, destinations = ((values[ends] - encoding.mean) / encoding.scale for ends in edges)
    if len(sources) and np.ptp(sources) and np.ptp(destinations):
        facts["assortativity"] = float(np.corrcoef(sources, destinations)[0, 1])
    return facts
