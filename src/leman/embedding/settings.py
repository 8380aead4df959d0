"""The settings of an embedding. The two presets are different methods, and each has its own."""

from collections.abc import Mapping
from typing import Any

from leman.errors import LemanError
from leman.learning.settings import AMOUNT, POSITIVE, Rule, settle, whole

PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "dimensions": 128, "weighted": True, "walk_length": 6, "walks_per_node": 300,
        "roles": 1.0, "communities": 1.0, "features": 1.0, "hops": 4, "iterations": 16, "rotate": True,
    },
    "paper": {
        "dimensions": 32, "weighted": True, "walk_length": 8, "walks_per_node": 100,
        "hidden": 100, "layers": 2, "pattern_width": 30, "samples": 20,
        "radius": True, "attention": True, "amplification": True,
        "window": 5, "negatives": 8, "walk_loss": 0.1,
        "learning_rate": 0.01, "steps": 300, "batch_size": 1024, "weight_decay": 5e-5,
        "normalize_features": True,
    },
}  # fmt: skip

_FACTOR = Rule(
    "0, or from 0.01 to 100", lambda value: AMOUNT.allows(value) and (not value or 0.01 <= value <= 100)
)
_COUNTS = "dimensions", "walks_per_node", "iterations", "hidden", "layers", "pattern_width", "samples"
_RULES: dict[str, Rule] = {
    **dict.fromkeys((*_COUNTS, "window", "negatives", "steps", "batch_size"), whole(1)),
    **dict.fromkeys(("walk_loss", "weight_decay"), AMOUNT),
    **dict.fromkeys(("roles", "communities", "features"), _FACTOR),
    "walk_length": whole(2),
    "hops": whole(0),
    "learning_rate": POSITIVE,
}


def resolve(preset: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting, checked: the user's choice, or else the preset's."""
    if preset not in PRESETS:
        raise LemanError(f"GraLSP has no preset {preset!r}; choose from {', '.join(PRESETS)}")
    for other, settings in PRESETS.items():
        for name in chosen.keys() & settings.keys() - PRESETS[preset].keys():
            raise LemanError(
                f"{name} is a setting of the preset {other!r} (--preset {other}), not of {preset!r}"
            )
    return settle("GraLSP", "vector", {"default": PRESETS[preset]}, _RULES, "default", chosen)
