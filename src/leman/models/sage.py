"""GraphSAGE (Hamilton, Ying & Leskovec 2017), on whole neighbourhoods."""

from typing import Any, ClassVar

from torch.nn import Module

from leman.models.network import Network
from leman.nn import SAGEConv

_PAPER = {
    "hidden": 256,
    "layers": 2,
    "dropout": 0.0,
    "learning_rate": 0.01,
    "weight_decay": 0.0,
    "average": 0,
}


class SAGE(Network):
    """Layers of `SAGEConv`, which aggregate by `aggr`: "mean", "max" or "sum"."""

    own_settings: ClassVar[dict[str, Any]] = {"aggr": "mean"}
    presets: ClassVar[dict[str, Any]] = {
        "default": {},
        "paper": {"node": _PAPER | {"input_dropout": 0.0, "batch_size": 512}, "graph": _PAPER},
    }

    def layer(self, inputs: int, outputs: int) -> Module:
        return SAGEConv(inputs, outputs, aggr=self.settings["aggr"])
