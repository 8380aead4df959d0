"""What a trained network attends to, edge by edge."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from leman.errors import LemanError
from leman.graph import Graph, GraphSet, owners
from leman.learning import Learner
from leman.learning.ensemble import Ensemble
from leman.nn import AGNNConv, GATConv, GATv2Conv
from leman.training.learner import NetworkLearner
from leman.training.loop import infer


def attention_table(learner: Learner, data: Graph | GraphSet) -> dict[str, np.ndarray]:
    """The columns of `Estimator.attention_table`."""
    if isinstance(learner, Ensemble):
        return _mean_over(learner, data)
    if not isinstance(learner, NetworkLearner) or not any(found := _record(learner, data)):
        raise LemanError(f"{learner.model} has no attention layer of Leman's, as gat, gatv2 and agnn have")
    parts = []
    for layers, direction in zip(found, learner.wiring.directions, strict=True):
        if not all(edges.equal(layers[0][0]) for edges, _ in layers):
            raise LemanError(f"the layers of {learner.model} attend over different edges")
        sources, targets = layers[0][0].numpy()
        heads = {
            f"attention_{depth + 1}_{head + 1}": column
            for depth, (_, weights) in enumerate(layers)
            for head, column in enumerate(weights.numpy().T)
        }
        mean = np.mean([weights.mean(1).numpy() for _, weights in layers], axis=0)
        sides = {"direction": np.full(len(mean), direction, object)} if learner.wiring.directed else {}
        parts.append({"source": sources, "target": targets, **sides, "attention": mean, **heads})
    order = np.argsort(np.concatenate([part["target"] for part in parts]), kind="stable")
    table = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
    graph, ends = (data.graph if isinstance(data, GraphSet) else data), ("source", "target")
    ids = graph.node_ids
    if isinstance(data, GraphSet):
        home = owners(data.offsets)
        ids = ids - data.offsets[home] if graph.ids is None else ids
        table = {"graph": (home if data.names is None else data.names[home])[table["target"]]} | table
    if graph.sides is not None:
        table |= {f"{end}_side": graph.sides[table[end]].to_array() for end in ends}
    return table | {end: ids[table[end]] for end in ends}


def _mean_over(ensemble: Ensemble, data: Graph | GraphSet) -> dict[str, np.ndarray]:
    """A head of one member has nothing to do with its namesake in another, so the heads are left out."""
    first, *others = ensemble.members
    table = {name: c for name, c in attention_table(first, data).items() if not name.startswith("attention_")}
    total = sum((attention_table(member, data)["attention"] for member in others), table["attention"])
    return table | {"attention": total / len(ensemble.members)}


def _record(learner: NetworkLearner, data: Graph | GraphSet) -> list[list[Any]]:
    """Run on the whole of the data. For each direction, each layer's (`edge_index`, weights)."""
    found: list[list[Any]] = [[] for _ in learner.wiring.directions]
    asked_anyway: list[bool] = []

    def ask(conv: Any, arguments: Any, options: dict[str, Any]) -> Any:
        asked_anyway.append(bool(options.get("return_attention_weights")))
        return arguments, options | {"return_attention_weights": True}

    def keep(side: int, conv: Any, arguments: Any, result: Any) -> Any:
        found[side].append([part.cpu() for part in result[1]])
        return result if asked_anyway.pop() else result[0]

    layers: Any = learner.network.layers
    convs = {
        conv: side
        for sides in layers
        for side, layer in enumerate(sides)
        for conv in layer.modules()
        if isinstance(conv, GATConv | GATv2Conv | AGNNConv)
    }
    with ExitStack() as hooks:
        for conv, side in convs.items():
            hooks.enter_context(conv.register_forward_pre_hook(ask, with_kwargs=True))
            hooks.enter_context(conv.register_forward_hook(partial(keep, side)))
        if convs:
            rows = np.arange(len(data) if isinstance(data, GraphSet) else data.num_nodes)
            infer(learner.network, [learner._batcher(data).batch(rows)])
    return found
