"""Layers with PyTorch Geometric's names, arguments and `state_dict` keys."""

from leman.nn.gcn_conv import GCNConv
from leman.nn.gin_conv import GINConv
from leman.nn.linear import Linear
from leman.nn.norm import BatchNormReLU
from leman.nn.pool import global_add_pool, global_max_pool, global_mean_pool
from leman.nn.sage_conv import SAGEConv

__all__ = [
    "BatchNormReLU",
    "GCNConv",
    "GINConv",
    "Linear",
    "SAGEConv",
    "global_add_pool",
    "global_max_pool",
    "global_mean_pool",
]
