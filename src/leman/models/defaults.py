"""The settings that every network has, with their defaults for each task."""

from typing import Any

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
        "freeze_norms": None,
    },
}  # fmt: skip
# For links, these overrule what the encoder has for nodes.
LINK_DEFAULTS: dict[str, Any] = {
    "dimensions": 128, "propagation": 2, "diffusion": 20, "structure": True, "hide": 0.2, "layers": 1,
    "input_dropout": 0.7, "epochs": 100, "patience": 30, "learning_rate": 0.03, "weight_decay": 0.0,
    "average": 10,
}  # fmt: skip
