"""The settings of a network and its training: the values that each may take, and who has the last word."""

from collections.abc import Mapping
from typing import Any

from leman.learning.settings import AMOUNT, POSITIVE, SHARE, Rule, one_of, or_none, settle, whole
from leman.models import Network
from leman.models.defaults import DEFAULTS, LINK_DEFAULTS

_RULES: dict[str, Rule] = {
    **dict.fromkeys(("hidden", "layers", "epochs"), whole(1)),
    **dict.fromkeys(("patience", "batch_size", "halve_every", "freeze_norms"), or_none(whole(1))),
    **dict.fromkeys(("dropout", "input_dropout"), SHARE),
    **dict.fromkeys(("weight_decay", "average"), AMOUNT),
    "learning_rate": POSITIVE,
    "decay": one_of("all", "first"),
    "direction": one_of("both", "in", "out"),
    "pooling": one_of("sum", "mean", "max"),
    "head": one_of("mlp", "linear"),
}
_LINK_RULES: dict[str, Rule] = {
    **dict.fromkeys(("propagation", "diffusion"), whole(0)),
    "dimensions": whole(1),
    "hide": Rule("above 0 and below 1", lambda value: SHARE.allows(value) and value > 0),
}


def resolve(
    model: str, network: type[Network], task: str, preset: str, chosen: Mapping[str, Any]
) -> dict[str, Any]:
    """Every setting: the user's choice, or else the preset's, or else the default."""
    own_task = "node" if task == "link" else task
    presets = {name: by_task.get(own_task, {}) for name, by_task in network.presets.items()}
    more, rules = network.borrowed(chosen)
    presets["default"] = {**more, **DEFAULTS[own_task], **network.own_settings, **presets.get("default", {})}
    if task == "link":
        # A model that sees no edges is a baseline, so its decoder sees none either.
        blind = {} if network.uses_edges else {"propagation": 0, "diffusion": 0, "structure": False}
        presets["default"] = {**presets["default"], **LINK_DEFAULTS, **blind}
        rules = {**rules, **_LINK_RULES}
    return settle(model, task, presets, {**rules, **_RULES, **network.rules}, preset, chosen)
