"""The one table of models. Reading it imports none of them."""

import importlib
from dataclasses import dataclass
from typing import Any

from leman.errors import LemanError


@dataclass(frozen=True)
class Model:
    """A model's name, the tasks that it applies to, and its class as `module:class`.

    That class is a network, or else a `leman.learning.Learner` of its own. For a user's model, `location` is
    the class itself.
    """

    name: str
    tasks: tuple[str, ...]
    location: str | type
    is_network: bool = True

    def load(self) -> Any:
        return _imported(self.location) if isinstance(self.location, str) else self.location

    def learner(self) -> Any:
        """The `Learner` class that trains it."""
        return _imported("leman.training.learner:NetworkLearner") if self.is_network else self.load()


def _imported(location: str) -> Any:
    module, name = location.split(":")
    return getattr(importlib.import_module(module), name)


MODELS = {
    model.name: model
    for model in (
        Model("gcn", ("node", "graph"), "leman.models.gcn:GCN"),
        Model("sage", ("node", "graph"), "leman.models.sage:SAGE"),
        Model("gin", ("node", "graph"), "leman.models.gin:GIN"),
        Model("gat", ("node", "graph"), "leman.models.gat:GAT"),
        Model("gatv2", ("node", "graph"), "leman.models.gat:GATv2"),
        Model("agnn", ("node", "graph"), "leman.models.agnn:AGNN"),
        Model("cheb", ("node", "graph"), "leman.models.cheb:ChebNet"),
        Model("spectral", ("node",), "leman.models.spectral:Spectral"),
        Model("mpnn", ("node", "graph"), "leman.models.mpnn:MPNN"),
        Model("ngnn", ("node", "graph"), "leman.models.ngnn:NGNN"),
        Model("graphsnn", ("node", "graph"), "leman.models.graphsnn:GraphSNN"),
        Model("gralsp", ("node", "graph"), "leman.models.gralsp:GraLSP"),
        Model("mlp", ("node", "graph"), "leman.models.mlp:MLP"),
        Model("wl", ("graph",), "leman.machine.learner:KernelLearner", is_network=False),
    )
}
DEFAULTS = {"node": "gcn", "graph": "gin", "link": "gcn"}
# What `leman.register_model` has added in this process.
REGISTERED: dict[str, Model] = {}


def available() -> dict[str, Model]:
    """The built-in models, and then the user's."""
    return MODELS | REGISTERED


def find(name: str, task: str) -> Model:
    """The model called `name`, if it applies to `task`."""
    needed = "node" if task == "link" else task  # any model for nodes can encode the ends of links
    choices = [model.name for model in available().values() if needed in model.tasks]
    if name not in choices:
        raise LemanError(f"there is no model {name!r} for {task}s; choose from {', '.join(choices)}")
    return available()[name]
