"""The one table of models. Reading it imports none of them."""

import importlib
from dataclasses import dataclass
from typing import Any

from leman.errors import LemanError


@dataclass(frozen=True)
class Model:
    """A model's name, the tasks that it applies to, and its network as `module:class`."""

    name: str
    tasks: tuple[str, ...]
    location: str

    def load(self) -> Any:
        module, name = self.location.split(":")
        return getattr(importlib.import_module(module), name)


MODELS = {
    model.name: model
    for model in (
        Model("gcn", ("node", "graph"), "leman.models.gcn:GCN"),
        Model("sage", ("node", "graph"), "leman.models.sage:SAGE"),
        Model("gin", ("node", "graph"), "leman.models.gin:GIN"),
        Model("mlp", ("node", "graph"), "leman.models.mlp:MLP"),
    )
}
DEFAULTS = {"node": "gcn", "graph": "gin"}


def find(name: str, task: str) -> Model:
    """The model called `name`, if it applies to `task`."""
    choices = [model.name for model in MODELS.values() if task in model.tasks]
    if name not in choices:
        raise LemanError(f"there is no model {name!r} for {task}s; choose from {', '.join(choices)}")
    return MODELS[name]
