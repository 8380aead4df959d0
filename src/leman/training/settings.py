"""The settings of a network and its training: their defaults, and the values that each may take."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from leman.errors import LemanError
from leman.models import Network

_SHARED = {
    "hidden": 64,
    "halve_every": None,
    "decay": "all",
    "normalize_features": False,
    "direction": "both",
}
DEFAULTS: dict[str, dict[str, Any]] = {
    "node": _SHARED | {
        "layers": 2, "dropout": 0.5, "input_dropout": 0.6, "epochs": 500, "patience": 50, "batch_size": None,
        "learning_rate": 0.01, "weight_decay": 2e-4, "average": 0,
    },
    "graph": _SHARED | {
        "layers": 5, "dropout": 0.5, "pooling": "sum", "head": "mlp", "epochs": 200, "patience": 40,
        "batch_size": 64, "learning_rate": 0.003, "weight_decay": 1e-4, "average": 3,
    },
}  # fmt: skip

Rule: TypeAlias = tuple[str, Callable[[Any], bool]]


def _number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]


def _one_of(*choices: str) -> Rule:
    return f"one of {', '.join(choices)}", lambda value: value in choices


_COUNT: Rule = "a whole number, 1 or more", lambda value: _number(value, Integral) and value >= 1
_COUNT_OR_NONE: Rule = f"{_COUNT[0]}, or none", lambda value: value is None or _COUNT[1](value)
_SHARE: Rule = "at least 0 and below 1", lambda value: _number(value) and 0 <= value < 1
_AMOUNT: Rule = "a number, 0 or more", lambda value: _number(value) and value >= 0
_FLAG: Rule = "true or false", lambda value: isinstance(value, bool)
_RULES: dict[str, Rule] = {
    **dict.fromkeys(("hidden", "layers", "epochs"), _COUNT),
    **dict.fromkeys(("patience", "batch_size", "halve_every"), _COUNT_OR_NONE),
    **dict.fromkeys(("dropout", "input_dropout"), _SHARE),
    **dict.fromkeys(("weight_decay", "average"), _AMOUNT),
    "learning_rate": ("a number above 0", lambda value: _number(value) and value > 0),
    "decay": _one_of("all", "first"),
    "direction": _one_of("both", "in", "out"),
    "pooling": _one_of("sum", "mean", "max"),
    "head": _one_of("mlp", "linear"),
}


def resolve(network: type[Network], task: str, preset: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting: the user's choice, or else the preset's, or else the default."""
    name = network.__name__.lower()
    if preset not in network.presets:
        raise LemanError(f"{name} has no preset {preset!r}; choose from {', '.join(network.presets)}")
    settings = {**DEFAULTS[task], **network.own_settings}
    settings |= {**network.presets["default"].get(task, {}), **network.presets[preset].get(task, {})}
    for key, given in chosen.items():
        if key not in settings:
            raise LemanError(
                f"{name} for {task}s has no setting {key!r}; it has {', '.join(sorted(settings))}"
            )
        value = given.item() if isinstance(given, np.generic) else given
        rule = _FLAG if isinstance(settings[key], bool) else _RULES.get(key)
        if rule and not rule[1](value):
            raise LemanError(f"{key} must be {rule[0]}, not {value!r}")
        settings[key] = value
    return settings
